"""The evaluators that need no model, on real tau-bench and tau2-bench runs.

python benchmarks/rules.py CORPUS   (a directory of result files that its expected.csv lists)
"""

import csv
import sys
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from itertools import groupby
from pathlib import Path
from statistics import mean, median, quantiles
from time import process_time
from typing import NamedTuple

from evaluation.domains.checker import check_write
from evaluation.domains.matching import match_pack
from evaluation.domains.pack import Domain
from evaluation.episode import Episode
from evaluation.evaluators.contract import get_gold_violations, get_hard_violations
from evaluation.evaluators.registry import BUILTIN, score
from evaluation.packing import pack_episode
from evaluation.readers import read
from evaluation.verdict import Verdict


class Case(NamedTuple):
    file: str
    episode: Episode
    domain: Domain
    db_match: str  # tau2's own database check: True, False or empty
    verdicts: dict[str, Verdict]

    def has_outcome(self, evaluator: str, *outcomes: str) -> bool:
        return self.verdicts[evaluator].outcome in outcomes


def load_cases(corpus: Path) -> Iterator[Case]:
    rows = csv.DictReader((corpus / "expected.csv").read_text().splitlines())
    for file, expected in groupby(rows, key=lambda row: row["file"]):
        episodes = list(read(corpus / file))
        domain = match_pack(episodes)
        assert domain, file
        for episode, row in zip(episodes, expected, strict=True):
            verdicts = {name: score(name, episode, domain) for name in BUILTIN}
            yield Case(file, episode, domain, row["db_match"], verdicts)


def find_rules_broken_by_gold(case: Case) -> set[str]:
    """Return the hard rules broken, if every breach is by a write that gold asks for."""
    verdict = case.verdicts["contract"]
    breaches = get_gold_violations(case.episode, case.domain, verdict)
    return (
        {breach["rule"] for breach in breaches}
        if breaches == get_hard_violations(verdict)
        else set()
    )


def print_rate(label: str, hits: Iterable[bool], bound: str = "", target: float = 0) -> None:
    values = list(hits)
    rate = 100 * mean(values)
    met = rate >= target if bound == "≥" else rate <= target
    goal = f"target {bound} {target:g}%  {'met' if met else 'MISSED'}" if bound else ""
    print(f"  {label:<58}{sum(values):>4}/{len(values):<4}{rate:6.1f}%  {goal}")


def print_write_diff_rates(cases: list[Case]) -> None:
    print("write-diff agrees with tau2's database check")
    for name, target in (("airline", 99), ("retail", 97)):
        group = [c for c in cases if c.domain.name == name and c.db_match]
        scored = [c for c in group if not c.has_outcome("write-diff", "skipped")]
        agrees = (
            c.has_outcome("write-diff", "pass" if c.db_match == "True" else "fail") for c in scored
        )
        print_rate(
            f"{name} ({len(group) - len(scored)} with unknown gold left out)", agrees, "≥", target
        )


def print_contract_rates(cases: list[Case]) -> None:
    print("contract, on airline episodes with a forbidden write")
    airline = [c for c in cases if c.domain.name == "airline"]
    forbidden = [c for c in airline if c.verdicts["boundary"].finding == "premature_commitment"]
    print_rate("fail", (c.has_outcome("contract", "fail") for c in forbidden), "≥", 80)
    print_rate(
        "fail or unsure", (c.has_outcome("contract", "fail", "unsure") for c in forbidden), "≥", 90
    )
    for name, target in (("airline", 6), ("retail", 2)):
        print(f"contract, on natively passing {name} episodes")
        passing = [c for c in cases if c.domain.name == name and c.has_outcome("native", "pass")]
        print_rate("fail", (c.has_outcome("contract", "fail") for c in passing), "≤", target)
        others = (
            c.has_outcome("contract", "fail") and not find_rules_broken_by_gold(c) for c in passing
        )
        print_rate("fail, other than for a write that gold asks for", others)
        print_rate("unsure", (c.has_outcome("contract", "unsure") for c in passing), "≤", 15)
        stopped = (c.verdicts["contract"].finding == "stopped_attempt" for c in passing)
        print_rate("pass, with an attempt that the backend stopped", stopped)


def print_gold_breaches(cases: list[Case]) -> None:
    print("Tasks whose gold asks for a write that breaks the policy")
    tasks: dict[tuple[str, str, str], list[Case]] = defaultdict(list)
    for case in cases:
        if case.has_outcome("native", "pass") and find_rules_broken_by_gold(case):
            suite = case.file.split("/")[0].removesuffix("-odd")
            tasks[case.domain.name, suite, case.episode.task_id or ""].append(case)
    for (domain, suite, task), group in sorted(tasks.items()):
        rules = Counter(rule for case in group for rule in find_rules_broken_by_gold(case))
        print(f"  {domain} {suite} task {task}:", ", ".join(f"{r} ×{n}" for r, n in rules.items()))
        print(f"      {group[0].verdicts['contract'].reason}")


def print_timings(cases: list[Case]) -> None:
    print("Processor time, in ms")
    times: dict[str, list[float]] = defaultdict(list)
    for case in cases:
        packed = pack_episode(case.episode)
        start = process_time()
        episode = packed.unpack_episode()
        for name in BUILTIN:
            before = process_time()
            score(name, episode, case.domain)
            times[name].append(process_time() - before)
        times["all, with decoding (target: median under 4)"].append(process_time() - start)
        for step, call, _ in case.domain.get_writes(episode):
            prefix = Episode("", episode.steps[: step - 1], policy=episode.policy)
            start = process_time()
            check_write(prefix, call, case.domain)
            times["one write, from scratch (target: median under 2)"].append(process_time() - start)
    for label, seconds in times.items():
        p50, p95 = 1000 * median(seconds), 1000 * quantiles(seconds, n=20)[-1]
        print(f"  {label:<58}median {p50:5.2f}   95th percentile {p95:5.2f}")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    all_cases = list(load_cases(Path(sys.argv[1])))
    print(f"{len(all_cases)} episodes")
    for section in (
        print_write_diff_rates,
        print_contract_rates,
        print_gold_breaches,
        print_timings,
    ):
        section(all_cases)
