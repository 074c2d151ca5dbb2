"""Have a judge rate a fraction of new episodes, under a daily budget.

Each UTC day has an ordinary judging job, which is requeued whenever episodes are added to it. Its
budget, progress, pausing and circuit breaker are those of any other judging job.
"""

from itertools import batched

from django.db.models import F, QuerySet, Sum
from django.utils import timezone

from annotator.core.database import write_transaction
from annotator.episodes.summary import compute_digest
from annotator.ingest.models import LiveJudge
from annotator.jobs.models import Job, JobQuerySet, State, get_provider_queue
from annotator.jobs.planning import find_watermark
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.raters.selection import select_episodes
from annotator.scoring import judging, paid_jobs
from annotator.scoring.judge_requests import RequestPlanner
from annotator.scoring.models import Charge, Evaluator, Judging
from annotator.scoring.spending import format_usd
from evaluation.errors import InputError

BATCH_SIZE = 2000


def start_live_judge(
    evaluator: Evaluator, user: User, where: str, fraction: float, daily_budget_usd: float
) -> None:
    """Judge `fraction` of the later episodes that match `where`. Replaces earlier settings."""
    project = evaluator.project
    planner = judging.create_planner(evaluator.get_current_version())
    paid_jobs.validate_budget(planner.judge, daily_budget_usd)
    paid_jobs.require_provider_worker(planner.judge.provider)
    select_episodes(project, where)  # validates it
    fields = {
        "where": where,
        "fraction": fraction,
        "daily_budget_usd": daily_budget_usd,
        "started_by": user,
        "job": None,
        "error": "",
    }
    with write_transaction():
        project.lock_row()
        _cancel_jobs(evaluator)
        LiveJudge.objects.update_or_create(
            evaluator=evaluator,
            defaults=fields,
            create_defaults=fields | {"last_episode": project.find_last_episode_id()},
        )
        audit.record_event(
            project,
            user,
            f"set {evaluator.name} to judge {fraction * 100:g}% of new episodes, for at most"
            f" {format_usd(daily_budget_usd)} a day",
        )


def stop_live_judge(evaluator: Evaluator, user: User) -> None:
    with write_transaction():
        evaluator.project.lock_row()
        _cancel_jobs(evaluator)
        if LiveJudge.objects.filter(evaluator=evaluator).delete()[0]:
            audit.record_event(
                evaluator.project, user, f"stopped {evaluator.name} from judging new episodes"
            )


def sum_spent_today(evaluator: Evaluator) -> float:
    """Return the amount that counts against today's budget of `evaluator`."""
    jobs = _get_jobs(evaluator).filter(created_at__date=timezone.now().date())
    charges = Charge.objects.filter(job__in=jobs)
    total_usd: float = charges.aggregate(spent=Sum("budgeted_usd", default=0))["spent"]
    return total_usd


def find_projects_to_sample() -> QuerySet[Project]:
    return Project.objects.filter(pk__in=_get_due_live_judges().values("evaluator__project"))


def sample_new_episodes(project: Project) -> None:
    """Add to each live judge's job its sample of the episodes that have been scored since."""
    if (watermark := find_watermark(project)) is None:
        return
    for live_judge in _get_due_live_judges().filter(evaluator__project=project):
        if _get_jobs(live_judge.evaluator).with_live_lease().exists():
            continue  # its spend isn't final, and a running job has read its episodes already
        try:
            planner = RequestPlanner(live_judge.evaluator.get_current_version())
            paid_jobs.validate_budget(planner.judge, live_judge.daily_budget_usd)
            ids = _draw_sample(project, live_judge, watermark.last_episode)
        except InputError as error:
            LiveJudge.objects.filter(pk=live_judge.pk).update(error=str(error))
            continue
        with write_transaction():
            project.lock_row()
            unchanged = LiveJudge.objects.filter(
                pk=live_judge.pk,
                where=live_judge.where,
                fraction=live_judge.fraction,
                daily_budget_usd=live_judge.daily_budget_usd,
                last_episode=live_judge.last_episode,
                job=live_judge.job,
            )
            if unchanged.exists() and (not ids or _enqueue_episodes(live_judge, planner, ids)):
                unchanged.update(last_episode=watermark.last_episode, job=live_judge.job, error="")


def _get_due_live_judges() -> QuerySet[LiveJudge]:
    return LiveJudge.objects.filter(
        last_episode__lt=F("evaluator__project__watermark__last_episode")
    )


def _get_jobs(evaluator: Evaluator) -> JobQuerySet:
    return Job.objects.filter(
        project=evaluator.project_id, kind=judging.JUDGING, params__live_judge=evaluator.pk
    )


def _cancel_jobs(evaluator: Evaluator) -> None:
    for job in _get_jobs(evaluator).exclude(state__in=[State.DONE, State.CANCELLED]):
        paid_jobs.cancel_job(job)


def _draw_sample(project: Project, live_judge: LiveJudge, last_episode: int) -> list[int]:
    """Sample by conversation, so that a later version of a sampled episode is sampled too."""
    ids = select_episodes(project, live_judge.where).ids
    new_ids = ids[(ids > live_judge.last_episode) & (ids <= last_episode)].tolist()
    rows = project.episodes.order_by("pk").values_list("pk", "conversation", "key")
    return [
        pk
        for batch in batched(new_ids, BATCH_SIZE)
        for pk, conversation, key in rows.filter(pk__in=batch)
        if int(compute_digest((conversation or key).encode(), 8), 16) < live_judge.fraction * 16**8
    ]


def _enqueue_episodes(live_judge: LiveJudge, planner: RequestPlanner, ids: list[int]) -> bool:
    """Add `ids` to today's job. Returns False if a job is running, so that they have to wait."""
    evaluator, version, today = live_judge.evaluator, planner.version, timezone.now().date()
    job = Job.objects.select_for_update().filter(pk=live_judge.job_id or 0).first()
    if job and job.state == State.RUNNING:
        return False
    if job and job.created_at.date() == today and job.judging.version == version:
        if job.state == State.DONE:
            job.state, job.start_count, job.finished_at, job.message = State.QUEUED, 0, None, ""
            job.save()
        if job.state != State.CANCELLED:  # a paused or failed job rates them if it is resumed
            job.judging.episodes += ids
            job.judging.save(update_fields=["episodes"])
        return True
    _cancel_jobs(evaluator)  # so that only one job can spend
    live_judge.job = evaluator.project.jobs.create(
        kind=judging.JUDGING,
        params={"live_judge": evaluator.pk},
        queue=get_provider_queue(planner.judge.provider),
        title=f"{version.pinned_name} on new episodes of {today}",
        started_by=live_judge.started_by,
        budget_usd=max(live_judge.daily_budget_usd - sum_spent_today(evaluator), 0),
    )
    Judging.objects.create(job=live_judge.job, version=version, episodes=ids)
    return True
