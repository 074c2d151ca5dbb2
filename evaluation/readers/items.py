"""Items: the common form of every message format, before results are joined to calls."""

import re
from collections.abc import Hashable
from functools import lru_cache
from itertools import accumulate
from typing import Any, Literal

import msgspec
from msgspec import Struct

from evaluation.episode import Call, Message, Step
from evaluation.readers.steps import StepBuilder

Role = Literal["agent", "user", "system"]

_TIME_OF_DAY = re.compile(r"\d\d:\d\d(:\d\d(\.\d+)?)?")


class ToolRequest(Struct, tag=True):
    id: str | None
    tool: str
    arguments: dict[str, Any]
    at: str | None = None


class ToolResult(Struct, tag=True):
    id: str | None
    text: str
    error: bool = False
    tool: str | None = None


class UnreadPart(Struct, tag=True):
    """A part of the source that could not be read. It adds no step."""

    text: str  # one sentence for `Episode.incomplete`, with none of the conversation's content
    at: str | None = None


Item = Message | ToolRequest | ToolResult | UnreadPart


def split_unread(items: list[Item]) -> tuple[list[str], list[Item]]:
    """Return the distinct reasons of the unread parts in `items`, and the other items."""
    reasons = dict.fromkeys(item.text for item in items if isinstance(item, UnreadPart))
    return list(reasons), [item for item in items if not isinstance(item, UnreadPart)]


def get_item_key(item: Item) -> Hashable:
    """Return a key that is equal for `item` and its repetition in a later request."""
    if isinstance(item, Message):
        return item.role, strip_times(item.text) if item.role == "system" else item.text.strip()
    if isinstance(item, ToolRequest):
        return "call", item.tool, msgspec.json.encode(item.arguments, order="sorted")
    return ("result", item.id, item.text) if isinstance(item, ToolResult) else item.text


@lru_cache(maxsize=8)
def strip_times(prompt: str | None) -> str:
    """Return `prompt` without times of day, so that it equals the same prompt sent later."""
    return _TIME_OF_DAY.sub("", prompt or "").strip()


def hash_prefixes(items: list[Item], seed: int = 0) -> list[int]:
    """Return a hash for each prefix of `items`, from the empty one to the full list."""
    return list(
        accumulate(
            map(get_item_key, items), lambda previous, key: hash((previous, key)), initial=seed
        )
    )


def mark_as_delegated(item: Item) -> Item:
    """Convert a message between agents to a system message, since the user is not a party to it."""
    if not isinstance(item, Message):
        return item
    speaker = "Sub-agent" if item.role == "agent" else "To a sub-agent"
    return Message("system", f"{speaker}: {item.text}", item.at)


def is_agent_item(item: Item) -> bool:
    return isinstance(item, ToolRequest) or (isinstance(item, Message) and item.role == "agent")


def is_plain_reply(items: list[Item]) -> bool:
    """Return whether `items` is one agent message, other than an application's JSON."""
    if len(items) != 1 or not isinstance(message := items[0], Message):
        return False
    return message.role == "agent" and not message.text.startswith(("{", "["))


def split_policy(items: list[Item]) -> tuple[str | None, list[Item]]:
    """Return the policy, which is the leading system messages, and the remaining items."""
    prompts: list[str] = []
    unread: list[Item] = []
    for item in items:
        if isinstance(item, UnreadPart):
            unread.append(item)
        elif isinstance(item, Message) and item.role == "system":
            prompts.append(item.text)
        else:
            break
    remaining = unread + items[len(prompts) + len(unread) :]
    return "\n\n".join(dict.fromkeys(prompts)) or None, remaining


class ItemJoiner(StepBuilder):
    """Builds steps from items."""

    _has_pending_call = False  # a call was made, and neither a result nor the user has come since

    def add_item(self, item: Item) -> None:
        if isinstance(item, UnreadPart):
            self.add_reasons([item.text])
            return
        if isinstance(item, ToolRequest):
            call = Call(item.tool, item.arguments, parallel=self._has_pending_call, at=item.at)
            self.add_call(item.id, call)
        elif isinstance(item, ToolResult):
            self.add_result(item.id, item.text, error=item.error, tool=item.tool)
        else:
            self.add_message(item)
        self._has_pending_call = isinstance(item, ToolRequest) or (
            self._has_pending_call and is_agent_item(item)
        )

    def begin_reply(self) -> None:
        """Make the next call the first of its message, even if earlier calls have no result."""
        self._has_pending_call = False


def join_items(items: list[Item]) -> ItemJoiner:
    """Return a joiner that has the `steps` of `items`, and the reasons they are `incomplete`."""
    joiner = ItemJoiner()
    for item in items:
        joiner.add_item(item)
    return joiner


def build_steps(items: list[Item]) -> list[Step]:
    return join_items(items).steps
