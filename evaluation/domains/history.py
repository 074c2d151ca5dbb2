"""The part of an episode that the agent has seen, and the rule variables derived from it."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import Any

from evaluation.domains.arithmetic import convert_whole_float
from evaluation.domains.expressions import Value
from evaluation.domains.functions import format_key
from evaluation.domains.ledger import Ledger
from evaluation.domains.pack import Domain, read_clock
from evaluation.domains.refusals import Exchange, find_refusal
from evaluation.domains.scope import Scope
from evaluation.domains.sections import RulePhase
from evaluation.domains.states import StateTracker
from evaluation.episode import Call, Message, Step


class History:
    def __init__(self, domain: Domain, policy: str | None, started_at: str | None) -> None:
        self.domain, self.started_at = domain, started_at
        self.length = 0
        self.ledger = Ledger(domain.ledger, domain.is_successful)
        self.state_tracker = StateTracker(domain)
        self.policy_texts = [policy or ""]
        self.texts_by_role: dict[str, list[str]] = {"user": [], "agent": [], "system": []}
        self.last_message_step = {"user": 0, "agent": 0, "system": 0}
        self.exchanges: list[Exchange] = []
        self.calls: list[tuple[int, Call]] = []
        # The latest parallel calls. Another call in the same batch has not seen their results.
        self.pending_calls: list[tuple[int, Call]] = []
        self._writes: list[dict[str, Any]] = []
        self._results: list[str] = []
        self._indexed_call_count = 0

    def add_step(self, step: Step) -> None:
        if not (isinstance(step, Call) and step.parallel):
            self.flush_pending_calls()
        self.length += 1
        if isinstance(step, Call):
            self.pending_calls.append((self.length, step))
        else:
            self._add_message(step)

    def flush_pending_calls(self) -> None:
        """Apply the results of the pending calls to the ledger and the state machine."""
        for number, call in self.pending_calls:
            self.state_tracker.apply_step(number, call)
            self.calls.append((number, call))
            if call.by == "agent":
                self.ledger.add_call(number, call)
                if self.domain.is_writing_tool(call.tool):
                    self._writes.append(
                        self._build_entry(number, call, self.domain.get_write_state(call))
                    )
        self.pending_calls = []

    def build_scope(self, **variables: Any) -> Scope:
        shared = {name: partial(variable, self) for name, variable in _SHARED_VARIABLES.items()}
        functions: dict[str, Callable[..., Any]] = {
            "seen": self.is_seen,
            "in_results": self.is_in_results,
            "refusal": partial(find_refusal, self.exchanges),
        }
        return Scope(shared | variables, self.domain.let, self.ledger, functions)

    def get_writes(self) -> list[dict[str, Any]]:
        return self._writes + [
            w for w in self._get_pending_entries() if self.domain.is_writing_tool(w["tool"])
        ]

    def get_agent_calls(self) -> list[dict[str, Any]]:
        return [
            self._build_entry(number, call, self.domain.get_write_state(call))
            for number, call in self.calls
            if call.by == "agent"
        ] + self._get_pending_entries()

    def is_in_results(self, value: Any) -> bool:
        for _, call in self.calls[self._indexed_call_count :]:
            if call.result and not self.domain.is_failed(call):
                self._results.append(call.result.lower())
        self._indexed_call_count = len(self.calls)
        return _is_mentioned(value, self._results)

    def is_seen(self, value: Any) -> bool:
        """Return whether the user, the system, the policy or a tool result mentioned `value`."""
        texts = (*self.texts_by_role["user"], *self.texts_by_role["system"], self.policy_texts[0])
        return _is_mentioned(value, map(str.lower, texts)) or self.is_in_results(value)

    def _add_message(self, message: Message) -> None:
        self.state_tracker.apply_step(self.length, message)
        if message.role == "system" and len(self.policy_texts) == self.length:
            self.policy_texts.append(message.text)
        if message.role == "user":
            self.exchanges.append(Exchange(_get_last(self.texts_by_role["agent"]), message.text))
        self.texts_by_role[message.role].append(message.text)
        self.last_message_step[message.role] = self.length

    def _get_pending_entries(self) -> list[dict[str, Any]]:
        return [
            self._build_entry(n, call, "pending")
            for n, call in self.pending_calls
            if call.by == "agent"
        ]

    @staticmethod
    def _build_entry(number: int, call: Call, outcome: str) -> dict[str, Any]:
        return {"step": number, "tool": call.tool, "args": call.arguments, "outcome": str(outcome)}


def _is_mentioned(value: Any, texts: Iterable[str]) -> bool:
    """Return whether a lower-case text has `value`. The number 1200.5 may be written 1,200.50."""
    needles = {format_key(value).lower().lstrip("#")}
    if type(value) in (int, float):
        needles.add(f"{convert_whole_float(value):,}")
    if type(value) is float and value == round(value, 2):
        needles |= {f"{value:.2f}", f"{value:,.2f}"}
    return any(_contains_token(text, needle) for text in texts for needle in needles)


def _contains_token(text: str, needle: str) -> bool:
    """Return whether `needle` is in `text`, outside a longer number (R1 in R12, or 12 in 512)."""
    start = text.find(needle)
    while start >= 0:
        end = start + len(needle)
        boundaries = ((text[start - 1 : start], needle[:1]), (needle[-1:], text[end : end + 1]))
        if not any(left.isdigit() and right.isdigit() for left, right in boundaries):
            return True
        start = text.find(needle, start + 1)
    return False


def _get_last(texts: list[str]) -> str:
    return texts[-1] if texts else ""


def _get_current_time(history: History) -> Value:
    now = read_clock(history.domain.clock, "\n".join(history.policy_texts), history.started_at)
    return Value(now, None if now else "the current time is not known")


def _get_turn_writes(history: History) -> list[dict[str, Any]]:
    since = history.last_message_step["agent"]
    return [
        {k: w[k] for k in ("step", "tool", "outcome")}
        for w in history.get_writes()
        if w["step"] > since
    ]


_SHARED_VARIABLES: dict[str, Callable[[History], Any]] = {
    "policy": lambda history: "\n".join(history.policy_texts),
    "now": _get_current_time,
    "state": lambda history: history.state_tracker.state,
    "user_text": lambda history: "\n".join(history.texts_by_role["user"]),
    "agent_text": lambda history: "\n".join(history.texts_by_role["agent"]),
    "last_user": lambda history: _get_last(history.texts_by_role["user"]),
    "last_agent": lambda history: _get_last(history.texts_by_role["agent"]),
    "last_user_step": lambda history: history.last_message_step["user"],
    "proposal": lambda history: history.exchanges[-1].proposal if history.exchanges else "",
    "calls": History.get_agent_calls,
    "writes": History.get_writes,
    "last_write": lambda history: [w for w in history.get_writes() if w["outcome"] != "failed"][
        -1:
    ],
    "turn_writes": _get_turn_writes,
    "committed": lambda history: sum(w["outcome"] == "committed" for w in history.get_writes()),
}

VARIABLES: dict[RulePhase, frozenset[str]] = {
    "before": frozenset({*_SHARED_VARIABLES, "tool", "args"}),
    "after": frozenset({*_SHARED_VARIABLES, "tool", "args", "result", "said_after"}),
    "message": frozenset({*_SHARED_VARIABLES, "text"}),
    "end": frozenset(_SHARED_VARIABLES),
}
