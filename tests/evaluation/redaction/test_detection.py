"""What each level finds in free text, and what it leaves."""

import pytest

from evaluation.errors import InputError
from evaluation.redaction import Redaction, Redactor
from tests.builders import episode, user

SECRETS, PERSONAL = Redaction(), Redaction("personal")


def redact_text(text, redaction=PERSONAL):
    source = episode(user(text))
    return Redactor(source, redaction).redact_steps(source.steps)[0].text


SECRET_CASES = [
    ("Use {}.", "4111 1111 1111 1111", "CARD"),
    ("Use {} 12/29", "5555-5555-5555-4444", "CARD"),
    ("Für 2024 {} ist", "4111 1111 1111 1111", "CARD"),
    ("card:{}", "378282246310005", "CARD"),
    ("Amex {}", "3782 822463 10005", "CARD"),
    ("My card number is {}.", "1234 5678 9012 3456", "CARD"),
    ("It is {}.", "078-05-1120", "GOVERNMENT_ID"),
    ("My SSN is {}, thanks", "536904399", "GOVERNMENT_ID"),
    ("passport number: {}", "X1234567", "GOVERNMENT_ID"),
    ("My driver's license is {}.", "D123-4567-8901", "GOVERNMENT_ID"),
    ("Tengo {}.", "12345678Z", "GOVERNMENT_ID"),
    ("Meu número é {}", "390.533.447-05", "GOVERNMENT_ID"),
    ("The key is {}.", "sk-proj-" + "a1B2" * 6, "API_KEY"),
    ("Authorization: {}", "Bearer abc123def456", "API_KEY"),
    ("export SHOP_API_KEY={}", "f00dfeed1234", "API_KEY"),
    ("a {} b", "-----BEGIN RSA PRIVATE KEY-----\nMIIE\n-----END RSA PRIVATE KEY-----", "API_KEY"),
    ("My password is {}.", "hunter2", "PASSWORD"),
    ("my password is {} and it fails", "swordfish", "PASSWORD"),
    ("The password for my account is {}", "Tr0ub4dor&3!", "PASSWORD"),
    ('Set the password to "{}".', "correct horse", "PASSWORD"),
    ("**Password:** {}", "s3cret", "PASSWORD"),
    ("<password>{}</password>", "s3cret", "PASSWORD"),
    ('{{"password": "{}", "status": "trunc', "open sesame", "PASSWORD"),
    ("postgres://app:{}@db.example/shop", "s3cret", "PASSWORD"),
    ("CVV {}", "737", "PASSWORD"),
    ("{}", "4111\u202f1111\u202f1111\u202f1111", "CARD"),
    ("{}", "41111111 11111111", "CARD"),
    ("{}", " ".join("4111111111111111"), "CARD"),
    ("{}です", "４１１１ １１１１ １１１１ １１１１", "CARD"),
    ("card_{}_visa", "4111111111111111", "CARD"),
    ("Use my Visa {}", "4532 1234 5678 9012", "CARD"),
    ("It is {}.", "078–05–1120", "GOVERNMENT_ID"),
    ("ssn#{}", "536904399", "GOVERNMENT_ID"),
    ("Passport No.: {}", "X1234567", "GOVERNMENT_ID"),
    ("my driver’s license is {}", "D1234567", "GOVERNMENT_ID"),
    ("Authorization: {}", "Token 9f8e7d6c5b4a", "API_KEY"),
    ("https://maps.example/a?key={}&q=1", "9f8e7d6c5b4a39281706", "API_KEY"),
    ("Send {}", "dis_" + "a1B" * 14 + "c", "API_KEY"),
    ("Password:\n{}", "hunter2", "PASSWORD"),
    ("| Password | {} |", "hunter2", "PASSWORD"),
    ("my password's “{}”", "open sesame", "PASSWORD"),
    ("{} is my password", "hunter2", "PASSWORD"),
    ("DB_PASS={}", "hunter2", "PASSWORD"),
    ("<password>{}</password>", "Sunshine", "PASSWORD"),
]
PERSONAL_CASES = [
    ("Write to '{}'.", "o'neil+shop@mail.example.com", "EMAIL"),
    ("Call {} today", "+44 20 7946 0958", "PHONE"),
    ("Call {}.", "(415) 555-0134", "PHONE"),
    ("My phone number is {}.", "4155550134", "PHONE"),
    ("Pay {} EUR", "DE89 3704 0044 0532 0130 00", "BANK_ACCOUNT"),
    ("Pay {} EUR", "BE68 5390 0754 7034", "BANK_ACCOUNT"),
    ("account number {}", "000123456789", "BANK_ACCOUNT"),
    ("I live at {}, Denver.", "12 North Maple Street", "ADDRESS"),
    ("ship to {} please", "12 maple avenue", "ADDRESS"),
    ("I was born on {}.", "March 3rd, 1985", "BIRTH_DATE"),
    ("(DOB: {})", "1992-11-12", "BIRTH_DATE"),
    ("My user ID is {}.", "nora_quist_3668", "USER_ID"),
    ("My name is {}.", "Åsa", "NAME"),
    ("my name is {}", "nora", "NAME"),
    ("{}", "nora\\_quist@münchen.example", "EMAIL"),
    ("Call {}.", "415 555 0134", "PHONE"),
    ("Call {}.", "07700 900123", "PHONE"),
    ("Call {}.", "+33 6 12 34 56 78", "PHONE"),
    ("D.O.B. {}", "03/04/1985", "BIRTH_DATE"),
    ("SHIP TO {}", "12 MAIN ST", "ADDRESS"),
    ("Customer(first_name='{}')", "nora", "NAME"),
]


@pytest.mark.parametrize(("template", "value", "kind"), SECRET_CASES)
def test_secrets_are_redacted_by_default(template, value, kind):
    assert redact_text(template.format(value), SECRETS) == template.format(f"[{kind}_1]")


@pytest.mark.parametrize(("template", "value", "kind"), PERSONAL_CASES)
def test_personal_values_are_redacted_only_at_the_personal_level(template, value, kind):
    text = template.format(value)
    assert redact_text(text) == template.format(f"[{kind}_1]")
    assert redact_text(text, SECRETS) == text


@pytest.mark.parametrize(
    "text",
    [
        "Order #W2378156 for $1,234.56 is pending, and item 4111111111 ships on 2024-05-20.",
        "Tracking 4111111111111112, at 1715803200000, ratio 0.4111111111111111.",
        "Your password is incorrect. A password reset link is sent. Password: required.",
        "Give your first name, last name and date of birth. The bearer certificate is void.",
        "The Visa ending in 7334 paid for 1 USB Flash Drive and 2 bags on the road.",
        "I am Gold Member, flying HAT045 on May 20, 2024 at 10:30 +01:00.",
        "Order 112-34-5678 and booking 555-123-4567 have authorization 12345678.",
        "My password is broken. Bring your passport. 2024 fares apply. Passport: 2030-01-01.",
        "I am Very Angry, and my name is spelled wrong.",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert redact_text(text) == text


def test_nothing_is_redacted_when_off():
    text = "4111 1111 1111 1111 MRN-1"
    assert redact_text(text, Redaction("off", patterns=[r"MRN-\d"])) == text


def test_added_patterns_match_anywhere_in_a_long_text():
    text = "".join(f"{'é' * offset} MRN-123456" for offset in range(0, 1500, 97))
    redacted = redact_text(text, Redaction(patterns=[r"MRN-\d{6}"]))
    assert redacted == text.replace("MRN-123456", "[CUSTOM_1]")


def test_a_pattern_that_would_backtrack_finishes():
    text = "a" * 50_000 + "!"
    assert redact_text(text, Redaction(patterns=["(a+)+$"])) == text


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"level": "all"}, "level is 'all'"),
        ({"patterns": ["(a"]}, r"\(a: The pattern is not valid RE2"),
        ({"patterns": ["a*"]}, "matches the empty string"),
        ({"patterns": [f"a{index}" for index in range(21)]}, "21 patterns, and the limit is 20"),
        ({"fields": ["a[0]"]}, "is not a name"),
        ({"fields": "email"}, "must be a list"),
    ],
)
def test_invalid_settings_are_rejected(parameters, message):
    with pytest.raises(InputError, match=message):
        Redaction(**parameters)
