"""Create the maintenance jobs that each job kind's planner finds."""

from datetime import timedelta

from django.db.models import F, QuerySet
from django.db.models.functions import Now

from annotator.core.database import write_transaction
from annotator.jobs.models import Job, State, Watermark
from annotator.jobs.registry import JobKind, Planner
from annotator.projects.models import Project

RETRY_DELAY = timedelta(seconds=10)


def plan_jobs(kind: JobKind) -> None:
    """Create jobs of `kind` for each project that has pending work and no such job."""
    if kind.planner is None:
        return
    for project in kind.planner.find_projects():
        if _has_job(project, kind) or not (job_fields := kind.planner.plan_project(project)):
            continue
        with write_transaction():
            project.lock_row()
            if not project.jobs.filter(kind=kind.name).exists():  # another worker may plan too
                Job.objects.bulk_create(
                    Job(project=project, kind=kind.name, is_maintenance=True, **fields)
                    for fields in job_fields
                )


def create_watermark_planner(progress_relation: str) -> Planner:
    """Return a planner for a job kind that processes episodes up to the project's Watermark.

    `progress_relation` names the project's row whose `processed_version` is that of the last
    watermark processed.
    """

    def find_projects() -> QuerySet[Project]:
        is_current = {f"{progress_relation}__processed_version": F("watermark__episodes_version")}
        projects = Project.objects.filter(watermark__isnull=False)
        return projects.exclude(pk__in=Project.objects.filter(**is_current))

    return Planner(find_projects, poll_seconds=1)


def find_watermark(project: Project) -> Watermark | None:
    """Return the watermark of `project`, or None before its first complete scoring round."""
    return Watermark.objects.filter(project=project).first()


def _has_job(project: Project, kind: JobKind) -> bool:
    """Return whether `project` has a job of `kind`. A failed job counts for RETRY_DELAY."""
    jobs = project.jobs.filter(kind=kind.name)
    states = set(jobs.values_list("state", flat=True))
    if State.FAILED not in states:
        return bool(states)
    expired = jobs.filter(state=State.FAILED, finished_at__lt=Now() - RETRY_DELAY)
    if expired.exists():
        expired.delete()
    return jobs.exists()
