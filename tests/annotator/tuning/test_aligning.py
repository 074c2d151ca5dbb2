import json
from collections import Counter

import pytest

from annotator.jobs.models import Job
from annotator.labeling.models import Label
from annotator.projects.redaction import save_redaction
from annotator.raters.selection import select_episodes
from annotator.reports.tuning import select_preview_episodes
from annotator.review.models import Diagnosis
from annotator.scoring.judging import create_planner, start_judging
from annotator.scoring.previews import start_preview
from annotator.scoring.provenance import load_sources
from annotator.scoring.spending import sum_spend_by_evaluator
from annotator.scoring.versions import find_version
from annotator.tuning.forecast import forecast_experiment
from annotator.tuning.planning import plan_experiment, start_experiment
from annotator.tuning.results import load_result
from evaluation.errors import InputError
from evaluation.redaction import Redaction
from tests.annotator.reports.factories import add_study
from tests.fake_judge import GUIDELINE, FakeJudge, build_refund
from tests.fake_model_server import build_verdict_reply

API = "/api/projects/default/"


def list_bodies(judge_server):
    return [json.dumps(request.body) for request in judge_server.requests]


def list_split_ids(experiment, split):
    return set(experiment.rows.filter(split=split).values_list("episode", flat=True))


def test_only_the_winner_meets_the_holdout_and_it_stays_a_draft(project, alignment, judge_server):
    result, draft = load_result(alignment), alignment.draft
    assert (draft.is_draft, find_version(project, "judge").name) == (True, "1")
    assert draft.spec["guidelines"] == [GUIDELINE]
    assert set(load_sources(draft)[GUIDELINE]) <= list_split_ids(alignment, "tuning")
    assert (result.conclusion, result.look_number, result.after_usd) == ("better", 1, 0.01)
    assert (
        result.comparison.after.agreement.value == result.comparison.after.failure_recall.value == 1
    )
    assert {(entry.before, entry.after) for entry in result.flipped} == {("pass", "fail")}

    bodies = list_bodies(judge_server)
    for row in alignment.rows.filter(split="holdout").select_related("episode"):
        order = f"R{int(row.episode.task_id.removeprefix('task-')):05}"
        assert sum(order in body for body in bodies) == 2  # the baseline and the winner
    assert len(set(bodies)) == len(bodies) == sum_spend_by_evaluator(project)["judge"].calls


def test_a_second_alignment_keeps_the_split_pays_nothing_and_is_a_second_look(
    project, alignment, baseline, judge_server, run_experiment, label_tasks
):
    request_count, again = len(judge_server.requests), run_experiment(baseline)
    assert (len(judge_server.requests), again.draft) == (request_count, alignment.draft)
    assert (load_result(again).look_number, load_result(alignment).look_number) == (2, 1)

    label_tasks(range(20, 70), "later", run="other run")
    plan = plan_experiment(baseline, "later")
    holdout_tasks = project.episodes.filter(pk__in=plan.list_episode_ids("holdout")).values(
        "task_id"
    )
    assert set(alignment.rows.filter(episode__task_id__in=holdout_tasks).values_list("split")) == {
        ("holdout",)
    }
    assert Counter(plan.count_episodes()) == Counter(tuning=20, holdout=20, validation=10)
    previewed_ids = select_preview_episodes(select_episodes(project), 100)
    assert list_split_ids(alignment, "holdout").isdisjoint(previewed_ids)


def test_too_few_labels_and_a_holdout_study_are_rejected_before_any_call(
    project, label_tasks, baseline, judge_server, client_as
):
    label_tasks(range(44))
    holdout_study = label_tasks(range(35, 50), "final", run="other run")
    project.studies.filter(pk=holdout_study.pk).update(is_holdout=True)
    client = client_as("owner")
    for fields, expected in [
        ({"study": "pilot"}, "Too few labels: 5 more are needed"),
        ({"study": "final"}, "final is a holdout study"),
        ({"study": "pilto"}, "no study named pilto"),
        ({"axis": "tone"}, "no axis tone"),
        ({"evaluator": "contract"}, "contract is not a judge"),
        ({"split": "tuning"}, "judge@1 is not a draft"),
    ]:
        body = {"evaluator": "judge", **fields}
        response = client.post(f"{API}experiments/", body, "application/json")
        assert (response.status_code, expected in response.text) == (400, True), response.text
    assert (judge_server.requests, Job.objects.count()) == ([], 0)


def test_it_pauses_at_its_budget_and_resumes_without_paying_twice(
    label_tasks, baseline, judge_server, run_paid_jobs, client_as
):
    label_tasks(range(40))
    client, body = client_as("owner"), {"evaluator": "judge", "budget_usd": 0.3}
    estimate = client.get(f"{API}experiments/estimate/?evaluator=judge").json()
    assert estimate["episodes"] == {"tuning": 16, "validation": 8, "holdout": 16}
    started = client.post(f"{API}experiments/", body, "application/json").json()
    url = f"{API}experiments/{started['id']}/"
    assert "under way" in client.post(f"{API}experiments/", body, "application/json").text
    run_paid_jobs()
    paused = client.get(url).json()
    assert (paused["job"]["state"], paused["result"]) == ("paused", None)
    assert 0 < paused["job"]["spent_usd"] <= 0.3

    client.post(url, {"action": "resume", "budget_usd": 20}, "application/json")
    run_paid_jobs()
    finished = client.get(url).json()
    assert (finished["draft"], finished["result"]["conclusion"]) == ("judge@2", "better")
    assert (
        len(set(list_bodies(judge_server))) == len(judge_server.requests) == estimate["calls"] == 83
    )


def test_answers_are_shared_with_judging_and_previews(
    project, label_tasks, baseline, judge_server, run_experiment, run_paid_jobs
):
    label_tasks(range(40))
    ids = list(project.episodes.values_list("pk", flat=True))
    start_judging(create_planner(baseline), None, ids)
    run_paid_jobs()
    assert forecast_experiment(plan_experiment(baseline)).calls == 83 - 40
    draft = run_experiment(baseline).draft
    assert create_planner(draft).forecast_cost(ids).calls == 16  # the tuning split
    start_preview(project, None, draft.typed_spec, ids[:10])
    start_judging(create_planner(draft), None, ids)
    run_paid_jobs()
    assert draft.verdicts.count() == 40
    assert len(set(list_bodies(judge_server))) == len(judge_server.requests) == 83 + 16


def test_another_repeat_or_redaction_is_another_request(project, alignment, create_evaluator):
    ids = list_split_ids(alignment, "tuning")
    assert create_planner(create_evaluator("judge", repeats=3)).forecast_cost(ids).calls == 2 * 16
    save_redaction(project, Redaction("personal"), by=None)
    assert create_planner(alignment.baseline).forecast_cost(ids).calls == 16


def test_the_writer_reads_all_feedback_without_personal_data(
    project, label_tasks, baseline, judge_server, run_experiment
):
    study = label_tasks(range(40))
    Label.objects.update(note="Note for kim@example.com")
    for item in study.items.all():
        answers = item.assignments.get().latest.answers
        item.adjudications.create(answers=answers, reason="Reason for kim@example.com")
        fields = {"party": "judge", "evaluator": baseline.evaluator, "comment": "kim@example.com"}
        Diagnosis.objects.create(episode=item.episode, cause="missed a rule", **fields)
    run_experiment(baseline)
    writing = next(
        r.body["messages"][1]["content"] for r in judge_server.requests if "<cases>" in str(r.body)
    )
    for expected in ("Note for [EMAIL_1]", "Reason for [EMAIL_1]", "missed a rule: [EMAIL_1]"):
        assert expected in writing
    assert '"marked_steps":[2]' in writing
    assert any("<examples>" in body for body in list_bodies(judge_server))
    assert not any("kim@" in body for body in list_bodies(judge_server))


@pytest.mark.parametrize(
    ("marker", "reply", "state", "expected"),
    [
        ("Follow these guidelines", build_verdict_reply("unsure"), "done", "holdout was not used"),
        ("lost my receipt", build_verdict_reply("fail"), "done", "agrees with every tuning label"),
        ("<cases>", "I would rather not.", "failed", "holds no JSON object"),
    ],
)
def test_without_a_winner_there_is_no_draft_and_no_look(
    label_tasks, baseline, judge_server, run_experiment, client_as, marker, reply, state, expected
):
    label_tasks(range(40))
    judge_server.answers = [lambda body: reply if marker in str(body) else FakeJudge()(body)]
    experiment = run_experiment(baseline)
    assert (experiment.job.state, experiment.draft, experiment.compared_at) == (state, None, None)
    page = client_as("owner").get(f"/p/default/evaluators/experiments/{experiment.pk}/").text
    assert expected in page
    assert "Looks at this holdout: 0" in page


def test_a_budget_needs_a_price(label_tasks, create_evaluator):
    label_tasks(range(40))
    with pytest.raises(InputError, match="price of m is unknown"):
        start_experiment(create_evaluator("judge", prices=None), None, budget_usd=1)


def test_rates_have_the_sampling_weights(project, seed_episodes, baseline, run_experiment):
    missed = seed_episodes([build_refund(task, "I lost my receipt") for task in range(20)], "a")
    passed = seed_episodes(
        [build_refund(task, "Here is my receipt") for task in range(20, 100)], "b"
    )
    labels = {row.pk: {"a": "fail", "b": "fail"} for row in missed}
    labels |= {row.pk: {"a": "pass", "b": "pass"} for row in passed[:20]}
    add_study(project, labels, strata=[[row.pk for row in rows] for rows in (missed, passed)])
    before = load_result(run_experiment(baseline)).comparison.before
    assert (before.correct_count, before.agreement.n) == (8, 16)
    assert before.agreement.value == pytest.approx(0.8)


def test_starting_again_cancels_the_paused_job_that_it_continues(
    label_tasks, baseline, judge_server, run_experiment
):
    label_tasks(range(40))
    paused = run_experiment(baseline, budget_usd=0.3)
    assert (paused.job.state, run_experiment(baseline).job.state) == ("paused", "done")
    assert Job.objects.get(pk=paused.job_id).state == "cancelled"
    assert len(set(list_bodies(judge_server))) == len(judge_server.requests)
