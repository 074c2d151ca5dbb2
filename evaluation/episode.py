"""The episode type. Readers produce it, and no later stage depends on a file format."""

from collections.abc import Iterator
from typing import Any, Literal

from msgspec import Struct

from evaluation.verdict import Outcome

__all__ = [
    "Action",
    "Call",
    "Check",
    "Episode",
    "Message",
    "Reward",
    "Score",
    "Step",
    "Tool",
    "extends",
]

Actor = Literal["agent", "user"]

# The harness failed, so the episode says nothing about the agent.
INFRASTRUCTURE_ERROR = "infrastructure_error"
# The argument under which readers keep arguments that are not a JSON object.
UNPARSED = "unparsed"
# Prefix of the result of a call that a gate blocked, which therefore never reached the environment.
BLOCKED_PREFIX = "Error: a policy check held this call, and nothing was changed."


class Record(Struct, omit_defaults=True):
    """Base of the episode's parts, which are stored and exported without their defaults."""


class Message(Record, tag="message"):
    role: Literal["agent", "user", "system"]
    text: str
    at: str | None = None  # ISO 8601
    state: str | None = None  # the transaction state that the agent logged here


class Call(Record, tag="call"):
    """A tool call together with its result."""

    tool: str
    arguments: dict[str, Any]
    result: str | None = None  # None: no result was recorded
    error: bool = False  # the source flagged the result as an error
    by: Actor = "agent"
    parallel: bool = False  # sent with the call before it, so made without seeing that result
    at: str | None = None
    state: str | None = None

    @property
    def has_arguments(self) -> bool:
        """False if the call has no arguments, or the reader could not parse them."""
        return bool(self.arguments.keys() - {UNPARSED})


Step = Message | Call


class Action(Record):
    """A call that the task's gold expects."""

    tool: str
    arguments: dict[str, Any]
    by: Actor = "agent"


class Check(Record):
    """One part of a recorded reward."""

    kind: Literal["database", "actions", "communication", "assertions"]
    passed: bool
    subject: str = ""
    counts: bool = True  # benchmarks also record checks that don't enter the reward


class Reward(Record):
    value: float
    checks: list[Check] = []


class Score(Record):
    """What an evaluator of the source said, such as an Inspect scorer or a Langfuse judge."""

    evaluator: str
    outcome: Outcome | None = None  # None: the value needs a threshold or a mapping first
    reason: str = ""
    value: float | str | None = None


class Tool(Record):
    """A tool's definition, with JSON Schemas where the source has them."""

    name: str
    description: str = ""
    input_schema: dict[str, Any] | None = None
    output_schema: dict[str, Any] | None = None
    read_only: bool | None = None


class Episode(Record):
    id: str
    steps: list[Step]
    run: str | None = None  # only where the source names one
    domain: str | None = None  # as the source names it; a pack is matched separately
    model: str | None = None
    task_id: str | None = None
    trial: int | None = None
    scenario: str | None = None  # the simulated user's instructions, which reveal the answer
    policy: str | None = None
    tools: list[Tool] = []
    gold: list[Action] | None = None  # None is unknown; an empty list expects no call
    reward: Reward | None = None
    final_state: dict[str, Any] | None = None
    gold_state: dict[str, Any] | None = None
    termination: str | None = None
    started_at: str | None = None
    metadata: dict[str, Any] = {}
    scores: list[Score] = []
    conversation: str | None = None  # stable as the episode grows; `extends` confirms a match
    incomplete: list[str] = []  # one sentence for each part of the source that could not be read
    supersedes: list[str] = []  # the ids of its earlier forms, if `extends` can't show them

    def enumerate_steps(self) -> Iterator[tuple[int, Step]]:
        """Return the steps with their numbers, from 1 as in verdicts, labels, pages and exports."""
        return enumerate(self.steps, start=1)

    def agent_calls(self) -> list[tuple[int, Call]]:
        return [
            (number, step)
            for number, step in self.enumerate_steps()
            if isinstance(step, Call) and step.by == "agent"
        ]


def extends(longer: Episode, earlier: Episode) -> bool:
    """Return whether `longer` continues the conversation of `earlier`, and so supersedes it."""
    if longer.conversation is None or longer.conversation != earlier.conversation:
        return False
    if len(longer.steps) < len(earlier.steps):
        return False
    pairs = list(zip(longer.steps, earlier.steps, strict=False))
    return all(is_step_continuation(new, old) for new, old in pairs) and (
        len(longer.steps) > len(earlier.steps)
        or not all(is_step_continuation(old, new) for new, old in pairs)
    )


def is_step_continuation(new: Step, old: Step) -> bool:
    """Return whether `new` equals `old`, ignoring times. A call may have gained its result."""
    if isinstance(new, Call) and isinstance(old, Call):
        same_call = (new.tool, new.arguments, new.by) == (old.tool, old.arguments, old.by)
        return same_call and old.result in (None, new.result)
    if isinstance(new, Message) and isinstance(old, Message):
        return (new.role, new.text) == (old.role, old.text)
    return False
