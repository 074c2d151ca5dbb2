from functools import partial

from annotator.gating.replays import EPISODES_PER_PROCESS, replay_pending
from annotator.gating.simulations import SIMULATE, run_simulation
from annotator.jobs.models import Job
from annotator.jobs.planning import create_watermark_planner, find_watermark
from annotator.jobs.registry import JobKind
from annotator.jobs.runner import report_progress


def run_replay_job(job: Job) -> None:
    """Replay at most EPISODES_PER_PROCESS episodes, so that a waiting import gets the worker."""
    replay_pending(
        job.project,
        partial(report_progress, job),
        EPISODES_PER_PROCESS,
        find_watermark(job.project),
    )


JOB_KINDS = [
    JobKind("replay", run_replay_job, create_watermark_planner("replay")),
    JobKind(SIMULATE, run_simulation),
]
