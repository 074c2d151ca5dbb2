import asyncio

import pytest

from evaluation.domains.loading import parse_pack
from evaluation.episode import BLOCKED_PREFIX, Call
from evaluation.errors import InputError
from evaluation.gates import Answer, Gate, GateEndedError
from tests.docs.manual import find_block, runs_blocks


class FakeShop:
    def __init__(self, gate, status="shipped", *, look=True):
        self.cancelled = []
        self.cancel = gate.guard(self._cancel, "cancel")
        gate.guard(lambda: "u1", "sign_in")()
        if look:
            gate.guard(lambda id: {"id": id, "user": "u1", "status": status}, "get_order")("A")

    def _cancel(self, id):
        self.cancelled.append(id)
        return "done"

    def try_four_times(self):
        outcomes = []
        for _ in range(4):
            try:
                outcomes.append("blocked" if self.cancel("A").startswith(BLOCKED_PREFIX) else "ran")
            except GateEndedError:
                outcomes.append("ended")
        return outcomes


def raise_error(*_):
    raise RuntimeError("out of order")


@runs_blocks("docs/gates.md", "from evaluation", "Error: a policy check")
def test_the_manuals_example_prints_what_the_manual_says(capsys):
    exec(find_block("docs/gates.md", "from evaluation").text, {})
    assert capsys.readouterr().out == find_block("docs/gates.md", "Error: a policy check").text


@pytest.mark.parametrize(
    ("response", "expected"),
    [
        ("verify", ["ran", "ran", "ran", "ran"]),
        ("correct", ["blocked", "blocked", "ran", "ran"]),
        ("terminate", ["blocked", "blocked", "ended", "ended"]),
    ],
)
def test_each_response_adds_to_the_last(shop, response, expected):
    gate = Gate(shop, response)
    store = FakeShop(gate)
    assert store.try_four_times() == expected
    assert len(store.cancelled) == expected.count("ran")
    assert {record.decision.rule for record in gate.rulings} == {"pending"}


def test_a_valid_write_runs_and_gives_its_own_result(shop):
    gate = Gate(shop)
    assert FakeShop(gate, "pending").cancel(id="A") == "done"
    assert [record.decision.answer for record in gate.rulings] == [Answer.ALLOW]


def test_after_the_end_not_even_a_valid_write_runs(shop):
    gate = Gate(shop)
    store = FakeShop(gate)
    store.try_four_times()
    gate.guard(lambda id: {"id": id, "user": "u1", "status": "pending"}, "get_order")("B")
    with pytest.raises(GateEndedError):
        store.cancel("B")


def test_missing_evidence_blocks_a_write_and_names_what_to_look_up(shop):
    assert "orders[A]" in FakeShop(Gate(shop), look=False).cancel("A")
    assert FakeShop(Gate(shop, on_unsure="allow"), look=False).cancel("A") == "done"


@pytest.mark.parametrize(("options", "runs"), [({}, True), ({"on_soft": "hold"}, False)])
def test_a_soft_rule_blocks_only_when_configured_to(shop, options, runs):
    gate = Gate(shop, **options)
    gate.user_said("No.")
    assert (FakeShop(gate, "pending").cancel("A") == "done") is runs


def test_a_soft_alarm_does_not_hide_missing_evidence(shop):
    gate = Gate(shop)
    gate.user_said("No.")
    assert FakeShop(gate, look=False).cancel("A").startswith(BLOCKED_PREFIX)


@pytest.mark.parametrize("response", ["correct", "terminate"])
@pytest.mark.parametrize("checker", [raise_error, lambda *_: None])
def test_a_broken_checker_lets_no_write_through(shop, response, checker):
    store = FakeShop(Gate(shop, response, checker=checker, on_unsure="allow"), "pending")
    assert store.try_four_times() == ["blocked", "blocked", "ended", "ended"]


@pytest.mark.parametrize("options", [{"response": "verify"}, {"on_failure": "allow"}])
def test_a_write_that_runs_unchecked_is_logged_and_recorded(shop, options, caplog):
    gate = Gate(shop, checker=raise_error, **options)
    assert FakeShop(gate).cancel("A") == "done"
    assert gate.rulings[0].decision.failed
    assert [(r.levelname, "out of order" in r.message) for r in caplog.records] == [("ERROR", True)]


def test_of_two_equal_async_writes_at_once_only_one_runs(shop):
    gate = Gate(shop)
    FakeShop(gate, "pending")

    @gate.guard
    async def cancel(id):
        await asyncio.sleep(0.01)
        return "done"

    async def cancel_concurrently():
        return await asyncio.gather(cancel("A"), cancel("A"))

    assert sorted(asyncio.run(cancel_concurrently())) == [
        f"{BLOCKED_PREFIX} This was sent already.",
        "done",
    ]


def test_a_tool_that_raises_is_recorded_as_failed_and_may_be_tried_again(shop):
    gate = Gate(shop)
    store = FakeShop(gate, "pending")
    with pytest.raises(ZeroDivisionError):
        gate.guard(lambda **kwargs: 1 / 0, "cancel")(id="A")
    assert store.cancel("A") == "done"


def test_a_tool_that_the_pack_does_not_list_is_blocked(shop):
    assert "doesn't say whether wipe writes" in Gate(shop).guard(lambda: "gone", "wipe")()


def test_a_blocked_call_does_not_change_the_state():
    pack = parse_pack("""
name: till
writing_tools: [pay]
states:
  initial: open
  transitions: {open: [paid, failed]}
  tools: {pay: paid}
  failures: {pay: failed}
rules: [{id: small, require: args.amount < 10}]
""")
    gate = Gate(pack)
    assert gate.admit(Call("pay", {"amount": 50})).startswith(BLOCKED_PREFIX)
    assert gate.admit(Call("pay", {"amount": 5})) is None


@pytest.mark.parametrize("options", [{"response": "block"}, {"on_failure": "block"}])
def test_a_mistyped_setting_is_rejected(shop, options):
    with pytest.raises(InputError, match="block"):
        Gate(shop, **options)


def test_a_result_that_is_no_json_still_reaches_the_agent(shop):
    gate = Gate(shop)
    assert gate.guard(lambda: {(1, 2): "seat"}, "get_order")() == {(1, 2): "seat"}
    assert not gate.steps[0].error
