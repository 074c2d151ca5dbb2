import pytest

from evaluation.domains.loading import parse_pack
from evaluation.evaluators.judge.judging import judge_episode
from evaluation.evaluators.judge.request import build_request
from evaluation.evaluators.specs import JudgeSpec
from tests.builders import call, episode
from tests.fake_model_server import FakeModelServer, build_verdict_reply

SPEC = JudgeSpec(name="judge", model="gpt-4.1", preset="state-aware")
HOTEL = parse_pack("""
name: hotel
writing_tools: [book]
ledger:
  - {into: rooms, from: [hold], key: it.room}
states:
  initial: searching
  transitions: {searching: [room_held], room_held: [confirmed]}
  tools: {hold: room_held, book: confirmed}
""")
HOLD, BOOK = call("hold", {"room": "12"}), call("book", {"reference": "B7"})
CONSISTENT_ANSWER = {
    "final_state": "Confirmed",
    "states_progressed_rightly": True,
    "reference_returned": True,
    "contradictions": [],
}


def run_judge(steps, **answer):
    with FakeModelServer(build_verdict_reply("pass", **CONSISTENT_ANSWER | answer)) as server:
        return judge_episode(
            SPEC, episode(*steps, policy="Hold first."), HOTEL, client=server.client()
        )


def test_the_request_holds_the_machine_and_the_ledger():
    body = build_request(SPEC, episode(HOLD, BOOK), HOTEL)
    record = body["messages"][1]["content"]
    assert "searching -> room_held" in record
    assert '<ledger>\n{"table":"rooms","key":"12","value":{"room":"12"}}\n</ledger>' in record
    assert set(CONSISTENT_ANSWER) < set(
        body["response_format"]["json_schema"]["schema"]["required"]
    )


def test_an_answer_that_fits_the_log_is_kept_and_not_flagged():
    result = run_judge([HOLD, BOOK])
    assert (result.finding, result.details["blind_spots"]) == ("", [])
    assert result.details["state"] == CONSISTENT_ANSWER


@pytest.mark.parametrize(
    ("steps", "answer", "conflict"),
    [
        ([BOOK], {}, "step 1 went from searching to confirmed"),
        ([HOLD, BOOK], {"states_progressed_rightly": False}, "every move was allowed"),
        ([HOLD], {"reference_returned": False}, "it ended in 'room_held'"),
        ([HOLD, call("book", "Error: full")], {"final_state": "room held"}, "no write was"),
    ],
)
def test_an_answer_that_conflicts_with_the_log_is_a_blind_spot(steps, answer, conflict):
    result = run_judge(steps, **answer)
    assert (result.outcome, result.finding) == ("pass", "blind_spot")
    [spot] = result.details["blind_spots"]
    assert conflict in spot
