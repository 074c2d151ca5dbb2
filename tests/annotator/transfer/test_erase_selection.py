"""Which episodes an erasure lists."""

import json

import pytest

from annotator.labeling.models import Label
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.transfer.erase import apply_erasure
from annotator.transfer.erase_plan import plan_erasure
from evaluation.episode import Action, Check, Reward, Score, Tool
from evaluation.errors import InputError
from evaluation.verdict import Outcome, Verdict
from tests.builders import call, episode, user

NAME = "Zoë Po"


def list_keys(project, where):
    return [row.identity.key for row in plan_erasure(project, where).episodes]


@pytest.fixture
def customers(seed_episodes):
    texts = {
        "a": "I am Ada Po.",
        "b": "I am Ada Pope.",
        "c": "Po, my dog, likes Ada.",
        "d": "Bo Yu",
    }
    return seed_episodes([episode(user(text), id=key) for key, text in texts.items()])


def test_text_selects_whole_words_as_a_phrase(project, customers):
    expected = {
        "Ada Po": ["a"],
        '"Ada Po"': ["a"],
        "“Ada Po”": ["a"],
        "'ada po'": ["a"],
        "run:run Ada Po": ["a"],
        "Ada Po OR Bo Yu": ["a", "d"],
        '"Ada Po","Bo Yu"': ["a", "d"],
        "Ada AND Po": ["a", "c"],
        "Ada -episode:b": ["a", "c"],
        "Po, Ada": [],
        "Ad": [],
    }
    assert {where: list_keys(project, where) for where in expected} == expected


@pytest.mark.parametrize(
    ("where", "message"),
    [
        ("Po,Ada", "ambiguous"),
        ('"Ada" "Po"', "ambiguous"),
        ('Ada "Po"', "ambiguous"),
        ("-Ada Po", "every episode"),
        ("Bo Yu OR NOT Ada", "every episode"),
        ("*", "no letter or digit"),
    ],
)
def test_a_filter_that_could_select_too_much_is_rejected(project, customers, where, message):
    with pytest.raises(InputError, match=message):
        plan_erasure(project, where)


def test_every_field_of_an_episode_is_matched(project, seed_episodes):
    fields = {
        "id": "zoë-po",
        "task_id": NAME,
        "policy": f"You serve {NAME}.",
        "scenario": f"You are {NAME}.",
        "metadata": {"customers": [{"name": NAME}]},
        "tools": [Tool("refund", f"Refunds {NAME}.")],
        "gold": [Action("refund", {"type": NAME})],
        "reward": Reward(1, [Check("communication", True, NAME)]),
        "final_state": {NAME: 1},
        "gold_state": {"owner": NAME},
        "scores": [Score("judge", reason=f"Rude to {NAME}")],
        "conversation": NAME,
    }
    steps = [call("find", "ok", name=NAME), call("find", json.dumps({"log": f"for\n{NAME}"}))]
    seed_episodes(
        [
            *(episode(user("Hi"), **{name: value}) for name, value in fields.items()),
            *(episode(user("Hi"), step) for step in steps),
            episode(user("Zoë Pope")),
        ]
    )
    listed = plan_erasure(project, NAME).episodes
    assert [row.mentions[0].field for row in listed] == [*fields, "step 2", "step 2"]


def test_field_names_and_fixed_verdict_sentences_are_not_matched(project, customers, run_jobs):
    run_jobs()
    assert list_keys(project, "user OR role OR steps OR gold") == []


def test_notes_and_verdict_reasons_are_matched(
    project, three_episodes, draw_study, get_labeller, seed_verdicts
):
    draw_study(3, ["a"])
    get_labeller("a").label_all()
    Label.objects.filter(assignment__item__episode__key="e0").update(note=f"{NAME} rang")
    verdict = Verdict(Outcome.FAIL, reason=f"Rude to\n{NAME}")
    store_verdicts(
        [NewVerdict(seed_verdicts("judge", [], []).pk, project.episodes.get(key="e2").pk, verdict)]
    )
    listed = plan_erasure(project, NAME).episodes
    assert [(row.identity.key, row.mentions[0].field) for row in listed] == [
        ("e0", "label note"),
        ("e2", "verdict"),
    ]


def test_text_that_remains_outside_episodes_is_reported(project, seed_episodes):
    seed_episodes(
        [episode(user("Ada Po"), id="a"), episode(user("Bo Yu"), id="b")], run="ada-po-tickets"
    )
    warnings = apply_erasure(project, None, plan_erasure(project, "Ada Po"))
    assert warnings == ["The text also occurs outside episodes, in: a run's name."]
    assert project.episodes.get().key == "b"
