from annotator.jobs.models import Job
from annotator.jobs.registry import JobKind, Planner
from annotator.jobs.runner import report_progress
from annotator.scoring.judging import JUDGING, run_judging
from annotator.scoring.local_scoring import score_batch
from annotator.scoring.models import PREVIEW
from annotator.scoring.pending import SCORE, find_projects_to_score, plan_scoring_round
from annotator.scoring.previews import run_preview
from annotator.scoring.training import TRAINING, run_training


def run_score_job(job: Job) -> None:
    score_batch(
        job.project, job.params["episodes"], lambda done: report_progress(job, done, job.total)
    )


JOB_KINDS = [
    JobKind(SCORE, run_score_job, Planner(find_projects_to_score, plan_scoring_round)),
    JobKind(JUDGING, run_judging),
    JobKind(TRAINING, run_training),
    JobKind(PREVIEW, run_preview),
]
