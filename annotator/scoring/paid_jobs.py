"""Start, pause, resume and cancel jobs that call a model, and keep them within their budgets."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from math import isfinite
from typing import Any

import msgspec
from django.db.models import Sum
from django.db.models.functions import Now

from annotator.core.database import write_transaction
from annotator.jobs.dispatch import list_live_providers
from annotator.jobs.models import Job, State, get_provider_queue
from annotator.jobs.runner import JobStoppedError
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.scoring.judge_requests import RequestPlanner
from annotator.scoring.spending import format_usd, sum_charges
from evaluation.errors import InputError
from evaluation.evaluators.specs import JudgeSpec
from evaluation.llm.billing import Budget, BudgetExceededError
from evaluation.llm.model_settings import ModelSettings
from evaluation.llm.prices import compute_cost_usd
from evaluation.llm.providers import get_env_name

ACTIONS = ("pause", "resume", "cancel")
RESUMABLE_STATES = (State.PAUSED, State.FAILED)


def require_provider_worker(provider: str) -> None:
    if provider not in list_live_providers():
        raise InputError(
            f"No worker has the provider {provider}. Set {get_env_name(provider, 'API_KEY')} and"
            f" {get_env_name(provider, 'BASE_URL')} where the server or worker runs,"
            " and restart it."
        )


def create_paid_job(
    project: Project,
    user: User | None,
    settings: ModelSettings | JudgeSpec,
    *,
    kind: str,
    title: str,
    budget_usd: float | None,
    params: dict[str, Any] | None = None,
) -> Job:
    """Queue a job for the workers of the provider of `settings`. Call it in a transaction."""
    validate_budget(settings, budget_usd)
    model = ModelSettings(settings.model, settings.provider, settings.prices)
    job = project.jobs.create(
        kind=kind,
        queue=get_provider_queue(settings.provider),
        params={**(params or {}), "model_settings": msgspec.to_builtins(model)},
        title=title,
        started_by=user,
        budget_usd=budget_usd,
    )
    audit.record_event(project, user, f"started {title}")
    return job


def get_model_settings(job: Job) -> ModelSettings:
    """Return the settings in `job.params`, or else the judge of a judging job."""
    if "model_settings" in job.params:
        return msgspec.convert(job.params["model_settings"], ModelSettings)
    judge = RequestPlanner(job.judging.version).judge
    return ModelSettings(judge.model, judge.provider, judge.prices)


def validate_budget(spec: ModelSettings | JudgeSpec, budget_usd: float | None) -> None:
    if budget_usd is None:
        return
    if not (isfinite(budget_usd) and budget_usd >= 0):
        raise InputError(f"The budget must be a finite amount of $0 or more, not {budget_usd}.")
    if compute_cost_usd(spec.model, 1000, 100, prices=spec.prices) is None:
        owner = "judge" if isinstance(spec, JudgeSpec) else "model"
        raise InputError(
            f"The price of {spec.model} is unknown, so no budget can be kept. Give the {owner} its"
            " prices, or start it without a budget."
        )


def control_job(job: Job, user: User | None, action: str, budget_usd: float | None = None) -> None:
    if action == "pause":
        if pause_job(job):
            audit.record_event(job.project, user, f"paused {job.title}")
    elif action == "cancel":
        if cancel_job(job):
            audit.record_event(job.project, user, f"cancelled {job.title}")
    elif action == "resume":
        resume_job(job, user, budget_usd)
    else:
        raise InputError(f"action must be one of {', '.join(ACTIONS)}, not {action[:40]!r}.")


def pause_job(job: Job) -> bool:
    """Pause `job`, and return whether it was active."""
    return bool(
        Job.objects.filter_active().filter(pk=job.pk).update(state=State.PAUSED, message="")
    )


def cancel_job(job: Job) -> bool:
    """Cancel `job`, and return whether it was unfinished."""
    unfinished = Job.objects.filter(pk=job.pk).exclude(state__in=[State.DONE, State.CANCELLED])
    return bool(unfinished.update(state=State.CANCELLED, message="", finished_at=Now()))


def resume_job(job: Job, user: User | None, budget_usd: float | None = None) -> None:
    """Requeue a paused or failed `job`. A new `budget_usd` includes what it has already spent."""
    settings = get_model_settings(job)
    validate_budget(settings, budget_usd)
    require_provider_worker(settings.provider)
    with write_transaction():
        stopped = Job.objects.filter(pk=job.pk, state__in=RESUMABLE_STATES)
        if not stopped.update(state=State.QUEUED, message="", start_count=0, finished_at=None):
            raise InputError("Only a job that is paused or has failed can be resumed.")
        if budget_usd is not None:
            Job.objects.filter(pk=job.pk).update(budget_usd=budget_usd)
        budget_text = "" if budget_usd is None else f" with a budget of {format_usd(budget_usd)}"
        audit.record_event(job.project, user, f"resumed {job.title}{budget_text}")


def get_budgeted_usd(job: Job) -> float:
    """Return the amount that has been counted against the budget of `job`."""
    total_usd: float = job.charges.aggregate(spent=Sum("budgeted_usd", default=0))["spent"]
    return total_usd


@contextmanager
def enforce_budget(job: Job, describe_progress: Callable[[], str]) -> Iterator[Budget | None]:
    """Yield what remains of the budget of `job`, if it has one. Pause the job when it runs out."""
    limit_usd = job.budget_usd
    try:
        yield (
            None
            if limit_usd is None
            else Budget(limit_usd, get_budgeted_usd(job), job.budget_scale)
        )
    except BudgetExceededError:
        message = (
            f"{job.title}: paused after {describe_progress()}, since the next call would go"
            f" over the budget of {format_usd(limit_usd)}. Spent: {sum_charges(job.charges.all())}."
        )
        leased_job = Job.objects.filter(pk=job.pk, lease=job.lease, state=State.RUNNING)
        leased_job.update(state=State.PAUSED, message=message)
        raise JobStoppedError from None


def save_progress(job: Job, budget: Budget | None) -> None:
    """Store `job.done` and the scale of `budget`, even if the job has been paused."""
    job.budget_scale = budget.scale if budget else job.budget_scale
    leased_job = Job.objects.filter(pk=job.pk, lease=job.lease)
    leased_job.update(done=job.done, budget_scale=job.budget_scale)
