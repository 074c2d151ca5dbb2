"""Run a judge or a cascade as a job. Only an owner's action causes spending."""

from collections import Counter
from collections.abc import Iterable

from django.db.models import Max

from annotator.core.database import write_transaction
from annotator.core.formatting import format_quantity
from annotator.jobs.models import Job
from annotator.jobs.runner import report_progress
from annotator.projects.models import User
from annotator.scoring.judge_calls import (
    JudgeResults,
    record_charges,
    send_requests,
    update_breaker,
)
from annotator.scoring.judge_requests import FAILED_CALL, RequestPlanner
from annotator.scoring.model_calls import CircuitBreaker
from annotator.scoring.models import EvaluatorVersion, Judging, Verdict
from annotator.scoring.paid_jobs import (
    create_paid_job,
    enforce_budget,
    save_progress,
    validate_budget,
)
from annotator.scoring.spending import SpendSummary, sum_charges
from annotator.scoring.verdicts import NewVerdict, remove_verdicts, store_verdicts
from evaluation.errors import InputError

JUDGING = "judging"
RETRY_ADVICE = "Fix the cause, then run it again and retry the errors."


def create_planner(version: EvaluatorVersion, *, retry_errors: bool = False) -> RequestPlanner:
    if not version.evaluator.costs_money:
        raise InputError(f"{version.evaluator.name} is not a judge or a cascade, so it has no job.")
    last_id = version.verdicts.aggregate(newest=Max("pk"))["newest"] if retry_errors else 0
    return RequestPlanner(version, last_id or 0)


def start_judging(
    planner: RequestPlanner, user: User | None, ids: Iterable[int], budget_usd: float | None = None
) -> Job:
    version, project = planner.version, planner.version.evaluator.project
    validate_budget(planner.judge, budget_usd)
    episodes, _ = planner.find_pending(ids)
    if not episodes:
        raise InputError(f"{version.pinned_name} has nothing to judge among these episodes.")
    title = f"{version.pinned_name} on {format_quantity(len(episodes))}"
    with write_transaction():
        job = create_paid_job(
            project, user, planner.judge, kind=JUDGING, title=title, budget_usd=budget_usd
        )
        Judging.objects.create(
            job=job,
            version=version,
            episodes=episodes,
            retries_up_to=planner.retries_up_to,
        )
    return job


def run_judging(job: Job) -> str:
    judging = job.judging
    planner = RequestPlanner(judging.version, judging.retries_up_to)
    verdict_counts, repeats = planner.count_verdicts(), planner.judge.repeats
    episodes = [pk for pk in judging.episodes if verdict_counts[pk] < repeats]
    job.done = sum(verdict_counts[pk] for pk in judging.episodes)
    report_progress(job, job.done, len(judging.episodes) * repeats)
    # A resumed job may have had successful calls already.
    charged_verdicts = judging.version.verdicts.filter(episode__in=job.charges.values("episode"))
    has_successful_call = charged_verdicts.exclude(FAILED_CALL).exists()
    breaker = CircuitBreaker(planner.judge.provider, has_successful_call, RETRY_ADVICE)

    def store_results(results: JudgeResults) -> None:
        job.done += sum(result.value is not None for _, result in results)
        update_breaker(breaker, results)
        with write_transaction():
            _store_results(job, results)
            save_progress(job, budget)

    with enforce_budget(job, lambda: format_quantity(job.done, "verdict")) as budget:
        requests = breaker.guard_requests(planner.generate_requests(episodes))
        send_requests(job, planner.judge, requests, store_results, budget)
    spend = sum_charges(job.charges.all())
    breaker.check_final_state(spend)
    return _format_summary(job, spend)


def _store_results(job: Job, results: JudgeResults) -> None:
    version = job.judging.version
    existing_ids = record_charges(job, version.evaluator.name, version, results)
    if replaced_ids := [
        request.replaced_id for request, result in results if request.replaced_id and result.value
    ]:
        remove_verdicts(Verdict.objects.filter(pk__in=replaced_ids))
    store_verdicts(
        [
            NewVerdict(version.pk, request.episode_id, result.value, request.repeat)
            for request, result in results
            if result.value and request.episode_id in existing_ids
        ]
    )


def _format_summary(job: Job, spend: SpendSummary) -> str:
    requested_ids = set(job.judging.episodes)
    errors = job.judging.version.verdicts.filter(FAILED_CALL).values_list("episode", "finding")
    error_counts = Counter(finding for episode, finding in errors if episode in requested_ids)
    error_list = ", ".join(
        f"{count:,} {finding.replace('_', ' ')}" for finding, count in error_counts.items()
    )
    summary = f"{job.title}. Spent: {spend}."
    return f"{summary} Errors, which can be retried: {error_list}." if error_counts else summary
