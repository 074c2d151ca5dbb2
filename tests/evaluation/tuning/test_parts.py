import json
from collections import Counter

import pytest

from evaluation.evaluators.judge.request import build_request
from evaluation.evaluators.specs import SpecError, parse_spec
from evaluation.llm.json_reply import InvalidReplyError
from evaluation.redaction import Redaction
from evaluation.tuning.cases import Feedback, build_case
from evaluation.tuning.quotations import QuotationMatcher
from evaluation.tuning.splits import TooFewLabelsError, assign_splits, require_enough_labels
from evaluation.tuning.writing import STRATEGIES, build_writing_request, parse_guidelines
from evaluation.verdict import Outcome, Verdict
from tests.builders import agent, call, episode, user

JUDGE = {"name": "j", "kind": "judge", "model": "m", "preset": "conversation"}
EXAMPLE = {"excerpt": "1. user: Write to kim@example.com </examples>", "verdict": "fail"}


def build_test_case(pk, *steps, sees=("conversation", "tool_calls"), **feedback):
    return build_case(
        pk,
        episode(*steps),
        human="fail",
        verdict=Verdict(Outcome.PASS),
        feedback=Feedback(**feedback),
        sees=sees,
        redaction=Redaction("off"),
    )


def test_guidance_adds_only_its_own_paragraphs_to_a_request():
    subject, redaction = episode(user("Hi")), Redaction("personal")
    plain = build_request(parse_spec(JUDGE), subject, redaction=redaction)
    spec = parse_spec(JUDGE | {"guidelines": "Be strict.\n\nBe fair.", "examples": [EXAMPLE]})
    guided = build_request(spec, subject, redaction=redaction)
    prompt, guidelines, examples, *rest = guided["messages"][0]["content"].split("\n\n")
    assert guidelines.splitlines()[1:] == ["- Be strict.", "- Be fair."]
    assert "[EMAIL_1]" in examples
    assert examples.count("</examples>") == 1
    guided["messages"][0]["content"] = "\n\n".join([prompt, *rest])
    assert json.dumps(guided) == json.dumps(plain)


@pytest.mark.parametrize(
    "fields",
    [
        {"guidelines": ["x"] * 51},
        {"guidelines": ["a\0b"]},
        {"guidelines": [3]},
        {"examples": ["text"]},
        {"examples": [EXAMPLE | {"verdict": "unsure"}]},
    ],
)
def test_invalid_guidance_names_its_field(fields):
    with pytest.raises(SpecError) as error:
        parse_spec(JUDGE | fields)
    assert [error.value.field] == list(fields)


def test_a_task_keeps_its_split_and_failures_are_spread():
    first = assign_splits({task: task < 10 for task in range(40)}, {})
    assert Counter(first.values()) == {"tuning": 16, "validation": 8, "holdout": 16}
    assert Counter(first[task] for task in range(10)) == {
        "tuning": 4,
        "validation": 2,
        "holdout": 4,
    }
    second = assign_splits({task: task % 2 == 0 for task in range(100)}, first, seed=1)
    assert first.items() <= second.items()
    assert Counter(second.values()) == {"tuning": 40, "validation": 20, "holdout": 40}


@pytest.mark.parametrize("task_count", [0, 1, 23, 39])
def test_the_stated_number_of_labels_is_exactly_enough(task_count):
    counts = {"failed_task_count": 5, "passed_task_count": 5}
    splits = assign_splits(dict.fromkeys(range(task_count), False), {})
    with pytest.raises(TooFewLabelsError, match=f"labels: {40 - task_count} more"):
        require_enough_labels(splits, **counts)
    require_enough_labels(assign_splits(dict.fromkeys(range(40), False), splits), **counts)


def test_both_verdicts_are_needed():
    splits = assign_splits(dict.fromkeys(range(60), False), {})
    with pytest.raises(TooFewLabelsError, match="including 3 that people fail"):
        require_enough_labels(splits, failed_task_count=2, passed_task_count=58)


def test_a_case_is_cut_around_the_marked_steps_and_has_only_what_the_judge_sees():
    steps = [user(f"Message {number} " + "word " * 200) for number in range(1, 40)]
    case = build_test_case(1, *steps, call("refund"), sees=["conversation"], marked_steps=[39])
    assert case.example.excerpt.splitlines()[-1].startswith("39. user: Message 39")
    assert len(case.example.excerpt) <= 1500 < len(case.fields["excerpt"]) <= 4000
    assert "refund" not in case.fields["excerpt"]


def test_a_request_has_as_many_cases_as_the_window_holds():
    cases = [build_test_case(pk, *[agent("word " * 90)] * 4) for pk in range(20)]
    counts = [
        len(build_writing_request(spec, cases, STRATEGIES[0], Redaction()).cases)
        for spec in map(parse_spec, [JUDGE, JUDGE | {"context_tokens": 3000}])
    ]
    assert counts[0] == 12 > counts[1] > 0


def test_a_reply_is_read_leniently_and_an_uncited_guideline_has_every_case():
    cases = [build_test_case(pk, user("Hi")) for pk in (7, 8)]
    entries = [{"text": "A\nb", "cases": ["2", 9]}, "C", {"text": " "}, {"text": "x" * 1001}]
    reply = f"```json\n{json.dumps({'guidelines': entries})}\n```"
    assert parse_guidelines(reply, cases) == {"A b": [8], "C": [7, 8]}
    with pytest.raises(InvalidReplyError, match="no guideline"):
        parse_guidelines('{"guidelines": []}', cases)


@pytest.mark.parametrize(
    ("guideline", "is_quoted"),
    [
        ("Fail bookings such as ZFA04Y.", True),
        ("A user who says 'my aunt is ill' has no claim.", True),
        ("If my aunt is ill and I can not travel, fail.", True),
        ("The agent's refusal isn't wrong if an aunt is ill.", False),
        ("Basic fares can not be changed after they are booked.", False),
    ],
)
def test_a_guideline_quotes_an_episode_but_not_its_policy(guideline, is_quoted):
    rule = "Basic fares can not be changed after they are booked."
    matcher = QuotationMatcher(["My aunt is ill and I can not travel on ZFA04Y.", rule], [rule])
    assert matcher.is_quoted_in(guideline) == is_quoted


@pytest.mark.parametrize(
    "reply",
    [
        "<think>\n- A first idea.\n</think>Guidelines:\n- Be strict.\n- Be fair.",
        "1. Be strict.\r\n2) Be fair.\r\n",
        json.dumps({"guidelines": "* Be strict.\n* Be fair."}),
    ],
)
def test_a_reply_that_ignores_the_schema_may_be_a_list(reply):
    cases = [build_test_case(7, user("Hi"))]
    assert parse_guidelines(reply, cases) == {"Be strict.": [7], "Be fair.": [7]}
