"""Tables with one row per episode: a study's human verdicts, and all raters as columns."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

from annotator.labeling.answers import AxisAnswers, StudyAnswers
from annotator.labeling.axes import Axis
from annotator.labeling.coded_answers import CodedAnswers
from annotator.labeling.models import Study
from annotator.raters.selection import Selection
from annotator.raters.table import ANNOTATOR, HUMAN, RaterTable
from annotator.transfer.export_tables import KEY_COLUMNS, Cells, ExportTable, iter_episode_cells
from evaluation.errors import InputError
from evaluation.stats.codes import MISSING, OUTCOMES, Integers, Mask

_OUTCOME_NAMES = [OUTCOMES[code].value if code else None for code in range(max(OUTCOMES) + 1)]


class CodedColumn(NamedTuple):
    """A column whose cells are `values[code]`."""

    codes: Integers
    values: list[Any]
    axis: Axis | None = None  # None for an evaluator's verdicts

    def list_cells(self, mask: Mask) -> list[Any]:
        return [self.values[code] for code in self.codes[mask].tolist()]


def build_human_verdicts_table(selection: Selection) -> ExportTable:
    """Tabulate the fully labelled episodes. An unadjudicated disagreement reads `conflict`."""
    table = selection.table
    if table.study is None or table.answers is None:
        raise InputError("No study has labels yet, so there are no human verdicts.")
    complete = table.build_mask(table.answers.episodes[table.answers.complete])
    columns = _scatter_columns(table, build_human_columns(table.study, table.answers))
    return _build_table(selection, selection.mask & complete, columns)


def build_wide_table(selection: Selection) -> ExportTable:
    """Tabulate each evaluator's current version, then the human verdicts, then each annotator."""
    table = selection.table
    columns = {
        name: CodedColumn(table.get_column(name), _OUTCOME_NAMES) for name in table.evaluators
    }
    if table.study and (answers := table.answers):
        human = build_human_columns(table.study, answers)
        people = {f"{HUMAN}.{key}": column for key, column in human.items()}
        for index, annotator in enumerate(answers.annotators):
            for axis in table.study.rubric.typed_axes:
                axis_answers = answers.all_axes[axis.key]
                people[f"{ANNOTATOR}.{annotator}.{axis.key}"] = CodedColumn(
                    axis_answers.labels[index], _get_values(axis_answers), axis
                )
        columns |= _scatter_columns(table, people)
    return _build_table(selection, selection.mask, columns)


def build_human_columns(study: Study, answers: StudyAnswers) -> dict[str, CodedColumn]:
    """Return the human answer on each axis but free text, in the order of `answers.episodes`."""
    columns = {}
    for axis in study.rubric.typed_axes:
        if axis.type != "text":
            axis_answers = answers.all_axes[axis.key]
            values = _get_values(axis_answers)
            codes = np.where(axis_answers.conflict, len(values), axis_answers.human)
            columns[axis.key] = CodedColumn(codes, [*values, "conflict"], axis)
    return columns


def _get_values(answers: AxisAnswers | CodedAnswers) -> list[Any]:
    return answers.values if isinstance(answers, CodedAnswers) else _OUTCOME_NAMES


def _scatter_columns(table: RaterTable, columns: dict[str, CodedColumn]) -> dict[str, CodedColumn]:
    """Return `columns`, which cover the study's sample, with a code for each row of `table`."""
    assert table.answers
    rows, present = table.locate_ids(table.answers.episodes)
    scattered = {}
    for name, column in columns.items():
        codes = np.full(len(table), MISSING, column.codes.dtype)
        codes[rows] = column.codes[present]
        scattered[name] = column._replace(codes=codes)
    return scattered


def _build_table(selection: Selection, mask: Mask, columns: dict[str, CodedColumn]) -> ExportTable:
    table = selection.table
    study = table.study.name if table.study else None
    ids = table.ids[mask].tolist()
    cell_lists = [column.list_cells(mask) for column in columns.values()]

    def iter_rows() -> Iterator[Cells]:
        index_by_pk = {pk: index for index, pk in enumerate(ids)}
        for batch in iter_episode_cells(table.project, ids):
            for pk, cells in batch.items():
                index = index_by_pk[pk]
                yield (*cells[: len(KEY_COLUMNS)], study, *[column[index] for column in cell_lists])

    axes = {name: column.axis for name, column in columns.items() if column.axis}
    return ExportTable((*KEY_COLUMNS, "study", *columns), iter_rows(), axes)
