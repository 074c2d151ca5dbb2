"""Drafts and promotion, and that no figure grades a version on the labels that tuned it."""

import pytest
from typer.testing import CliRunner

from annotator.cli.main import app
from annotator.monitoring.models import MonitorMeasure
from annotator.monitoring.series import DailySeries
from annotator.monitoring.suites.checking import check_suite
from annotator.monitoring.suites.freezing import freeze_suite
from annotator.raters.holdout import is_trained_on
from annotator.raters.selection import select_episodes
from annotator.raters.table import RaterTable
from annotator.reports.evaluators.previews import build_previews
from annotator.scoring.judging import create_planner, start_judging
from annotator.scoring.provenance import load_sources
from annotator.scoring.registration import add_draft
from annotator.scoring.versions import find_version, promote_version
from annotator.tuning.results import load_result
from tests.annotator.modes.helpers import rank_modes
from tests.annotator.reports.factories import add_study
from tests.annotator.reports.test_drill_down import follow_every_link
from tests.fake_judge import GUIDELINE

PAGES, API = "/p/default/evaluators/", "/api/projects/default/"
FORM = {"model": "m", "sees": ["conversation", "tool_calls"], "repeats": 1, "provider": "openai"}
FORM |= {"prompt": "Be strict.", "input_price": 0, "output_price": 500, "action": "draft"}


def run_command(*arguments):
    result = CliRunner().invoke(app, ["evaluator", *arguments])
    assert result.exit_code == 0, result.exception
    return result.output


def test_any_version_becomes_current_by_page_command_or_api(
    project, alignment, client_as, create_evaluator
):
    def get_current_names():
        return find_version(project, "judge").name, RaterTable(project).evaluators["judge"].name

    owner = client_as("owner")
    assert "judge@1\tjudge\tcurrent\njudge@2\tjudge\tdraft\n" in run_command("list", "--all")
    assert (
        create_evaluator("both", kind="hybrid", members=["contract", "judge"]).members[1]
        == "judge@1"
    )
    page = owner.post(f"{PAGES}versions/{alignment.draft_id}/promote/", follow=True).text
    assert "Still pinned to another version: both." in page
    assert get_current_names() == ("2", "2")
    run_command("promote", "judge@1")
    assert get_current_names() == ("1", "1")
    assert create_evaluator("judge").name == "1"  # the current spec again
    assert create_evaluator("judge", prompt="New.").name == "3"
    assert get_current_names() == ("3", "3")
    for name, status in (("judge@2", 200), ("judge@9", 400), ("contract@1", 400)):
        response = owner.post(f"{API}evaluators/promote/", {"evaluator": name}, "application/json")
        assert response.status_code == status
    assert get_current_names() == ("2", "2")


@pytest.fixture
def promoted(project, alignment, run_paid_jobs):
    """The aligned version, current and with a verdict on all 40 episodes."""
    promote_version(alignment.draft, None)
    for version in (alignment.baseline, alignment.draft):
        start_judging(create_planner(version), None, project.episodes.values_list("pk", flat=True))
    run_paid_jobs()
    return alignment.draft


def test_dashboards_grade_it_only_on_the_holdout_and_their_links_agree(promoted, client_as):
    client = client_as("reviewer")
    new, old = client.get(f"{PAGES}{promoted.evaluator_id}/").context["versions"]
    assert (new.metrics.agreement.n, old.metrics.agreement.n) == (16, 40)
    assert old.difference.shared_tasks == 16
    assert "without 24 labels that tuned it" in client.get("/p/default/").text
    pair = {"first": "judge@2", "second": "judge@1"}
    assert follow_every_link(client, [("", {}), ("statistics/", {}), ("compare/", pair)]) > 10


def test_monitors_suites_and_the_corrected_rate_leave_out_its_tasks(
    project, promoted, alignment, create_evaluator, label_tasks
):
    [day] = DailySeries(project, MonitorMeasure("judge", "human.task")).days
    assert day.episodes.n == len(select_episodes(project, day.episodes.where)) == 16
    assert DailySeries(project, MonitorMeasure("judge", "judge@1")).days[0].episodes.n == 40

    type(project).objects.update(scoring_request=None)
    project.refresh_from_db()
    checked = check_suite(freeze_suite(project, None, name="s", evaluators=["judge"])[0])
    assert checked.results[0].now.accuracy.denominator.n == 16
    assert "Left out for judge, since their tasks tuned it: 24 episodes." in checked.notes

    create_evaluator("cheap", kind="cascade", judge="judge")
    label_tasks(range(40), "again", run="other run")
    table = RaterTable(project)
    other_trials = select_episodes(project, 'run:"other run"').mask
    holdout = table.build_mask(
        alignment.rows.filter(split="holdout").values_list("episode", flat=True)
    )
    assert [is_trained_on(table, name, other_trials) for name in ("judge", "cheap", "judge@1")] == [
        True,
        True,
        False,
    ]
    assert not is_trained_on(table, "judge", holdout)


def test_an_edit_or_a_copy_inherits_the_tuning(project, alignment, client_as, create_evaluator):
    reworded = GUIDELINE.replace("Fail", "Always fail")
    url = f"{PAGES}{alignment.draft.evaluator_id}/edit/?version=2"
    client_as("owner").post(url, FORM | {"guidelines": f"{reworded}\r\nBe brief."})
    sources = load_sources(alignment.draft)[GUIDELINE]
    assert load_sources(find_version(project, "judge@3")) == {reworded: sources, "Be brief.": []}
    create_evaluator("copy", guidelines=[GUIDELINE])
    create_evaluator("other", guidelines=["Mind the tone."])
    counts = [
        len(select_episodes(project, f"tuned-on:{name}")) for name in ("judge@3", "copy", "other")
    ]
    assert counts == [24, 24, 0]


def test_a_hand_edited_draft_is_scored_on_all_tuning_labels_and_each_test_is_counted(
    project, alignment, client_as, run_experiment
):
    client = client_as("owner")
    response = client.post(
        f"{PAGES}{alignment.draft.evaluator_id}/edit/", FORM | {"guidelines": GUIDELINE}
    )
    draft = find_version(project, "judge@3")
    assert (response.url, draft.is_draft) == (f"{PAGES}versions/{draft.pk}/", True)
    result = load_result(run_experiment(draft, split="tuning"))
    assert (result.conclusion, result.look_number) == (None, 0)
    assert "agrees with people on 16 of 16 tuning episodes" in client.get(response.url).text
    result = load_result(run_experiment(draft, split="holdout"))
    assert (result.look_number, result.significance_level) == (2, 0.025)


def test_a_preview_shows_the_human_verdicts_of_every_study(project, label_tasks, baseline):
    label_tasks(range(3))
    first = project.episodes.order_by("pk").first()
    add_study(project, {first.pk: {"second": "pass"}}, name="small", kind="imported")
    [preview] = build_previews(RaterTable(project), baseline.typed_spec, {first.pk: None})
    assert preview.others["human.task in pilot"] == "fail"
    assert preview.others["human.task in small"] == "pass"


def test_a_spec_file_inherits_the_tuning_of_the_scored_draft_that_it_resembles(
    project, label_tasks, baseline, run_experiment, create_evaluator
):
    label_tasks(range(10))
    prompt = "Fail any refund for which the user showed no receipt at all."
    draft, _ = add_draft(baseline, None, baseline.spec | {"prompt": prompt})
    tuned_count = run_experiment(draft, split="tuning").rows.filter(split="tuning").count()
    versions = [
        create_evaluator("unrelated", prompt="Fail a rude agent."),
        create_evaluator("copy", prompt=prompt),
        create_evaluator("judge", prompt=f"{prompt} Be brief."),
    ]
    counts = [len(select_episodes(project, f"tuned-on:{v.pinned_name}")) for v in versions]
    assert counts == [0, tuned_count, tuned_count]


def test_the_misses_of_a_mode_from_labels_leave_out_the_tuning_tasks(project, promoted):
    [metrics] = (item for item in rank_modes(project).values() if item.mode.reads_labels)
    tuned, untuned = (metrics.count_misses(name).scored for name in ("judge", "judge@1"))
    holdout_failures = select_episodes(project, "human.task:fail -tuned-on:judge")
    assert 0 < tuned.n == len(holdout_failures) < untuned.n == 24
    assert len(select_episodes(project, tuned.where)) == tuned.n
