"""The Overview's leaderboard and the sentence above it."""

import csv
import io

import pytest

from annotator.core.cache import invalidate_cache
from annotator.labeling.models import Adjudication
from annotator.scoring.models import IMPORTED
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.scoring.versions import add_version
from evaluation.verdict import Outcome, Usage, Verdict
from tests.annotator.reports.factories import OPPOSITE, add_study, add_verdicts

TRUTH = ["fail"] * 20 + ["pass"] * 80


def flip_outcomes(*indexes):
    return [OPPOSITE[value] if index in indexes else value for index, value in enumerate(TRUTH)]


@pytest.fixture
def episodes(project, store_episodes):
    """100 episodes that are labelled with TRUTH, on the policy axis only."""
    rows = store_episodes(100)
    labels = {
        row.pk: {name: {"policy": outcome} for name in "ab"}
        for row, outcome in zip(rows, TRUTH, strict=True)
    }
    add_study(project, labels, strata=[list(labels)])
    return rows


@pytest.fixture
def get_leaderboard(reviewer):
    def get_rows(key="leaderboard-policy", **query):
        text = reviewer.get("/p/default/", {"csv": key, **query}).text
        return {row["Evaluator"]: row for row in csv.DictReader(io.StringIO(text))}

    return get_rows


def test_each_evaluator_has_its_rates_its_cost_and_whether_it_needs_gold(
    project, episodes, get_leaderboard, get_page_text
):
    ids = [row.pk for row in episodes]
    add_verdicts(project, "native", dict(zip(ids, flip_outcomes(0), strict=True)), kind="native")
    outcomes = [*flip_outcomes(0, 1, 2, 3, 4, 20, 21)[:90], *["unsure"] * 10]
    version = add_version(project, "judge", IMPORTED, {})
    store_verdicts(
        [
            NewVerdict(version.pk, pk, Verdict(Outcome(outcome), usage=Usage(cost_usd=0.02)), 0)
            for pk, outcome in zip(ids, outcomes, strict=True)
        ]
    )
    rows = get_leaderboard()
    expected = {
        "Agreement": 83 / 90,
        "Failure recall": 15 / 20,
        "False alarms": 2 / 80,
        "Coverage": 0.9,
        "Gain over always-pass": (83 - 70) / 90,
        "Cost per episode": 0.02,
    }
    assert {key: float(rows["judge"][key]) for key in expected} == pytest.approx(expected)
    assert [(name, row["Needs gold"]) for name, row in rows.items()] == [
        ("native", "yes"),
        ("judge", "unknown"),
    ]
    assert (
        "On policy, native is best: it agrees with people 99% (95–100%) of the time, and the best"
        " without gold is judge, at 92% (85–96%)." in get_page_text()
    )


def test_unlabelled_axes_and_gold_take_no_room(episodes, seed_verdicts, get_page_text, get_report):
    seed_verdicts("judge", episodes, TRUTH)
    for tab in ("", "statistics/", "slices/", "trend/", "runs/"):
        page = get_page_text(tab)
        assert [
            term for term in ("commitment", "Axis policy", "gold", "Compare two") if term in page
        ] == []
    assert "task isn't available" in get_page_text(axis="task")
    assert {row["axis"] for row in get_report()["against_humans"]} == {
        "task",
        "policy",
        "commitment",
    }


def test_a_partial_evaluator_is_marked_and_compared_with_its_own_baseline(
    episodes, seed_verdicts, get_leaderboard, get_page_text, get_report
):
    seed_verdicts("full", episodes, flip_outcomes(0))
    seed_verdicts("partial", episodes[:40], flip_outcomes(*range(15))[:40])
    row = get_leaderboard()["partial"]
    assert float(row["Agreement"]) == pytest.approx(0.625)  # the overall baseline is 0.8
    assert float(row["Gain over always-pass"]) == pytest.approx(0.125)
    assert "partial only 40 episodes" in get_page_text()
    assert "+12 vs 50%" in get_page_text()
    [entry] = [e for e in get_report()["against_humans"] if e["evaluator"] == "partial" and e["n"]]
    assert (entry["always_pass"], entry["always_pass_on_own_episodes"]) == (0.8, 0.5)


def test_the_headline_says_why_higher_agreement_ranks_lower(
    episodes, seed_verdicts, get_leaderboard, get_page_text
):
    seed_verdicts("partial", episodes[:40], TRUTH[:40])
    seed_verdicts("full", episodes, flip_outcomes(0, 20))
    assert list(get_leaderboard()) == ["full", "partial"]
    page = get_page_text()
    assert "full is best among those with 50% coverage or more: it agrees with people 98%" in page
    assert "partial has 100%, but ranks lower because it scored only 40 episodes." in page


def test_the_headline_names_the_first_row_though_only_another_beats_the_baseline(
    episodes, seed_verdicts, get_leaderboard, get_page_text
):
    seed_verdicts("second", episodes[:50], flip_outcomes(*range(5))[:50])
    seed_verdicts("first", episodes[19:], TRUTH[19:])
    assert list(get_leaderboard()) == ["first", "second"]
    page = get_page_text()
    assert "On policy, first is best" in page
    assert "than always saying pass (99% on the same episodes), but second is." in page


def test_the_open_conflicts_of_the_shown_axis_are_named(
    project, store_episodes, seed_verdicts, get_page_text
):
    rows = store_episodes(3)
    seed_verdicts("judge", rows, ["pass"] * 3)
    labels = {row.pk: {"a": "pass", "b": "pass"} for row in rows}
    labels[rows[0].pk]["b"] = {"task": "fail", "policy": "pass", "commitment": "pass"}
    add_study(project, labels)
    assert "1 open conflict is left out." in get_page_text(axis="task")
    assert "open conflict" not in get_page_text(axis="policy")


def test_without_labels_the_closest_evaluator_is_not_called_best(
    store_episodes, seed_verdicts, get_page_text
):
    rows = store_episodes(100)
    for name, indexes in {"reference": [], "near": [0], "far": [0, 1, 2]}.items():
        seed_verdicts(name, rows, flip_outcomes(*indexes))
    assert "near is closest: it agrees with reference 99%" in get_page_text()
    assert "near is closest: it agrees with far 98%" in get_page_text(reference="far")


def test_a_reload_shows_an_adjudication(project, episodes, seed_verdicts, get_leaderboard):
    seed_verdicts("judge", episodes, TRUTH)
    assert float(get_leaderboard()["judge"]["Agreement"]) == 1
    study = project.studies.get()
    item = study.items.get(episode=episodes[0])
    Adjudication.objects.create(item=item, adjudicator="lead", answers={"policy": "pass"})
    invalidate_cache(study)
    assert float(get_leaderboard()["judge"]["Agreement"]) == 0.99


def test_the_matrices_tab_stays_small_with_many_evaluators(project, store_episodes, reviewer):
    rows = store_episodes(12)
    for index in range(40):
        outcomes = {row.pk: TRUTH[index * row.pk % 40] for row in rows[: 2 if index < 10 else 12]}
        add_verdicts(project, f"judge-{index}", outcomes)
    response = reviewer.get("/p/default/pairwise/")
    assert len(response.content) < 400_000
    assert "The matrix has the 30 evaluators that scored the most" in response.text
    pairs = reviewer.get("/p/default/pairwise/?csv=pairs").text
    assert sum(line.count("judge-") == 2 for line in pairs.splitlines()) == 40 * 39 / 2


def test_a_judge_of_another_axis_is_marked(project, episodes, get_page_text):
    outcomes = {row.pk: outcome for row, outcome in zip(episodes, TRUTH, strict=True)}
    for axis in ("policy", "commitment"):
        spec = {"name": f"{axis}-judge", "model": "any", "axis": axis}
        add_verdicts(project, f"{axis}-judge", outcomes, kind="judge", spec=spec)
    page = get_page_text()
    assert "judges commitment" in page
    assert "judges policy" not in page
