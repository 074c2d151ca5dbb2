import pytest

from annotator.core.cache import invalidate_cache
from annotator.labeling.models import Adjudication, Assignment, Label, Study
from annotator.raters.selection import select_episodes
from tests.builders import call, episode
from tests.fixtures.labelling import build_numbered_episodes

API = "/api/projects/default/studies/"
PAGE = "/p/default/studies/pilot/"
JSON = "application/json"


@pytest.fixture
def owner(client_as):
    return client_as("owner")


def test_a_draw_warns_of_runs_in_which_no_write_would_stand_out(seed_episodes, owner):
    seed_episodes([episode(call("water_plant"))], run="garden")
    seed_episodes([episode(call("cancel_reservation"))], run="desk", domain="airline")
    path = "/p/default/studies/-/new/"
    assert "No domain pack fits the run garden" in owner.get(path).text
    assert "No domain pack fits" not in owner.get(path, {"where": "run:desk"}).text


def test_the_api_previews_draws_and_lists(seed_episodes, owner):
    seed_episodes(build_numbered_episodes(8), run="x")
    seed_episodes(build_numbered_episodes(4), run="y")
    plan = owner.get("/api/projects/default/sample/?size=6&design=run").json()
    assert [(entry["name"], entry["draw"]) for entry in plan["strata"]] == [("x", 4), ("y", 2)]
    for name in ("new", "rubric"):
        body = {"name": name, "size": 6, "annotators": ["owner"], "seed": 5}
        created = owner.post(API, body, JSON)
        assert (created.status_code, created.json()["labels_per_episode"]) == (201, 1)
        assert "with the seed 5" in owner.get(f"/p/default/studies/{name}/").text
    first = owner.get(f"{API}?limit=1").json()
    listed = first["results"] + owner.get(first["next"]).json()["results"]
    assert [entry["name"] for entry in listed] == ["new", "rubric"]


@pytest.mark.parametrize(
    "wrong", [{"name": "a/b"}, {"annotators": ["nobody"]}, {"where": "x:y"}, {"size": 0}]
)
def test_a_rejected_study_names_the_field(seed_episodes, owner, wrong):
    seed_episodes(build_numbered_episodes(2))
    response = owner.post(API, {"name": "s", "size": 1, "annotators": ["owner"]} | wrong, JSON)
    assert (response.status_code, list(response.json())) == (400, list(wrong))


def test_agreement_matches_the_reference_values(draw_study, get_labeller, owner):
    draw_study(10, ["a", "b"])
    a, b = get_labeller("a"), get_labeller("b")
    cells = [("pass", "pass")] * 4 + [("pass", "fail")] + [("fail", "pass")] * 2
    for first, second in cells + [("fail", "fail")] * 3:
        a.save_label(task=first)
        b.save_label(task=second)
    summary = owner.get(f"{API}pilot/").json()
    task = summary["agreement"][0]
    assert (task["axis"], task["n"], task["agreement"]) == ("task", 10, pytest.approx(0.7))
    assert (task["kappa"], task["ac1"]) == pytest.approx((0.4, 0.4059), abs=1e-4)
    assert task["low"] < 0.7 < task["high"]
    assert [entry["pass_rates"]["task"]["value"] for entry in summary["annotators"]] == [0.5, 0.6]
    assert summary["progress"] == {
        "episodes": 10,
        "complete": 10,
        "labels": 20,
        "labels_needed": 20,
        "open_conflicts": 3,
        "adjudicated": 0,
    }


def test_three_annotators_are_also_compared_in_pairs(draw_study, get_labeller, owner):
    draw_study(3, ["a", "b", "c"])
    for name in "abcabc":
        get_labeller(name).save_label(task="fail" if name == "c" else "pass")
    rows = [row for row in owner.get(f"{API}pilot/").json()["agreement"] if row["axis"] == "task"]
    assert {"".join(row["pair"]): row["agreement"] for row in rows} == pytest.approx(
        {"": 1 / 3, "ab": 1, "ac": 0, "bc": 0}
    )


def test_pace_is_the_median_time_of_first_labels(draw_study, get_labeller, owner):
    draw_study(3, ["a"])
    a, answers = get_labeller("a"), dict.fromkeys(["task", "policy", "commitment"], "fail")
    for seconds in (10, 90, 20):
        a.put(key := a.lease_next(), answers=answers, seconds=seconds)
    a.put(key, answers=answers, note="Edited", seconds=1)
    assert owner.get(f"{API}pilot/").json()["annotators"][0]["median_seconds"] == 20


def test_one_person_alone_gives_human_verdicts(project, draw_study, get_labeller):
    draw_study(2, ["a"])
    get_labeller("a").label_all(task="fail")
    assert len(select_episodes(project, "human.task:fail")) == 2


def test_an_exclusion_releases_slots_and_invalidates_adjudications(
    project, draw_study, get_labeller, owner, add_user
):
    study = draw_study(2, ["a", "b"])
    get_labeller("a").label_all()
    key, _ = get_labeller("b").label_all(task="fail")
    decision = {"answers": {"task": "fail"}, "reason": "As b says"}
    owner.put(f"{API}pilot/conflicts/{study.items.first().pk}/", decision, JSON)
    add_user("c")
    owner.post(f"{API}pilot/annotators/", {"name": "c"}, JSON)
    assert get_labeller("c").lease_next() is None

    owner.post(f"{PAGE}change/", {"action": "exclude", "name": "b", "reason": " "})
    assert get_labeller("c").lease_next() is None
    owner.post(f"{API}pilot/exclusions/", {"name": "b", "reason": "Saw the rewards"}, JSON)
    assert len(get_labeller("c").label_all()) == 2
    assert len(select_episodes(project, "human.task:pass")) == 2
    assert (Label.objects.count(), Adjudication.objects.get().is_current) == (6, False)
    assert (
        get_labeller("b").request_next().status_code
        == get_labeller("b").put(key).status_code
        == 404
    )
    assert "Excluded: Saw the rewards" in owner.get(PAGE).text


def test_an_owner_declares_a_hand_picked_study_a_random_sample(seed_episodes, draw_study, owner):
    seed_episodes(build_numbered_episodes(2), run="x")
    seed_episodes(build_numbered_episodes(3), run="y")
    study = draw_study(1, ["a"], where="run:x", design="picked")
    assert (study.items.count(), study.strata.count()) == (2, 0)
    rejected = owner.patch(f"{API}pilot/", {"random_sample_of": "run:y"}, JSON)
    assert "leaves out 2" in rejected.json()["detail"]
    owner.post(f"{PAGE}change/", {"action": "declare", "where": ""})
    assert (study.strata.get().size, study.strata.get().items.count()) == (5, 2)
    assert owner.patch(f"{API}pilot/", {"random_sample_of": "run:x"}, JSON).status_code == 400


def test_a_reviewer_sets_holdout_and_only_an_owner_does_the_rest(draw_study, client_as, owner):
    draw_study(1, ["a"])
    reviewer, study = client_as("reviewer"), f"{API}pilot/"
    assert reviewer.patch(study, {"is_held_aside": True}, JSON).json()["is_held_aside"]
    rejected = [
        reviewer.patch(study, {"is_held_aside": False}, JSON),
        reviewer.patch(study, {"random_sample_of": ""}, JSON),
        reviewer.post(f"{study}exclusions/", {"name": "a", "reason": "No"}, JSON),
        reviewer.delete(study),
        *(
            reviewer.post(f"{PAGE}change/", {"action": action})
            for action in ("release", "declare", "exclude", "delete")
        ),
    ]
    assert {response.status_code for response in rejected} == {403}
    assert not owner.patch(study, {"is_held_aside": False}, JSON).json()["is_held_aside"]


def test_only_a_study_with_no_label_can_be_deleted(draw_study, get_labeller, owner):
    draw_study(1, ["a"])
    draw_study(1, ["a"], name="mistake")
    get_labeller("a").save_label()
    get_labeller("a", "mistake").lease_next()
    assert [owner.delete(f"{API}{name}/").status_code for name in ("pilot", "mistake")] == [
        400,
        204,
    ]


def test_the_study_page_takes_no_query_for_each_person_or_label(
    draw_study, get_labeller, owner, django_assert_max_num_queries
):
    draw_study(6, list("abcd"))
    for name in "abcd" * 3:
        get_labeller(name).save_label()
    owner.get(PAGE)
    with django_assert_max_num_queries(24):
        assert "c and d" in owner.get(PAGE).text


@pytest.mark.parametrize(
    ("fields", "rejected_field"),
    [
        ({"design": "picked", "size": 1}, "size"),
        ({"design": "random"}, "size"),
        ({"size": 1, "kind": "calibration", "labels_per_episode": 1}, "labels_per_episode"),
        ({"design": "picked"}, None),
        ({"size": 1, "kind": "calibration", "labels_per_episode": 2}, None),
    ],
)
def test_a_field_that_the_draw_would_ignore_is_rejected(
    seed_episodes, owner, add_user, fields, rejected_field
):
    seed_episodes(build_numbered_episodes(2))
    add_user("a")
    response = owner.post(API, {"name": "s", "annotators": ["owner", "a"]} | fields, JSON)
    assert response.status_code == (400 if rejected_field else 201)
    assert not rejected_field or list(response.json()) == [rejected_field]


def test_the_size_of_a_drawn_study_cannot_be_patched(draw_study, owner):
    draw_study(1, ["a"])
    response = owner.patch(f"{API}pilot/", {"size": 5}, JSON)
    assert (response.status_code, list(response.json())) == (400, ["size"])


def test_a_withdrawn_label_is_not_counted_or_shown_as_late(draw_study, get_labeller, owner):
    study = draw_study(2, ["a"])
    key, _ = get_labeller("a").label_all()
    Study.objects.update(kind=Study.Kind.IMPORTED)
    Assignment.objects.get(key=key).labels.create(answers={})
    Assignment.objects.filter(key=key).update(latest=None)
    invalidate_cache(study)
    page = owner.get(PAGE)
    progress = page.context["progress"]
    assert (progress.episodes, progress.complete, progress.labels_needed) == (1, 1, 1)
    assert "too late" not in page.text
