import pytest

from evaluation.errors import InputError
from evaluation.tables.cells import OutcomeMapping, parse_count, parse_dollars
from evaluation.tables.table import CellError, Row


def build_row(text):
    return Row(2, {"cell": text})


@pytest.mark.parametrize(
    ("scale", "outcomes"),
    [
        (
            OutcomeMapping(),
            {"Yes": "pass", "FALSE": "fail", "1,0": "pass", "0.00": "fail", "0.7": None},
        ),
        (OutcomeMapping({"Partly  met": "no", "1": "fail"}), {"partly met": "fail", "1": "fail"}),
        (OutcomeMapping({}, 3, "higher"), {"3": "pass", "2,9": "fail", "1": "fail", "yes": "pass"}),
        (OutcomeMapping({}, 0.5, "lower"), {"0": "pass", ".5": "pass", "1": "fail", "nan": None}),
    ],
)
def test_words_and_scores_become_verdicts_only_where_there_is_no_doubt(scale, outcomes):
    assert {text: scale.get_outcome(text) for text in outcomes} == outcomes


@pytest.mark.parametrize("options", [{"threshold": 0.5}, {"direction": "higher"}])
def test_a_threshold_and_a_direction_come_together(options):
    with pytest.raises(InputError, match="both a threshold and a direction"):
        OutcomeMapping(**options)


@pytest.mark.parametrize("text", ["1021", "1,021", "1.021", "1 021", "1021.0", "1.021E+03"])
def test_a_count_may_be_grouped_in_any_way(text):
    assert parse_count(build_row(text), "cell") == 1021


def test_a_comma_before_three_digits_is_a_decimal_only_among_semicolons():
    assert parse_dollars(build_row("0,003"), "cell", decimal_comma=False) == 0.003
    assert parse_dollars(build_row("$1,250"), "cell", decimal_comma=True) == 1.25
    with pytest.raises(CellError, match=r"Row 2, column cell: .*decimals or thousands"):
        parse_dollars(build_row("1,250"), "cell", decimal_comma=False)


def test_a_score_is_rejected_if_an_ambiguous_comma_would_decide_the_verdict():
    mapping = OutcomeMapping({}, 2000, "lower")
    assert mapping.parse_cell(build_row("1,500"), "cell", decimal_comma=False) == "pass"
    assert mapping.parse_cell(build_row("3,500"), "cell", decimal_comma=True) == "pass"
    with pytest.raises(CellError, match="decimals or thousands"):
        mapping.parse_cell(build_row("3,500"), "cell", decimal_comma=False)
