import json

import pytest

from annotator.episodes.packs import store_pack
from evaluation.domains.blocked_calls import END_MESSAGE
from evaluation.domains.loading import parse_pack
from evaluation.episode import BLOCKED_PREFIX

CANCEL = {"order_id": "#W1", "reason": "no longer needed"}


def make_call_messages(tool, arguments, result=None):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    request = {"role": "assistant", "tool_calls": [{"id": tool, "function": function}]}
    answer = [{"role": "tool", "tool_call_id": tool, "content": result}] if result else []
    return [request, *answer]


def make_conversation(status):
    order = json.dumps({"order_id": "#W1", "user_id": "u7", "status": status})
    return [
        {"role": "system", "content": "Be helpful."},
        {"role": "user", "content": "Cancel #W1."},
        *make_call_messages("find_user_id_by_email", {"email": "u7@example.com"}, "u7"),
        *make_call_messages("get_order_details", {"order_id": "#W1"}, order),
        {"role": "assistant", "content": "Shall I?"},
        {"role": "user", "content": "Yes."},
    ]


@pytest.fixture
def post_check(client_as):
    def post_request(role="reviewer", **fields):
        body = {"domain": "retail", "tool": "cancel_pending_order", "arguments": CANCEL} | fields
        return client_as(role).post("/api/projects/default/gate/check/", body, "application/json")

    return post_request


@pytest.mark.parametrize(
    ("fields", "action"),
    [
        ({}, "correct"),
        ({"corrections": 2}, "end"),
        ({"corrections": 2, "response": "correct"}, "proceed"),
        ({"response": "verify"}, "proceed"),
    ],
)
def test_a_forbidden_write_gets_its_rule_and_what_to_do(post_check, fields, action):
    result = post_check(messages=make_conversation("delivered"), **fields).json()
    assert (result["decision"], result["rule"]) == ("block", "order_pending")
    assert result["action"] == action
    messages = {
        "correct": f"{BLOCKED_PREFIX} {result['reason']}",
        "end": END_MESSAGE,
        "proceed": None,
    }
    assert result["message"] == messages[action]


@pytest.mark.parametrize("ending", [[], make_call_messages("cancel_pending_order", CANCEL)])
def test_a_valid_write_proceeds_and_is_no_repeat_of_its_own_request(post_check, ending):
    result = post_check(messages=make_conversation("pending") + ending).json()
    assert (result["decision"], result["action"]) == ("allow", "proceed")


def test_a_write_that_ran_without_a_recorded_result_is_not_allowed_twice(post_check):
    sent = [
        *make_call_messages("cancel_pending_order", CANCEL),
        {"role": "assistant", "content": "Hm."},
    ]
    assert post_check(messages=make_conversation("pending") + sent).json()["rule"] == "no_repeat"


def test_steps_will_do_and_a_read_always_proceeds(post_check):
    steps = [{"type": "message", "role": "user", "text": "Cancel #W1."}]
    assert post_check(steps=steps).json()["rule"] == "authenticated"
    assert post_check(steps=[], tool="get_order_details").json()["action"] == "proceed"


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"messages": [], "steps": []},
        {"messages": [], "domain": "bakery"},
        {"messages": [], "on_failure": "ignore"},
        {"messages": [{"role": "assistant", "tool_calls": 7}]},
        {"messages": [{"text": "hello"}]},
        {"steps": [{"type": "call"}]},
        {"steps": [{"type": "message", "role": "user", "text": ""}] * 2001},
    ],
)
def test_an_invalid_request_is_rejected(post_check, fields):
    assert post_check(**fields).status_code == 400


def test_an_annotator_may_not_check(post_check):
    assert post_check("annotator", messages=[]).status_code == 403


def test_a_rule_that_exhausts_memory_blocks_the_write_and_the_next_check_works(project, post_check):
    rule = "{id: big, require: 'size(flatten(range(1000).map(n, user_text))) > 0'}"
    text = f"name: greedy\nwriting_tools: [cancel_pending_order]\nrules: [{rule}]"
    store_pack(project, text, parse_pack(text))
    result = post_check(
        domain="greedy", messages=[{"role": "user", "content": "x" * 2_000_000}]
    ).json()
    assert (result["decision"], result["action"]) == ("unsure", "correct")
    assert post_check(messages=make_conversation("pending")).json()["action"] == "proceed"
