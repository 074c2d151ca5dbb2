from collections.abc import Iterable
from functools import partial

from annotator.domains.models import DRAFTING
from annotator.domains.rescoring import RESCORE, process_rescore_requests
from annotator.jobs.models import Job
from annotator.jobs.registry import JobKind, Planner
from annotator.jobs.runner import report_progress
from annotator.projects.models import Project
from annotator.scoring.pending import is_rescoring
lazy from annotator.domains.drafting.running import run_drafting


def find_projects_to_rescore() -> Iterable[Project]:
    # A pending rescore request keeps `scoring_request` set.
    return filter(is_rescoring, Project.objects.filter(scoring_request__isnull=False))


def run_rescore_job(job: Job) -> None:
    process_rescore_requests(job.project, partial(report_progress, job))


def run_drafting_job(job: Job) -> str:
    return run_drafting(job)


JOB_KINDS = [
    JobKind(RESCORE, run_rescore_job, Planner(find_projects_to_rescore)),
    JobKind(DRAFTING, run_drafting_job),
]
