"""What a release needs for redaction: its records' text, its settings, and episode relations.

Redaction can make two trials' scenarios differ, or an episode no longer extend its earlier form.
A redacted release therefore states those relations, and restoring it applies them.
"""

from collections.abc import Collection, Iterable, Mapping
from typing import Any

import msgspec

from annotator.episodes.models import Episode
from annotator.labeling.axes import Axis
from annotator.labeling.models import Assignment, Item
from annotator.modes.models import ModeAssignment, ModeSource
from annotator.projects.models import Project, User
from annotator.projects.redaction import load_redaction, save_redaction
from annotator.transfer.export_redaction import ExportRedactor
from annotator.transfer.release.records import Model, Record, RecordKind
from evaluation.redaction.config import LEVELS, Level, Redaction

RELATIONS_FILE = "restore/relations.jsonl"

_TEXT_FIELDS = {"note", "reason", "skip_reason", "comment", "where", "excluded_reason"}
_MODE_TEXT_FIELDS: dict[Model, tuple[str, ...]] = {
    ModeSource: ("original_name", "name", "former_names", "description"),
    ModeAssignment: ("tools",),
}
MAX_CAUSE_LENGTH = 80


class RecordRedactor:
    """Redacts the records of a release, which must come in the order of STUDY_KINDS."""

    def __init__(self, redactor: ExportRedactor, axes: Mapping[str, Axis]) -> None:
        self._redactor, self._axes = redactor, axes
        self._episode_ids: dict[str, dict[int, int]] = {"item_id": {}, "assignment_id": {}}

    def redact_record(self, kind: RecordKind, record: Record) -> None:
        episode_id = record.get("episode_id")
        for key, episode_ids in self._episode_ids.items():
            if key in record:
                episode_id = episode_ids[record[key]]
        if kind.model in (Item, Assignment) and episode_id:
            self._episode_ids[f"{kind.model._meta.model_name}_id"][record["id"]] = episode_id
        for key in _TEXT_FIELDS & record.keys():
            record[key] = self._redactor.redact_value(episode_id, record[key])
        for key, answer in record.get("answers", {}).items():
            record["answers"][key] = self._redactor.redact_answer(
                episode_id, self._axes[key], answer
            )
        for key in _MODE_TEXT_FIELDS.get(kind.model, ()):
            record[key] = self._redactor.redact_value(episode_id, record[key])
        if "cause" in record:
            cause = self._redactor.redact_value(episode_id, record["cause"])
            record["cause"] = cause[:MAX_CAUSE_LENGTH]


def choose_level(project: Project, level: Level | None) -> Level:
    """Return `level`, or by default `personal` in a project that is set to it, else `off`."""
    return level or ("personal" if project.redaction.level == "personal" else "off")


def build_header_fields(project: Project, level: Level) -> dict[str, Any]:
    """Return the release's level, and the settings for the project that restores it.

    A redacted release omits the added patterns, which may spell out sensitive values.
    """
    redaction = project.redaction
    settings = redaction if level == "off" else Redaction(redaction.level, redaction.fields)
    return {"redacted": level, "redaction": settings}


def restore_settings(project: Project, user: User | None, header: Mapping[str, Any]) -> None:
    """Make `project` redact at least what the released project did."""
    if "redaction" not in header:
        return
    released, current = msgspec.convert(header["redaction"], Redaction), load_redaction(project.pk)
    level = max(released.level, current.level, key=LEVELS.index)
    merged = Redaction(
        level, current.fields + released.fields, current.patterns + released.patterns
    )
    save_redaction(project, merged, by=user)


def dump_relations(project: Project, ids: Collection[int]) -> list[Record]:
    """Return each episode's successor, and a number that its scenario's trials share."""
    numbers = {"": 0}
    rows = project.episodes.order_by("pk").values_list("pk", "scenario_digest", "superseded_by")
    return [
        {
            "episode_id": pk,
            "scenario": numbers.setdefault(digest, len(numbers)),
            "superseded_by_id": successor_id if successor_id in ids else None,
        }
        for pk, digest, successor_id in rows
        if pk in ids
    ]


def restore_relations(project: Project, records: Iterable[Record], ids: Mapping[int, int]) -> None:
    """Apply the `records` of `dump_relations`. `ids` maps the release's episode ids to ours."""
    rows = [
        Episode(
            pk=ids[record["episode_id"]],
            scenario_digest=str(int(record["scenario"]) or "")[:16],
            superseded_by_id=record["superseded_by_id"] and ids[record["superseded_by_id"]],
        )
        for record in records
    ]
    if rows:
        Episode.including_hidden.bulk_update(rows, ["scenario_digest", "superseded_by"], 200)
        project.invalidate_episodes()
