"""Run an experiment's job. A resumed job repeats its steps, and pays only for missing answers."""

from itertools import chain

import msgspec
from django.utils import timezone

from annotator.core.database import write_transaction
from annotator.jobs.models import Job
from annotator.jobs.runner import report_progress
from annotator.scoring.provenance import record_tuning
from annotator.scoring.registration import add_draft
from annotator.scoring.spending import sum_charges
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.tuning.calls import ExperimentCalls, Repeats, compute_majorities
from annotator.tuning.models import Experiment, ExperimentRow
from annotator.tuning.planning import get_judge_spec
from annotator.tuning.results import build_labels, describe_outcome
from evaluation.tuning.candidates import choose_candidate
from evaluation.tuning.comparison import Labels
from evaluation.tuning.splits import Split
from evaluation.tuning.writing import STRATEGIES
from evaluation.verdict import Outcome


def run_experiment(job: Job) -> str:
    experiment, calls = job.experiment, ExperimentCalls(job)
    rows = list(experiment.rows.order_by("episode"))
    labels = {split: build_labels([row for row in rows if row.split == split]) for split in Split}
    job.done, job.total = 0, _count_answers(experiment, labels)
    report_progress(job, job.done, job.total)
    if experiment.draft is None:
        _write_draft(job, calls, labels)
    # The winner is stored first, so no resumed job can take a second one to the holdout.
    if experiment.draft and experiment.compared_at is None:
        _compare_versions(job, calls, [row for row in rows if row.split == experiment.split])
    return f"{job.title}. {describe_outcome(experiment)} Spent: {sum_charges(job.charges.all())}."


def _count_answers(experiment: Experiment, labels: dict[Split, Labels]) -> int:
    repeats, sizes = (
        get_judge_spec(experiment.baseline).repeats,
        {split: len(entry.human) for split, entry in labels.items()},
    )
    if experiment.draft:
        return (repeats + get_judge_spec(experiment.draft).repeats) * sizes[Split(experiment.split)]
    candidate_count = len(STRATEGIES)
    choice_size = sizes[Split.TUNING] + (1 + candidate_count) * sizes[Split.VALIDATION]
    return candidate_count + repeats * (choice_size + 2 * sizes[Split.HOLDOUT])


def _write_draft(job: Job, calls: ExperimentCalls, labels: dict[Split, Labels]) -> None:
    experiment, used = job.experiment, (labels[Split.TUNING], labels[Split.VALIDATION])
    choice = choose_candidate(calls.baseline, *used, calls, job.project.redaction)
    with write_transaction():
        job.project.lock_row()
        report_progress(job, job.done, job.total)  # raises if an erasure has restarted the job
        experiment.validation_scores = choice.scores
        if winner := choice.winner:
            spec = msgspec.to_builtins(winner.spec)
            experiment.draft, _ = add_draft(experiment.baseline, job.started_by, spec)
            episode_ids = chain.from_iterable(entry.episode_ids.tolist() for entry in used)
            record_tuning(experiment.draft, episode_ids, winner.sources)
        experiment.save()


def _compare_versions(job: Job, calls: ExperimentCalls, rows: list[ExperimentRow]) -> None:
    experiment, episode_ids = job.experiment, build_labels(rows).episode_ids
    assert experiment.draft
    versions = (experiment.baseline, experiment.draft)
    before, after = (
        calls.request_answers(get_judge_spec(entry), episode_ids) for entry in versions
    )
    for row in rows:
        pair = before[row.episode_id], after[row.episode_id]
        row.before, row.after = compute_majorities(pair).tolist()
        row.before_usd, row.after_usd = map(_sum_costs, pair)
    with write_transaction():
        job.project.lock_row()
        report_progress(job, job.done, job.done)
        ExperimentRow.objects.bulk_update(rows, ["before", "after", "before_usd", "after_usd"], 200)
        existing_ids = set(experiment.rows.values_list("episode", flat=True))
        store_verdicts(
            [
                NewVerdict(version.pk, pk, verdict, repeat)
                for version, answers in zip(versions, (before, after), strict=True)
                for pk in existing_ids & answers.keys()
                for repeat, verdict in answers[pk].items()
                if verdict.outcome is not Outcome.ERROR
            ]
        )
        if experiment.split != Split.HOLDOUT:  # its author now chooses by these labels
            record_tuning(experiment.draft, episode_ids.tolist(), {})
        experiment.compared_at = timezone.now()
        experiment.save()


def _sum_costs(repeats: Repeats) -> float | None:
    costs = [verdict.usage.cost_usd for verdict in repeats.values() if verdict.usage]
    return None if None in costs else sum(filter(None, costs))
