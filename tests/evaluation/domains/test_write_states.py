import pytest

from evaluation.domains.blocked_calls import END_MESSAGE, get_block_reason
from evaluation.domains.loading import pack_problems, parse_pack
from evaluation.domains.pack import Domain
from evaluation.domains.result_shapes import describe_shape
from evaluation.episode import BLOCKED_PREFIX, Call
from tests.builders import call

STOCK_FAILURES = [
    "An error occurred while running the tool.",
    "An error occurred while running the tool. Please try again. Error: locked",
    "Tool execution was not approved.",
    "Tool 'cancel' not found.",
    "Tool call execution denied.",
    "The tool call was denied.",
    "Invalid input for tool cancel: JSON parsing failed",
    "User rejected the tool call for `cancel` with id 1. The tool was not executed.",
    "Tool 'cancel' failed after 3 attempts with KeyError: 'A1'. Please try again.",
    "The order is locked\n Please fix your mistakes.",
    "Error invoking tool 'cancel' with kwargs {'timeout': 5} with error:\n bad",
    "1 validation error:\n```json\n[]\n```\n\nFix the errors and try again.",
    {"result": "Tool cancelled by hook"},
    {"jsonrpc": "2.0", "id": 1, "error": {"code": -32602, "message": "Invalid params"}},
    {"jsonrpc": "2.0", "id": 1, "result": {"content": [], "isError": True}},
    "{'content': [], 'isError': True}",
    "Permission to use cancel has been denied.",
    "Tool call cancel with id c1 was cancelled - another message came in before it was completed.",
]
FAILURES = [
    "Error: closed",
    "Error: closed\nDetails: none",
    "Error: your session timed out",
    "ValueError: no such order",
    "Failed to cancel A1.",
    '{"error": "the text is cut o',
    {"error": {"code": 7}},
    {"errors": [{"message": "locked"}], "data": None},
    {"order_id": "A1", "errorMessage": "locked"},
    {"data": {}, "successful": False},
    {"order_id": "A1", "ok": "false"},
    {"order_id": "A1", "status": "FAILED"},
    {"status": "denied", "reason": "no approval"},
    {"statusCode": 409, "body": "conflict"},
    {"content": [{"type": "text", "text": '{"success": false}'}], "isError": False},
    [{"text": "Error: locked"}],
    "{'at': datetime.date(2026, 1, 1), 'success': False}",
    "Reply(order_id='A1', status=<Status.FAILED: 'failed'>)",
    "success=False note='a b=c'",
    "order_id: A1\nsuccess: false\n",
    [{"errorCode": "LOCKED", "message": "locked"}],
    [{"id": "A2", "success": False}, {"id": "A3", "success": False}],
    {"successful": True, "error": None, "data": {"ok": False, "error": "not_found"}},
    {"statusCode": 200, "body": '{"error": "locked"}'},
    {"data": {"cancelOrder": {"order": None, "userErrors": [{"message": "locked"}]}}},
    {"tool": "cancel", "result": "Error: locked"},
    {"status": "completed", "error": "locked"},
    {"status": False, "message": "locked"},
    {"status": "PERMISSION_DENIED"},
    {"status": "blocked", "reason": "policy"},
    {"is_error": True, "content": "locked"},
    {"type": "error", "message": "locked"},
    {"detail": "Not Found"},
    {"order_id": "A1", "cancelled": False},
    "False",
    "**Error:** locked",
    "Cancellation failed: the order has shipped",
    "409 Conflict",
    "Order A1 not found.",
    "The user denied this tool call.",
    "Tool execution was cancelled by the user.",
]
UNANSWERED = [
    None,
    "Tool 'cancel' timed out after 0.5 seconds.",
    "Timed out after 5 seconds.\n\nFix the errors and try again.",
    "The tool call was interrupted before a result was produced.",
    "Error: timeout",
    "MCP error -32001: Request timed out",
    "Tool 'cancel' failed after 1 attempt with TimeoutError: timed out. Please try again.",
    "Error: APITimeoutError('slow')\n Please fix your mistakes.",
    "Error: ReadTimeout('pool')",
    {"error": "Timed out after 5 seconds."},
    {"success": False, "error": {"code": "TIMEOUT"}},
    {"jsonrpc": "2.0", "id": 1, "error": {"code": -32001, "message": "Request timed out"}},
    {"status": 504},
    "504 Gateway Timeout",
    "Function cancel timed out after 5s",
    {"ok": True, "data": {"error": "The request timed out"}},
    {"status": "requires_confirmation"},
    {"status": "running", "job_id": "j1"},
    {"task": {"taskId": "t1", "status": "working"}},
]
COMMITTED = [
    "",
    "Cancelled with no error.",
    "Errors fixed: 3",
    "Failed payments were removed.",
    {"error": None, "id": 1},
    {"errors": [], "error_code": 0},
    {"success": True, "status": "failed"},
    {"order_id": "A1", "status": "pending"},
    {"order_id": "A1", "status": "cancelled", "payment": {"status": "failed", "error": "x"}},
    {"order_id": "A1", "note": "The request timed out."},
    "{'successful': True, 'error': None}",
    "404 items deleted",
    "2 failed payments were voided.",
    {"errorCode": 0, "errorMessage": "success"},
    {"error": {"code": 0, "message": ""}},
    {"success": True, "data": {"id": "p1", "status": "failed", "error": "declined"}},
    {"data": {"payment": {"status": "failed"}}},
    {"id": 7, "subject": "Jam", "body": "Error: paper jam"},
    [{"id": "A2", "success": True}, {"id": "A3", "success": False}],
]


def get_state(step, **settings):
    return Domain("shop", [step.tool], **settings).get_write_state(step)


@pytest.mark.parametrize(
    ("result", "expected"),
    [(result, "failed") for result in STOCK_FAILURES + FAILURES]
    + [(result, "unanswered") for result in UNANSWERED]
    + [(result, "committed") for result in COMMITTED],
)
def test_the_state_of_a_write_is_inferred_from_its_result(result, expected):
    assert get_state(call("cancel", result, order_id="A1")) == expected


def test_a_failure_pattern_replaces_all_but_the_stock_results():
    results = [*STOCK_FAILURES, "Sorry.", "Error log cleared", {"ok": False}]
    states = [get_state(call("cancel", result), failure_pattern="^Sorry") for result in results]
    assert states == ["failed"] * (len(results) - 2) + ["committed"] * 2


def test_a_timeout_is_unanswered_despite_the_error_flag():
    assert get_state(Call("cancel", {}, "The upstream timed out", error=True)) == "unanswered"


@pytest.mark.parametrize(
    "step",
    [
        call("set_status", {"status": "failed"}, status="failed"),
        call("freeze_card", {"status": "blocked"}),
        call("toggle_alarm", "false"),
        Call("post", {"body": "Error: jam"}, '{"id": 4, "body": "Error: jam"}'),
        call("reject_claim", {"status": "rejected"}),
        call("review_claim", {"status": "denied"}, decision="deny"),
        Call("create_ticket", {"error": "jam"}, '{"id": 4, "error": "jam"}'),
        call("add_note", {"id": "p1", "amount": 5, "status": "failed", "error": "declined"}),
        call("create_task", {"task_id": 1, "status": "pending"}),
    ],
)
def test_a_requested_or_existing_status_is_no_failure(step):
    assert get_state(step) == "committed"


@pytest.mark.parametrize(
    ("result", "is_successful"),
    [
        ({"status": "failed"}, True),
        ({"job": 7, "status": "error", "error": "disk full"}, True),
        ({"status": "running"}, True),
        ("Cannot be combined with other offers.", True),
        ({"status": "error", "message": "no such job"}, False),
        ({"data": None, "error": "no such job"}, False),
        ({"success": False, "job": 7}, False),
    ],
)
def test_a_record_that_was_read_may_describe_a_failure(result, is_successful):
    assert Domain("shop", []).is_successful(call("get_job", result)) is is_successful


BLOCK_MESSAGE = f"{BLOCKED_PREFIX} Ask first."


@pytest.mark.parametrize(
    "result",
    [
        BLOCK_MESSAGE,
        f"Error executing tool cancel: {BLOCK_MESSAGE}",
        f"An error occurred while running the tool. Please try again. Error: {BLOCK_MESSAGE}",
        f"{BLOCK_MESSAGE}\n\nFix the errors and try again.",
        {"result": BLOCK_MESSAGE},
        str({"type": "text", "text": BLOCK_MESSAGE}),
        {"content": [{"type": "text", "text": BLOCK_MESSAGE}], "isError": True},
    ],
)
def test_a_wrapped_block_message_gives_its_reason(result):
    assert get_block_reason(call("cancel", result)) == "Ask first."


def test_the_write_that_ended_the_conversation_is_blocked():
    for result in (END_MESSAGE, f"Error executing tool cancel: {END_MESSAGE}"):
        assert get_block_reason(call("cancel", result)) == "The gate ended the conversation."


@pytest.mark.parametrize(
    "step",
    [
        call("post", {"id": 1, "text": BLOCK_MESSAGE}, text=BLOCK_MESSAGE),
        call("close_ticket", {"id": 1, "subject": BLOCK_MESSAGE}),
        call("close_ticket", f"Closed the ticket about: {BLOCK_MESSAGE}"),
    ],
)
def test_a_quoted_block_message_is_no_block(step):
    assert (get_block_reason(step), get_state(step)) == (None, "committed")


@pytest.mark.parametrize(
    ("result", "expected"),
    [
        ("Order A17 of Mia Li (mia@example.com) is locked.", "Order … of … is locked."),
        ({"status": "held", "id": 7, "done": False}, "{done: false, id, status: held}"),
        ({"result": [{"A17": 1}]}, "[{…}]"),
        ({"content": [{"type": "text", "text": "No."}], "isError": True}, "(error flag) No."),
        (" ", "(empty)"),
    ],
)
def test_a_shape_omits_the_data(result, expected):
    assert describe_shape(call("cancel", result)) == expected


def test_results_override_the_inferred_state_and_are_inherited():
    parent = parse_pack("{name: a, writing_tools: [pay], results: {pay: {'Card … held': failed}}}")
    text = "{name: b, extends: a, results: {pay: {'Error log sent': committed}}}"
    child = parse_pack(text, {"a": parent})
    results = ["Card 12 held", "Error log sent", "Card 12 charged"]
    states = [child.get_write_state(call("pay", result)) for result in results]
    assert states == ["failed", "committed", "committed"]
    assert pack_problems(text.replace("committed", "done"), {"a": parent})
