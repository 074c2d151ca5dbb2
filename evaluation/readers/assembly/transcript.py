"""Merges model calls, each repeating some or all of the history, into one conversation."""

from collections import Counter
from collections.abc import Hashable
from dataclasses import dataclass, field

from msgspec.structs import replace

from evaluation.episode import UNPARSED, Call, Message, Step
from evaluation.readers.dialects.registry import is_handoff_tool
from evaluation.readers.items import (
    Item,
    ItemJoiner,
    ToolRequest,
    ToolResult,
    get_item_key,
    is_agent_item,
    mark_as_delegated,
    split_policy,
    strip_times,
)
from evaluation.readers.spans import Span

_OBSERVATION_PREFIX = "Observation:"


@dataclass
class _Thread:
    """The model calls that share a system prompt: those of one agent."""

    is_delegated: bool
    history: list[Hashable] = field(default_factory=list)  # of the latest call
    reply: list[Item] = field(default_factory=list)


class Transcript:
    def __init__(self) -> None:
        self.policy: str | None = None
        self._joiner = ItemJoiner()
        self.steps, self.incomplete = self._joiner.steps, self._joiner.incomplete
        self.add_reasons = self._joiner.add_reasons
        self._keys: list[Hashable] = []
        self._last_index: dict[Hashable, int] = {}
        self._threads: dict[str, _Thread] = {}
        self._thread = _Thread(is_delegated=False)
        self._trace_start = 0
        self._unstarted: list[tuple[str | None, Call]] = []  # no tool span has run them
        self._inherited: list[tuple[str | None, Call]] = []  # unstarted in earlier traces
        self._paused: list[tuple[str | None, Call]] = []  # their tool span has no result
        self._denied_ids: set[str] = set()
        self._running: list[Call] = []
        self._tool_results: list[tuple[Call, ToolResult]] = []
        self._tool_reasons: list[tuple[Call, list[str]]] = []
        self._observed: set[int] = set()  # calls for which the model saw other calls' results

    def begin_trace(self, denied_call_ids: set[str]) -> None:
        self._denied_ids = denied_call_ids
        self._trace_start = len(self._keys)
        # A call that waits for approval runs in a later trace.
        self._inherited += [entry for entry in self._unstarted if entry[1].result is None]
        self._unstarted, self._running = [], []

    def add_history(self, inputs: list[Item], at: str | None) -> None:
        prompt, items = split_policy(inputs)
        keys = [get_item_key(item) for item in items]
        self._enter_thread(prompt, items)
        thread = self._thread
        if 0 < len(thread.history) < len(keys) and keys[: len(thread.history)] == thread.history:
            start = len(thread.history) + _count_echoed_items(
                items[len(thread.history) :], thread.reply
            )
            unrecorded = _list_unrecorded_calls(items[len(thread.history) : start], thread.reply)
            self._last_index |= dict.fromkeys(keys[len(thread.history) : start], len(self._keys))
            new_items = unrecorded + self._select_new_items(
                items[start:], keys[start:], since=self._find_reply_end(thread)
            )
        else:
            new_items = self._select_new_items(items, keys, since=self._trace_start)
        for item in new_items:
            self._add_item(item, at)
        thread.history, thread.reply = keys, []

    def add_reply(self, outputs: list[Item], at: str | None) -> None:
        self._thread.reply, self._inherited = outputs, []
        self._paused = [entry for entry in self._paused if entry[1].result is None]
        self._joiner.begin_reply()
        for item in outputs:
            self._add_item(item, at)

    def add_auxiliary_call(self, inputs: list[Item], outputs: list[Item], at: str | None) -> None:
        """Add a model call from outside the conversation. Only its prompt and answer are new."""
        for item in [*inputs[:1], *outputs]:
            if isinstance(item, Message):
                self._joiner.add_item(mark_as_delegated(replace(item, at=at)))

    def add_final_output(self, outputs: list[Item], at: str | None) -> None:
        """Add an agent span's output, which is its last message or the conversation again."""
        known = set(self._keys[self._trace_start :])
        if len(outputs) > 1:
            known = set(self._keys)
        self.add_reply(
            [item for item in split_policy(outputs)[1] if get_item_key(item) not in known], at
        )

    def add_tool_run(self, span: Span, at: str | None) -> None:
        """Add a tool span. The next request usually has its result too, as the model saw it."""
        results = [item for item in span.outputs if isinstance(item, ToolResult)]
        for request in span.inputs:
            if not isinstance(request, ToolRequest):
                continue
            call = self._pop_resumed_call(request, results) or self._pop_matching_call(request)
            if call is None:  # called by code, or the model's messages weren't recorded
                self._keep_failed_attempt(request)
                self._add_item(request, at)
                call = self._unstarted.pop()[1]
                call.parallel = False
                self.add_reasons(span.incomplete)
                if not request.arguments and not results:
                    self.add_reasons(["The content of a tool call was not recorded."])
            self._running.append(call)
            self._tool_results += [(call, result) for result in results]
            self._tool_reasons.append((call, span.incomplete))
            if not results:
                self._paused.append((request.id, call))

    def finalize_steps(self) -> list[Step]:
        for call, reasons in self._tool_reasons:
            if call.result is None:  # no request has the result that the span may lack
                self.add_reasons(reasons)
        for call, result in self._tool_results:
            if call.result is None or id(call) in self._observed:
                call.result = result.text
            call.error = call.error or result.error
        return self.steps

    def _keep_failed_attempt(self, request: ToolRequest) -> None:
        """Keep the error of a call that `request` retries. The model sees only the last result."""
        for call, result in self._tool_results[-1:]:
            if result.error and (call.tool, call.arguments) == (request.tool, request.arguments):
                self._observed.add(id(call))

    def _enter_thread(self, prompt: str | None, items: list[Item]) -> None:
        if (name := strip_times(prompt)) not in self._threads:
            calls = [*self._running, *(call for _, call in self._unstarted)]
            # A hand-over passes the conversation on. A sub-agent starts its own, inside a call.
            is_continuation = any(
                isinstance(item, ToolResult) or is_agent_item(item) for item in items
            )
            is_nested = not is_continuation and any(
                call.result is None and not is_handoff_tool(call.tool) for call in calls
            )
            self._threads[name] = _Thread(is_delegated=is_nested)
            if prompt and self.policy is None and not is_nested:
                self.policy = prompt
            elif prompt:
                self._joiner.add_message(Message("system", prompt))
        self._thread = self._threads[name]

    def _find_reply_end(self, thread: _Thread) -> int:
        known = [get_item_key(item) for item in thread.reply] or thread.history
        return self._last_index.get(known[-1], len(self._keys)) + 1

    def _select_new_items(self, items: list[Item], keys: list[Hashable], since: int) -> list[Item]:
        """Return the `items` that are not in the transcript yet.

        History may be complete, truncated to a window, or absent. It is aligned at its last known
        agent item, so that a second "yes" is not lost.
        """
        if keys[: len(self._keys)] == self._keys:
            return items[len(self._keys) :]
        join_index = 0
        for position, (item, key) in enumerate(zip(items, keys, strict=True)):
            if is_agent_item(item) and key in self._last_index:
                join_index, since = position + 1, self._last_index[key] + 1
        new_items = [
            item for item in items[:join_index] if get_item_key(item) not in self._last_index
        ]
        known = Counter(self._keys[since:])
        for item, key in zip(items[join_index:], keys[join_index:], strict=True):
            known[key] -= 1
            if known[key] < 0:
                new_items.append(item)
        return new_items

    def _add_item(self, item: Item, at: str | None) -> None:
        key = get_item_key(item)
        self._last_index[key] = len(self._keys)
        self._keys.append(key)
        if isinstance(item, Message | ToolResult) and item.text.startswith(_OBSERVATION_PREFIX):
            item = self._convert_observation(item)
        if isinstance(item, ToolResult):
            error = item.error or item.id in self._denied_ids
            self._joiner.add_item(replace(item, id=self._resolve_call_id(item), error=error))
            return
        item = replace(item, at=item.at or at)
        if self._thread.is_delegated:
            item = mark_as_delegated(item)
        self._joiner.add_item(item)
        if isinstance(item, ToolRequest) and isinstance(call := self.steps[-1], Call):
            self._unstarted.append((item.id, call))

    def _convert_observation(self, item: Message | ToolResult) -> Item:
        """Convert an observation, the message in which ReAct sends all of a step's results."""
        from_framework = item.id is None if isinstance(item, ToolResult) else item.role == "user"
        if not from_framework or not self._thread.reply:
            return item
        pending = self._joiner.get_pending_calls()
        has_run = pending and any(pending[0][1] is call for call in self._running)
        if pending and (
            has_run or any(isinstance(reply_item, ToolRequest) for reply_item in self._thread.reply)
        ):
            self._observed.add(id(pending[0][1]))
            return ToolResult(None, item.text.removeprefix(_OBSERVATION_PREFIX).strip())
        return Message("system", item.text)

    def _resolve_call_id(self, result: ToolResult) -> str | None:
        """Return `result.id` if a pending call has it, else None to match by order.

        Some libraries give a call and its result different ids.
        """
        is_pending = any(call_id == result.id for call_id, _ in self._joiner.get_pending_calls())
        return result.id if is_pending else None

    def _pop_resumed_call(self, request: ToolRequest, results: list[ToolResult]) -> Call | None:
        """Pop the call that an earlier tool span began, and paused without a result."""
        is_requested_again = any(call.tool == request.tool for _, call in self._unstarted)
        for position, (call_id, call) in enumerate(self._paused):
            if call_id and request.id:
                is_match = call_id == request.id and call.tool == request.tool
            else:
                may_be_equal = call.arguments == request.arguments or UNPARSED in request.arguments
                is_match = call.tool == request.tool and may_be_equal and bool(results)
            if is_match and not is_requested_again:
                return self._paused.pop(position)[1]
        return None

    def _pop_matching_call(self, request: ToolRequest) -> Call | None:
        """Pop the model's call that a tool span executes. The span often has a different name."""
        unstarted = self._unstarted or self._inherited
        candidates = []
        for position, (call_id, call) in enumerate(unstarted):
            same_id = call_id is not None and call_id == request.id
            if call_id and request.id and not same_id and _has_conflicting_arguments(call, request):
                continue
            same_name, same_arguments = (
                call.tool == request.tool,
                call.arguments == request.arguments,
            )
            is_open = call.result is None
            is_similar = call.tool in request.tool or (same_arguments and bool(call.arguments))
            if same_id or same_name or (is_open and is_similar):
                candidates.append((same_id, same_name, same_arguments, is_open, -position))
        return unstarted.pop(-max(candidates)[-1])[1] if candidates else None


def _count_echoed_items(items: list[Item], reply: list[Item]) -> int:
    """Count the leading `items` that repeat the model's `reply`, which frameworks often reword."""
    if not reply:
        return 0
    has_calls = any(isinstance(item, ToolRequest) for item in reply)
    result_keys = {get_item_key(item) for item in reply if isinstance(item, ToolResult)}
    for position, item in enumerate(items):
        is_echo = is_agent_item(item) and (has_calls or isinstance(item, Message))
        if not is_echo and get_item_key(item) not in result_keys:
            return position
    return len(items)


def _list_unrecorded_calls(echoed: list[Item], reply: list[Item]) -> list[Item]:
    """Return the calls in `echoed` beyond those of `reply`, whose span recorded only some."""
    calls, recorded = (
        [i for i in items if isinstance(i, ToolRequest)] for items in (echoed, reply)
    )
    if (surplus := len(calls) - len(recorded)) <= 0:
        return []
    keys = set(map(get_item_key, recorded))
    # A call that equals a recorded one is the likeliest to be its echo.
    return [*sorted(calls, key=lambda call: get_item_key(call) not in keys)[-surplus:]]


def _has_conflicting_arguments(call: Call, request: ToolRequest) -> bool:
    """Return whether an argument differs, other than by a default value or a conversion of type."""
    return any(
        isinstance(value, str)
        and isinstance(other := call.arguments.get(name), str)
        and value != other
        for name, value in request.arguments.items()
        if name != UNPARSED
    )
