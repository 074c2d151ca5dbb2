"""Train a cascade's router, as a job."""

from itertools import batched
from typing import NamedTuple

from annotator.core.database import write_transaction
from annotator.episodes.loading import load_episodes
from annotator.jobs.models import Job
from annotator.jobs.runner import report_progress
from annotator.projects import audit
from annotator.projects.models import User
from annotator.scoring.members import load_member_verdicts, resolve_members
from annotator.scoring.models import EvaluatorVersion, Router
from annotator.scoring.rerouting import store_known_verdicts
from annotator.scoring.versions import create_next_version, get_versions_by_name
from evaluation.errors import InputError
from evaluation.evaluators.combining.cascade import combine_first_stage
from evaluation.evaluators.combining.router import TrainingExample, extract_features, train_router

TRAINING = "training"
BATCH_SIZE = 500


class TrainingLabel(NamedTuple):
    episode_id: int
    failed: bool
    weight: float


def start_training(
    version: EvaluatorVersion, user: User | None, labels: list[TrainingLabel], reference: str
) -> Job:
    if not version.typed_spec.is_trainable:
        raise InputError(
            f"{version.pinned_name} has no router. A cascade gets one with"
            " router: {threshold: 0.6} in its spec."
        )
    project = version.evaluator.project
    with write_transaction():
        audit.record_event(project, user, f"trained the router of {version.pinned_name}")
        return project.jobs.create(
            kind=TRAINING,
            params={"version": version.pk, "lessons": labels, "reference": reference},
            title=f"Training the router of {version.pinned_name} on {reference}",
            started_by=user,
        )


def run_training(job: Job) -> str:
    version = EvaluatorVersion.objects.get(pk=job.params["version"])
    examples = _load_examples(job, version)
    training = train_router(list(examples.values()))
    rated_ids = set(version.verdicts.values_list("episode", flat=True))
    with write_transaction():
        report_progress(job, len(examples), len(examples))
        job.project.lock_row()
        # Verdicts belong to the router that routed them, so a router in use is never replaced.
        if version.verdicts.exists() or version.judgings.exists():
            version = create_next_version(version.evaluator, version.spec)
        Router(
            version=version,
            reference=job.params["reference"],
            model=training.router.to_json(),
            episodes=list(examples),
            curve=[point._asdict() for point in training.curve],
        ).save()
    summary = f"Trained the router of {version.pinned_name} on {len(examples):,} episodes."
    if not rated_ids:
        return summary
    store_known_verdicts(version, sorted(rated_ids))
    unrated_count = len(rated_ids - set(version.verdicts.values_list("episode", flat=True)))
    return (
        f"{summary} It reuses the judge's answers. Of the {len(rated_ids):,} episodes that were"
        f" rated, {unrated_count:,} now need a call: run it to rate them."
        if unrated_count
        else f"{summary} It reuses the judge's answers, and needs no new call."
    )


def _load_examples(job: Job, version: EvaluatorVersion) -> dict[int, TrainingExample]:
    members = resolve_members(version, get_versions_by_name(job.project))
    labels = {row[0]: TrainingLabel(*row) for row in job.params["lessons"]}
    examples = {}
    for batch in batched(labels, BATCH_SIZE):
        verdicts = load_member_verdicts(members, batch)
        for row, episode in load_episodes(verdicts):
            _, failed, weight = labels[row.pk]
            feature_row = extract_features(episode, row.run.domain, verdicts[row.pk])
            outcome = combine_first_stage(verdicts[row.pk]).outcome
            examples[row.pk] = TrainingExample(feature_row, outcome, failed, row.task_key, weight)
        report_progress(job, len(examples), len(labels))
    return examples
