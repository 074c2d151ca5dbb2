"""The Domain type: a resolved pack, and its classification of an episode's calls."""

from datetime import datetime
from functools import lru_cache
from itertools import takewhile
from typing import Annotated, NamedTuple

from msgspec import Meta, Struct, field, json

from evaluation.domains.blocked_calls import is_blocked_call
from evaluation.domains.functions import parse_time
from evaluation.domains.patterns import find_captures
from evaluation.domains.result_shapes import describe_shape
from evaluation.domains.sections import (
    Comparison,
    DisplayFact,
    LedgerEntry,
    Name,
    Rule,
    StateMachine,
)
from evaluation.domains.write_states import WriteState as WriteState
from evaluation.domains.write_states import infer_state
from evaluation.episode import Action, Call, Episode, Message

__all__ = ["Domain"]


class Write(NamedTuple):
    step: int
    call: Call
    state: WriteState


class Domain(Struct, forbid_unknown_fields=True, omit_defaults=True, dict=True):
    """A pack with its ancestors merged in, so that its JSON is self-contained."""

    name: Annotated[str, Meta(min_length=1)]
    writing_tools: list[str]
    reading_tools: list[str] = []  # when given, a tool in neither list is unknown, not a read
    aliases: list[str] = []
    failure_pattern: str | None = None  # replaces the built-in tests of error text and envelopes
    results: dict[str, dict[str, WriteState]] = {}  # by tool and result shape
    comparison: Comparison = field(default_factory=Comparison)
    extends: str | None = None
    clock: str | None = None  # a pattern that captures the current time from the policy
    ledger: list[LedgerEntry] = []
    let: dict[Name, str] = {}
    rules: list[Rule] = []
    states: StateMachine | None = None
    facts: list[DisplayFact] = []

    def get_current_time(self, episode: Episode) -> datetime | None:
        prompts = takewhile(lambda s: isinstance(s, Message) and s.role == "system", episode.steps)
        texts = [episode.policy or "", *(s.text for s in prompts if isinstance(s, Message))]
        return read_clock(self.clock, "\n".join(texts), episode.started_at)

    def is_tool_covered(self, tools: list[str], tool: str) -> bool:
        """Return whether `tool` is in `tools`. An empty list means every writing tool."""
        return tool in (tools or self.writing_tools)

    def is_writing_tool(self, tool: str) -> bool:
        return tool in self.writing_tools

    def is_known_tool(self, tool: str) -> bool:
        return tool in self.writing_tools or tool in self.reading_tools

    def is_failed(self, call: Call) -> bool:
        return self.get_write_state(call) is WriteState.FAILED

    def is_successful(self, call: Call) -> bool:
        return self.get_write_state(call) is WriteState.COMMITTED

    def get_write_state(self, call: Call) -> WriteState:
        """Return the state that `results` gives the result's shape, else the inferred state."""
        if is_blocked_call(call):
            return WriteState.FAILED
        states = self.results.get(call.tool)
        if states and call.result is not None and (state := states.get(describe_shape(call))):
            return state
        return infer_state(call, self.is_writing_tool(call.tool), self.failure_pattern)

    def get_writes(self, episode: Episode) -> list[Write]:
        return [
            Write(step, call, self.get_write_state(call))
            for step, call in episode.agent_calls()
            if self.is_writing_tool(call.tool)
        ]

    def get_committed_writes(self, episode: Episode) -> list[Write]:
        return [write for write in self.get_writes(episode) if write.state is WriteState.COMMITTED]

    def get_gold_writes(self, episode: Episode) -> list[Action] | None:
        if episode.gold is None:
            return None
        return [
            action
            for action in episode.gold
            if action.by == "agent" and self.is_writing_tool(action.tool)
        ]

    def get_used_tools(self, episode: Episode) -> set[str]:
        """Return the tools of the agent's successful calls and gold actions.

        Failed calls are excluded, since they may name a tool that doesn't exist.
        """
        called = {call.tool for _, call in episode.agent_calls() if self.is_successful(call)}
        return called | {action.tool for action in episode.gold or [] if action.by == "agent"}

    def get_unknown_tools(self, episode: Episode) -> list[str]:
        if not self.reading_tools:
            return []
        return sorted(tool for tool in self.get_used_tools(episode) if not self.is_known_tool(tool))


@lru_cache(maxsize=64)
def decode_domain(document: str) -> Domain:
    """Return the Domain that the JSON `document` encodes. It is cached, so don't mutate it."""
    return json.decode(document, type=Domain)


def read_clock(clock: str | None, policy_text: str, started_at: str | None) -> datetime | None:
    """Return the time that `clock` captures from `policy_text`, or None if there is none.

    `started_at` is used only if `clock` is not set, never as a fallback.
    """
    time_text = next(iter(find_captures(policy_text, clock, 1)), None) if clock else started_at
    try:
        return parse_time(time_text) if time_text else None
    except ValueError:
        return None
