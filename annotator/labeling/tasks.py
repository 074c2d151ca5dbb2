from annotator.jobs.registry import JobKind, Planner
from annotator.raters.extending import draw_due_rounds, find_projects_with_due_rounds

JOB_KINDS = [
    JobKind(
        "draw-rounds",
        lambda job: draw_due_rounds(job.project),
        Planner(find_projects_with_due_rounds, poll_seconds=10),
    ),
]
