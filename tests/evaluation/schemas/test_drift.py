import json
import random

import pytest

from evaluation.episode import Tool
from evaluation.schemas.drift import watch_drift
from tests.builders import call, episode

BOOKING = {"id": "b1", "total": 90, "nights": 2, "guest": {"name": "Secret Name", "city": "Oslo"}}


def omit_field(field):
    return {name: value for name, value in BOOKING.items() if name != field}


def make_episodes(results, **fields):
    return [episode(call("look", result), id=f"e{n}", **fields) for n, result in enumerate(results)]


def find_drifts(results, **fields):
    return watch_drift({}, make_episodes(results, **fields))[1]


@pytest.mark.parametrize(
    ("changed", "differences"),
    [
        (omit_field("total") | {"sum": 90}, ["result.total is gone", "result.sum is new"]),
        (
            BOOKING | {"total": "90"},
            ["result.total is no longer of type number", "result.total is now of type text"],
        ),
    ],
)
def test_a_new_name_or_type_is_drift_at_once_and_only_once(changed, differences):
    (drift,) = find_drifts([BOOKING] * 5 + [changed])
    assert (drift.tool, drift.episode, drift.step, drift.differences) == (
        "look",
        "e5",
        1,
        differences,
    )
    assert find_drifts([BOOKING] * 5 + [changed] * 40) == [drift]


@pytest.mark.parametrize(
    "changed",
    [
        omit_field("total"),
        BOOKING | {"tax": 1},
        BOOKING | {"guest": {"name": "A"}},
        {"data": BOOKING},
        "ok",
    ],
)
def test_a_change_that_could_be_an_optional_field_is_drift_once_it_lasts(changed):
    assert find_drifts([BOOKING] * 20 + [changed] + [BOOKING] * 20) == []
    assert [drift.episode for drift in find_drifts([BOOKING] * 20 + [changed] * 4)] == ["e20"]


def test_an_alternating_type_is_reported_once():
    alternating = [BOOKING | {"total": "90"}, BOOKING, BOOKING] * 100
    assert len(find_drifts([BOOKING] * 5 + alternating)) == 1


def test_a_rollback_is_drift_too():
    drifts = find_drifts([BOOKING] * 20 + [omit_field("total")] * 20 + [BOOKING] * 20)
    assert [drift.episode for drift in drifts] == ["e20", "e40"]


def test_optional_fields_nulls_ids_as_keys_and_failures_are_not_drift():
    rng = random.Random(0)

    def make_result(number):
        cards = {f"card_{number}": {"kind": "gift"} | rng.choice([{"left": 5}, {"brand": "x"}])}
        note = {"note": rng.choice(["hi", None])} if rng.random() < 0.1 else {}
        return BOOKING | note | {"cards": cards, "extras": [{"n": 1}] * rng.randrange(2)}

    assert find_drifts([make_result(n) if n % 50 else "Error: down" for n in range(500)]) == []


def test_many_trials_of_one_task_do_not_prove_that_a_field_is_gone():
    episodes = make_episodes([BOOKING] * 20) + make_episodes(
        [omit_field("total")] * 20, task_id="one"
    )
    assert watch_drift({}, episodes)[1] == []


def test_a_result_that_breaks_its_schema_is_drift_from_the_first_episode():
    tools = [Tool("look", output_schema={"required": ["id", "total"]})]
    (drift,) = find_drifts([omit_field("total")] * 30, tools=tools)
    assert (drift.episode, drift.breaks_schema) == ("e0", True)
    assert "total" in drift.differences[0]
    assert len(find_drifts([BOOKING] * 20 + [omit_field("total")] * 30, tools=tools)) == 1


def test_a_change_that_a_new_schema_announces_is_not_drift():
    tools = [Tool("look", output_schema={"properties": {"total": {"type": "string"}}})]
    episodes = make_episodes([BOOKING] * 20) + make_episodes(
        [BOOKING | {"total": "90"}] * 20, tools=tools
    )
    assert watch_drift({}, episodes)[1] == []


def test_feeding_one_by_one_through_stored_json_finds_the_same():
    episodes = make_episodes([BOOKING] * 20 + [omit_field("total")] * 9)
    stored, drifts = "{}", []
    for item in episodes:
        state, new = watch_drift(json.loads(stored), [item])
        stored, drifts = json.dumps(state), drifts + new
    assert drifts == watch_drift({}, episodes)[1] != []
    assert "Secret" not in stored


def test_a_result_too_deep_to_validate_does_not_stop_the_scan():
    tool = Tool("look", output_schema={"properties": {"id": {"type": "string"}}})
    deep = '{"id": ' + "[" * 400 + "]" * 400 + "}"
    drifts = find_drifts([deep, {"id": 1}], tools=[tool])
    assert [(drift.episode, drift.breaks_schema) for drift in drifts] == [
        ("e0", True),
        ("e1", True),
    ]
