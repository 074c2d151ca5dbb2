"""A study's metrics, for its page and for the API."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import combinations

import numpy as np

from annotator.labeling.answers import StudyAnswers
from annotator.labeling.models import Study
from annotator.labeling.progress import (
    AnnotatorSummary,
    Progress,
    compute_progress,
    summarise_annotators,
)
from annotator.projects.models import Project
from annotator.raters.frames import StudyFrame
from annotator.raters.selection import select_episodes
from annotator.raters.table import RaterTable
from annotator.reports.annotators import compute_annotator_agreement
from annotator.reports.coded_agreement import compute_coded_agreement
from annotator.reports.common.sampling import Sampling
from annotator.reports.common.scope import Scope
from annotator.reports.margins import MarginStatus, compute_margin_status
from evaluation.stats.agreement import Agreement
from evaluation.stats.codes import MISSING

MAX_PAIRWISE_ANNOTATORS = 12


@dataclass(frozen=True)
class AgreementRow:
    axis: str
    pair: list[str]  # empty for everyone together
    compared: int
    figures: Agreement
    alpha: float | None
    level: str = "nominal"  # of measurement, for `alpha`


@dataclass(frozen=True)
class StratumSummary:
    name: str
    size: int
    drawn: int  # by all rounds
    complete: int


@dataclass(frozen=True)
class RoundSummary:
    number: int
    created_at: datetime
    drawn: int  # top-ups included
    complete: int
    is_pending: bool  # its strata are in no estimate yet
    strata: list[StratumSummary]  # those that it added

    @property
    def frame_size(self) -> int:
        return sum(stratum.size for stratum in self.strata)


@dataclass(frozen=True)
class StudySummary:
    study: Study
    progress: Progress
    annotators: list[AnnotatorSummary]
    agreement: list[AgreementRow]
    rounds: list[RoundSummary]
    precision: MarginStatus

    @property
    def has_frame(self) -> bool:
        return any(summary.strata for summary in self.rounds)

    @property
    def is_frame_labelled(self) -> bool:
        strata = (stratum for summary in self.rounds for stratum in summary.strata)
        return all(stratum.complete == stratum.size for stratum in strata)

    @property
    def has_pairs(self) -> bool:
        return any(row.compared for row in self.agreement)


def load_answers(study: Study) -> StudyAnswers:
    answers = RaterTable(study.project, study).answers
    assert answers
    return answers


def summarise_study(study: Study) -> StudySummary:
    # Two labels of one episode agree or differ even if a later version has superseded it.
    scope = Scope(
        select_episodes(study.project, study=study.name, with_superseded=True), links=False
    )
    table, answers = scope.table, scope.table.answers
    assert answers
    rows, present = table.locate_ids(answers.episodes)
    tasks = np.zeros(len(present), np.int64)
    tasks[present] = table.facts.task[rows]
    frame = StudyFrame(table)
    return StudySummary(
        rounds=_summarise_rounds(study, frame),
        precision=compute_margin_status(study, frame),
        study=study,
        progress=compute_progress(study, answers),
        annotators=summarise_annotators(study, answers, tasks),
        agreement=[
            row
            for axis in study.rubric.typed_axes
            if axis.type != "text"
            for row in _compute_agreement_rows(scope, study, answers, axis.key)
        ],
    )


def _compute_agreement_rows(
    scope: Scope, study: Study, answers: StudyAnswers, axis: str
) -> list[AgreementRow]:
    """Return the overall and pairwise agreement on `axis`, computed as on the overview page."""

    def compute_row(indexes: list[int], pair: list[str]) -> AgreementRow:
        if coded := answers.coded_axes.get(axis):
            count, alpha, level = compute_coded_agreement(
                Sampling(scope, study, answers), coded, indexes
            )
            return AgreementRow(axis, pair, count, Agreement(), alpha, level)
        axis_answers = replace(answers.axes[axis], labels=answers.axes[axis].labels[indexes])
        sampling = Sampling(scope, study, replace(answers, axes={axis: axis_answers}))
        result = compute_annotator_agreement(sampling, axis)
        return AgreementRow(axis, pair, result.compared.n, result.figures, result.alpha)

    names = answers.annotators
    all_indexes = list(range(len(names)))
    active = np.flatnonzero((answers.all_axes[axis].labels != MISSING).any(axis=1)).tolist()
    pairs = combinations(active, 2) if 2 < len(active) <= MAX_PAIRWISE_ANNOTATORS else []
    by_pair = (compute_row([a, b], [names[a], names[b]]) for a, b in pairs)
    return [compute_row(all_indexes, []), *(row for row in by_pair if row.compared)]


def _summarise_rounds(study: Study, frame: StudyFrame) -> list[RoundSummary]:
    answers, pending_numbers = frame.answers, frame.find_pending_rounds()
    drawn = frame.count_by_stratum(frame.item_strata).tolist()
    complete = frame.count_by_stratum(frame.item_strata[answers.complete]).tolist()
    strata: dict[int, list[StratumSummary]] = defaultdict(list)
    for index, stratum in enumerate(frame.records):
        strata[stratum.round_number].append(
            StratumSummary(stratum.name, int(frame.sizes[index]), drawn[index], complete[index])
        )
    # An imported study was never drawn, but has a stratum if it is declared a random sample.
    dates = {1: study.created_at} | dict(study.rounds.values_list("number", "created_at"))
    return [
        RoundSummary(
            number=number,
            created_at=created_at,
            drawn=int((answers.round_numbers == number).sum()),
            complete=int((answers.complete & (answers.round_numbers == number)).sum()),
            is_pending=number in pending_numbers,
            strata=strata[number],
        )
        for number, created_at in sorted(dates.items())
    ]


def list_runs_without_pack(project: Project, where: str) -> list[str]:
    selection = select_episodes(project, where)
    runs = selection.table.facts.run
    present = (runs.values[code] for code in np.unique(runs.codes[selection.mask]))
    return [run.name for run in present if run.pack is None]
