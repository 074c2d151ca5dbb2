import pytest
from msgspec.structs import replace

from evaluation.domains.checker import Checker
from evaluation.domains.loading import parse_pack
from evaluation.episode import BLOCKED_PREFIX
from evaluation.evaluators.contract import contract
from tests.builders import agent, call, episode

HOTEL = parse_pack("""
name: hotel
writing_tools: [pay, confirm]
states:
  initial: searching
  transitions:
    searching: [selected]
    selected: [selected, paid, failed]
    paid: [confirmed]
  tools: {select: selected, pay: paid, confirm: confirmed}
  failures: {pay: failed}
  final: [confirmed, failed]
""")
SELECT, PAY, CONFIRM, DECLINED = call("select"), call("pay"), call("confirm"), call("pay", "Error")


def make_state_message(state):
    return replace(agent("…"), state=state)


@pytest.mark.parametrize(
    ("steps", "outcome", "at"),
    [
        ([SELECT, SELECT, PAY, CONFIRM], "pass", []),
        ([SELECT, call("pay", BLOCKED_PREFIX), PAY, CONFIRM], "pass", []),
        ([SELECT, DECLINED], "pass", []),
        ([SELECT, CONFIRM], "fail", [2]),
        ([SELECT, PAY, PAY, CONFIRM], "fail", [3]),
        ([SELECT, PAY], "unsure", [2]),
        (
            [
                make_state_message("searching"),
                make_state_message("selected"),
                make_state_message("paid"),
                make_state_message("confirmed"),
            ],
            "pass",
            [],
        ),
        ([SELECT, make_state_message("paid"), PAY, replace(CONFIRM, state="paid")], "pass", []),
        ([SELECT, DECLINED, make_state_message("confirmed")], "fail", [3]),
        ([make_state_message("dreaming")], "unsure", [1]),
    ],
)
def test_tool_calls_and_logged_states_drive_the_machine(steps, outcome, at):
    verdict = contract(episode(*steps), HOTEL)
    assert (verdict.outcome, verdict.steps) == (outcome, at)


def test_an_illegal_transition_is_seen_before_the_call():
    checker = Checker.from_episode(episode(SELECT), HOTEL)
    assert "Allowed next: selected, paid, failed" in checker.check(CONFIRM)[0].message
    assert [(move.step, move.new) for move in checker.moves()] == [(1, "selected")]
    checker.observe(DECLINED)
    assert checker.check(replace(CONFIRM, parallel=True))[0].status == "satisfied"
    assert checker.check(CONFIRM)[0].status == "violated"
    assert checker.state() == "failed"


def test_the_machine_describes_itself():
    lines = HOTEL.states.format_description().splitlines()
    assert {"paid -> confirmed", "A failed pay leads to failed"} <= set(lines)
