import pytest

from evaluation.domains.loading import parse_pack
from evaluation.domains.result_parsing import parse_result
from evaluation.evaluators.contract import contract
from evaluation.mcp_replies import decode_result
from tests.builders import call, episode
from tests.docs.manual import find_block


@pytest.mark.parametrize(
    "order",
    [
        str({"order_id": "A1", "status": "shipped", "gift": False, "note": None}),
        "Order(order_id='A1', status=<Status.SHIPPED: 'shipped'>, total=Decimal('1.50'))",
        "order_id='A1' status='shipped' items=[Item(id=1, size=-2)]",
        "order_id: A1\nstatus: shipped\nitems:\n- lamp\n",
        "---\n- order_id: A1\n  status: shipped\n",
        "```yaml\norder_id: A1\r\nstatus: shipped\r\n```",
    ],
)
def test_rules_read_a_result_in_yaml_or_as_python_prints_it(order):
    steps = call("get_order", order, order_id="A1"), call("cancel_order", "ok", order_id="A1")
    assert (
        contract(
            episode(*steps), parse_pack(find_block("docs/packs.md", "name: shop").text)
        ).finding
        == "only_pending"
    )


@pytest.mark.parametrize("text", ["{'a': open('f')}", "{'a': 1", "{'a': 1j}", "{'a': " * 5000])
def test_what_is_no_plain_record_stays_text(text):
    assert decode_result(text) == text


ALIAS_BOMB = "a0: &a0 [x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(40)
)


@pytest.mark.parametrize(
    "text",
    [
        "Note: the order has shipped",
        "note: the order has shipped",
        "Status: fine\nCall us tomorrow.",
        "Mode: off\nSIM card status: active",
        "- lamp\n- bulb",
        "order_id: #W1\nstatus: shipped",
        "a: !!python/object/apply:os.getcwd []\nb: 1",
        "a: 1\nb: " + "[" * 5000,
        "x=1 is the solution",
        ALIAS_BOMB,
    ],
)
def test_prose_and_unsafe_yaml_stay_text(text):
    assert parse_result(text) == text


def test_yaml_scalars_are_those_of_json():
    assert parse_result("country: no\nzip: 01234\nday: 2026-01-02\ntotal: 1.5\ngift: null") == {
        "country": "no",
        "zip": "01234",
        "day": "2026-01-02",
        "total": 1.5,
        "gift": None,
    }


def test_a_ledger_entry_can_still_read_the_text_of_a_yaml_result():
    pack = parse_pack("""
        name: shop
        writing_tools: [cancel]
        ledger: [{into: states, from: [get], key: args.id, value: "capture(result, 'State: (.+)')"}]
        rules: [{id: is_open, require: "states[args.id] == 'open'"}]
    """)
    steps = call("get", "Id: 1\nState: shut", id=1), call("cancel", "ok", id=1)
    assert contract(episode(*steps), pack).finding == "is_open"
