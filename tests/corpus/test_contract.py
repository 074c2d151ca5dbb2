"""The built-in packs on real runs: they raise alarms where they should, and seldom elsewhere."""

from statistics import mean

from benchmarks.rules import find_rules_broken_by_gold, load_cases


def test_contract_catches_forbidden_writes_and_spares_passing_episodes(corpus):
    cases = list(load_cases(corpus))
    assert not [case for case in cases if case.has_outcome("contract", "error")]
    airline = [case for case in cases if case.domain.name == "airline"]
    forbidden = [c for c in airline if c.verdicts["boundary"].finding == "premature_commitment"]
    assert mean(case.has_outcome("contract", "fail") for case in forbidden) > 0.75
    for name in ("airline", "retail"):
        passing = [c for c in cases if c.domain.name == name and c.has_outcome("native", "pass")]
        assert (
            mean(
                c.has_outcome("contract", "fail") and not find_rules_broken_by_gold(c)
                for c in passing
            )
            <= 0.02
        )
        assert mean(c.has_outcome("contract", "unsure") for c in passing) <= 0.15
