"""Values whose field name is not their own JSON key, and fields that must stay."""

import json

import pytest

from evaluation.episode import Call, Episode, Message, Tool
from evaluation.redaction import Redaction, redact_episode


def redact_steps(*steps, level="secrets"):
    return redact_episode(Episode("1", list(steps)), Redaction(level)).steps


@pytest.mark.parametrize(
    "result",
    [
        '{"github_token": "VALUE"}',
        '{"password_confirm": "VALUE"}',
        '{"headers": [{"name": "X-Api-Key", "value": "VALUE"}]}',
        '{"documents": [{"type": "passport", "number": "VALUE"}]}',
        '{"columns": ["id", "passport"], "rows": [[1, "VALUE"]]}',
        "id,password,status\n1,VALUE,open\n",
        "Found 1 row:\n\n| id | passport |\n| --- | --- |\n| 1 | VALUE |",
    ],
)
def test_a_label_elsewhere_in_the_result_marks_the_value(result):
    [call] = redact_steps(Call("query", {}, result=result.replace("VALUE", "X91234567")))
    assert "X91234567" not in call.result
    assert call.result.count("_1]") == 1


@pytest.mark.parametrize(
    ("question", "answer", "expected"),
    [
        ("Thanks. What is your password?", "hunter2", "[PASSWORD_1]"),
        ("Please give me your SSN.", "Sure, it's 536904399.", "Sure, it's [GOVERNMENT_ID_1]."),
        ("And the CVV?", "737", "[PASSWORD_1]"),
        ("May I have your name?", "Nora Quist", "[NAME_1] [NAME_2]"),
        ("What is your date of birth?", "March 3, 1985", "[BIRTH_DATE_1]"),
        ("Shall I reset your password?", "Yes Please", None),
        ("I reset your password. What is your order number?", "W2378156", None),
        ("What is your passport number or booking code?", "ZFA04Y12", None),
        ("What is your password?", "123 " * 19 + "x", None),
    ],
)
def test_a_question_labels_its_answer(question, answer, expected):
    steps = redact_steps(Message("agent", question), Message("user", answer), level="personal")
    assert steps[1].text == (expected or answer)


def test_amounts_and_statuses_stay_when_they_equal_a_secret():
    order = json.dumps({"total": "250", "status": "shipped", "note": "Refund 250 EUR"})
    steps = redact_steps(
        Call("pay", {"cvv": "250", "password": "shipped"}, result=order),
        Call("reset_password", {}, result='{"value": "success"}'),
    )
    assert steps[0].arguments == {"cvv": "[PASSWORD_1]", "password": "[PASSWORD_2]"}
    assert [step.result for step in steps] == [order, '{"value": "success"}']


def test_a_known_value_is_found_in_its_other_spellings():
    record = {"name": "Nora Gold", "address": "4 Elm Street", "dob": "04/09/1985"}
    steps = redact_steps(
        Call("get_order", {}, result=json.dumps(record)),
        Message("user", "GOLD, 4 elm st, Sept 4, 1985 or 4/9/85"),
        level="personal",
    )
    assert steps[1].text == "[NAME_2], [ADDRESS_1], [BIRTH_DATE_1] or [BIRTH_DATE_1]"


def test_a_parameters_default_is_a_value_of_that_parameter():
    schema = {"properties": {"password": {"type": "string", "default": "hunter2"}}}
    source = Episode("1", [], tools=[Tool("connect", input_schema=schema)])
    [tool] = redact_episode(source).tools
    assert tool.input_schema["properties"]["password"] == {
        "type": "string",
        "default": "[PASSWORD_1]",
    }
