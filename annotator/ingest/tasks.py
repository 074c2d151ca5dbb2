from functools import partial

from annotator.ingest.assembling import assemble_due_traces, find_projects_with_due_fragments
from annotator.ingest.live_judging import find_projects_to_sample, sample_new_episodes
from annotator.jobs.models import URGENT_QUEUE
from annotator.jobs.registry import JobKind, Planner
from annotator.jobs.runner import report_progress

JOB_KINDS = [
    JobKind(
        "assemble-traces",
        lambda job: assemble_due_traces(job.project, partial(report_progress, job)),
        Planner(
            find_projects_with_due_fragments,
            lambda project: [{"queue": URGENT_QUEUE}],
            poll_seconds=0.7,  # each round has a fixed cost, here and in scoring
        ),
    ),
    JobKind(
        "sample-for-judges",
        lambda job: sample_new_episodes(job.project),
        Planner(find_projects_to_sample, poll_seconds=5),
    ),
]
