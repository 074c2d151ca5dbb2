"""Decide whether an episode that was just read is a stored one, or a new version of it."""

from collections.abc import Collection, Iterable, Sequence
from itertools import batched
from typing import NamedTuple

import msgspec
from django.db.models import Q, QuerySet
from msgspec.structs import replace

from annotator.episodes.loading import LOAD_BATCH_SIZE, load_packed
from annotator.episodes.models import Episode
from annotator.episodes.summary import compute_digest
from annotator.episodes.writer import MAX_ID_LENGTH
from annotator.projects.models import Project
from evaluation import episode as core
from evaluation.readers.metadata import normalize_masking
from evaluation.readers.version import READER_VERSION

# Selects the episodes that an earlier version of the readers stored, or that a release restored.
IS_OUTDATED = Q(origin__reader_version=None) | Q(origin__reader_version__lt=READER_VERSION)


class StoredVersion(NamedTuple):
    pk: int
    episode: core.Episode
    is_current: bool


def load_versions(rows: QuerySet[Episode]) -> list[StoredVersion]:
    successors = dict(rows.values_list("pk", "superseded_by"))
    return [
        StoredVersion(pk, packed.unpack_episode(), successors[pk] is None)
        for ids in batched(sorted(successors), LOAD_BATCH_SIZE)
        for pk, packed in sorted(load_packed(ids).items())
    ]


def find_taken_ids(project: Project, ids: Iterable[str]) -> set[str]:
    rows = Episode.including_hidden.filter(project=project, key__in=list(ids))
    return set(rows.values_list("key", flat=True))


def has_same_content(episode: core.Episode, stored: core.Episode) -> bool:
    """Return whether evaluators see the same in both. A new version would hide its labels."""
    return (episode.incomplete, episode.termination) == (
        stored.incomplete,
        stored.termination,
    ) and (normalize_masking(episode).steps == normalize_masking(stored).steps)


def adopt_version(episode: core.Episode, stored: core.Episode) -> core.Episode:
    """Return `stored` with what a new import may add to it: scores, and what it supersedes."""
    return replace(
        stored,
        run=episode.run,
        metadata=stored.metadata | episode.metadata,
        scores=episode.scores,
        supersedes=[key for key in episode.supersedes if key != stored.id],
    )


def create_version(
    episode: core.Episode, predecessors: Sequence[core.Episode], taken_ids: Collection[str]
) -> core.Episode:
    """Return `episode` as the successor of `predecessors`, with a suffix if its id is taken."""
    supersedes = list(dict.fromkeys([*episode.supersedes, *(old.id for old in predecessors)]))
    episode = replace(episode, supersedes=supersedes)
    for old in predecessors:  # which an option of its import may have set
        episode.task_id = episode.task_id or old.task_id
    if episode.id in taken_ids:
        suffix = compute_digest(msgspec.json.encode((episode.steps, supersedes)), 8)
        episode.id = f"{episode.id[: MAX_ID_LENGTH - 9]}-{suffix}"
    return episode
