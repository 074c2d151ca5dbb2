import pytest

from annotator.jobs.models import Job
from annotator.scoring import judging, paid_jobs
from annotator.scoring.model_calls import MAX_CONSECUTIVE_REJECTIONS
from annotator.scoring.spending import sum_spend_by_evaluator
from evaluation.errors import InputError
from tests.builders import agent, episode, user
from tests.fake_model_server import (
    FAKE_API_KEY,
    build_html_response,
    build_http_error,
    build_reply,
    build_verdict_reply,
)
from tests.fixtures.judges import list_outcomes

PASS = '{"verdict": "pass"}'


@pytest.fixture
def rows(seed_episodes):
    return seed_episodes(
        [episode(user(f"Question {number}"), agent("Done.")) for number in range(6)]
    )


def test_a_judge_runs_only_when_started_and_only_where_asked(
    rows, create_evaluator, start_provider, run_jobs, run_evaluator
):
    server, judge = (
        start_provider(build_verdict_reply("fail")),
        create_evaluator("judge", repeats=2),
    )
    run_jobs()
    assert not server.requests
    job = run_evaluator(judge, rows[:2])
    assert (job.state, job.done, job.total, len(server.requests)) == ("done", 4, 4, 4)
    assert list_outcomes(judge) == ["fail"] * 4
    assert '"verdict": "fail"' in judge.verdicts.first().decoded.details["reply"]


def test_two_jobs_for_the_same_episodes_pay_once(rows, create_evaluator, start_provider, run_jobs):
    server, judge = start_provider(), create_evaluator("judge")
    for _ in range(2):
        judging.start_judging(judging.create_planner(judge), None, [row.pk for row in rows])
    run_jobs()
    assert len(server.requests) == 6
    assert set(Job.objects.values_list("state", "done")) == {("done", 6)}


def test_errors_are_retried_when_asked_and_both_answers_are_spend(
    project, rows, create_evaluator, start_provider, run_evaluator
):
    server, judge = start_provider("No idea.", PASS), create_evaluator("judge")
    assert "can be retried: 1 unreadable" in run_evaluator(judge).message
    with pytest.raises(InputError, match="nothing to judge"):
        run_evaluator(judge)
    run_evaluator(judge, retry_errors=True)
    assert (list_outcomes(judge), len(server.requests)) == (["pass"] * 6, 7)
    assert sum_spend_by_evaluator(project)["judge"].known_usd == pytest.approx(0.07)


def test_a_restart_does_not_retry_the_errors_of_its_own_retries(
    rows, create_evaluator, start_provider, run_evaluator, run_jobs
):
    server, judge = start_provider("No idea."), create_evaluator("judge")
    run_evaluator(judge)
    job = run_evaluator(judge, retry_errors=True)
    Job.objects.filter(pk=job.pk).update(state="queued")
    run_jobs()
    assert len(server.requests) == 12


def test_a_bad_key_stops_the_job_and_resuming_goes_on(
    rows, create_evaluator, start_provider, run_evaluator, run_jobs
):
    start_provider(PASS, PASS, build_http_error(401, f"Incorrect API key provided: {FAKE_API_KEY}"))
    judge = create_evaluator("judge")
    job = run_evaluator(judge)
    assert (job.state, judge.verdicts.count()) == ("failed", 2)
    assert "OPENAI_API_KEY" in job.message
    assert FAKE_API_KEY not in job.message
    fixed_server = start_provider(PASS)
    paid_jobs.resume_job(job, None)
    run_jobs()
    assert (judge.verdicts.count(), len(fixed_server.requests)) == (6, 4)


@pytest.mark.parametrize("action", ["pause", "cancel"])
def test_a_stopped_job_keeps_every_answer_that_it_paid_for(
    seed_episodes, create_evaluator, start_provider, run_evaluator, monkeypatch, action
):
    seed_episodes([episode(user(str(number))) for number in range(40)])
    server, judge, store_results = (
        start_provider(concurrency=4),
        create_evaluator("judge"),
        judging._store_results,
    )

    def store_then_stop(job, answers):
        store_results(job, answers)
        paid_jobs.control_job(job, None, action)

    monkeypatch.setattr(judging, "_store_results", store_then_stop)
    job = run_evaluator(judge)
    assert job.state == {"pause": "paused", "cancel": "cancelled"}[action]
    assert 0 < judge.verdicts.count() == len(server.requests) == job.done < 40


def test_an_episode_erased_during_its_call_leaves_its_cost_and_no_verdict(
    project, rows, create_evaluator, start_provider, run_evaluator, monkeypatch
):
    start_provider()
    judge, store_results = create_evaluator("judge"), judging._store_results

    def erase_then_store(job, answers):
        project.episodes.filter(pk=rows[0].pk).delete()
        store_results(job, answers)

    monkeypatch.setattr(judging, "_store_results", erase_then_store)
    assert run_evaluator(judge).state == "done"
    assert (judge.verdicts.count(), judge.charges.count()) == (5, 6)


def test_a_budget_holds_though_calls_cost_far_more_than_estimated(
    rows, create_evaluator, start_provider, run_evaluator, run_jobs
):
    start_provider(
        build_reply(PASS, tokens=(100, 2000)), concurrency=8
    )  # a dollar, estimated at 7.5 cents
    judge = create_evaluator("judge")
    job = run_evaluator(judge, budget=2.5)
    assert (job.state, judge.verdicts.count()) == ("paused", 2)
    assert "budget of $2.50. Spent: $2.00" in job.message
    paid_jobs.resume_job(job, None)
    run_jobs()
    assert judge.verdicts.count() == 2
    paid_jobs.resume_job(job, None, 4.5)
    run_jobs()
    assert judge.verdicts.count() == 4


def test_calls_that_report_no_cost_count_against_a_budget_at_the_estimate(
    project, rows, create_evaluator, start_provider, run_evaluator
):
    start_provider(build_reply(PASS, tokens=None))
    judge = create_evaluator("judge")
    assert run_evaluator(judge, budget=0.25).state == "paused"
    assert judge.verdicts.count() == 3
    assert str(sum_spend_by_evaluator(project)["judge"]) == "unknown"


def test_a_lost_attempt_is_shown_beside_what_is_known(
    project, rows, create_evaluator, start_provider, run_evaluator
):
    start_provider(build_html_response(), PASS)
    run_evaluator(create_evaluator("judge"))
    assert str(sum_spend_by_evaluator(project)["judge"]) == "$0.0600, and 1 of unknown cost"


def test_with_no_price_a_budget_is_refused_and_the_estimate_says_unknown(
    rows, create_evaluator, run_evaluator
):
    judge = create_evaluator("judge", prices=None)
    with pytest.raises(InputError, match="price of m is unknown"):
        run_evaluator(judge, budget=1)
    forecast = judging.create_planner(judge).forecast_cost([row.pk for row in rows])
    assert str(forecast) == "6 episodes to judge, with 6 calls, at an unknown price."


def test_the_estimate_covers_only_what_is_missing(
    rows, create_evaluator, start_provider, run_evaluator
):
    start_provider()
    judge = create_evaluator("judge", repeats=3)
    run_evaluator(judge, rows[:2])
    forecast = judging.create_planner(judge).forecast_cost([row.pk for row in rows])
    assert forecast == (4, 12, pytest.approx(12 * 0.075), 0)


def test_a_lost_attempt_before_a_fatal_error_is_charged(
    rows, create_evaluator, start_provider, run_evaluator
):
    start_provider(build_html_response(), build_http_error(401))
    judge = create_evaluator("judge")
    job = run_evaluator(judge, rows[:1], budget=1)
    [charge] = job.charges.all()
    assert (job.state, job.done, judge.verdicts.count()) == ("failed", 0, 0)
    assert (charge.cost_usd, charge.unmetered_count) == (None, 1)
    assert paid_jobs.get_budgeted_usd(job) == pytest.approx(0.075)


def test_every_lost_attempt_of_a_failed_call_is_counted(
    project, rows, create_evaluator, start_provider, run_evaluator
):
    start_provider(*[build_html_response()] * 5, PASS)
    judge = create_evaluator("judge")
    run_evaluator(judge, rows[:1])
    run_evaluator(judge, rows[1:2])
    assert str(sum_spend_by_evaluator(project)["judge"]) == "$0.0100, and 5 of unknown cost"


def test_a_budget_counts_reasoning_that_is_only_in_total_tokens(
    rows, create_evaluator, start_provider, run_evaluator
):
    response = build_reply(PASS)
    response.body["usage"]["total_tokens"] = 2100  # $1 a call
    start_provider(response)
    assert "Spent: $2.00" in run_evaluator(create_evaluator("judge"), budget=2.5).message


@pytest.mark.parametrize("episode_count", [2, 40])
def test_a_job_fails_if_the_provider_rejects_every_call(
    seed_episodes, create_evaluator, start_provider, run_evaluator, episode_count
):
    seed_episodes([episode(user(str(number))) for number in range(episode_count)])
    start_provider(build_http_error(400, "This organization is on hold."))
    judge = create_evaluator("judge")
    job = run_evaluator(judge)
    assert job.state == "failed"
    assert "This organization is on hold." in job.message
    assert judge.verdicts.count() <= MAX_CONSECUTIVE_REJECTIONS + 2  # 2 calls are in flight


@pytest.mark.parametrize(
    ("response", "expected_reason"),
    [(build_http_error(503, "Overloaded."), "Overloaded."), ("No idea.", "no JSON object")],
)
def test_a_job_fails_if_every_call_ends_in_an_error(
    rows, create_evaluator, start_provider, run_evaluator, response, expected_reason
):
    start_provider(response)
    judge = create_evaluator("judge")
    job = run_evaluator(judge, rows[:2])
    assert (job.state, list_outcomes(judge)) == ("failed", ["error"] * 2)
    assert "Every call to the provider openai ended in an error (2 calls)" in job.message
    assert expected_reason in job.message


def test_a_resumed_job_counts_its_earlier_successful_calls(
    rows, create_evaluator, start_provider, run_evaluator, run_jobs
):
    start_provider(PASS, build_http_error(401))
    job = run_evaluator(create_evaluator("judge"), rows[:2])
    start_provider(build_http_error(503))
    paid_jobs.resume_job(job, None)
    run_jobs()
    job.refresh_from_db()
    assert job.state == "done"
    assert "can be retried: 1 server error" in job.message


def test_one_rejected_call_does_not_fail_the_job(
    rows, create_evaluator, start_provider, run_evaluator
):
    start_provider(*[PASS] * 5, build_http_error(400))
    assert run_evaluator(create_evaluator("judge")).state == "done"


def test_failed_repeats_are_counted_beside_errors(
    rows, create_evaluator, start_provider, run_evaluator, client_as
):
    start_provider("No idea.", PASS)
    judge = create_evaluator("judge", repeats=3)
    run_evaluator(judge, rows[:1])
    client = client_as("owner")
    assert "and 1 failed repeat<" in client.get("/p/default/evaluators/").text
    page = client.get(f"/p/default/evaluators/{judge.evaluator_id}/").text
    assert "and 1 failed repeat<" in page
    assert 'name="retry_errors"' in page


def test_the_migration_keeps_a_judging_jobs_budget(
    rows, start_provider, create_evaluator, run_evaluator, rerun_migrations
):
    start_provider()
    job = run_evaluator(create_evaluator("judge"), budget=0.15)
    scale = job.budget_scale
    rerun_migrations("jobs", "0004_rename_job_and_worker_fields")
    job.refresh_from_db()
    assert scale
    assert (job.budget_usd, job.budget_scale) == (0.15, scale)
