"""Measure what redaction removes from a judge's request, what else it changes, and its CPU time.

    python benchmarks/redaction.py CORPUS_DIRECTORY

The oracle shares no code with the redactor. It knows the field names of tau-bench's databases,
reads their values with `json`, and searches the request for them.
"""

import json
import re
import statistics
import sys
import time
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path
from typing import Any

from evaluation.domains.matching import match_pack
from evaluation.episode import Call, Episode
from evaluation.evaluators.judge.request import build_request
from evaluation.evaluators.specs import JudgeSpec
from evaluation.readers import read
from evaluation.redaction import Redaction, Redactor

CATEGORY_BY_KEY = {
    "email": "emails",
    "dob": "birth dates",
    "date_of_birth": "birth dates",
    "address1": "streets",
    "street": "streets",
    "full_name": "full names",
    "phone_number": "phones",
    "user_id": "ids with a name",
}
OTHER_PERSONAL_KEYS = {"first_name", "last_name", "address2"}
SPEC = JudgeSpec(
    name="judge",
    model="model",
    prompt="Judge it.",
    sees=["policy", "conversation", "tool_calls", "state"],
)


def iter_leaves(value: Any, key: str = "") -> Iterator[tuple[str, Any]]:
    if isinstance(value, dict):
        for child_key, child in value.items():
            yield from iter_leaves(child, child_key)
    elif isinstance(value, list):
        for child in value:
            yield from iter_leaves(child, key)
    else:
        yield key, value


def list_result_leaves(episode: Episode) -> list[tuple[str, Any]]:
    leaves = []
    for step in episode.steps:
        if isinstance(step, Call) and (step.result or "").startswith(("{", "[")):
            try:
                leaves += iter_leaves(json.loads(step.result))
            except ValueError:
                continue
    return leaves


def collect_personal_values(leaves: list[tuple[str, Any]]) -> set[tuple[str, str]]:
    values = {(CATEGORY_BY_KEY[key], value) for key, value in leaves if key in CATEGORY_BY_KEY}
    for (key, value), (next_key, next_value) in pairwise(leaves):
        if (key, next_key) == ("first_name", "last_name"):
            values.add(("full names", f"{value} {next_value}"))
    return {(category, value) for category, value in values if value}


def is_present(category: str, value: str, text: str) -> bool:
    """Return whether `value` is in `text`. A full name is present if any of its words is."""
    parts = value.split() if category == "full names" else [value]
    patterns = (rf"(?<![a-z]){re.escape(part)}(?![a-z])" for part in parts)
    return any(re.search(pattern, text.replace("\\n", " "), re.IGNORECASE) for pattern in patterns)


def count_outcomes(episodes: list[Episode], redaction: Redaction) -> Counter[tuple[str, bool]]:
    """Return the number of values by category, and by whether redaction removed or changed them."""
    counts: Counter[tuple[str, bool]] = Counter()
    domain = match_pack(episodes)
    for episode in episodes:
        leaves = list_result_leaves(episode)
        request = build_request(SPEC, episode, domain, redaction=redaction)
        text = request["messages"][1]["content"]
        for category, value in collect_personal_values(leaves):
            counts[category, not is_present(category, value, text)] += 1
        redacted_leaves = list_result_leaves(Redactor(episode, redaction).redact_episode(episode))
        for (key, value), redacted_leaf in zip(leaves, redacted_leaves, strict=True):
            if key not in CATEGORY_BY_KEY and key not in OTHER_PERSONAL_KEYS:
                counts["other values", (key, value) != redacted_leaf] += 1
    return counts


def measure_cpu_ms(episode: Episode, redaction: Redaction) -> float:
    """Return the CPU time to redact what an annotator gets of `episode`."""
    start = time.thread_time()
    redactor = Redactor(episode, redaction)
    redactor.redact_steps(episode.steps)
    redactor.redact_value(episode.policy)
    redactor.redact_tools(episode.tools)
    return (time.thread_time() - start) * 1000


def main(corpus: Path) -> None:
    runs = [list(read(path)) for path in sorted(corpus.glob("tau[12]/*.json"))]
    episodes = [episode for run in runs for episode in run]
    print(f"{len(episodes):,} episodes")
    for redaction in (Redaction("secrets"), Redaction("personal")):
        counts = sum((count_outcomes(run, redaction) for run in runs), Counter())
        durations = [measure_cpu_ms(episode, redaction) for episode in episodes]
        print(
            f"\n{redaction.level}: median {statistics.median(durations):.2f} ms of CPU an episode,"
            f" p95 {statistics.quantiles(durations, n=20)[-1]:.2f} ms"
        )
        for category in sorted({category for category, _ in counts}):
            redacted_count = counts[category, True]
            total = redacted_count + counts[category, False]
            print(f"  {category}: {redacted_count:,} of {total:,} ({redacted_count / total:.2%})")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
