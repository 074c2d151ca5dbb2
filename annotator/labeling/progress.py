"""A study's progress, and statistics for each of its annotators."""

from collections import defaultdict
from dataclasses import dataclass
from statistics import median

import numpy as np
from django.db.models import Count, Q

from annotator.labeling.adjudication import list_open_conflicts, list_open_referrals
from annotator.labeling.answers import StudyAnswers
from annotator.labeling.models import Assignment, Study
from evaluation.stats.codes import MISSING, Integers
from evaluation.stats.proportion import Estimate, pass_rate


@dataclass(frozen=True)
class Progress:
    episodes: int
    complete: int
    labels: int
    labels_needed: int
    open_conflicts: int
    open_referrals: int  # episodes that reviewers sent to adjudication
    adjudicated: int


@dataclass(frozen=True)
class AnnotatorSummary:
    name: str
    labels: int
    skipped: int
    median_seconds: float | None
    could_see_verdicts: bool
    excluded_reason: str
    pass_rates: dict[str, Estimate]  # by axis, of the episodes that they labelled, unweighted


def compute_progress(study: Study, answers: StudyAnswers) -> Progress:
    axes = answers.all_axes.values()
    label_count = int(np.any([axis.labels != MISSING for axis in axes], axis=0).sum())
    complete_count = int(answers.complete.sum())
    # An imported study keeps the item of a withdrawn label, for its history.
    is_imported = study.kind == Study.Kind.IMPORTED
    return Progress(
        episodes=complete_count if is_imported else len(answers.episodes),
        complete=complete_count,
        labels=label_count,
        labels_needed=label_count + (0 if study.stopped_at else answers.pending_label_count),
        open_conflicts=len(list_open_conflicts(answers)),
        open_referrals=len(list_open_referrals(answers)),
        adjudicated=int(np.any([axis.adjudicated != MISSING for axis in axes], axis=0).sum()),
    )


def summarise_annotators(
    study: Study, answers: StudyAnswers, tasks: Integers
) -> list[AnnotatorSummary]:
    """Return each participant's statistics. `tasks` has the task of each sampled episode."""
    seconds = _load_label_durations(study)
    participants = study.participants.annotate(
        labelled=Count("assignments__latest"),
        skipped=Count("assignments", filter=Q(assignments__skip_reason__gt="")),
        sighted=Count("assignments", filter=Q(assignments__latest__could_see_verdicts=True)),
    )

    def compute_pass_rates(name: str) -> dict[str, Estimate]:
        if name not in answers.annotators:
            return {}
        row = answers.annotators.index(name)
        return {key: pass_rate(axis.labels[row], tasks) for key, axis in answers.axes.items()}

    return [
        AnnotatorSummary(
            name=participant.name,
            labels=participant.labelled,
            skipped=participant.skipped,
            median_seconds=median(seconds[participant.pk]) if seconds[participant.pk] else None,
            could_see_verdicts=participant.sighted > 0,
            excluded_reason=participant.excluded_reason,
            pass_rates=compute_pass_rates(participant.name),
        )
        for participant in participants.order_by("pk")
    ]


def _load_label_durations(study: Study) -> dict[int, list[float]]:
    """Return, by participant, the seconds spent on the first label of each assignment.

    Edits are left out, since they are quick and would bias the median downward.
    """
    timed = Assignment.objects.filter(participant__study=study, labels__seconds__isnull=False)
    rows = timed.order_by("-labels__pk").values_list("pk", "participant", "labels__seconds")
    seconds: dict[int, list[float]] = defaultdict(list)
    for participant, duration in {pk: (author, duration) for pk, author, duration in rows}.values():
        seconds[participant].append(duration or 0)
    return seconds
