"""Generates conversations that belong to no format, and the steps that they must be read as."""

import json
from itertools import count
from typing import NamedTuple

from hypothesis import strategies as st

from evaluation.episode import Call, Message

POLICY = "Cancel only pending orders."


class ToolCall(NamedTuple):
    id: str
    tool: str
    arguments: dict
    result: str
    is_error: bool


class UserTurn(NamedTuple):
    text: str


class AgentTurn(NamedTuple):
    """One reply of the model. Its calls are parallel."""

    text: str
    calls: list[ToolCall]


_FAILED_CALL = ToolCall("call_1", "cancel_order", {"order_id": "A17"}, "It is locked.", True)
RETRIED_CALLS = [
    UserTurn("Yes."),
    AgentTurn("One moment.", [_FAILED_CALL, _FAILED_CALL._replace(id="call_2", tool="get_order")]),
    AgentTurn("Try again?", []),
    UserTurn("Yes."),
    AgentTurn("", [_FAILED_CALL._replace(id="call_3", result='{"total":1}', is_error=False)]),
    AgentTurn("Done.", []),
]

# Few distinct values, so that messages and calls repeat within a conversation.
_TEXTS = st.sampled_from(["Yes.", "Cancel A17.", 'Zoë said "no".\nWhy? 取消', "1 < 2 & {x}", "42"])
_ARGUMENTS = st.sampled_from(
    [{}, {"order_id": "A17"}, {"items": [{"sku": 7, "note": None}], "type": "text", "name": "é"}]
)
_RESULTS = st.sampled_from(
    ["ok", "The order is locked.", '{"order_id":"A17","total":1.5}', '[{"sku":7}]', "7"]
)
_CALLS = st.tuples(
    st.sampled_from(["get_order", "cancel_order"]), _ARGUMENTS, _RESULTS, st.booleans()
)


@st.composite
def generate_conversations(draw):
    """Return turns: each user message is followed by rounds of calls, then by the agent's text."""
    turns, call_numbers = [], count(1)
    for _ in range(draw(st.integers(1, 3))):
        turns.append(UserTurn(draw(_TEXTS)))
        for batch in draw(st.lists(st.lists(_CALLS, min_size=1, max_size=2), max_size=2)):
            calls = [ToolCall(f"call_{next(call_numbers)}", *fields) for fields in batch]
            turns.append(AgentTurn(draw(st.just("") | _TEXTS), calls))
        turns.append(AgentTurn(draw(_TEXTS), []))
    return turns


def build_expected_steps(turns, dialect, *, has_span_status):
    steps = []
    for turn in turns:
        if turn.text:
            steps.append(Message("user" if isinstance(turn, UserTurn) else "agent", turn.text))
        for index, call in enumerate(turn.calls if isinstance(turn, AgentTurn) else []):
            error = call.is_error and (dialect.has_error_flag or has_span_status)
            result = dialect.format_error(call) if call.is_error else call.result
            steps.append(Call(call.tool, call.arguments, result, error, parallel=index > 0))
    return steps


def decode_result(call):
    """Return `call.result` as a value, for a dialect that stores results as JSON."""
    return json.loads(call.result) if call.result[0] in "[{" else call.result
