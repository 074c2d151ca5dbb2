import numpy as np
import pytest

from annotator.search.engines import get_engine
from annotator.search.index import extend_index, remove_from_index
from annotator.search.query import match_phrase
from annotator.search.tokenizer import MAX_PHRASE_WORDS
from evaluation.errors import InputError
from tests.builders import agent, call, episode, user

EXPECTED = {
    "refund": "ab",
    "fund": "",
    "STRASSE": "a",
    "full refund": "a",
    "refund full": "",
    "#W123": "b",
    "gift_card_7": "b",
    "kim@example.com": "b",
    "退款": "c",
    "款退": "",
    "it's": "a",
    "OR NEAR(": "",
    "a full ref": "a",
    "a ful refund": "",
    "ful l": "",
    "in full pay": "",  # two steps
    "don’t—stop": "c",
    "要 退": "c",
    "款 don": "c",
    "x" * 130: "d",
    "x" * 250 + " end": "d",
    "x" * 251: "",
}


@pytest.fixture
def rows(seed_episodes):
    result = {"to": "gift_card_77", "mail": "kim@example.com"}
    return seed_episodes(
        [
            episode(user("It's a full\nrefund, to Hauptstr. or Straße 1"), id="a"),
            episode(agent("Refunded, in full"), call("pay", result, order="#W123"), id="b"),
            episode(user("我要退款。Don’t stop"), id="c"),
            episode(user("x" * 250 + ", end"), id="d"),
        ]
    )


def find_keys(project, rows, text):
    mask = match_phrase(project, np.array([row.pk for row in rows]), text)
    return "".join(row.key for row, is_match in zip(rows, mask, strict=True) if is_match)


@pytest.mark.parametrize("indexed", [False, True])
def test_the_result_is_the_same_before_and_after_indexing(project, rows, indexed):
    if indexed:
        extend_index(project, lambda done: None)
    assert bool(get_engine().find_candidates(["refund"])) == indexed
    assert {text: find_keys(project, rows, text) for text in EXPECTED} == EXPECTED


def test_an_episode_with_more_words_than_the_index_holds_is_still_found(project, seed_episodes):
    rows = seed_episodes([episode(user(" ".join(f"w{n}" for n in range(120_000))), id="a")])
    extend_index(project, lambda done: None)
    assert (find_keys(project, rows, "w119999"), find_keys(project, rows, "absent")) == ("a", "")


@pytest.mark.parametrize("indexed", [False, True])
def test_a_phrase_is_searched_up_to_the_word_limit(project, seed_episodes, indexed):
    words = [f"w{index}" for index in range(MAX_PHRASE_WORDS)]
    rows = seed_episodes([episode(user(" ".join(words)), id="a")])
    if indexed:
        extend_index(project, lambda done: None)
    assert find_keys(project, rows, " ".join(words)) == "a"
    assert find_keys(project, rows, " ".join([*words[:-1], "w0"])) == ""
    assert find_keys(project, rows, " ".join(reversed(words))) == ""


@pytest.mark.parametrize("text", ["a " * 800, "a-" * 800, "退" * 800])
def test_a_phrase_over_the_word_limit_is_rejected(project, rows, text, django_assert_num_queries):
    with django_assert_num_queries(0), pytest.raises(InputError, match=r"800 words\. The limit"):
        find_keys(project, rows, text)


def test_removed_episodes_leave_the_index(project, rows, seed_episodes):
    extend_index(project, lambda done: None)
    [unindexed] = seed_episodes([episode(user("refund"))])
    remove_from_index([rows[0].pk, unindexed.pk])
    assert get_engine().find_candidates(["refund"]) == [rows[1].pk]
