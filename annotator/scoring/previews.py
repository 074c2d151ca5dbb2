"""Preview a judge, saved or not, on a few episodes. Its results never count as verdicts."""

import msgspec

from annotator.core.database import write_transaction
from annotator.core.formatting import format_quantity
from annotator.jobs.models import Job, get_provider_queue
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.scoring.judge_calls import JudgeResults, record_trial_results, send_requests
from annotator.scoring.judge_requests import generate_trial_requests
from annotator.scoring.models import PREVIEW, PreviewResult
from annotator.scoring.paid_answers import AnswerStore
from annotator.scoring.paid_jobs import require_provider_worker
from annotator.scoring.spending import sum_charges
from evaluation.evaluators.specs import JudgeSpec

MAX_PREVIEW_EPISODES = 10


def start_preview(project: Project, user: User | None, spec: JudgeSpec, ids: list[int]) -> Job:
    require_provider_worker(spec.provider)
    with write_transaction():
        job = project.jobs.create(
            kind=PREVIEW,
            queue=get_provider_queue(spec.provider, is_preview=True),
            params=msgspec.to_builtins(spec),
            title=f"A preview of {spec.name} on {format_quantity(len(ids))}",
            started_by=user,
        )
        PreviewResult.objects.bulk_create(PreviewResult(job=job, episode_id=pk) for pk in ids)
        audit.record_event(project, user, f"previewed {spec.name}")
    return job


def get_preview_spec(job: Job) -> JudgeSpec:
    return msgspec.convert(job.params, JudgeSpec)


def run_preview(job: Job) -> str:
    spec = get_preview_spec(job)
    store = AnswerStore(job.project_id, spec, job.project.redaction)
    ids = list(job.preview_results.filter(content=None).values_list("episode", flat=True))

    def store_results(results: JudgeResults) -> None:
        with write_transaction():
            record_trial_results(job, store, results)
            for request, result in results:
                if result.value:
                    result_rows = job.preview_results.filter(episode=request.episode_id)
                    result_rows.update(content=msgspec.json.encode(result.value))

    send_requests(job, spec, generate_trial_requests(store, ids, repeats=1), store_results)
    return f"{job.title}. Spent: {sum_charges(job.charges.all())}."
