import pytest

from evaluation.verdict import parse_outcome


@pytest.mark.parametrize(
    ("word", "outcome"),
    [
        ("PASS", "pass"),
        (" Satisfied. ", "pass"),
        ("TRUE", "pass"),
        ("Non-Compliant", "fail"),
        ("not_satisfied", "fail"),
        ("0", "fail"),
        ("not sure", "unsure"),
    ],
)
def test_a_verdict_word_is_read_however_it_is_typed(word, outcome):
    assert parse_outcome(word) == outcome


@pytest.mark.parametrize("word", ["partially satisfied", "", "-1", "0.5", "pass/fail", "not pass"])
def test_any_other_word_is_not_guessed(word):
    assert parse_outcome(word) is None
