"""The rows that restore studies, with every field that isn't particular to one installation."""

import reprlib
from collections.abc import Iterable
from typing import Any, NamedTuple

import msgspec
import numpy as np
from django.db import connection, models
from django.db.models import QuerySet

from annotator.episodes.models import Episode
from annotator.labeling.axes import AnswersError
from annotator.labeling.models import (
    Adjudication,
    Assignment,
    Item,
    Label,
    Participant,
    Round,
    Rubric,
    Stratum,
    Study,
)
from annotator.modes.models import ModeAssignment, ModeSource
from annotator.projects.models import Project
from annotator.review.models import Diagnosis
from annotator.scoring.models import SplitAssignment, TuningEpisode
from annotator.transfer.bulk_writes import insert_with_defaults, update_latest_labels
from annotator.tuning.models import Experiment, ExperimentRow

Model = type[models.Model]
Record = dict[str, Any]
IdMap = dict[Model, dict[int, int]]  # a release's ids to this installation's


class RecordKind(NamedTuple):
    model: Model
    file: str
    lookup_prefix: str  # the ORM path from a row to its study, or to its episode

    def find_rows(self, project: Project) -> QuerySet[Any]:
        return self.model._default_manager.filter(
            **{f"{self.lookup_prefix}project": project}
        ).order_by("pk")


ASSIGNMENTS = RecordKind(Assignment, "restore/assignments.jsonl", "item__study__")
LABELS = RecordKind(Label, "restore/labels.jsonl", "assignment__item__study__")
# Each refers only to those before it.
STUDY_KINDS = [
    RecordKind(Study, "restore/studies.jsonl", ""),
    RecordKind(Round, "restore/rounds.jsonl", "study__"),
    RecordKind(Stratum, "restore/strata.jsonl", "study__"),
    RecordKind(Participant, "restore/participants.jsonl", "study__"),
    RecordKind(Item, "restore/items.jsonl", "study__"),
    ASSIGNMENTS,
    LABELS,
    RecordKind(Adjudication, "restore/adjudications.jsonl", "item__study__"),
    RecordKind(Experiment, "restore/experiments.jsonl", "study__"),
    RecordKind(ExperimentRow, "restore/experiment_rows.jsonl", "experiment__study__"),
]
EPISODE_KINDS = [
    RecordKind(Diagnosis, "restore/diagnoses.jsonl", "episode__"),
    RecordKind(TuningEpisode, "restore/tuning_episodes.jsonl", "episode__"),
    RecordKind(SplitAssignment, "restore/splits.jsonl", "episode__"),
    RecordKind(ModeAssignment, "restore/mode_assignments.jsonl", "episode__"),
]
MODE_SOURCES = RecordKind(ModeSource, "restore/mode_sources.jsonl", "")
ALL_KINDS = [*STUDY_KINDS, MODE_SOURCES, *EPISODE_KINDS]

# Accounts, cache versions, and the state of labelling that is under way.
_LOCAL_FIELDS = {
    "project",
    "user",
    "job",
    "cache_version",
    "key",
    "submission",
    "lease_expires_at",
    "next_item_position",
    "latest",
}
# The key in a release of each model field that was renamed after the format was fixed.
_RECORD_KEYS = {
    "is_holdout": "is_held_aside",
    "slot_index": "place",
    "slot_count": "places",
    "is_current": "stands",
}


def _list_portable_fields(model: Model) -> list[models.Field[Any, Any]]:
    return [field for field in model._meta.concrete_fields if field.name not in _LOCAL_FIELDS]


def _map_record_keys(model: Model) -> dict[str, models.Field[Any, Any]]:
    """Return the released fields of `model`, by their key in a record."""
    return {
        _RECORD_KEYS.get(field.attname, field.attname): field
        for field in _list_portable_fields(model)
    }


def dump_rows(rows: QuerySet[Any]) -> list[Record]:
    fields = _map_record_keys(rows.model)
    values = rows.values_list(*(field.attname for field in fields.values()))
    records = [dict(zip(fields, row, strict=True)) for row in values]
    if rows.model is Stratum:
        for record in records:
            record["frame"] = np.frombuffer(record["frame"], "<i8").tolist()
    elif rows.model is Assignment:
        # A lease isn't restored. With a slot, its assignment's late label would start to count.
        leased_ids = set(rows.filter(latest=None).values_list("pk", flat=True))
        records = [r | {"place": None} if r["id"] in leased_ids else r for r in records]
    return records


def restore_rows(project: Project, kind: RecordKind, records: Iterable[Record], ids: IdMap) -> None:
    """Insert `records`, and add their new primary keys to `ids`.

    The project has no rows of this kind yet, so the new keys are matched by insertion order.
    """
    records = list(records)
    fields = {key: f for key, f in _map_record_keys(kind.model).items() if not f.primary_key}
    local: dict[Model, Record] = {
        Study: {"project_id": project.pk},
        ModeSource: {"project_id": project.pk},
        Assignment: {"key": None},
    }
    rows = [
        {
            f.attname: _convert_value(f, record[key], ids)
            for key, f in fields.items()
            if key in record
        }
        | local.get(kind.model, {})
        for record in records
    ]
    insert_with_defaults(kind.model, rows)
    stored = kind.find_rows(project).values_list("pk", flat=True)
    ids[kind.model] = dict(zip((record["id"] for record in records), stored, strict=True))
    if kind.model is Label:
        assignments = Assignment.objects.filter(item__study__project=project)
        # A label that arrived after its slot was reassigned is stored, and doesn't count.
        update_latest_labels(assignments.exclude(slot_index=None, slot_count__isnull=False))


def _convert_value(field: models.Field[Any, Any], value: Any, ids: IdMap) -> Any:
    if value is None:
        return None
    if isinstance(field, models.ForeignKey):
        return ids[field.related_model][value]
    if field.name == "frame":  # an episode that was erased since the draw is no longer in it
        return np.array([ids[Episode][pk] for pk in value if pk in ids[Episode]], "<i8").tobytes()
    if field.name == "former_names":
        value = msgspec.convert(value, list[str])
    if field.name == "referred_axes":
        value = msgspec.convert(value, list[str])
    return field.get_db_prep_save(field.clean(value, None) if value else value, connection)


def check_restored_answers(project: Project) -> None:
    """Raise ValueError if a label or an adjudication has an answer that its rubric doesn't take."""
    for study in project.studies.select_related("rubric"):
        labels = Label.objects.filter(assignment__item__study=study)
        for rows in (labels, Adjudication.objects.filter(item__study=study)):
            for answers in rows.values_list("answers", flat=True).distinct():
                if not all(_is_valid_answer(study.rubric, *pair) for pair in answers.items()):
                    raise ValueError(f"{reprlib.repr(answers)} are not answers in {study.name}")


def _is_valid_answer(rubric: Rubric, key: str, answer: Any) -> bool:
    if (axis := rubric.axes_by_key.get(key)) is None:
        return False
    if axis.type == "text":  # placeholders may take it past the length limit
        return isinstance(answer, str)
    try:
        return bool(axis.clean_answer(answer) == answer)
    except AnswersError:
        return False
