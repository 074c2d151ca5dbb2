"""Track a pack's state machine through tool calls and logged states."""

from collections.abc import Iterable
from typing import NamedTuple

from evaluation.domains.blocked_calls import is_blocked_call
from evaluation.domains.pack import Domain
from evaluation.domains.results import RuleResult, Status
from evaluation.domains.sections import StateMachine
from evaluation.episode import Call, Step

TRANSITION = "state_transition"
FINAL_STATE = "final_state"


class Transition(NamedTuple):
    step: int
    old: str
    new: str
    legal: bool
    logged: bool  # the agent said so; otherwise a tool call led here


class StateTracker:
    def __init__(self, domain: Domain) -> None:
        self._domain, self._machine = domain, domain.states
        self.state = domain.states.initial if domain.states else ""
        self.transitions: list[Transition] = []
        self._undeclared: dict[str, int] = {}

    def apply_step(self, number: int, step: Step) -> None:
        if not (machine := self._machine):
            return
        before = self.state
        if isinstance(step, Call) and (new := self._get_target_state(machine, step)):
            self._record_transition(machine, number, new, logged=False)
        # A call's logged state may be the one in which it was made, or the one that it led to.
        if step.state and step.state not in (before, self.state):
            if step.state in machine.get_state_names():
                self._record_transition(machine, number, step.state, logged=True)
            else:
                self._undeclared.setdefault(step.state, number)

    def check_call(self, number: int, tool: str, pending: Iterable[str]) -> list[RuleResult]:
        """Check the transition that `tool` would cause, assuming the `pending` calls succeed."""
        if not (machine := self._machine) or tool not in machine.tools:
            return []
        states = [machine.tools[earlier] for earlier in pending if earlier in machine.tools]
        if not states and self._was_just_logged(machine.tools[tool]):
            return [_check_transition(machine, number, self.transitions[-1].old, self.state)]
        return [_check_transition(machine, number, [self.state, *states][-1], machine.tools[tool])]

    def get_results(self, last_step: int) -> list[RuleResult]:
        if not (machine := self._machine):
            return []
        results = [
            _check_transition(machine, transition.step, transition.old, transition.new)
            for transition in self.transitions
        ]
        for state, step in self._undeclared.items():
            message = f"The agent logged the state {state}, which the pack doesn't declare."
            results.append(RuleResult(TRANSITION, Status.UNKNOWN, step, message))
        if machine.final and self.transitions:
            is_final = self.state in machine.final
            message = "" if is_final else f"The transaction was left in the state {self.state}."
            status = Status.SATISFIED if is_final else Status.VIOLATED
            results.append(RuleResult(FINAL_STATE, status, last_step, message, soft=True))
        return results

    def _get_target_state(self, machine: StateMachine, call: Call) -> str | None:
        is_mapped = call.tool in machine.tools or call.tool in machine.failures
        if not is_mapped or call.by != "agent" or is_blocked_call(call):
            return None
        if self._domain.is_failed(call):
            return machine.failures.get(call.tool)
        return machine.tools.get(call.tool) if self._domain.is_successful(call) else None

    def _was_just_logged(self, state: str) -> bool:
        """Return whether the agent logged `state` last, as it may just before the call that causes
        it.
        """
        return state == self.state and bool(self.transitions) and self.transitions[-1].logged

    def _record_transition(
        self, machine: StateMachine, number: int, new: str, *, logged: bool
    ) -> None:
        if not logged and self._was_just_logged(new):
            self.transitions[-1] = self.transitions[-1]._replace(logged=False)
            return
        legal = new in machine.transitions.get(self.state, [])
        self.transitions.append(Transition(number, self.state, new, legal, logged))
        self.state = new


def _check_transition(machine: StateMachine, step: int, old: str, new: str) -> RuleResult:
    allowed = machine.transitions.get(old, [])
    if new in allowed:
        return RuleResult(TRANSITION, Status.SATISFIED, step)
    message = (
        f"The state can't go from {old} to {new}. Allowed next: {', '.join(allowed) or 'none'}."
    )
    return RuleResult(TRANSITION, Status.VIOLATED, step, message)
