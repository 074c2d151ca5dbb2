"""The result of one rule at one step."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from evaluation.domains.ledger import Fact
from evaluation.verdict import Outcome

_SEVERITY_RANK = {Outcome.FAIL: 0, Outcome.UNSURE: 1, Outcome.PASS: 2}


class Status(StrEnum):
    SATISFIED = "satisfied"
    VIOLATED = "violated"
    UNKNOWN = "unknown"  # the evidence is missing


class RuleResult(Struct, omit_defaults=True):
    rule: str
    status: Status
    step: int
    message: str = ""  # empty when satisfied
    soft: bool = False
    stopped: bool = False  # the call failed, so the violation changed nothing
    facts: list[Fact] = []

    @property
    def outcome(self) -> Outcome:
        if self.status is Status.SATISFIED or self.stopped:
            return Outcome.PASS
        is_hard_violation = self.status is Status.VIOLATED and not self.soft
        return Outcome.FAIL if is_hard_violation else Outcome.UNSURE


def get_unsatisfied(results: Iterable[RuleResult]) -> list[RuleResult]:
    """Return the results that are not satisfied, most severe first."""
    return sorted(
        (result for result in results if result.status is not Status.SATISFIED),
        key=lambda r: (_SEVERITY_RANK[r.outcome], r.status is Status.UNKNOWN, r.soft, r.step),
    )
