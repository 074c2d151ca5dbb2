"""Replayed writes as counted tags, which reports add up and filters select by.

gate:forbidden                 a kind of write
gate:forbidden.block           and the decision on it
gate:valid.block~own_order     and a rule that led to it
digest:audited                 the rules needed a known fact
digest:recent                  and this digest lacks one
digest:recent~orders.status    namely this
"""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping
from typing import NamedTuple

from evaluation.gates.decision import Answer, Decision
from evaluation.gates.digests import DIGESTS
from evaluation.gates.replay import ReplayedWrite, WriteKind

ERROR = "error"
OUTCOMES = [Answer.BLOCK.value, Answer.UNSURE.value, Answer.ALLOW.value, ERROR]
AUDITED_TAG = "digest:audited"


class TagCount(NamedTuple):
    tag: str
    writes: int
    episodes: int


def count_tags(replayed: Iterable[ReplayedWrite]) -> Counter[str]:
    return Counter(*_generate_tags(write) for write in replayed)


def _generate_tags(write: ReplayedWrite) -> Iterator[str]:
    decision_tag = f"gate:{write.kind}.{_get_outcome(write.decision)}"
    yield from (f"gate:{write.kind}", decision_tag)
    yield from {f"{decision_tag}~{rule}" for rule in write.decision.rules}
    if write.missing_facts is not None:
        yield AUDITED_TAG
        for digest, facts in write.missing_facts.items():
            yield from [f"digest:{digest}"] if facts else []
            yield from (f"digest:{digest}~{fact}" for fact in facts)


def _get_outcome(decision: Decision) -> str:
    return ERROR if decision.failed else decision.answer


class TagCounts:
    def __init__(self, episodes: Iterable[tuple[Mapping[str, int], int]]) -> None:
        """Sum `episodes`: pairs of tag counts and the number of episodes with those counts."""
        self._writes: Counter[str] = Counter()
        self._episodes: Counter[str] = Counter()
        for tags, episode_count in episodes:
            for tag, writes in tags.items() if episode_count else ():
                self._writes[tag] += writes * episode_count
                self._episodes[tag] += episode_count

    def __getitem__(self, tag: str) -> TagCount:
        return TagCount(tag, self._writes[tag], self._episodes[tag])

    def group_by_kind(self) -> list[tuple[WriteKind, TagCount, list[TagCount]]]:
        """Return each write kind that occurs, its total, and a count for each of OUTCOMES."""
        return [
            (kind, total, [self[f"gate:{kind}.{outcome}"] for outcome in OUTCOMES])
            for kind in WriteKind
            if (total := self[f"gate:{kind}"]).writes
        ]

    def group_by_rule(self) -> list[tuple[str, str, list[TagCount]]]:
        """Return (rule, decision, counts by WriteKind) rows. A write may violate several rules."""
        split = (tag.partition("~") for tag in self._writes if tag.startswith("gate:"))
        pairs = {(rule, head.partition(".")[2]) for head, _, rule in split if rule}
        rows = [
            (rule, outcome, [self[f"gate:{kind}.{outcome}~{rule}"] for kind in WriteKind])
            for rule, outcome in sorted(pairs)
        ]
        return sorted(rows, key=lambda row: (row[1], [-count.writes for count in row[2]]))

    def group_by_fact(self) -> list[tuple[str, list[TagCount]]]:
        """Return each fact that some digest omitted, with a count for each of DIGESTS."""
        facts = {tag.partition("~")[2] for tag in self._writes if tag.startswith("digest:")} - {""}
        rows = [(fact, [self[f"digest:{d}~{fact}"] for d in DIGESTS]) for fact in sorted(facts)]
        return sorted(rows, key=lambda row: -sum(count.writes for count in row[1]))
