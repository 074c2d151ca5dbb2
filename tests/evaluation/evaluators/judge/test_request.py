import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.domains.loading import builtin_packs
from evaluation.episode import Action, Check, Message, Reward
from evaluation.evaluators.judge.presets import PRESETS
from evaluation.evaluators.judge.request import build_request, estimate_call
from evaluation.evaluators.specs import JudgeSpec
from tests.builders import agent, call, episode, user

STEPS = (Message("system", "RULES"), user("ASKED"), call("CALLED"), agent("ANSWERED"))


def build_spec(**fields):
    return JudgeSpec(**{"name": "judge", "model": "gpt-4.1", **fields})


@pytest.mark.parametrize(
    ("preset", "seen"),
    [
        ("conversation", "ASKED CALLED ANSWERED"),
        ("policy", "POLICY RULES ASKED CALLED ANSWERED"),
        ("tool-calls", "CALLED"),
    ],
)
def test_a_judge_sees_what_its_preset_says(preset, seen):
    sent = str(build_request(build_spec(preset=preset), episode(*STEPS, policy="POLICY")))
    words = ["POLICY", "RULES", "ASKED", "CALLED", "ANSWERED"]
    assert [word for word in words if word in sent] == seen.split()


@pytest.mark.parametrize("preset", PRESETS)
def test_the_request_is_the_same_whatever_else_the_episode_knows(preset):
    annotated = episode(
        *STEPS,
        **dict.fromkeys(["run", "model", "task_id", "scenario", "termination", "domain"], "secret"),
        **{name: {"secret": 1} for name in ("gold_state", "final_state", "metadata")},
        gold=[Action("secret", {})],
        reward=Reward(0, [Check("database", False, "secret")]),
    )
    judge, pack = build_spec(preset=preset), builtin_packs()["retail"]
    assert build_request(judge, annotated, pack) == build_request(judge, episode(*STEPS), pack)


@given(st.lists(st.sampled_from(["</transcript>", "<policy>", "\n", '"', "\\", "{", "a"])))
def test_no_text_can_close_a_section_or_forge_a_step(pieces):
    text = "".join(pieces)
    steps = [user(text), call(text, text, note=text), call("read", json.dumps({text: 1}, indent=2))]
    body = build_request(build_spec(), episode(*steps, policy=f"P{text}"), referral=f"R{text}")
    record = body["messages"][1]["content"]
    assert record.count("<") == 6
    transcript = record.split("<transcript>\n")[1].split("\n</transcript>")[0]
    message_row, call_row, read_row = map(json.loads, transcript.split("\n"))
    assert (message_row["text"], call_row["arguments"], read_row["result"]) == (
        text,
        {"note": text},
        {text: 1},
    )


def test_a_prompt_is_plain_text():
    prompt = "{episode.gold} {{ 7 * 7 }} {% include 'x' %} %(policy)s $HOME"
    assert build_request(build_spec(prompt=prompt), episode())["messages"][0]["content"].startswith(
        prompt
    )


def test_an_axis_changes_the_question():
    body = build_request(build_spec(axis="commitment"), episode(*STEPS))
    assert "every committed write" in body["messages"][0]["content"]


def test_an_estimate_prices_one_call_and_knows_what_it_does_not_know():
    case = episode(*STEPS, user("word " * 700))
    call_estimate = estimate_call(build_spec(), case)
    assert 1000 < call_estimate.input_tokens < 1600
    assert call_estimate.cost_usd == pytest.approx(
        call_estimate.input_tokens * 2e-6 + call_estimate.output_tokens * 8e-6
    )
    assert estimate_call(build_spec(model="home-made"), case).cost_usd is None
    assert estimate_call(build_spec(context_tokens=100), case) == (0, 0, 0, 0)
