"""Write batches of an import's episodes to their runs, and publish them."""

from collections.abc import Callable
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any, NamedTuple

import msgspec
from django.db import IntegrityError
from django.db.models import QuerySet

from annotator.core.database import (
    bulk_transaction,
    defer_maintenance,
    insert_rows,
    write_transaction,
)
from annotator.episodes.loading import load_packed
from annotator.episodes.metadata import build_metadata_columns
from annotator.episodes.models import (
    AgentContext,
    Episode,
    EpisodeMetadata,
    Import,
    Pack,
    Run,
    Transcript,
)
from annotator.episodes.runs import choose_default_run, find_predecessor_run, get_or_build_run
from annotator.episodes.staging import (
    mark_superseded,
    publish_import,
    renew_import_lease,
)
from annotator.episodes.summary import (
    build_summary_columns,
    compute_digest,
    compute_episode_digest,
    count_writes,
)
from annotator.episodes.superseding import find_superseded, is_continuation
from annotator.episodes.task_ids import TaskIdMatcher
from annotator.projects.models import Project
from evaluation import episode as core
from evaluation import packing
from evaluation.errors import InputError

MAX_WRITE_ATTEMPTS = 5
MAX_ID_LENGTH = 300


class EncodedEpisode(NamedTuple):
    episode: core.Episode
    steps: msgspec.Raw
    digest: str


@dataclass
class StoreResult:
    added: int = 0
    known: int = 0
    superseded_ids: list[int] = field(default_factory=list)
    task_id_changes: int = 0  # of known episodes
    unassembled: int = 0  # traces that have no step yet
    runs: list[Run] = field(default_factory=list)
    import_id: int = 0  # of the Import that holds the added episodes

    @property
    def superseded(self) -> int:
        return len(self.superseded_ids)


class EpisodeWriter:
    def __init__(
        self, staged: Import, default_name: str, pack: Pack | None, result: StoreResult
    ) -> None:
        self.staged, self.project = staged, staged.project
        self.default_name, self.pack = default_name, pack
        self.result = result
        result.import_id = staged.pk
        self.task_ids = TaskIdMatcher(self.project, staged.pk)
        self.has_conversations = self.has_named_run = False
        self.successor_keys: dict[str, str] = {}
        self.runs: dict[str | None, Run] = {}

    def write_runs(self, batch: list[EncodedEpisode], run_name: str | None) -> None:
        self.has_named_run = bool(run_name)
        for name, group in groupby(batch, key=lambda encoded: run_name or encoded.episode.run):
            run_batch = list(group)
            for remaining_attempts in reversed(range(MAX_WRITE_ATTEMPTS)):
                try:
                    self.write_batch(name, run_batch)
                    break
                except IntegrityError:  # an inline import has just stored one of its ids or its run
                    if not remaining_attempts:
                        raise
                    if not Run.objects.filter(pk=self.runs[name].pk, name=self.runs[name].name):
                        del self.runs[name]

    def publish_episodes(self, on_publish: Callable[[], None]) -> None:
        may_supersede = self.has_conversations or self.successor_keys
        has_named_run = self.has_named_run and not self.result.known
        superseded = (
            find_superseded(self.staged, self.successor_keys, has_named_run=has_named_run)
            if may_supersede
            else {}
        )
        with write_transaction():
            if self.result.added:
                publish_import(self.staged, superseded)
            elif superseded:
                mark_superseded(superseded)
                self.project.invalidate_episodes()
            self.task_ids.store_changes()
            self.result.task_id_changes = len(self.task_ids.changes)
            on_publish()
        self.result.superseded_ids = list(superseded)

    def write_batch(self, run_name: str | None, batch: list[EncodedEpisode]) -> None:
        sample = [encoded.episode for encoded in batch]
        _check_ids(sample)
        stored_rows = list(_find_stored_rows(self.project, [episode.id for episode in sample]))
        run = self._resolve_run(
            run_name, sample, stored_run_id=stored_rows[0].run_id if stored_rows else None
        )
        digests = {row.key: row.digest for row in stored_rows}
        batch = [self._assign_version_id(encoded, digests) for encoded in batch]
        for episode, _, _ in batch:
            self.successor_keys |= dict.fromkeys(episode.supersedes, episode.id)
        new = _filter_new_episodes(self.task_ids.omit_known(batch, digests), digests)
        if new:
            self._write_new_episodes(run, new)
        self.result.added += len(new)
        self.result.known += len(batch) - len(new)

    def _write_new_episodes(self, run: Run, new: list[EncodedEpisode]) -> None:
        episodes = [encoded.episode for encoded in new]
        self.has_conversations |= any(episode.conversation for episode in episodes)
        rows = [self._build_row(encoded, run) for encoded in new]
        packed = packing.pack_episodes(episodes, [encoded.steps for encoded in new])
        by_key = {episode.id: entry for episode, entry in zip(episodes, packed, strict=True)}
        metadata = {
            episode.id: build_metadata_columns(episode.metadata)
            for episode in episodes
            if episode.metadata
        }
        defer_maintenance()
        with bulk_transaction():
            renew_import_lease(self.staged)
            self._insert_batch(run, rows, by_key, metadata)
        if run not in self.result.runs:
            self.result.runs.append(run)

    def _resolve_run(
        self, name: str | None, sample: list[core.Episode], stored_run_id: int | None
    ) -> Run:
        """Return the run for `name`. If None, use the run of the file's stored episodes, if any."""
        if name not in self.runs:
            run_name = name or (stored_run_id and Run.objects.get(pk=stored_run_id).name)
            run_name = run_name or find_predecessor_run(self.project, sample, self.pack)
            get_run = get_or_build_run if run_name else choose_default_run
            self.runs[name] = get_run(
                self.project, run_name or self.default_name, sample, self.pack
            )
        return self.runs[name]

    def _assign_version_id(
        self, encoded: EncodedEpisode, digests: dict[str, str]
    ) -> EncodedEpisode:
        """Add a digest suffix to the id of `encoded` if another version of it has that id.

        The first stored version of a conversation keeps the source's id.
        """
        episode, steps, digest = encoded
        if not episode.conversation or digests.get(episode.id, digest) == digest:
            return encoded
        [row] = _find_stored_rows(self.project, [episode.id])
        first = load_packed([row.id])[row.id].unpack_episode()
        if not (is_continuation(episode, first) or is_continuation(first, episode)):
            return encoded
        # A new suffix ignores the task id, which an option of the import may have set.
        taskless = compute_episode_digest(msgspec.structs.replace(episode, task_id=None), steps)
        keys = [f"{episode.id[: MAX_ID_LENGTH - 9]}-{text[:8]}" for text in (digest, taskless)]
        digests.update((row.key, row.digest) for row in _find_stored_rows(self.project, keys))
        key = keys[0] if keys[0] in digests else keys[1]
        return encoded._replace(episode=msgspec.structs.replace(episode, id=key))

    def _build_row(self, encoded: EncodedEpisode, run: Run) -> dict[str, Any]:
        episode, _, digest = encoded
        columns = {"project_id": self.project.pk, "origin_id": self.staged.pk, "digest": digest}
        return columns | build_summary_columns(episode) | count_writes(episode, run.domain)

    def _insert_batch(
        self,
        run: Run,
        rows: list[dict[str, Any]],
        packed: dict[str, packing.PackedEpisode],
        metadata: dict[str, dict[str, str]],
    ) -> None:
        if run.pk is None:
            run.save()
        rows = [row | {"run_id": run.pk} for row in rows]
        inserted = insert_rows(Episode, rows, returning=("id", "key"))
        insert_rows(
            EpisodeMetadata,
            [{"episode_id": pk} | metadata[key] for pk, key in inserted if key in metadata],
        )
        context_ids = self._store_contexts({entry.agent_context for entry in packed.values()})
        insert_rows(
            Transcript,
            [
                {
                    "episode_id": pk,
                    "agent_context_id": context_ids[packed[key].agent_context],
                    "content": packed[key].content,
                }
                for pk, key in inserted
            ],
        )

    def _store_contexts(self, contents: set[bytes]) -> dict[bytes, int]:
        """Return the primary key of each of `contents`, inserting those that are new."""
        by_digest = {compute_digest(content): content for content in contents}
        stored = AgentContext.objects.filter(project=self.project, digest__in=by_digest)
        ids = dict(stored.values_list("digest", "pk"))
        new_rows = [
            {"project_id": self.project.pk, "digest": digest, "content": content}
            for digest, content in by_digest.items()
            if digest not in ids
        ]
        ids.update(insert_rows(AgentContext, new_rows, returning=("digest", "id")))
        return {content: ids[digest] for digest, content in by_digest.items()}


def _find_stored_rows(project: Project, keys: list[str]) -> QuerySet[Episode, Any]:
    rows = Episode.including_hidden.filter(project=project, key__in=keys)
    return rows.values_list("id", "key", "digest", "run_id", named=True)


def _check_ids(batch: list[core.Episode]) -> None:
    for episode in batch:
        if not 0 < len(episode.id) <= MAX_ID_LENGTH or not episode.id.isprintable():
            raise InputError(
                f"{episode.id[:60]!r} can't be an episode's id, which needs between 1 and"
                f" {MAX_ID_LENGTH} printable characters."
            )


def _filter_new_episodes(
    batch: list[EncodedEpisode], digests: dict[str, str]
) -> list[EncodedEpisode]:
    new_episodes = []
    for encoded in batch:
        episode, _, digest = encoded
        if episode.id not in digests:
            digests[episode.id] = digest
            new_episodes.append(encoded)
        elif digests[episode.id] != digest:
            raise InputError(
                f"The id {episode.id} already belongs to an episode with other content."
                " Episodes are never overwritten, so nothing from this file was stored."
            )
    return new_episodes
