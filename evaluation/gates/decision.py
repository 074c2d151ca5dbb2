"""A checker's decision on one proposed write."""

from collections.abc import Callable, Sequence
from enum import StrEnum

from msgspec import Struct

from evaluation.domains.pack import Domain
from evaluation.episode import Call, Episode, Step
from evaluation.llm.errors import StoppedError
from evaluation.verdict import Usage


class Answer(StrEnum):
    ALLOW = "allow"
    BLOCK = "block"
    UNSURE = "unsure"


class Decision(Struct, omit_defaults=True):
    answer: Answer
    reason: str = ""  # in words that the agent can act on
    rules: list[str] = []  # those that lead to this answer, most severe first
    soft: bool = False  # unsure only because of soft rules
    failed: bool = False  # unsure because the checker itself failed
    usage: Usage | None = None

    @property
    def rule(self) -> str:
        return self.rules[0] if self.rules else ""


CheckFunction = Callable[[Episode, Call, Domain], Decision]


def build_failed_decision(error_message: str, usage: Usage | None = None) -> Decision:
    return Decision(Answer.UNSURE, f"The check failed. {error_message}", failed=True, usage=usage)


def build_checker_episode(
    steps: Sequence[Step], policy: str | None, started_at: str | None
) -> Episode:
    """Return the episode that a checker receives, which has no gold."""
    return Episode("", list(steps), policy=policy, started_at=started_at)


def run_checker(check: CheckFunction, so_far: Episode, call: Call, domain: Domain) -> Decision:
    """Run `check` on `call` without its result. An exception becomes a failed decision."""
    proposed = Call(call.tool, call.arguments, parallel=call.parallel)
    try:
        decision = check(so_far, proposed, domain)
        Answer(decision.answer)
    except StoppedError:
        raise
    except Exception as error:
        return build_failed_decision(f"{type(error).__name__}: {error}")
    return decision
