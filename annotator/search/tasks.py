from functools import partial

from annotator.jobs.models import Job
from annotator.jobs.planning import create_watermark_planner, find_watermark
from annotator.jobs.registry import JobKind
from annotator.jobs.runner import report_progress
from annotator.search.index import extend_index


def run_index_job(job: Job) -> None:
    extend_index(job.project, partial(report_progress, job), find_watermark(job.project))


JOB_KINDS = [JobKind("index", run_index_job, create_watermark_planner("index"))]
