"""The tables of a release that are for people and their data tools. Every column is flat."""

import json
from collections.abc import Callable, Iterator, Sequence
from itertools import batched
from typing import Any

import msgspec

from annotator.episodes.loading import load_episodes
from annotator.labeling.answers import load_study_answers
from annotator.labeling.models import Adjudication, Study
from annotator.projects.models import Project
from annotator.raters.frames import OUTSIDE_FRAME, StudyFrame
from annotator.raters.table import RaterTable
from annotator.scoring.versions import get_current_versions, get_version_status, list_versions
from annotator.transfer import export_tables
from annotator.transfer.export_raters import build_human_columns
from annotator.transfer.export_tables import Cells, ExportTable


class DatasetBuilder:
    def __init__(
        self, project: Project, ids: list[int], studies: list[Study], alias: Callable[[str], str]
    ) -> None:
        self.project, self.ids, self.studies, self.alias = project, ids, studies, alias
        self.axes = export_tables.list_label_axes(project)
        self.human_axes = {key: axis for key, axis in self.axes.items() if axis.type != "text"}
        self.keys = dict(project.episodes.values_list("pk", "key"))
        self.answers = {study: load_study_answers(study) for study in studies}

    def build_tables(self) -> dict[str, ExportTable]:
        verdicts = export_tables.build_verdicts_table(self.project, self.ids)
        # An axis may have the name of another column of `adjudications`.
        decided_axes = {
            f"answer.{key}" if key in ("adjudicator", "reason") else key: axis
            for key, axis in self.human_axes.items()
        }
        adjudication_columns = ("episode", "study", "adjudicator", *decided_axes, "reason")
        return {
            "labels": ExportTable(
                export_tables.list_label_columns(self.axes), self._iter_labels(), self.axes
            ),
            "episodes": ExportTable(
                ("id", *export_tables.EPISODE_COLUMNS, "content"), self._iter_episodes()
            ),
            "verdicts": ExportTable(verdicts.columns, map(_flatten_cells, verdicts.rows)),
            "human_verdicts": ExportTable(
                ("episode", "study", *self.human_axes), self._iter_human_verdicts(), self.human_axes
            ),
            "adjudications": ExportTable(
                adjudication_columns, self._iter_adjudications(), decided_axes
            ),
            "samples": ExportTable(
                (
                    "episode",
                    "study",
                    "rubric",
                    "stratum",
                    "stratum_size",
                    "weight",
                    "round",
                    "stratum_round",
                ),
                self._iter_samples(),
            ),
            "rubrics": ExportTable(("id", "rubric", "axes", "guidance"), self._iter_rubrics()),
            "evaluators": ExportTable(
                ("id", "evaluator", "kind", "version", "spec", "status", "version_id"),
                self._iter_evaluators(),
            ),
        }

    def _iter_episodes(self) -> Iterator[Cells]:
        for cells in export_tables.iter_episode_cells(self.project, self.ids):
            for batch in batched(cells, 50):
                for row, episode in load_episodes(batch):
                    yield (row.pk, *cells[row.pk], msgspec.json.encode(episode).decode())

    def _iter_labels(self) -> Iterator[Cells]:
        for study in self.studies:
            table = export_tables.build_labels_table(self.project, self.ids, study)
            for key, name, person, *rest in table.rows:
                yield _flatten_cells((key, name, self.alias(person), *rest))

    def _iter_human_verdicts(self) -> Iterator[Cells]:
        for study, answers in self.answers.items():
            columns = build_human_columns(study, answers)
            cell_lists = {
                key: column.list_cells(answers.complete) for key, column in columns.items()
            }
            for index, episode in enumerate(answers.episodes[answers.complete].tolist()):
                cells = (
                    cell_lists[key][index] if key in columns else None for key in self.human_axes
                )
                # A scale's points are text, since the column can also hold `conflict`.
                texts = (str(cell) if isinstance(cell, int) else cell for cell in cells)
                yield _flatten_cells((self.keys[episode], study.name, *texts))

    def _iter_adjudications(self) -> Iterator[Cells]:
        current = Adjudication.objects.filter(item__study__in=self.studies, is_current=True)
        fields = ("item__episode__key", "item__study__name", "adjudicator", "answers", "reason")
        for key, study, person, answers, reason in current.order_by("pk").values_list(*fields):
            cells = map(answers.get, self.human_axes)
            yield _flatten_cells((key, study, self.alias(person), *cells, reason))

    def _iter_samples(self) -> Iterator[Cells]:
        for study in self.studies:
            frame = StudyFrame(RaterTable(self.project, study))
            answers, strata = frame.answers, frame.item_strata.tolist()
            label_counts = frame.count_by_stratum(frame.item_strata[answers.complete])
            is_counted = frame.find_counted()
            rows = zip(
                answers.episodes,
                answers.round_numbers.tolist(),
                answers.complete,
                strata,
                strict=True,
            )
            for episode, round_number, is_complete, index in rows:
                key_cells = (self.keys[episode], study.name, study.rubric.version)
                if index == OUTSIDE_FRAME:
                    yield (*key_cells, None, None, None, round_number, None)
                    continue
                stratum, size = frame.records[index], int(frame.sizes[index])
                weight = (
                    size / int(label_counts[index]) if is_complete and is_counted[index] else None
                )
                yield (*key_cells, stratum.name, size, weight, round_number, stratum.round_number)

    def _iter_rubrics(self) -> Iterator[Cells]:
        for rubric in self.project.rubrics.order_by("version"):
            yield _flatten_cells((rubric.pk, rubric.version, rubric.axes, rubric.guidance))

    def _iter_evaluators(self) -> Iterator[Cells]:
        current = get_current_versions(self.project)
        for version in list_versions(self.project):
            evaluator, status = version.evaluator, get_version_status(version, current)
            names = evaluator.name, evaluator.kind, version.name
            yield _flatten_cells((evaluator.pk, *names, version.spec, status, version.pk))


def _flatten_cells(cells: Sequence[Any]) -> Cells:
    """Encode nested cells as JSON text, since Arrow needs one type per column."""
    return [
        json.dumps(cell, ensure_ascii=False) if isinstance(cell, dict | list) else cell
        for cell in cells
    ]
