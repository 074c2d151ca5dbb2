"""Store one file's episodes."""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import chain
from typing import Any

import msgspec

from annotator.core.database import (
    write_transaction,
)
from annotator.episodes.models import (
    Import,
    Pack,
    Run,
)
from annotator.episodes.staging import (
    create_inline_import,
    stage_import,
)
from annotator.episodes.summary import (
    compute_episode_digest,
    hash_conversation,
)
from annotator.episodes.writer import EncodedEpisode, EpisodeWriter
from annotator.episodes.writer import StoreResult as StoreResult
from annotator.projects.models import Project
from evaluation import episode as core
from evaluation import packing

BATCH_SIZE = 200
MAX_BATCH_BYTES = 20_000_000
# An input within these limits is stored in one transaction. They are below those of a batch.
MAX_INLINE_COUNT, MAX_INLINE_BYTES = 50, 4_000_000


def store_episodes(
    project: Project,
    episodes: Iterable[core.Episode],
    *,
    progress: Callable[[int], None] = lambda count: None,
    **options: Any,
) -> StoreResult:
    result = StoreResult()
    with closing(store_incrementally(project, episodes, **options)) as results:
        for result in results:
            progress(result.added + result.known)
    return result


def store_incrementally(
    project: Project,
    episodes: Iterable[core.Episode],
    *,
    source: str,
    default_name: str,
    run_name: str | None = None,
    pack: Pack | None = None,
    on_publish: Callable[[], None] = lambda: None,
    runs: Iterable[Run] = (),
    reader_version: int | None = None,
    replaces_task_ids: bool = False,
) -> Generator[StoreResult]:
    """Store `episodes` atomically, yielding the running counts after each batch.

    Episodes that are already stored are counted and left unchanged, but for their task ids if
    `replaces_task_ids`. `on_publish` runs in the transaction that publishes the episodes. `runs`
    are unsaved runs for episodes that name them.
    """
    result = StoreResult()

    def create_writer(origin: Import) -> EpisodeWriter:
        writer = EpisodeWriter(origin, default_name, pack, result)
        writer.task_ids.replaces_task_ids = replaces_task_ids
        writer.runs |= {run.name: run for run in runs}
        return writer

    batches = encode_batches(episodes)
    batch = next(batches, [])
    if _is_small(batch):
        yield result  # not inside the transaction, where a slow consumer would hold the lock
        keys = [encoded.episode.id for encoded in batch]
        conversations = {hash_conversation(encoded.episode) for encoded in batch} - {""}
        with write_transaction():
            if origin := create_inline_import(project, source, keys, conversations, reader_version):
                writer = create_writer(origin)
                writer.write_runs(batch, run_name)
                writer.publish_episodes(on_publish)
                if not result.added:
                    origin.delete()
        if origin:
            yield result
            return
    with stage_import(project, source, reader_version) as staged:
        writer = create_writer(staged)
        for next_batch in chain([batch], batches):
            writer.write_runs(next_batch, run_name)
            yield result
        writer.publish_episodes(on_publish)
        staged.is_published = result.added > 0


def _is_small(first_batch: list[EncodedEpisode]) -> bool:
    """Return whether `first_batch` is the whole input, and fits in one short transaction."""
    if len(first_batch) > MAX_INLINE_COUNT or len(first_batch) == BATCH_SIZE:
        return False
    return sum(map(_measure_size, first_batch)) <= MAX_INLINE_BYTES


def _measure_size(encoded: EncodedEpisode) -> int:
    other_fields = msgspec.structs.replace(encoded.episode, steps=[])
    return len(encoded.steps) + len(msgspec.json.encode(other_fields))


def encode_batches(episodes: Iterable[core.Episode]) -> Iterator[list[EncodedEpisode]]:
    """Yield batches of encoded episodes, limited by count and by bytes to bound memory."""
    batch: list[EncodedEpisode] = []
    size = 0
    for episode in episodes:
        steps = packing.encode_steps(episode)
        batch.append(EncodedEpisode(episode, steps, compute_episode_digest(episode, steps)))
        size += _measure_size(batch[-1])
        if len(batch) == BATCH_SIZE or size > MAX_BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
