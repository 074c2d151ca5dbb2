"""Redaction by structure: fields, their values elsewhere, and stable placeholders."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from evaluation.episode import Action, Check, Reward, Score, Tool
from evaluation.redaction import Redaction, redact_episode
from tests.builders import agent, call, episode, user

PERSONAL = Redaction("personal")


def redact_beside(result, text, redaction=PERSONAL):
    """Return `text`, redacted in an episode in which a later tool call returns `result`."""
    return redact_episode(episode(user(text), call("look_up", result)), redaction).steps[0].text


def redact_result(result, redaction=PERSONAL, tool="look_up"):
    return json.loads(redact_episode(episode(call(tool, result)), redaction).steps[0].result)


NAME = {"first_name": "Nora", "lastName": "Quist"}


@pytest.mark.parametrize(
    ("result", "text", "expected"),
    [
        (NAME, "NORA quist's norafloxin", "[NAME_1] [NAME_2]'s norafloxin"),
        (NAME, "nora_quist_12 NoraQuist nquist7", "[USER_ID_1] [USER_ID_2] [USER_ID_3]"),
        ({"last_name": "Li"}, "Ms li's list, booking 4LI7XQ", "Ms [NAME_1]'s list, booking 4LI7XQ"),
        ({"full_name": "José Weiß"}, "JOSE WEISS", "[NAME_1] [NAME_2]"),
        ({"full_name": "王小明"}, "我是王小明。", "我是[NAME_1]。"),
        ({"full_name": "Will May"}, "will may will fly", "[NAME_1] [NAME_2] [NAME_1] fly"),
        ({"full_name": "Will May"}, "I will fly on May 20", "I will fly on May 20"),
        ({"full_name": "Mia Li", "origin": "MIA"}, "MIA LI to MIA", "[NAME_1] [NAME_2] to MIA"),
        ({"passengers": [{"name": "Nora"}]}, "nora", "[NAME_1]"),
        ({"name": {"first": "Nora"}}, "nora", "[NAME_1]"),
        ({"customer": "Nora Quist"}, "quist", "[NAME_2]"),
        ({"items": [{"name": "Desk Lamp"}]}, "Desk Lamp", "Desk Lamp"),
        ({"dob": "1985-03-07"}, "March 7th, 1985 or 7/3/1985", "[BIRTH_DATE_1] or [BIRTH_DATE_1]"),
        ({"phone": {"number": "+14155550134"}}, "415 555 0134", "[PHONE_1]"),
        ({"address": "Storgata 5, Oslo"}, "STORGATA 5 in Oslo", "[ADDRESS_2] in Oslo"),
        ({"pin": 4821}, "It is 4821, for $4821", "It is [PASSWORD_1], for $4821"),
        ({"password": "plum"}, "Try plum", "Try [PASSWORD_1]"),
        (str(NAME), "nora", "[NAME_1]"),
        ("guest:\n  name: nora\nstatus: open\n", "NORA", "[NAME_1]"),
        ({"content": [{"type": "text", "text": json.dumps(NAME)}]}, "nora", "[NAME_1]"),
    ],
)
def test_a_field_value_is_redacted_elsewhere(result, text, expected):
    assert redact_beside(result, text) == expected


def test_different_values_get_different_placeholders():
    original = episode(
        user("It is nora@example.org."),
        call("find_user", {"email": "Nora@example.com"}, email="nora@example.org"),
        agent("We have NORA@EXAMPLE.COM."),
    )
    encoded = msgspec.json.encode(original)
    first, look_up, last = redact_episode(original, PERSONAL).steps
    assert (first.text, look_up.arguments) == ("It is [EMAIL_1].", {"email": "[EMAIL_1]"})
    assert (look_up.result, last.text) == ('{"email": "[EMAIL_2]"}', "We have [EMAIL_2].")
    assert msgspec.json.encode(original) == encoded


def test_results_stay_valid_json_and_keep_other_values():
    other_fields = {"price": 737, "status": "pending", "date": "2024-05-20", "max_tokens": 10**7}
    result = {"cvv": 737, "paid_with": 4111111111111111, "last_name": "Price", **other_fields}
    assert redact_result(result | {"a@example.com": None}) == {
        "cvv": "[PASSWORD_1]",
        "paid_with": "[CARD_1]",
        "last_name": "[NAME_1]",
        "[EMAIL_1]": None,
        **other_fields,
    }


def test_an_order_id_that_passes_the_card_check_stays():
    number = "4111111111111111"
    assert redact_beside({"order_id": number}, number) == number
    mistaken_call = episode(call("get_order", "Not found", order_id=number))
    assert redact_episode(mistaken_call).steps[0].arguments == {"order_id": "[CARD_1]"}


def test_the_message_of_a_password_tool_stays():
    blocks = [{"type": "text", "text": "Link sent."}]
    assert redact_result(blocks, tool="reset_password") == blocks


def test_deeply_nested_json_is_redacted():
    text = "4111111111111111"
    for _ in range(3):
        text = '{"a":' * 190 + json.dumps(text) + "}" * 190
    assert "4111" not in redact_episode(episode(call("look_up", text))).steps[0].result


def test_added_fields_cover_nested_values_and_other_spellings():
    redaction = Redaction(fields=["loyalty_number", "patient.notes"])
    result = {"loyaltyNumber": 88123, "patient": {"notes": [{"a": "asthma"}]}, "notes": "late"}
    assert redact_result(result, redaction) == {
        "loyaltyNumber": "[LOYALTY_NUMBER_1]",
        "patient": {"notes": [{"a": "[NOTES_1]"}]},
        "notes": "late",
    }
    assert redact_beside(result, "ASTHMA", redaction) == "[NOTES_1]"
    assert (
        redact_beside({}, "Loyalty number: A1", redaction) == "Loyalty number: [LOYALTY_NUMBER_1]"
    )


def test_every_part_of_an_episode_is_redacted():
    text = "Nora 4111111111111111"
    schema = {"properties": {"password": {"type": "string", "description": text}}}
    original = episode(
        user(text),
        policy=text,
        scenario=text,
        tools=[Tool("look_up", text, schema, schema)],
        gold=[Action("look_up", {"note": text})],
        reward=Reward(1, [Check("communication", True, text)]),
        final_state={"note": text},
        gold_state={"note": text},
        termination=text,
        metadata={"user.first_name": "Nora"},
        scores=[Score("judge", reason=text)],
        incomplete=[text],
    )
    expected = msgspec.json.encode(original).replace(b"Nora", b"[NAME_1]")
    expected = expected.replace(b"4111111111111111", b"[CARD_1]")
    assert msgspec.json.decode(expected, type=type(original)) == redact_episode(original, PERSONAL)


def test_placeholders_in_the_input_stay_and_are_not_reused():
    result = {"email": "[EMAIL_1]", "first_name": "[NAME_1]", "backup_email": "a@example.com"}
    assert redact_result(result) == result | {"backup_email": "[EMAIL_2]"}


KEYS = st.sampled_from(["name", "first_name", "dob", "phone", "address", "user_id", "password"])
TEXTS = st.text(st.characters(), max_size=20) | st.sampled_from(["+1 2", "İß_1", "a@b.co", "_"])


@settings(max_examples=150, derandomize=True, deadline=None)
@given(st.dictionaries(KEYS, TEXTS | st.integers()))
def test_any_record_keeps_its_keys(record):
    text = " ".join(map(str, record.values()))
    redacted = redact_episode(episode(user(text), call("get_user", **record)), PERSONAL)
    assert len(redacted.steps[1].arguments) == len(record)
