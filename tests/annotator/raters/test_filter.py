import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotator.raters.registry import load_filter_keys
from annotator.raters.selection import select_episodes
from annotator.raters.suggestions import suggest_terms
from annotator.raters.syntax import FilterError, Term, format_term, join_filters, parse_terms
from annotator.raters.table import RaterTable
from annotator.scoring.models import IMPORTED
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.scoring.versions import add_version
from evaluation.verdict import Outcome, Verdict
from tests.annotator.raters.helpers import add_labels, select_keys
from tests.builders import call, episode


def test_each_term_selects_what_it_says(project, rows):
    expected = {
        "": "abcd",
        "judge:pass": "a",
        "judge:pass,FAIL": "ab",
        "-judge:pass": "bcd",
        "judge:none": "d",
        "gpt-4.1:fail judge:fail": "b",
        'run:"first run"': "abc",
        "domain:bank": "d",
        "same-task:a": "ab",
        "tool:cancel_reservation trial:>0": "b",
        "writes:0": "c",
        "steps:1..2": "abd",
        "day:<=2026-03-01": "c",
        "is:forbidden": "a",
        "is:disputed": "a",
        "differ:judge~human.task": "a",
        "agree:judge~gpt-4.1": "b",
        "human.task:fail": "a",
        "human.task:conflict": "b",
        "human.task:none": "cd",
        "is:labelled": "ab",
        "annotator.first.task:pass": "c",
        "REFUND": "a",
        "-refund domain:airline": "bc",
    }
    assert {where: select_keys(project, where) for where in expected} == expected


def test_studies_are_never_pooled(project, rows):
    add_labels(project, "newer", rows[3:], first=["fail"], second=["fail"])
    assert select_keys(project, "human.task:fail") == "a"
    assert select_keys(project, "human.task:fail", "newer") == "d"
    assert select_keys(project, "study:newer human.task:fail") == "d"
    assert select_keys(project, "labels:newer -human.task:fail") == "abc"
    with pytest.raises(FilterError, match="one study"):
        select_episodes(project, "study:pilot,newer")


def test_a_name_means_the_current_version_and_gaps_are_not_filled(project, rows):
    newer = add_version(project, "judge", "imported", {"changed": True})
    assert select_keys(project, "judge:pass,fail") == ""
    store_verdicts([NewVerdict(newer.pk, rows[3].pk, Verdict(Outcome.PASS, "polite"))])
    assert (select_keys(project, "judge:pass"), select_keys(project, "judge@1:pass")) == ("d", "a")
    assert select_keys(project, "judge:polite") == "d"


def test_repeats_count_by_their_majority(project, rows, seed_verdicts):
    seed_verdicts("judge", rows, ["fail", "fail", "fail", None], repeat=1)
    assert select_keys(project, "judge:unsure") == "ac"


@pytest.mark.parametrize(
    ("where", "cause"),
    [
        ("jugde:pass", "no evaluator or filter named jugde"),
        ("judge:psas", "Did you mean pass"),
        ("judge: pass", "needs a value"),
        ("judge:,", "needs a value"),
        ('run:"first', "quotation mark"),
        ("human.tone:pass", "no axis tone"),
        ("steps:many", "whole number"),
        ("study:none", "no study"),
    ],
)
def test_a_mistake_is_named_rather_than_matching_nothing(project, rows, where, cause):
    with pytest.raises(FilterError, match=cause):
        select_episodes(project, where)


names = st.text(st.characters(exclude_categories=["Cs"], exclude_characters="\0"), min_size=1)


@given(names, st.lists(names, min_size=1, max_size=3), st.booleans())
def test_any_name_survives_being_written_into_a_filter(key, values, negated):
    text = format_term(key, *values, negated=negated)
    assert parse_terms(join_filters(text, "word")) == [
        Term(key, values, negated),
        Term(None, ["word"], False, True),
    ]


def test_suggestions_complete_keys_and_values(project, rows):
    def list_suggested(typed):
        return [text for text, _ in suggest_terms(RaterTable(project), typed)]

    assert list_suggested("jud") == ["judge:"]
    assert list_suggested("-run:fi") == ['-run:"first run"']
    assert "human.task:conflict" in list_suggested("human.task:")


def test_keys_of_other_apps_offer_their_values(project, seed_episodes):
    seed_episodes([episode(call("cancel_order"))])
    table = RaterTable(project)
    offered = {key: suggest_terms(table, f"{key}:") for key in load_filter_keys()}
    assert ("gate:forbidden.block", "") in offered["gate"]
    assert ("condition:verify", "") in offered["condition"]
    assert offered["schema-failure"][0] == ("schema-failure:cancel_order", "")


def test_a_long_finding_is_found(project, seed_episodes):
    [row] = seed_episodes([episode(call("cancel_order"))])
    version, finding = add_version(project, "wordy", IMPORTED, {}), "a_" + "b" * 600
    store_verdicts([NewVerdict(version.pk, row.pk, Verdict(Outcome.FAIL, finding))])
    assert select_episodes(project, f"wordy:{finding}").ids.tolist() == [row.pk]
