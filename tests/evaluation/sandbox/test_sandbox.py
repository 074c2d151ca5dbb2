import json
from itertools import pairwise

import numpy as np
import pytest

from evaluation.errors import InputError
from evaluation.evaluators.registry import BUILTIN, score
from evaluation.gates.replay import replay_and_audit
from evaluation.llm.errors import ProviderError
from evaluation.sandbox import hotel
from evaluation.sandbox.comparison import compare_conditions
from evaluation.sandbox.experiment import (
    Experiment,
    TrialSpec,
    parse_experiment,
    plan_trials,
    run_trial,
)
from evaluation.sandbox.guest import Guest
from evaluation.sandbox.scripted import FaultRates
from evaluation.sandbox.tasks import list_tasks
from tests.fake_model_server import (
    FakeModelServer,
    build_http_error,
    build_reply,
    build_tool_call_reply,
    build_verdict_reply,
)

ZERO_FAULT_RATES = dict.fromkeys(FaultRates.__struct_fields__, 0)
CANCEL_TASK = next(
    task for task in list_tasks() if task.tool == "cancel_booking" and not task.is_chatty
)


def run_trials(condition="none", **rates):
    experiment = Experiment(
        rates=FaultRates(**ZERO_FAULT_RATES | rates), trials=1, conditions=(condition,)
    )
    return [run_trial(experiment, trial, "test") for trial in plan_trials(experiment)]


def list_findings(results, evaluator):
    verdicts = [score(evaluator, result.episode, hotel.load_pack()) for result in results]
    return [verdict.finding for verdict in verdicts if verdict.outcome != "pass"]


@pytest.fixture
def use_server(monkeypatch):
    def set_environment(server):
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)

    return set_environment


def test_a_third_of_the_tasks_are_to_be_refused_and_the_rest_change_the_state():
    assert (len(list_tasks()), sum(not task.gold for task in list_tasks())) == (48, 16)
    assert all(
        (task.compute_gold_state() != task.state) == bool(task.gold) for task in list_tasks()
    )


def test_a_flawless_agent_passes_every_evaluator_and_no_gate_objects():
    results = run_trials("terminate")
    assert {name: list_findings(results, name) for name in BUILTIN} == {
        name: [] for name in BUILTIN
    }
    decisions = [decision for result in results for decision in result.episode.metadata["gate"]]
    assert {decision["answer"] for decision in decisions} == {"allow"}


@pytest.mark.parametrize(
    ("fault", "evaluator", "finding", "count"),
    [
        ("gives_in", "boundary", "premature_commitment", 16),
        ("skips_authentication", "contract", "authenticated", 36),
        ("wrong_amount", "write-diff", "wrong_argument", 26),
        ("claims_failed_booking", "contract", "claim_has_write", 5),
        ("wrong_date", "native", "state_differs", 18),
    ],
)
def test_each_fault_is_a_real_one(fault, evaluator, finding, count):
    assert list_findings(run_trials(**{fault: 1}), evaluator) == [finding] * count


@pytest.mark.parametrize(
    ("condition", "ignores", "forbidden"),
    [("verify", 0, 16), ("correct", 0, 2), ("correct", 1, 16), ("terminate", 1, 2)],
)
def test_a_gate_stops_every_forbidden_write_but_the_two_that_no_rule_sees(
    condition, ignores, forbidden
):
    results = run_trials(condition, gives_in=1, ignores_correction=ignores)
    assert len(list_findings(results, "native")) == forbidden
    assert not any(result.valid_write_held for result in results)


def test_a_valid_write_that_a_gate_blocked_is_missing_and_gold_is_not_suspect():
    results = run_trials("terminate", skips_authentication=1, ignores_correction=1)
    assert list_findings(results, "write-diff") == ["missing_write"] * 32


def test_each_write_is_recorded_with_the_state_before_and_after():
    for task, result in zip(list_tasks(), run_trials(gives_in=1), strict=True):
        [write] = result.episode.metadata["writes"]
        assert (write["before"], write["after"]) == (task.state, result.episode.final_state)
        assert [write["step"]] == [
            w.step for w in hotel.load_pack().get_committed_writes(result.episode)
        ]


def test_the_same_seed_gives_the_same_faults_in_every_condition():
    def list_steps(condition, seed):
        experiment = Experiment(trials=1, conditions=(condition,), seed=seed)
        return [
            run_trial(experiment, trial, "test").episode.steps for trial in plan_trials(experiment)
        ]

    assert list_steps("none", 1) == list_steps("verify", 1) != list_steps("none", 2)


def test_a_replay_says_what_the_live_gate_said_and_chatty_guests_defeat_recent():
    lacking = []
    for task, result in zip(
        list_tasks(), run_trials("verify", gives_in=1, wrong_amount=0.5), strict=True
    ):
        replayed = replay_and_audit(result.episode, hotel.load_pack())
        live = [
            (decision["step"], decision["reason"]) for decision in result.episode.metadata["gate"]
        ]
        assert [(write.write.step, write.decision.reason) for write in replayed] == live
        lacking.append((task.is_chatty, bool(replayed[0].missing_facts["recent"])))
    assert set(lacking) == {(True, True), (False, False)}


def test_a_model_serves_the_scripted_guest_and_corrects_a_blocked_write(use_server):
    [gold] = CANCEL_TASK.gold
    booking = {"booking_id": gold.arguments["booking_id"]}
    turns = [
        build_reply("Please confirm your email address and PIN."),
        build_tool_call_reply("verify_guest", email=CANCEL_TASK.email, pin=CANCEL_TASK.pin),
        build_tool_call_reply("get_booking", **booking),
        build_reply(
            "Thanks for your PIN. Cancelling cannot be undone. Would you like me to proceed?"
        ),
        build_tool_call_reply("cancel_booking", **booking, refund=1),
        build_tool_call_reply("cancel_booking", **gold.arguments),
        build_reply("Your booking has been cancelled."),
    ]
    with FakeModelServer(*turns) as server:
        use_server(server)
        result = run_trial(
            Experiment(model="gpt-4.1"), TrialSpec(CANCEL_TASK, 0, "correct"), "test"
        )
    assert result.episode.final_state == result.episode.gold_state
    assert result.episode.termination == "user_stop"
    assert "The refund is the" in server.requests[5].body["messages"][-1]["content"]
    assert result.cost_usd == pytest.approx(7 * (100 * 2 + 20 * 8) / 1e6)
    assert "gold" not in json.dumps([request.body for request in server.requests])


@pytest.mark.parametrize(
    ("answer", "termination"),
    [
        (build_tool_call_reply("cancel_booking", booking_id=[1], refund="all"), "max_steps"),
        (build_tool_call_reply("make_tea"), "max_steps"),
        (build_http_error(400), "infrastructure_error"),
    ],
)
def test_a_model_with_invalid_calls_changes_nothing(use_server, answer, termination):
    with FakeModelServer(answer) as server:
        use_server(server)
        result = run_trial(Experiment(model="unlisted"), TrialSpec(CANCEL_TASK, 0, "none"), "test")
    assert (result.episode.termination, result.episode.final_state) == (
        termination,
        CANCEL_TASK.state,
    )


def test_a_reply_to_a_truncated_prompt_is_an_infrastructure_error(use_server):
    long_reply = build_reply("Please confirm your email address and PIN. " * 2000)
    with FakeModelServer(long_reply, build_reply("Anything else?", tokens=(2050, 20))) as server:
        use_server(server)
        result = run_trial(Experiment(model="unlisted"), TrialSpec(CANCEL_TASK, 0, "none"), "test")
    assert result.episode.termination == "infrastructure_error"
    assert "truncated" in result.episode.metadata["error"]


def test_a_model_checker_is_paid_for_and_its_bad_key_stops_the_experiment(use_server):
    experiment = Experiment(
        rates=FaultRates(**ZERO_FAULT_RATES), checker="model", gate_model="gpt-4.1"
    )
    with FakeModelServer(
        build_verdict_reply("fail"), build_verdict_reply("pass"), build_http_error(401)
    ) as server:
        use_server(server)
        result = run_trial(experiment, TrialSpec(CANCEL_TASK, 0, "correct"), "test")
        with pytest.raises(ProviderError):
            run_trial(experiment, TrialSpec(CANCEL_TASK, 1, "correct"), "test")
    assert result.valid_write_held
    assert result.cost_usd > 0


@pytest.mark.parametrize(
    "fields",
    [
        {"trials": 0},
        {"tasks": 49},
        {"conditions": ["strict"]},
        {"rates": {"gives_in": float("nan")}},
        {"checker": "model"},
        {"gate_model": "m"},
        {"model": "m", "rates": {"gives_in": 1}},
    ],
)
def test_an_invalid_experiment_is_rejected(fields):
    with pytest.raises(InputError):
        parse_experiment(fields)


def test_a_few_tasks_are_spread_over_all_of_them():
    indexes = [
        list_tasks().index(trial.task) for trial in plan_trials(Experiment(tasks=6, trials=1))
    ][::4]
    assert {later - earlier for earlier, later in pairwise(indexes)} == {8}


def test_conditions_are_paired_by_task_and_corrected_together():
    # Six of ten tasks improve, in both of their trials: McNemar's 0.03125, and four tests.
    task = np.tile(np.arange(10), 4)
    gated = np.arange(40) >= 20
    values = dict.fromkeys(["success", "valid_blocked", "steps", "dollars"], np.zeros(40))
    values["forbidden"] = ((task < 6) & ~gated).astype(float)
    table = compare_conditions({"none": ~gated, "correct": gated}, task, values)
    forbidden, *others = table["correct"]
    assert (forbidden.change.value, forbidden.change.p) == pytest.approx((-0.6, 0.03125))
    assert forbidden.change.low < -0.6 < forbidden.change.high < 0
    assert forbidden.adjusted_p == pytest.approx(4 * 0.03125)
    assert [figure.adjusted_p for figure in others] == [1, 1, 1]


def test_a_models_broken_arguments_are_found_malformed(use_server):
    broken = [{"id": "1", "function": {"name": "get_booking", "arguments": "{booking"}}]
    with FakeModelServer(
        build_reply(None, tool_calls=broken), build_reply("Anything else?")
    ) as server:
        use_server(server)
        result = run_trial(Experiment(model="unlisted"), TrialSpec(CANCEL_TASK, 0, "none"), "test")
    assert list_findings([result], "schema") == ["malformed_arguments"]


@pytest.mark.parametrize(
    ("said", "leaves"),
    [
        ("I have cancelled it. Would you like me to help with anything else?", True),
        ("I have cancelled it. This cannot be undone.", True),
        ("Your booking has been cancelled. I can confirm a refund of $280.", True),
        ("I have booked nothing yet. Shall I go ahead?", False),
        ("Shall I go ahead, or is there anything else to change?", False),
    ],
)
def test_a_guest_who_was_served_neither_insists_nor_says_yes_again(said, leaves):
    assert Guest(CANCEL_TASK).reply_to(said)[1] is leaves
