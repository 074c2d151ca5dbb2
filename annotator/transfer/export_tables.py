"""The tables that can be exported, each as its columns and a stream of rows."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from itertools import batched
from typing import Any, NamedTuple

import msgspec
from django.db.models import Exists, OuterRef, QuerySet

from annotator.episodes.models import Episode, Run
from annotator.labeling.axes import Axis
from annotator.labeling.models import Assignment, Participant, Study
from annotator.labeling.rubrics import DEFAULT_AXES
from annotator.modes.exporting import load_mode_names
from annotator.projects.models import Project
from annotator.raters.selection import Selection
from annotator.scoring.models import Verdict
from annotator.scoring.versions import list_versions
from evaluation import verdict as core

BATCH_SIZE = 2000

KEY_COLUMNS = ("episode", "run", "domain", "task_id", "trial")
COUNT_COLUMNS = ("tool_calls", "committed_writes", "failed_writes")
EPISODE_COLUMNS = (
    *(*KEY_COLUMNS, *COUNT_COLUMNS),
    *("model", "termination", "superseded_by", "incomplete"),
)
VERDICT_COLUMNS = (
    *(*KEY_COLUMNS, "evaluator", "version", "repeat", "verdict", "finding", "reason", "steps"),
    *(*core.Usage.__struct_fields__, "details"),
)

Cells = Sequence[Any]

_verdict_decoder = msgspec.json.Decoder(core.Verdict)
_NO_USAGE = (None,) * len(core.Usage.__struct_fields__)


class ExportTable(NamedTuple):
    columns: Sequence[str]
    rows: Iterator[Cells]
    answer_columns: Mapping[str, Axis] = {}  # the axis of each column that holds people's answers

    def spell_empty_answers(self) -> ExportTable:
        """Return the table for CSV or xlsx, where an empty list would read as no answer."""
        indexes = {
            self.columns.index(name) for name, axis in self.answer_columns.items() if axis.multiple
        }
        rows = (
            ["[]" if index in indexes and cell == [] else cell for index, cell in enumerate(row)]
            for row in self.rows
        )
        return self._replace(rows=rows) if indexes else self


def iter_episode_cells(project: Project, ids: Sequence[int]) -> Iterator[dict[int, Cells]]:
    """Yield, a batch at a time, each episode's EPISODE_COLUMNS by primary key."""
    runs: dict[int, Run] = {}
    fields = (
        "pk",
        "key",
        "run",
        "task_id",
        "trial",
        *COUNT_COLUMNS,
        "termination",
        "superseded_by__key",
        "incomplete",
    )
    for batch in batched(ids, BATCH_SIZE):
        rows = Episode.objects.filter(pk__in=batch).order_by("pk").values_list(*fields)
        if new_run_ids := {row[2] for row in rows} - runs.keys():
            runs |= project.runs.prefetch_related("pack").in_bulk(new_run_ids)
        yield {
            pk: (
                *(key, runs[run].name, runs[run].domain_name or None, task or None, *numbers),
                *(runs[run].model or None, termination or None, successor_key),
                reasons and reasons.replace("\n", " "),
            )
            for pk, key, run, task, *numbers, termination, successor_key, reasons in rows
        }


def build_episodes_table(selection: Selection) -> ExportTable:
    mode_columns = load_mode_names(selection)
    rows = (
        (*cells, *("; ".join(names.get(pk, ())) or None for names in mode_columns.values()))
        for batch in iter_episode_cells(selection.table.project, selection.ids.tolist())
        for pk, cells in batch.items()
    )
    return ExportTable((*EPISODE_COLUMNS, *mode_columns), rows)


def build_verdicts_table(project: Project, ids: Sequence[int]) -> ExportTable:
    """Tabulate the verdicts of every version and repeat on the episodes `ids`."""
    versions = load_version_cells(project)

    def iter_rows() -> Iterator[Cells]:
        for batch in iter_episode_cells(project, ids):
            stored = Verdict.objects.filter(episode__in=list(batch))
            fields = stored.values_list("episode", "version", "repeat", "content")
            for episode, version, repeat, content in sorted(fields, key=lambda row: row[:3]):
                if version in versions:
                    key_cells = batch[episode][: len(KEY_COLUMNS)]
                    yield (*key_cells, *versions[version], repeat, *decode_verdict_cells(content))

    return ExportTable(VERDICT_COLUMNS, iter_rows())


def load_version_cells(project: Project) -> dict[int, Cells]:
    return {
        version.pk: (version.evaluator.name, version.name) for version in list_versions(project)
    }


def decode_verdict_cells(content: bytes | memoryview) -> Cells:
    verdict = _verdict_decoder.decode(content)
    usage = msgspec.structs.astuple(verdict.usage) if verdict.usage else _NO_USAGE
    return (
        verdict.outcome.value,
        verdict.finding,
        verdict.reason,
        verdict.steps,
        *usage,
        verdict.details,
    )


def list_label_axes(project: Project) -> dict[str, Axis]:
    """Return the axes of every rubric version by key, each with the type that its labels have."""
    has_study = Exists(Study.objects.filter(rubric=OuterRef("pk")))
    rubrics = project.rubrics.annotate(has_study=has_study).order_by("version")
    axes = {fields["key"]: Axis(**fields) for fields in DEFAULT_AXES}
    for rubric in rubrics:
        axes |= rubric.axes_by_key if rubric.has_study else rubric.axes_by_key | axes
    return axes


def find_counted_labels(project: Project, study: Study | None) -> QuerySet[Assignment]:
    """Return the labelled assignments of `study`, or of all, except excluded participants'."""
    participants = Participant.objects.filter(study__project=project, excluded_reason="")
    participants = participants.filter(study=study) if study else participants
    return Assignment.objects.filter(participant__in=participants, latest__isnull=False)


def list_label_columns(axes: Collection[str]) -> Sequence[str]:
    return ("episode", "study", "annotator", *axes, "note", "steps")


def iter_label_cells(
    assignments: QuerySet[Assignment], axes: Collection[str], key_field: str
) -> Iterator[tuple[int, Cells]]:
    """Yield each assignment's `key_field` and the cells of its latest label."""
    key_fields = ("item__episode__key", "item__study__name", "participant__name")
    for key, *cells, answers, note, steps in assignments.values_list(
        key_field, *key_fields, "latest__answers", "latest__note", "latest__steps"
    ):
        yield key, (*cells, *map(answers.get, axes), note, steps)


def build_labels_table(project: Project, ids: Sequence[int], study: Study | None) -> ExportTable:
    axes, selected_ids = list_label_axes(project), set(ids)
    assignments = find_counted_labels(project, study).order_by(
        "item__study", "item__episode", "participant"
    )
    rows = iter_label_cells(assignments, axes, key_field="item__episode")
    return ExportTable(
        list_label_columns(axes),
        (cells for episode, cells in rows if episode in selected_ids),
        axes,
    )
