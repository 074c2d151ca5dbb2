"""Redact exports and releases. Text about an episode gets the placeholders of that episode."""

from collections.abc import Iterator
from functools import lru_cache
from typing import Any, NamedTuple

import msgspec
from django.utils.crypto import salted_hmac
from msgspec.structs import replace

from annotator.episodes.loading import load_packed
from annotator.labeling.axes import Axis
from annotator.projects.models import Project
from annotator.transfer.export_tables import Cells, ExportTable
from evaluation.episode import Episode
from evaluation.redaction import Redaction, Redactor
from evaluation.redaction.config import Level
from evaluation.verdict import Outcome

# Columns of names that the project's members chose, and that other tables join on.
_NAME_COLUMNS = {
    *("run", "domain", "model", "study", "stratum", "annotator", "adjudicator"),
    *("evaluator", "version"),
}


class _LoadedEpisode(NamedTuple):
    redactor: Redactor
    redacted: Episode


class ExportRedactor:
    def __init__(self, project: Project, redaction: Redaction) -> None:
        self.is_enabled = redaction.level != "off"
        self._redaction = redaction
        self._ids = dict(project.episodes.values_list("key", "pk")) if self.is_enabled else {}
        # By primary key: the exported id and task id, so that a table of counts loads no episode.
        self._identifiers: dict[int, tuple[str, str | None]] = {}
        self._load_episode = lru_cache(maxsize=64)(self._load_uncached)

    def redact_episode(self, episode_id: int, episode: Episode) -> Episode:
        """Return the redacted form of `episode`, the stored episode with that primary key."""
        if not self.is_enabled:
            return episode
        redacted = self._load_episode(episode_id).redacted
        return replace(redacted, supersedes=list(map(self.redact_key, episode.supersedes)))

    def redact_key(self, key: str) -> str:
        """Return the exported id of the episode `key`."""
        if not self.is_enabled:
            return key
        return self._get_identifiers(self._ids[key])[0] if key in self._ids else _hash_id(key)

    def redact_value(self, episode_id: int | None, value: Any) -> Any:
        """Redact `value`, which is about the episode `episode_id`, or about none."""
        if not self.is_enabled or not _may_hold_text(value):
            return value
        if episode_id is None:
            return Redactor(Episode("", []), self._redaction).redact_value(value)
        return self._load_episode(episode_id).redactor.redact_value(value)

    def redact_answer(self, episode_id: int | None, axis: Axis, answer: Any) -> Any:
        """Redact `answer` if it is free text. Options are the rubric's, and must stay valid."""
        return self.redact_value(episode_id, answer) if axis.type == "text" else answer

    def redact_table(self, table: ExportTable) -> ExportTable:
        """Return `table` with its text redacted, if its rows are about episodes."""
        if not self.is_enabled or "episode" not in table.columns:
            return table
        return table._replace(rows=self._iter_redacted_rows(table))

    def _iter_redacted_rows(self, table: ExportTable) -> Iterator[Cells]:
        key_index = table.columns.index("episode")
        for row in table.rows:
            episode_id = self._ids[row[key_index]]
            yield [
                self._redact_cell(episode_id, table, column, cell) if cell else cell
                for column, cell in zip(table.columns, row, strict=True)
            ]

    def _redact_cell(self, episode_id: int, table: ExportTable, column: str, cell: Any) -> Any:
        if axis := table.answer_columns.get(column):
            return self.redact_answer(episode_id, axis, cell)
        match column:
            case "episode" | "superseded_by":
                return self.redact_key(cell)
            case "task_id":
                return self._get_identifiers(episode_id)[1]
            case "content":
                episode = self.redact_episode(episode_id, msgspec.json.decode(cell, type=Episode))
                return msgspec.json.encode(episode).decode()
        return cell if column in _NAME_COLUMNS else self.redact_value(episode_id, cell)

    def _get_identifiers(self, episode_id: int) -> tuple[str, str | None]:
        if episode_id not in self._identifiers:
            self._load_episode(episode_id)
        return self._identifiers[episode_id]

    def _load_uncached(self, episode_id: int) -> _LoadedEpisode:
        episode = load_packed([episode_id])[episode_id].unpack_episode()
        redactor = Redactor(episode, self._redaction)
        redacted = redactor.redact_episode(episode)
        # Placeholders repeat between episodes, so an identifier gets a hash instead.
        for name in ("id", "task_id", "conversation"):
            value = getattr(episode, name)
            is_sensitive = redactor.redact_value(value) != value
            redacted = replace(redacted, **{name: _hash_id(value) if is_sensitive else value})
        self._identifiers[episode_id] = (redacted.id, redacted.task_id)
        return _LoadedEpisode(redactor, redacted)


def describe_level(level: Level) -> str:
    """Return the end of an export's entry in the audit log."""
    return "" if level == "off" else f", redacted at the level {level}"


def _may_hold_text(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_may_hold_text, value.values()))
    if isinstance(value, list):
        return any(map(_may_hold_text, value))
    return isinstance(value, str) and bool(value) and value not in Outcome


def _hash_id(identifier: str) -> str:
    """Return a keyed hash of `identifier`, which is the same in all exports of an installation."""
    return f"redacted-{salted_hmac('export', identifier, algorithm='sha256').hexdigest()[:20]}"
