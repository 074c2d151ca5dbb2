"""Store what a reader or the receiver yields, so that each conversation is one current episode.

A trace's parsed spans are kept with its episode. Spans that arrive later are assembled together
with them, and the result supersedes that episode.
"""

from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from itertools import groupby
from typing import Any

import msgspec

from annotator.episodes.record_merging import merge_records
from annotator.episodes.storage import BATCH_SIZE, MAX_BATCH_BYTES, StoreResult, store_incrementally
from annotator.episodes.trace_merging import TraceMerger
from annotator.projects.models import Project
from evaluation.episode import Episode
from evaluation.errors import InputError
from evaluation.readers.assembly.conversations import Conversation, group_spans
from evaluation.readers.entries import Entry, ParsedEpisode
from evaluation.readers.spans import Span
from evaluation.readers.version import READER_VERSION

MAX_ATTEMPTS = 5


class EntryMerger:
    """Converts entries to episodes, given what the project has stored. It only reads."""

    def __init__(self, project: Project, run_name: str | None = None) -> None:
        self.project, self.run_name = project, run_name
        self.traces = TraceMerger(project)
        self.conversations: list[Conversation] = []
        self.has_only_traces = True

    def merge_entries(self, entries: Iterable[Entry]) -> Iterator[Episode]:
        for kind, group in groupby(entries, key=type):
            members: Iterator[Any] = group
            if kind is Conversation:
                self.conversations += members
                continue
            self.has_only_traces = False
            if kind is ParsedEpisode:
                for batch in _batch_records(members):
                    yield from merge_records(self.project, batch)
            else:
                yield from members
        for conversation in self.conversations:
            conversation.run = self.run_name or conversation.run
        yield from self.traces.merge_conversations(self.conversations)

    def store_spans(self) -> None:
        """Store the merged spans, or raise InputError if the stored ones have changed meanwhile."""
        if self.conversations:
            self.project.lock_row()
            if self.traces.loader.is_stale():
                raise InputError(
                    "Another import or an erasure changed the same traces meanwhile. Nothing was"
                    " stored; try again."
                )
            self.traces.store_spans()


def store_entries(
    project: Project,
    entries: Iterable[Entry],
    *,
    transform: Callable[[Iterator[Episode]], Iterable[Episode]] = iter,
    on_publish: Callable[[], None] = lambda: None,
    **options: Any,
) -> Generator[StoreResult]:
    """Merge `entries` with what is stored, apply `transform`, and store the episodes atomically.

    Takes the options of `store_incrementally`, and yields its running counts.
    """
    for remaining_attempts in reversed(range(MAX_ATTEMPTS)):
        merger = EntryMerger(project, options.get("run_name"))

        def publish(merger: EntryMerger = merger) -> None:
            merger.store_spans()
            on_publish()

        episodes = transform(merger.merge_entries(entries))
        results = store_incrementally(
            project, episodes, on_publish=publish, reader_version=READER_VERSION, **options
        )
        try:
            with closing(results):
                for result in results:
                    result.unassembled = merger.traces.unassembled_count
                    yield result
        except InputError:
            if not (
                remaining_attempts and merger.has_only_traces and merger.traces.loader.is_stale()
            ):
                raise
            entries = merger.conversations
        else:
            return


def store_spans(
    project: Project, spans: Iterable[Span], *, run_name: str, **options: Any
) -> StoreResult:
    """Store the conversations of `spans` in the run `run_name`, and return the counts."""
    entries = group_spans(spans)
    *_, result = store_entries(
        project, entries, run_name=run_name, default_name=run_name, **options
    )
    return result


def _batch_records(entries: Iterator[ParsedEpisode]) -> Iterator[list[ParsedEpisode]]:
    """Yield batches that are limited by count and by bytes to bound memory."""
    batch: list[ParsedEpisode] = []
    size = 0
    for entry in entries:
        batch.append(entry)
        size += len(msgspec.json.encode(entry.episode))
        if len(batch) == BATCH_SIZE or size > MAX_BATCH_BYTES:
            yield batch
            batch, size = [], 0
    if batch:
        yield batch
