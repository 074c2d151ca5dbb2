"""A study's answers, as arrays with one column for each sampled episode."""

import json
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from typing import Any

import numpy as np
import numpy.typing as npt
from django.db.models import Count, Exists, OuterRef, Q, Sum, TextField
from django.db.models.functions import Cast

from annotator.core.cache import get_or_compute
from annotator.core.database import read_columns
from annotator.labeling.axes import Answers, Axis
from annotator.labeling.calibration import count_pending_labels
from annotator.labeling.coded_answers import AnswerEncoder, CodedAnswers, Codes
from annotator.labeling.models import Adjudication, Assignment, Study
from annotator.projects.models import Project
from evaluation.errors import InputError
from evaluation.stats.codes import (
    CODES,
    FAIL,
    MISSING,
    PASS,
    Column,
    Floats,
    Mask,
    get_decided_mask,
)

Ids = npt.NDArray[np.int64]

# Built once, since the subquery takes longer to build than to run.
_COUNTED_ASSIGNMENTS = Assignment.objects.filter(
    latest__isnull=False, participant__excluded_reason=""
)
_LABELLED_STUDIES = Study.objects.select_related("rubric").filter(
    Exists(_COUNTED_ASSIGNMENTS.filter(participant__study=OuterRef("pk")))
)


@dataclass(frozen=True)
class AxisAnswers:
    labels: Column  # annotators by episodes: each person's latest
    adjudicated: Column
    human: Column  # the human verdict; missing until the episode is complete and resolved
    conflict: Mask  # complete, the labels differ, and neither a majority nor a person settled it
    referred: Mask  # complete, sent to adjudication by a reviewer, and not adjudicated yet

    def compute_pass_fractions(self) -> Floats:
        """Return the human verdict as 1 or 0, else the labels' mean, so that open conflicts count.

        NaN where the verdict is `unsure`, or no annotator passed or failed the episode.
        """
        labels = np.where(self.human != MISSING, self.human, self.labels)
        label_counts = get_decided_mask(labels).sum(axis=0)
        fractions: Floats = np.where(
            label_counts > 0, (labels == PASS).sum(axis=0) / label_counts.clip(1), np.nan
        )
        return fractions


@dataclass(frozen=True)
class StudyAnswers:
    episodes: Ids
    round_numbers: Ids
    annotators: list[str]
    complete: Mask
    axes: dict[str, AxisAnswers]  # the verdict axes
    coded_axes: dict[str, CodedAnswers]  # the choice, scale and text axes
    items: Ids
    pending_label_count: int  # labels that the study still waits for

    @property
    def all_axes(self) -> dict[str, AxisAnswers | CodedAnswers]:
        return {**self.axes, **self.coded_axes}


def find_study(project: Project, name: str) -> Study:
    if study := project.studies.select_related("rubric").filter(name=name).first():
        return study
    raise InputError(f"There is no study named {name}.")


def find_default_study(project: Project) -> Study | None:
    """Return the study that pages, filters and reports use when none is named."""
    return select_default_study(_LABELLED_STUDIES.filter(project=project))


def select_default_study(labelled_studies: Iterable[Study]) -> Study | None:
    """Return the study with the most completed episodes, calibration rounds aside.

    A tie goes to the one with the most labels, then to the newest.
    """

    def get_rank(study: Study) -> tuple[int, int, int]:
        counts = get_or_compute(
            ("label counts", study.pk),
            lambda: _count_episodes_and_labels(study),
            depends_on=[study],
        )
        return *counts, study.pk

    candidates = [study for study in labelled_studies if study.kind != Study.Kind.CALIBRATION]
    return candidates[0] if len(candidates) == 1 else max(candidates, key=get_rank, default=None)


def _count_episodes_and_labels(study: Study) -> tuple[int, int]:
    """Return how many episodes of `study` have all their labels, and its label count."""
    required_count = 1 if study.kind == Study.Kind.IMPORTED else study.labels_per_episode
    assignments = _COUNTED_ASSIGNMENTS.filter(participant__study=study)
    per_item = assignments.values("item").annotate(label_count=Count("pk"))
    totals = per_item.aggregate(
        episodes=Count("item", filter=Q(label_count__gte=required_count)),
        labels=Sum("label_count", default=0),
    )
    return totals["episodes"], totals["labels"]


def load_study_answers(study: Study) -> StudyAnswers:
    sample = np.array(read_columns(study.items.all(), "pk", "episode", "round_number"))
    items, episodes, round_numbers = sample[:, np.argsort(sample[1])].astype(np.int64)
    column_by_item = {pk: index for index, pk in enumerate(items.tolist())}
    participants = dict(
        study.participants.filter(excluded_reason="").order_by("pk").values_list("pk", "name")
    )
    label_grid = _load_latest_labels(list(participants), column_by_item)
    label_counts = np.count_nonzero(label_grid.indexes, axis=0)
    decision_grid = _load_adjudications(study, column_by_item)

    if study.kind == Study.Kind.CALIBRATION:
        pending_by_item = count_pending_labels(study.pk)
        pending = np.array([pending_by_item.get(item, 0) for item in column_by_item], np.int64)
    elif study.kind == Study.Kind.IMPORTED:
        pending = np.zeros_like(label_counts)
    else:
        pending = np.maximum(study.labels_per_episode - label_counts, 0)
    complete = (label_counts > 0) & (pending == 0)
    resolver = _AxisResolver(label_grid, decision_grid, complete, study.settles_by_majority)
    referrals = list(
        study.items.filter(referred_axes__isnull=False).values_list("pk", "referred_axes")
    )
    axes = {
        key: resolver.resolve_verdicts(
            key, np.isin(items, [pk for pk, keys in referrals if key in (keys or [])])
        )
        for key in study.rubric.axis_keys
    }
    return StudyAnswers(
        episodes=episodes,
        round_numbers=round_numbers,
        annotators=list(participants.values()),
        complete=complete,
        axes=axes,
        coded_axes={
            axis.key: resolver.resolve_coded(axis, axes)
            for axis in study.rubric.typed_axes
            if axis.type != "verdict"
        },
        items=items,
        pending_label_count=int(pending.sum()),
    )


@dataclass(frozen=True)
class _AnswerGrid:
    """An array of labels or adjudications, as indexes into `distinct`. Index 0 is none."""

    distinct: list[Answers]
    indexes: Codes

    def encode_axis(self, key: str, encode: Callable[[Any], int]) -> Codes:
        codes = [encode(answers.get(key)) for answers in self.distinct]
        return np.array(codes, np.int32)[self.indexes]


def _load_latest_labels(participant_ids: list[int], column_by_item: dict[int, int]) -> _AnswerGrid:
    """Return the latest labels, as a participants-by-items matrix."""
    latest = Assignment.objects.filter(participant__in=participant_ids, latest__isnull=False)
    items, authors, texts = read_columns(
        latest, "item", "participant", Cast("latest__answers", TextField())
    )
    columns = np.fromiter((column_by_item.get(item, -1) for item in items), np.int64)
    is_known = columns >= 0  # an import may have added items since they were read
    cells = np.searchsorted(participant_ids, authors)[is_known], columns[is_known]
    # Many labels have the same answers, so each text is parsed only once.
    distinct = {text: index for index, text in enumerate(set(texts), start=1)}
    indexes = np.zeros((len(participant_ids), len(column_by_item)), np.int32)
    indexes[cells] = np.fromiter(map(distinct.__getitem__, texts), np.int32)[is_known]
    return _AnswerGrid([{}, *map(json.loads, distinct)], indexes)


def _load_adjudications(study: Study, column_by_item: dict[int, int]) -> _AnswerGrid:
    grid = _AnswerGrid([{}], np.zeros(len(column_by_item), np.int32))
    adjudications = Adjudication.objects.filter(item__study=study, is_current=True)
    for item, answers in adjudications.values_list("item", "answers"):
        grid.indexes[column_by_item[item]] = len(grid.distinct)
        grid.distinct.append(answers)
    return grid


@dataclass(frozen=True)
class _AxisResolver:
    """Derives each episode's human answer from its labels and its adjudication."""

    labels: _AnswerGrid
    decisions: _AnswerGrid
    complete: Mask
    settles_by_majority: bool

    def resolve_verdicts(self, key: str, is_referred: Mask) -> AxisAnswers:
        *codes, conflict = self._resolve_codes(key, lambda answer: CODES.get(answer, MISSING))
        labels, adjudicated, human = (array.astype(np.int8) for array in codes)
        referred = is_referred & self.complete & (adjudicated == MISSING)
        return AxisAnswers(labels, adjudicated, human, conflict, referred)

    def resolve_coded(self, axis: Axis, verdicts: dict[str, AxisAnswers]) -> CodedAnswers:
        """Return the answers on `axis`. With `after_no`, a human answer needs a human `fail`."""
        encoder = AnswerEncoder()
        labels, adjudicated, human, conflict = self._resolve_codes(axis.key, encoder.encode_answer)
        is_asked = np.full(len(human), axis.type != "text")
        if axis.after_no:
            is_asked &= np.any([verdicts[key].human == FAIL for key in axis.after_no], axis=0)
        human[~is_asked] = MISSING
        return CodedAnswers(axis, encoder.values, labels, adjudicated, human, conflict & is_asked)

    def _resolve_codes(
        self, key: str, encode: Callable[[Any], int]
    ) -> tuple[Codes, Codes, Codes, Mask]:
        """Return the labels, the adjudicated and the human answers, and the open conflicts."""
        labels = self.labels.encode_axis(key, encode)
        adjudicated = self.decisions.encode_axis(key, encode)
        is_answered = labels != MISSING
        candidate = labels.max(axis=0, initial=MISSING)
        differs = (is_answered & (labels != candidate)).any(axis=0)
        if self.settles_by_majority and differs.any():
            # A strict majority includes the median of the answers, which sort after MISSING.
            counts = is_answered.sum(axis=0)
            median_rows = len(labels) - 1 - counts // 2
            candidate = np.sort(labels, axis=0)[median_rows, np.arange(len(counts))]
            differs &= 2 * (labels == candidate).sum(axis=0) <= counts
        agreed = np.where(differs, MISSING, candidate)
        human = np.where(self.complete, np.where(adjudicated, adjudicated, agreed), MISSING)
        return labels, adjudicated, human, self.complete & differs & (adjudicated == MISSING)
