import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from annotator.transfer.phrases import Phrase, extract_texts
from evaluation.errors import InputError

MATCHES = {
    "Ada Po": [
        "I am Ada Po.",
        "ADA\n\tPO",
        "Ada\u00a0Po's card",
        "**Ada** **Po**",
        "ada_po_3668",
        "ada.po@example.com",
        "ticket-ada-po-2",
        "/users?name=Ada%20Po&page=2",
        "name=Ada+Po",
        "<td>Ada&nbsp;Po</td>",
        r"{'note': 'from\nAda Po', ",
        "我是Ada Po本人",
        "Ada Pope and Ada Po",
        {"Ada Po": 1},
        {"last_name": "Po", "age": 3, "firstName": "Ada"},
        json.dumps({"body": json.dumps({"text": "to\nAda\nPo"})}),
    ],
    "José Weiß": ["JOSE\u0301 WEISS", json.dumps(json.dumps("José Weiß"))[:-3]],
    "O'Brien": ["Mr O\u2019Brien"],
    "Po, Ada": ["PO,ADA"],
    "kim@example.com": ["Write to kim@example.com.", "to=kim%40example.com"],
    "555-010-4477": ["(555) 010 4477", 5550104477],
    "#W123": ["order W123"],
    "李明": ["我是李明。", json.dumps("李明")[:-1]],
    "राम": ["मैं राम हूँ"],
}
NON_MATCHES = {
    "Ada Po": [
        "Ada Pope",
        "Nevada Po",
        "Ada polished it",
        "Po Ada",
        "Ada and Po",
        "Thanks, Ada. Po will call.",
        "Ada, Po and Bo",
        "Ada Po-Chen",
        "Anna-Ada Po",
        "Ada Poé",
        r"Ada Po\u00e9",
        "Ada Po\u0301",
        ["Ada", "Po"],
        '{"cat": "Ada", "river": "Po"}',
    ],
    "Brien": ["O'Brien"],
    "Nat": [r"line\nat the end"],
    "kim@example.com": ["jo.kim@example.com", "kim@example.com.au", "kim example com"],
    "user_12": ["user_123", "user_12_3", "user 12"],
    "4242": ["42424", 424242],
    "राम": ["रामू"],
}


def find_excerpt(phrase, value):
    return next(filter(None, map(Phrase(phrase).find_excerpt, extract_texts(value))), None)


@pytest.mark.parametrize("phrase", MATCHES)
def test_a_phrase_matches_each_spelling_and_encoding(phrase):
    assert [value for value in MATCHES[phrase] if not find_excerpt(phrase, value)] == []


@pytest.mark.parametrize("phrase", NON_MATCHES)
def test_a_phrase_does_not_match_other_names(phrase):
    assert [value for value in NON_MATCHES[phrase] if find_excerpt(phrase, value)] == []


@given(st.text("ßİ aé.", max_size=80), st.text("ßİ aé.", max_size=80))
def test_the_excerpt_marks_the_match_when_case_folding_changes_offsets(before, after):
    assert find_excerpt("ada weiss", f"{before} Ada Weiß {after}").match == "Ada Weiß"


def test_a_phrase_without_a_word_is_rejected():
    with pytest.raises(InputError, match="no letter or digit"):
        Phrase("*")
