"""Builds an episode's steps from messages, joining each tool result to its call."""

from collections.abc import Callable
from operator import eq
from typing import Any

from evaluation.episode import Call, Message, Step
from evaluation.readers.json_repair import decode_embedded

MAX_REASON_COUNT = 20
UNMATCHED_RESULT = "A tool result has no matching call."
_UNMATCHED_PREFIX = "A tool result with no matching call: "


class StepBuilder:
    def __init__(self) -> None:
        self.steps: list[Step] = []
        self.incomplete: list[str] = []
        # Calls without a result, with their ids: a list for each message that made any.
        self._pending: list[list[tuple[str | None, Call]]] = []

    def add_message(self, message: Message) -> None:
        if message.text:
            self.steps.append(message)

    def add_call(self, call_id: str | None, call: Call) -> None:
        self.steps.append(call)
        if call.parallel and self._pending:
            self._pending[-1].append((call_id, call))
        else:
            self._pending.append([(call_id, call)])

    def add_result(
        self, call_id: str | None, result: str, *, error: bool = False, tool: str | None = None
    ) -> None:
        """Give `result` to the call with `call_id`. Without ids, it goes to the next of `tool`."""
        # A result may name its tool without the prefix of its server or namespace.
        if call := self._pop_pending_call(call_id, tool, eq) or self._pop_pending_call(
            call_id, tool, _is_similar_name
        ):
            call.result, call.error = result, error
        else:
            self.steps.append(Message("system", _UNMATCHED_PREFIX + result))
            self.add_reasons([UNMATCHED_RESULT])

    def add_reasons(self, reasons: list[str]) -> None:
        """Add the `reasons` that are new to `incomplete`."""
        if len(self.incomplete) < MAX_REASON_COUNT:
            self.incomplete[:] = dict.fromkeys(self.incomplete + reasons)

    def get_pending_calls(self) -> list[tuple[str | None, Call]]:
        """Return the calls without a result, newest message first, since ids can repeat."""
        return [*batch for batch in reversed(self._pending)]

    def _pop_pending_call(
        self, call_id: str | None, tool: str | None, is_same_name: Callable[[str, str], bool]
    ) -> Call | None:
        for offset, batch in enumerate(reversed(self._pending), start=1):
            for position, (pending_id, call) in enumerate(batch):
                if pending_id and call_id:
                    is_match = pending_id == call_id
                else:
                    is_match = tool is None or is_same_name(call.tool, tool)
                if is_match:
                    del batch[position]
                    if not batch:
                        del self._pending[-offset]
                    return call
        return None


def _is_similar_name(first: str, second: str) -> bool:
    return first.lower() in second.lower() or second.lower() in first.lower()


def is_unmatched_result(step: Step) -> bool:
    return isinstance(step, Message) and step.text.startswith(_UNMATCHED_PREFIX)


def parse_arguments(arguments: Any) -> dict[str, Any]:
    """Return `arguments` as a dict. A value that isn't a JSON object is kept under `unparsed`."""
    if type(arguments) is str:
        arguments = decode_embedded(arguments)
    if type(arguments) is dict:
        return arguments
    return {"unparsed": arguments} if arguments else {}
