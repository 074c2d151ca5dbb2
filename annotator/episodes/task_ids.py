"""Change stored episodes' task ids, which group episodes and enter no verdict or label.

A row keeps its digest, which identifies it in backups and suites.
"""

from collections.abc import Mapping
from itertools import batched

from msgspec.structs import replace

from annotator.core.database import replace_nul
from annotator.episodes.loading import LOAD_BATCH_SIZE, load_packed
from annotator.episodes.models import Episode, Transcript
from annotator.episodes.summary import compute_episode_digest
from annotator.projects.models import Project
from evaluation import episode as core
from evaluation.packing import encode_steps, pack_episode


class TaskIdMatcher:
    """Recognises episodes that are stored with another task id, for one import."""

    def __init__(self, project: Project, import_id: int) -> None:
        self.project, self.import_id = project, import_id
        self.replaces_task_ids = False  # else another task id is a conflict
        self.changes: dict[int, str] = {}  # the new task id, by primary key

    def omit_known[T: tuple[core.Episode, object, str]](
        self, batch: list[T], stored_digests: Mapping[str, str]
    ) -> list[T]:
        """Return `batch` without the episodes that are stored apart from their task ids.

        Each element is an episode, its encoded steps and its digest.
        """
        keys = [
            episode.id
            for episode, _, digest in batch
            if episode.id in stored_digests
            and (self.replaces_task_ids or stored_digests[episode.id] != digest)
        ]
        if not keys:
            return batch
        rows = self.project.episodes.filter(key__in=keys).exclude(origin=self.import_id)
        ids = dict(rows.values_list("key", "pk"))
        packed = load_packed(list(ids.values()))

        def is_known(episode: core.Episode, digest: str) -> bool:
            if (pk := ids.get(episode.id)) is None or pk not in packed:
                return False
            stored, task_id = packed[pk].unpack_episode(), episode.task_id
            if digest != compute_episode_digest(
                replace(stored, task_id=task_id), encode_steps(stored)
            ):
                return False
            if task_id is None or task_id == stored.task_id:
                return True
            if self.replaces_task_ids:
                self.changes[pk] = task_id
            return self.replaces_task_ids

        return [entry for entry in batch if not is_known(entry[0], entry[2])]

    def store_changes(self) -> None:
        """Write the new task ids. Call it in the transaction that publishes the import."""
        for ids in batched(self.changes, LOAD_BATCH_SIZE):
            for pk, packed in load_packed(ids).items():
                episode = replace(packed.unpack_episode(), task_id=self.changes[pk])
                Transcript.objects.filter(pk=pk).update(content=pack_episode(episode).content)
                Episode.including_hidden.filter(pk=pk).update(task_id=replace_nul(self.changes[pk]))
        if self.changes:
            self.project.invalidate_episodes()
