from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotator.labeling.rubrics import get_current_rubric
from annotator.raters.selection import select_episodes
from annotator.raters.syntax import FilterError, Term, join_filters, parse_expression, parse_terms
from annotator.reports.common.sampling import load_sampling
from annotator.reports.common.scope import Scope
from tests.annotator.raters.helpers import select_keys
from tests.builders import episode, user


def test_operators_follow_boolean_precedence(project, rows):
    expected = {
        "NOT judge:pass": "bcd",
        "NOT NOT judge:pass": "a",
        "NOT -judge:pass": "a",
        "judge:pass OR judge:fail": "ab",
        "judge:fail AND gpt-4.1:fail": "b",
        "judge:pass OR gpt-4.1:pass domain:bank": "ad",
        "(judge:pass OR gpt-4.1:pass) domain:bank": "d",
        "NOT judge:pass OR refund": "abcd",
        "NOT (judge:pass OR judge:fail)": "cd",
        "-(judge:pass OR judge:fail)": "cd",
        "NOT(gpt-4.1:fail judge:fail)": "acd",
        '(run:second)OR(run:"first run" AND NOT (refund OR trial:1))': "cd",
        "refund,look": "ad",
        "-refund,look": "bc",
        '"a refund",look': "ad",
        "run:“first run” “refund please”": "a",
        "run:'first run' -\u2018please refund\u2019": "abc",
        '"OR"': "",
        "labels:pilot human.task:fail OR human.task:conflict": "ab",
    }
    assert {where: select_keys(project, where) for where in expected} == expected


@pytest.mark.parametrize(
    ("where", "expected_values"),
    [
        ("run:agent(v2)", [["agent(v2)"]]),
        ("(run:agent(v2))", [["agent(v2)"]]),
        ("$1,200.50", [["$1,200.50"]]),
        ("Li, Mia", [["Li"], ["Mia"]]),
        ("don't say it's", [["don't"], ["say"], ["it's"]]),
        ('"a “b” c"', [["a “b” c"]]),
        ("did not go", [["did"], ["not"], ["go"]]),
        ("ORDER NOTE", [["ORDER"], ["NOTE"]]),
    ],
)
def test_punctuation_inside_a_value_is_literal(where, expected_values):
    assert [term.values for term in parse_terms(where)] == expected_values


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("a OR", "term after the OR at character 3"),
        ("OR a", "term before the OR"),
        ("a AND OR b", "term after the AND"),
        ("NOT", "term after the NOT"),
        ("a ()", r"term after the \("),
        ("(a OR b", r"\( at character 1 .* not closed"),
        ("a) b", r"\) at character 2"),
        ("“a b", "quotation mark at character 1"),
        ("a or b", "Write OR in capitals"),
        ("not judge:pass", "Write NOT in capitals"),
        ("judge:pass, fail", "after the comma"),
        ("judge:(pass OR fail)", "judge:A,B"),
        ("native=fail", r"Did you mean native:fail\?"),
        ("nativ!=fail", r"Did you mean -native:fail\?"),
        ("judge@1=pass,fail", r"Did you mean judge@1:pass,fail\?"),
        ("steps>=3", r"Did you mean steps:>=3\?"),
        ("turns>3", "there is no key turns"),
        ("reward<=0.5", "there is no key reward"),
        ("native :fail", "key right before the colon"),
        ("labels:pilot OR judge:pass", "alternative of OR"),
        ("-labels:pilot", "negated"),
        pytest.param("a " * 800, "800 words to search for. The limit is 100", id="words"),
        pytest.param(f'"{"a " * 800}"', "800 words", id="phrase"),
        pytest.param(",".join("a" * 21), "21 text searches", id="searches"),
        pytest.param("trial:1 " * 101, "101 terms", id="terms"),
        pytest.param("(" * 1000 + "a" + ")" * 1000, "more than 10 deep", id="depth"),
        pytest.param("a" * 4001, "4,001 characters", id="length"),
    ],
)
def test_invalid_syntax_is_rejected(project, seed_verdicts, seed_episodes, where, message):
    rows = seed_episodes([episode()])
    seed_verdicts("judge", rows, ["pass"])
    project.studies.create(name="pilot", rubric=get_current_rubric(project))
    with pytest.raises(FilterError, match=message):
        select_episodes(project, where)


def test_text_with_an_equals_sign_is_searched_unless_it_names_a_key(project, seed_episodes):
    seed_episodes([episode(user("status=pending and task=7"), id="a")])
    assert select_keys(project, 'status=pending "task=7"') == "a"


fragments = st.sampled_from(["a", "k:v", " ", " ", "OR", "NOT", "AND", "not", *"()-,:\"'“”\\"])


@given(st.lists(fragments, max_size=10).map("".join))
def test_join_is_the_conjunction_of_any_valid_filter(where):
    with suppress(FilterError):
        if terms := parse_terms(where):
            try:
                joined = parse_expression(join_filters(where, "last:1"))
            except FilterError as error:
                raise AssertionError(where) from error
            assert not joined.is_or
            assert joined.operands[-1] == Term("last", ["1"])
            assert parse_terms(join_filters(where, "last:1"))[:-1] == terms


def test_a_superseded_episode_matches_only_through_the_branch_that_requests_it(project, rows):
    project.episodes.filter(key__in="ab").update(superseded_by=rows[2].pk)
    project.invalidate_episodes()
    assert select_keys(project, "episode:a OR domain:airline") == "ac"
    assert select_keys(project, "(is:superseded trial:1) OR domain:airline") == "bc"
    assert select_keys(project, "NOT (episode:a OR domain:bank)") == "c"


def test_a_cutoff_selects_the_project_as_it_was(project, rows):
    project.episodes.filter(key="a").update(superseded_by=rows[3].pk)
    project.invalidate_episodes()
    assert select_keys(project, "-judge:fail") == "cd"
    project.episode_cutoff = rows[2].pk
    assert select_keys(project, "-judge:fail") == "ac"


def test_a_custom_matcher_receives_adjacent_words_as_one_phrase(project, rows):
    phrases = []

    def match_phrase(table, phrase):
        phrases.append(phrase)
        return table.build_mask([rows[0].pk] if phrase == "Mia Li" else [])

    where = 'Mia Li,Or Cohen OR Li, Mia -my dog "a b" domain:airline'
    assert select_episodes(project, where, match_phrase=match_phrase).ids.tolist() == [rows[0].pk]
    assert phrases == ["Mia Li", "Or Cohen", "Li, Mia", "my dog", "a b"]


@pytest.mark.parametrize(
    ("where", "is_narrowed", "is_filtered_on_labels"),
    [
        ("is:labelled (trial:0 OR trial:1)", True, False),
        ("study:pilot trial:0 OR study:pilot trial:1", True, False),
        ("is:labelled OR trial:1", False, True),
        ("study:pilot OR trial:1", False, True),
        ("trial:0 OR NOT (human.task:pass)", False, True),
        ("trial:0 OR trial:1", False, False),
    ],
)
def test_sampling_validity_follows_or(project, rows, where, is_narrowed, is_filtered_on_labels):
    sampling = load_sampling(Scope(select_episodes(project, where)))
    assert sampling.narrowed_to_sample == is_narrowed
    assert sampling.filtered_on_labels == is_filtered_on_labels
