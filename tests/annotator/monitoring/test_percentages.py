import pytest

from annotator.monitoring.percentages import parse_fraction, parse_percentage
from evaluation.errors import InputError


@pytest.mark.parametrize(
    ("text", "expected"), [("90", 0.9), ("57 %", 0.57), ("0.9%", 0.009), ("100", 1), ("0", 0)]
)
def test_a_form_takes_percentages(text, expected):
    assert parse_percentage(text) == expected


@pytest.mark.parametrize("text", ["0.9", "1", "101", "-5", "nan", "inf%", "92,5", "%"])
def test_a_form_rejects_what_is_ambiguous_or_no_percentage(text):
    with pytest.raises(InputError, match=f"^{text} is "):
        parse_percentage(text)


def test_a_bare_one_is_one_percent_where_allowed():
    assert parse_percentage("1", allow_bare_one=True) == 0.01


@pytest.mark.parametrize(("text", "expected"), [("0.9", 0.9), ("90%", 0.9), ("1", 1), ("1%", 0.01)])
def test_a_command_takes_fractions_and_signed_percentages(text, expected):
    assert parse_fraction(text) == expected


@pytest.mark.parametrize("text", ["90", "0", "101%", "nan", "most"])
def test_a_command_rejects_other_values(text):
    with pytest.raises(InputError, match=f"^{text} is "):
        parse_fraction(text)
