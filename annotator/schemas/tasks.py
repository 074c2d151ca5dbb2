from functools import partial

from annotator.jobs.models import Job
from annotator.jobs.planning import create_watermark_planner, find_watermark
from annotator.jobs.registry import JobKind
from annotator.jobs.runner import report_progress
from annotator.schemas.drift import scan_new_episodes


def run_drift_job(job: Job) -> None:
    scan_new_episodes(job.project, partial(report_progress, job), find_watermark(job.project))


JOB_KINDS = [JobKind("watch-drift", run_drift_job, create_watermark_planner("drift_scan_state"))]
