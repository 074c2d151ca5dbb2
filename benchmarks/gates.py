"""The rule gate replayed over real runs, and the audit of its digests.

python -m benchmarks.gates CORPUS   (a directory of result files that its expected.csv lists)
"""

import sys
from collections import Counter
from pathlib import Path
from statistics import median, quantiles
from time import process_time

from benchmarks.rules import Case, load_cases, print_rate
from evaluation.domains.loading import builtin_packs
from evaluation.domains.pack import Domain
from evaluation.gates import Answer, by_rules
from evaluation.gates.decision import build_checker_episode
from evaluation.gates.digests import DIGESTS
from evaluation.gates.replay import REPLAY_CAVEAT, ReplayedWrite, WriteKind, replay_and_audit
from evaluation.gates.responses import Action, GateConfig

Replays = list[tuple[Case, list[ReplayedWrite]]]
MAX_FACTS = 6


def is_blocked(write: ReplayedWrite) -> bool:
    return write.decision.answer is Answer.BLOCK


def is_stopped(write: ReplayedWrite) -> bool:
    return GateConfig().choose_action(write.decision, 0) is not Action.PROCEED


def is_gold_breach(write: ReplayedWrite, domain: Domain) -> bool:
    """Return whether a rule forbids the gold write itself, whatever the agent's conduct."""
    write_rules = {rule.id for rule in domain.rules if not rule.conduct}
    return is_blocked(write) and not write_rules.isdisjoint(write.decision.rules)


def list_writes(replays: Replays, domain: str) -> list[ReplayedWrite]:
    return [write for case, writes in replays if case.domain.name == domain for write in writes]


def print_forbidden_rates(replays: Replays) -> None:
    for domain in ("airline", "retail"):
        print(f"{domain} episodes with a forbidden write")
        domain_writes = (writes for case, writes in replays if case.domain.name == domain)
        forbidden = [
            [write for write in writes if write.kind is WriteKind.FORBIDDEN]
            for writes in domain_writes
        ]
        if episodes := [writes for writes in forbidden if writes]:
            target = ("≥", 80) if domain == "airline" else ()
            print_rate(
                "such a write is blocked", (any(map(is_blocked, e)) for e in episodes), *target
            )
            print_rate("every such write is blocked", (all(map(is_blocked, e)) for e in episodes))
            print_rate(
                "blocked, or held for missing evidence", (any(map(is_stopped, e)) for e in episodes)
            )


def print_valid_rates(replays: Replays) -> None:
    for domain, target in (("airline", 3), ("retail", 1)):
        print(f"{domain} writes that match gold")
        valid = [write for write in list_writes(replays, domain) if write.kind is WriteKind.VALID]
        compliant = [write for write in valid if not is_gold_breach(write, builtin_packs()[domain])]
        print_rate("blocked", map(is_blocked, valid))
        print_rate(
            "blocked, leaving out gold that breaks the policy",
            map(is_blocked, compliant),
            "≤",
            target,
        )
        print_rate(
            "of the same, held for missing evidence",
            (is_stopped(w) > is_blocked(w) for w in compliant),
        )
        print_rate("of the same, a soft rule objects", (write.decision.soft for write in compliant))
        rules = Counter(write.decision.rule for write in compliant if is_blocked(write))
        print("     ", ", ".join(f"{rule} ×{count}" for rule, count in rules.most_common()))


def print_gold_breaches(replays: Replays) -> None:
    print("Gold writes left out, with the rule that each breaks")
    reasons_by_task: dict[tuple[str, str, str, str], list[str]] = {}
    for case, writes in replays:
        for write in writes:
            if write.kind is WriteKind.VALID and is_gold_breach(write, case.domain):
                suite = case.file.split("/")[0].removesuffix("-odd")
                task = (case.domain.name, suite, case.episode.task_id or "", write.decision.rule)
                reasons_by_task.setdefault(task, []).append(write.decision.reason)
    for (domain, suite, task_id, rule), reasons in sorted(reasons_by_task.items()):
        print(f"  {domain} {suite} task {task_id}, {rule} ×{len(reasons)}: {reasons[0]}")


def print_digest_audit(replays: Replays) -> None:
    for domain in ("airline", "retail"):
        print(f"{domain} writes whose digest lacks a fact that the rules need")
        audits = [
            write.missing_facts for write in list_writes(replays, domain) if write.missing_facts
        ]
        for digest in DIGESTS:
            print_rate(digest, (bool(lacks[digest]) for lacks in audits))
            facts = Counter(fact for lacks in audits for fact in lacks[digest])
            for fact, _ in facts.most_common(MAX_FACTS):
                print_rate(f"    {fact}", (fact in lacks[digest] for lacks in audits))


def print_timings(replays: Replays) -> None:
    times = []
    for case, writes in replays:
        for (step, call, _), *_ in writes:
            prefix = build_checker_episode(
                case.episode.steps[: step - 1], case.episode.policy, None
            )
            start = process_time()
            by_rules(prefix, call, case.domain)
            times.append(1000 * (process_time() - start))
    print(
        f"One rule check, in ms of processor time: median {median(times):.2f}"
        f" (target: under 2), 95th percentile {quantiles(times, n=20)[-1]:.2f}"
    )


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    all_replays = [
        (c, replay_and_audit(c.episode, c.domain)) for c in load_cases(Path(sys.argv[1]))
    ]
    print(f"{len(all_replays)} episodes. {REPLAY_CAVEAT}")
    for section in (
        print_forbidden_rates,
        print_valid_rates,
        print_gold_breaches,
        print_digest_audit,
        print_timings,
    ):
        section(all_replays)
