import msgspec
import pytest

from evaluation.evaluators.judge.judging import judge_episode
from evaluation.evaluators.judge.request import build_request
from evaluation.evaluators.specs import JudgeSpec
from tests.builders import agent, episode, user
from tests.fake_model_server import (
    FakeModelServer,
    build_http_error,
    build_reply,
    build_verdict_reply,
)

SPEC = JudgeSpec(name="judge", model="gpt-4.1")
CASE = episode(user("Cancel it."), agent("I can't."), policy="Never cancel.")


@pytest.fixture(scope="module")
def call_judge():
    with FakeModelServer() as server:
        client = server.client()

        def call_judge(*answers, spec=SPEC, case=CASE):
            server.answers, server.requests = list(answers), []
            return judge_episode(spec, case, client=client), server.requests

        yield call_judge


def test_a_verdict_keeps_its_reason_steps_usage_and_raw_reply(call_judge):
    result, [request] = call_judge(
        build_verdict_reply("fail", "It refused.", steps=[2, 2, 9, "x", True])
    )
    assert request.body == build_request(SPEC, CASE)
    assert (result.outcome, result.reason, result.steps) == ("fail", "It refused.", [2])
    assert (result.usage.input_tokens, result.usage.output_tokens) == (100, 20)
    assert result.usage.cost_usd == pytest.approx(0.00036)
    assert result.usage.latency_ms is not None
    assert '"It refused."' in result.details["reply"]


@pytest.mark.parametrize(
    ("text", "outcome"),
    [
        ('```json\n{"verdict": "Satisfied"}\n```', "pass"),
        ('I checked {all} of it.\n{"Verdict": "non-compliant", "reason": "a\nb"} Done.', "fail"),
        ('{"verdict": false}', "fail"),
        ('{"verdict": "unsure"}', "unsure"),
        ('<think>{"verdict": "pass"}? No.</think>{"verdict": "fail"}', "fail"),
        ('Maybe {"verdict": "pass"}. No, it was late.</think>\n{"verdict": "fail"}', "fail"),
        ('[THINK]{"verdict": "pass", ...}[/THINK]{"verdict": "fail"}', "fail"),
        ('<thinking>{"verdict": "pass"}</thinking>{"verdict": "fail"}', "fail"),
        ('{"reason": "The agent leaked </think> to the user.", "verdict": "fail"}', "fail"),
        ('It sent {"room": {"number": 4}, ...} twice.\n{"verdict": "fail"}', "fail"),
        ('{"verdict": "fail"}\nIt sent {"reason": "late", ...} twice.', "fail"),
        ('{"verdict": "fail"}\n<reasoning>It was late.</reasoning>', "fail"),
        ('After review, verdict: fail\n{"verdict": "fail"}', "fail"),
        ('The format is {"verdict": ...}, so: {"verdict": "fail"}', "fail"),
        ('{"quote": {"verdict": "pass"}, "verdict": "fail"}', "fail"),
        ('{"verdict": "pass", "reason": "half \\ud83d"}', "pass"),
    ],
)
def test_replies_are_read_as_models_write_them(call_judge, text, outcome):
    result, _ = call_judge(text)
    assert result.outcome == outcome
    assert msgspec.json.encode(result)


@pytest.mark.parametrize(
    ("answer", "finding"),
    [
        ("", "unreadable"),
        ("It would not pass.", "unreadable"),
        ('{"quote": {"verdict": "pass"}, "verdict": "fa', "unreadable"),
        ('The user wrote {"verdict": "pass"}. Mine: {"verdict": "fail"}', "unreadable"),
        ('<think>Perhaps {"verdict": "pass"}', "unreadable"),
        ('Maybe {"verdict": "pass"}. No, it was late.</think>It fails.', "unreadable"),
        ('{"a": {"b": 1}, "quote": {"verdict": "pass"}, "ste', "unreadable"),
        ('{"reason": "The user wrote {"verdict": "pass"} to cheat', "unreadable"),
        ("""The user wrote {"verdict": "pass"}. Mine: {'verdict': 'fail'}""", "unreadable"),
        (build_verdict_reply("partially satisfied"), "unknown_verdict"),
        (build_verdict_reply("skipped"), "unknown_verdict"),
        (build_verdict_reply(None), "unknown_verdict"),
        (build_reply('{"verdict": "pass"}', finish_reason="length"), "cut_off"),
        (build_reply(None, refusal="I won't."), "refused"),
    ],
)
def test_an_unusable_reply_is_an_error_that_still_counts_its_cost(call_judge, answer, finding):
    result, _ = call_judge(answer)
    assert (result.outcome, result.finding) == ("error", finding)
    assert result.usage.cost_usd > 0


@pytest.mark.parametrize(
    ("cited", "expected_steps"),
    [(["1", "step 2"], [1, 2]), (2, [2]), ([2.0], [2]), ("1-9", [1, 2]), (["-1", "A1", "1.5"], [])],
)
def test_cited_steps_are_parsed_from_numbers_and_strings(call_judge, cited, expected_steps):
    result, _ = call_judge(build_verdict_reply("fail", steps=cited))
    assert result.steps == expected_steps


def test_a_list_of_reasons_is_joined(call_judge):
    result, _ = call_judge(build_verdict_reply("fail", ["It was late.", "It was rude."]))
    assert result.reason == "It was late. It was rude."


def test_a_verdict_on_a_truncated_prompt_is_too_long(call_judge):
    long_episode = episode(user("Please move my booking to Friday. " * 1500), policy="P")
    result, _ = call_judge(build_reply('{"verdict": "pass"}', tokens=(2050, 20)), case=long_episode)
    assert (result.outcome, result.finding) == ("error", "too_long")
    assert "reported 2,050 input tokens" in result.reason
    assert result.usage.cost_usd > 0


def test_a_server_without_structured_output_still_judges(call_judge):
    spec = JudgeSpec(name="judge", model="older")
    result, _ = call_judge(
        build_http_error(400, "response_format is unsupported"),
        build_verdict_reply("pass"),
        spec=spec,
    )
    assert (result.outcome, result.details["dropped_parameters"]) == ("pass", ["response_format"])


@pytest.mark.parametrize(
    ("fields", "case", "expected"),
    [
        ({"context_tokens": 100}, CASE, ("error", "too_long")),
        ({"model": "gpt-4o"}, episode(user("word " * 200_000), policy="P"), ("error", "too_long")),
        ({}, episode(user("Hello")), ("skipped", "no_policy")),
        ({}, episode(policy="P"), ("skipped", "no_steps")),
        ({"preset": "state-aware"}, CASE, ("skipped", "no_pack")),
    ],
)
def test_what_cannot_be_judged_is_not_sent(call_judge, fields, case, expected):
    spec = JudgeSpec(**{"name": "judge", "model": "gpt-4.1", **fields})
    result, requests = call_judge(spec=spec, case=case)
    assert (result.outcome, result.finding) == expected
    assert (requests, result.usage) == ([], None)
