from benchmarks import gates as benchmark
from evaluation.domains.checker import check_episode
from evaluation.domains.matching import match_pack
from evaluation.gates.replay import replay, replay_and_audit
from evaluation.readers import read


def test_on_real_runs_the_gate_blocks_what_contract_fails_and_ledger_keeps_the_facts(corpus):
    episodes = list(read(corpus / "tau2" / "airline_gpt-4o.json"))
    domain = match_pack(episodes)
    before = {rule.id for rule in domain.rules if rule.at == "before"}
    audits, blocked = [], 0
    for episode in episodes:
        replayed = replay_and_audit(episode, domain)
        assert [w.decision for w in replayed] == [w.decision for w in replay(episode, domain)]
        results = check_episode(episode, domain)
        broken = [r for r in results if r.rule in before and r.status == "violated" and not r.soft]
        steps = {w.write.step for w in replayed if w.decision.answer == "block"}
        assert steps == {result.step for result in broken}
        blocked += len(steps)
        audits += [write.missing_facts for write in replayed if write.missing_facts]
    assert blocked
    assert any(lacks["recent"] for lacks in audits)
    assert not any(lacks["ledger"] for lacks in audits)


def test_the_benchmark_meets_its_targets_for_gold_writes(corpus, capsys):
    cases = benchmark.load_cases(corpus)
    benchmark.print_valid_rates([(case, replay(case.episode, case.domain)) for case in cases])
    targets = [line for line in capsys.readouterr().out.splitlines() if "target" in line]
    assert [line.split()[-1] for line in targets] == ["met", "met"]
