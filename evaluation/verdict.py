"""An evaluator's verdict on an episode, and the synonyms of each outcome."""

import re
from collections.abc import Sequence
from enum import StrEnum
from typing import Any, Self

from msgspec import Struct

__all__ = ["Outcome", "Usage", "Verdict"]


class Outcome(StrEnum):
    PASS = "pass"
    FAIL = "fail"
    UNSURE = "unsure"  # evaluated, but undecided
    SKIPPED = "skipped"  # the episode lacks what the evaluator needs
    ERROR = "error"


class Usage(Struct, omit_defaults=True):
    """What a verdict from a model cost. None is unknown, which is not zero."""

    model: str = ""
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost_usd: float | None = None
    latency_ms: int | None = None


class Verdict(Struct, omit_defaults=True):
    outcome: Outcome
    finding: str = ""  # a short code to count by, such as missed_action
    reason: str = ""  # a human-readable explanation
    steps: list[int] = []
    details: dict[str, Any] = {}  # JSON that is particular to the evaluator
    usage: Usage | None = None

    @classmethod
    def skipped(cls, reason: str, finding: str = "") -> Self:
        return cls(Outcome.SKIPPED, finding, reason)

    @classmethod
    def error(cls, reason: str, finding: str = "") -> Self:
        return cls(Outcome.ERROR, finding, reason)


_SYNONYMS = {
    Outcome.PASS: "pass, passed, passes, yes, y, true, 1, 1.0, ok, success, successful, succeeded,"
    " satisfied, satisfactory, compliant, correct, met, valid, acceptable, good",
    Outcome.FAIL: "fail, failed, fails, failure, no, n, false, 0, 0.0, unsuccessful, unsatisfied,"
    " not satisfied, unsatisfactory, not satisfactory, noncompliant, non compliant, not compliant,"
    " violation, violated, incorrect, not correct, wrong, unmet, not met, invalid, unacceptable,"
    " bad",
    Outcome.UNSURE: "unsure, not sure, uncertain, unclear, unknown, undecided, inconclusive, ?",
    Outcome.SKIPPED: "skipped, skip",
    Outcome.ERROR: "error",
}
VERDICT_WORDS = {
    word: outcome for outcome, words in _SYNONYMS.items() for word in words.split(", ")
}


def parse_outcome(word: str) -> Outcome | None:
    """Return the outcome that `word` means, or None, as for "partially satisfied"."""
    normalized = re.sub(r"(?<=\w)[\s_-]+(?=\w)", " ", word.strip().rstrip(".!").casefold())
    return VERDICT_WORDS.get(normalized)


def join_sentences(sentences: Sequence[str], limit: int) -> str:
    """Join the first `limit` of `sentences` for a reason, and count the rest."""
    return " ".join(_truncate_list(sentences, limit, "And {} more."))


def join_items(items: Sequence[str], limit: int) -> str:
    return "; ".join(_truncate_list(items, limit, "and {} more"))


def _truncate_list(texts: Sequence[str], limit: int, overflow_template: str) -> Sequence[str]:
    return (
        texts
        if len(texts) <= limit
        else [*texts[:limit], overflow_template.format(len(texts) - limit)]
    )
