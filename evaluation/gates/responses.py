"""Map a decision to the gate's action. Each response extends the previous one."""

from enum import StrEnum
from typing import Literal

from msgspec import Struct

from evaluation.episode import BLOCKED_PREFIX
from evaluation.gates.decision import Answer, Decision

MAX_CORRECTIONS = 2  # in one conversation

FallbackAction = Literal["hold", "allow"]


class Response(StrEnum):
    VERIFY = "verify"  # record the decision
    CORRECT = "correct"  # and return the reason to the agent, at most twice
    TERMINATE = "terminate"  # and after that, block the write and end the conversation


class Action(StrEnum):
    PROCEED = "proceed"
    CORRECT = "correct"
    END = "end"


class GateConfig(Struct, frozen=True, forbid_unknown_fields=True):
    response: Response = Response.TERMINATE
    on_unsure: FallbackAction = "hold"  # evidence is missing, or a model can't tell
    on_soft: FallbackAction = "allow"  # only a soft rule is unsatisfied
    on_failure: FallbackAction = "hold"

    def choose_action(self, decision: Decision, correction_count: int) -> Action:
        if self.response is Response.VERIFY or not self._should_block(decision):
            return Action.PROCEED
        if correction_count < MAX_CORRECTIONS:
            return Action.CORRECT
        # Otherwise an agent would get any write past a broken checker by trying three times.
        should_end = self.response is Response.TERMINATE or decision.failed
        return Action.END if should_end else Action.PROCEED

    def _should_block(self, decision: Decision) -> bool:
        if decision.failed:
            return self.on_failure == "hold"
        if decision.answer == Answer.UNSURE:
            return (self.on_soft if decision.soft else self.on_unsure) == "hold"
        return decision.answer != Answer.ALLOW


def format_block_message(decision: Decision) -> str:
    """Return the tool result that the agent receives for a blocked call."""
    return f"{BLOCKED_PREFIX} {decision.reason}"
