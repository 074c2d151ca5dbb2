"""Import a table of labels atomically.

They join the study `imported` unless the user or the file names another, so that two people's files
can be compared. A study that is labelled here accepts none: its sample would not be random.
"""

import json
from collections import defaultdict
from contextlib import nullcontext
from functools import cache
from itertools import batched
from pathlib import Path

from django.utils.text import slugify

from annotator.core.cache import invalidate_cache
from annotator.core.database import replace_nul, write_transaction
from annotator.core.formatting import format_quantity
from annotator.labeling.axes import Answer, Answers, Axis, fold_option
from annotator.labeling.models import (
    Adjudication,
    Assignment,
    Item,
    Label,
    Participant,
    Rubric,
    Study,
)
from annotator.labeling.rubrics import get_current_rubric
from annotator.projects.models import Project
from annotator.transfer.answer_cells import MISSING_VALUES, parse_answer
from annotator.transfer.bulk_writes import insert_with_defaults, update_latest_labels
from annotator.transfer.import_summary import (
    COMMAND_LINE,
    ImportOrigin,
    ImportSummary,
    record_import,
)
from annotator.transfer.label_changes import (
    LabelChange,
    LabelContent,
    LabelKey,
    LabelRow,
    StudyRows,
    plan_label_changes,
)
from annotator.transfer.options import ImportOptions
from annotator.transfer.table_import import open_table, process_rows, require_any_column
from evaluation.errors import InputError
from evaluation.tables.cells import parse_steps
from evaluation.tables.table import CellError, Row, Table, normalize_header, quote_cell

DEFAULT_STUDY = "imported"
COLUMNS = ("study", "annotator", "note", "steps")
MAX_ANNOTATOR_LENGTH, MAX_STUDY_LENGTH = 150, 80


def import_labels(
    project: Project, path: Path, options: ImportOptions, origin: ImportOrigin = COMMAND_LINE
) -> ImportSummary:
    rows_by_study, notes = _read_label_rows(project, path, options)
    summary = ImportSummary("label", notes=notes, is_preview=options.preview)
    with nullcontext() if options.preview else write_transaction():
        if not options.preview:
            project.lock_row()
        for name, rows in rows_by_study.items():
            study = project.studies.select_related("rubric").filter(name=name).first()
            rubric = study.rubric if study else get_current_rubric(project)
            changes = plan_label_changes(
                study, name, rows, summary, rubric=rubric, replace=options.replace
            )
            if changes and not options.preview:
                study = study or project.studies.create(
                    name=name, kind=Study.Kind.IMPORTED, rubric=rubric
                )
                store_labels(study, changes)
        if not options.preview:
            record_import(project, origin, path.name, summary)
    return summary


def list_annotators(project: Project, path: Path, options: ImportOptions) -> list[str]:
    """Return a description of each annotator and study that the file has rows of."""
    rows_by_study, _ = _read_label_rows(project, path, options)
    return [
        f"{fold_option(name)} in the study {study}"
        for study, rows in rows_by_study.items()
        for name in rows.annotators
    ]


def _read_label_rows(
    project: Project, path: Path, options: ImportOptions
) -> tuple[dict[str, StudyRows], list[str]]:
    """Return the file's rows by study name, and notes for the user."""
    default_rubric = get_current_rubric(project)
    all_axes = [axis for rubric in project.rubrics.order_by("-version") for axis in rubric.axes]
    axes = list(dict.fromkeys(axis["key"] for axis in all_axes))
    aliases = {"notes": "note", "marked_steps": "steps"}
    aliases |= {normalize_header(axis["title"]): axis["key"] for axis in all_axes}
    table = open_table(path, options, (*COLUMNS, *axes), aliases)
    key_columns = {"episode", "task_id", "run", "trial"}.intersection(table.columns)
    if not options.key and key_columns and key_columns <= {"run", "trial"}:
        # Nothing else could find the episodes, so `task` is their task and not the axis.
        table.rename_column("task", "task_id")
    require_any_column(table, *axes)
    if not options.rater:
        require_any_column(table, "annotator")
    rubrics = {study.name: study.rubric for study in project.studies.select_related("rubric")}
    rows_by_study: dict[str, StudyRows] = defaultdict(StudyRows)
    anonymous_rows: list[Row] = []
    annotators = _AnnotatorResolver(project, options)
    get_step_counts = cache(lambda: dict(project.episodes.values_list("pk", "steps")))

    def add_row(row: Row, episode: int) -> None:
        study = _normalize_study_name(options.study or row.get_text("study") or DEFAULT_STUDY)
        rubric = rubrics.get(study, default_rubric)
        answers = _parse_answers(row, table, axes, rubric, options)
        if not (answers or options.rater or row.get_text("annotator")):
            anonymous_rows.append(row)
            return
        steps = sorted(set(parse_steps(row, "steps")))
        if steps and not 1 <= steps[0] <= steps[-1] <= (last := get_step_counts()[episode]):
            cause = (
                f"{quote_cell(row.get_text('steps'))} is outside this episode's steps, 1 to {last}."
            )
            raise CellError(row, "steps", cause)
        note = replace_nul(row.cells.get("note", ""))
        name = annotators.resolve_name(row)
        rows_by_study[study].add_row(
            (episode, name), LabelRow(row, LabelContent(answers, note, steps))
        )

    notes = process_rows(project, table, options, add_row, used_columns=(*COLUMNS, *axes))
    if anonymous_rows:
        notes.append(
            f"Left out {format_quantity(len(anonymous_rows), 'row')} with no annotator or answer."
        )
    if options.replace and options.rater and not table.rows:
        study = _normalize_study_name(options.study or DEFAULT_STUDY)
        rows_by_study[study].annotators.add(annotators.resolve_name(Row(0, {})))
    return rows_by_study, notes


def _normalize_study_name(raw_name: str) -> str:
    is_slug = raw_name.isascii() and raw_name.replace("-", "a").replace("_", "a").isalnum()
    if name := (raw_name if is_slug else slugify(raw_name))[:MAX_STUDY_LENGTH]:
        return name
    raise InputError(f"{quote_cell(raw_name)} can't name a study, which needs letters or digits.")


class _AnnotatorResolver:
    """Resolves Zoë, zoë and ZOË, in any Unicode form, to the first spelling that was seen."""

    def __init__(self, project: Project, options: ImportOptions) -> None:
        self.options = options
        participants = Participant.objects.filter(study__project=project).order_by("-pk")
        names = list(participants.values_list("name", flat=True))
        self.stored_names = set(names)
        self.spellings = {fold_option(name): name for name in names}

    def resolve_name(self, row: Row) -> str:
        name = replace_nul(self.options.rater or self.options.map_name(row.get_text("annotator")))
        if not 0 < len(name) <= MAX_ANNOTATOR_LENGTH:
            raise CellError(
                row, "annotator", f"A name needs 1 to {MAX_ANNOTATOR_LENGTH} characters."
            )
        return (
            name
            if name in self.stored_names
            else self.spellings.setdefault(fold_option(name), name)
        )


def _parse_answers(
    row: Row, table: Table, keys: list[str], rubric: Rubric, options: ImportOptions
) -> Answers:
    answers = {}
    for key in filter(row.get_text, keys):
        if (axis := rubric.axes_by_key.get(key)) is None:
            cause = f"The study's rubric has no axis {key}. It is version {rubric.version}."
            raise CellError(row, key, f"{cause} For the newest, import into a new study.")
        if (answer := parse_answer(row, table, axis, options)) is not None:
            answers[key] = answer

    def is_placeholder(axis: Axis, answer: Answer) -> bool:
        """Return whether `answer` only says that `axis` was not asked, as n/a does."""
        return not axis.is_asked(answers) and str(answer).casefold() in MISSING_VALUES

    return {
        key: answer
        for key, answer in answers.items()
        if not is_placeholder(rubric.axes_by_key[key], answer)
    }


def store_labels(study: Study, changes: dict[LabelKey, LabelChange]) -> None:
    """Append each change as a label. One with no answers records a withdrawal."""
    names = dict.fromkeys(name for _, name in changes)
    participant_ids = {name: study.participants.get_or_create(name=name)[0].pk for name in names}
    items = _ensure_items(study, [episode for episode, _ in changes])
    by_ids = {
        (items[episode], participant_ids[name]): change
        for (episode, name), change in changes.items()
    }
    assignments = _ensure_assignments(study, list(by_ids))
    rows = [
        {
            "assignment_id": assignments[ids],
            "answers": json.dumps(content.answers),
            "note": content.note,
            "steps": json.dumps(content.steps),
        }
        for ids, (content, _) in by_ids.items()
    ]
    insert_with_defaults(Label, rows)
    for batch in batched(by_ids, 5000):
        update_latest_labels(Assignment.objects.filter(pk__in=[assignments[ids] for ids in batch]))
        reopened = [
            item for item, participant in batch if by_ids[item, participant].has_new_answers
        ]
        Adjudication.objects.filter(item__in=reopened).update(is_current=False)
    invalidate_cache(study)


def _ensure_items(study: Study, episodes: list[int]) -> dict[int, int]:
    known = dict(study.items.values_list("episode", "position"))
    new = [episode for episode in dict.fromkeys(episodes) if episode not in known]
    numbered = enumerate(new, start=max(known.values(), default=-1) + 1)
    insert_with_defaults(
        Item,
        [
            {"study_id": study.pk, "episode_id": pk, "position": position}
            for position, pk in numbered
        ],
    )
    return dict(study.items.values_list("episode", "pk"))


def _ensure_assignments(study: Study, keys: list[tuple[int, int]]) -> dict[tuple[int, int], int]:
    def load_ids() -> dict[tuple[int, int], int]:
        rows = Assignment.objects.filter(item__study=study).values_list("item", "participant", "pk")
        return {(item, participant): pk for item, participant, pk in rows}

    known = load_ids()
    new = [key for key in keys if key not in known]
    rows = [
        {"item_id": item, "participant_id": participant, "key": None} for item, participant in new
    ]
    insert_with_defaults(Assignment, rows)
    return load_ids()
