"""Import files of episodes, for the command, the upload page and the API alike."""

from collections.abc import Callable, Generator, Iterable, Iterator
from pathlib import Path

from annotator.episodes.merging import EntryMerger, store_entries
from annotator.episodes.models import Pack
from annotator.episodes.packs import find_matching_pack, find_pack
from annotator.episodes.storage import StoreResult, encode_batches
from annotator.projects.models import Project
from annotator.transfer.episode_totals import (
    EpisodeTotals,
    describe_contents,
    describe_incomplete,
    describe_pack,
)
from annotator.transfer.import_summary import (
    COMMAND_LINE,
    ImportOrigin,
    ImportSummary,
    record_import,
)
from annotator.transfer.metadata_fields import MetadataFieldReader, UnknownMetadataKeyError
from annotator.transfer.options import ImportOptions
from annotator.transfer.recorded_scores import ScoreCollector
from evaluation.errors import InputError
from evaluation.readers import EpisodeStream, read
from evaluation.readers.entries import Entry, set_default_run

type ProgressGenerator[T] = Generator[int, None, T]  # yields the count of episodes processed


def run_to_completion[T](
    steps: ProgressGenerator[T], on_progress: Callable[[int], None] = lambda count: None
) -> T:
    while True:
        try:
            on_progress(next(steps))
        except StopIteration as stop:
            result: T = stop.value
            return result


def import_episodes(project: Project, path: Path, options: ImportOptions) -> ImportSummary:
    return run_to_completion(import_stream(project, read(path), options, source=path.name))


def import_files(
    project: Project,
    paths: Iterable[Path],
    options: ImportOptions,
    on_result: Callable[[Path, InputError | None], None],
) -> EpisodeTotals:
    """Import each of `paths` atomically, and return the totals of those that were not rejected.

    Calls `on_result` once for each path, with the error that rejected it, if any.
    """
    _find_requested_pack(project, options)  # an unknown name is one error, not one for each file
    totals = EpisodeTotals()

    def import_file(path: Path) -> InputError | None:
        try:
            steps = _store_stream(project, read(path), options, path.name, COMMAND_LINE)
            totals.add_totals(run_to_completion(steps))
        except InputError as error:
            return error
        return None

    deferred = []
    for path in paths:
        error = import_file(path)
        if isinstance(error, UnknownMetadataKeyError):  # a later file may have the key
            deferred.append((path, error.with_traceback(None), totals.added))
        else:
            on_result(path, error)
    for path, error, added_before in deferred:
        on_result(path, import_file(path) if totals.added > added_before else error)
    return totals


def import_stream(
    project: Project,
    stream: EpisodeStream,
    options: ImportOptions,
    *,
    source: str,
    origin: ImportOrigin = COMMAND_LINE,
) -> ProgressGenerator[ImportSummary]:
    totals = yield from _store_stream(project, stream, options, source, origin)
    return totals.build_summary()


def _store_stream(
    project: Project,
    stream: EpisodeStream,
    options: ImportOptions,
    source: str,
    origin: ImportOrigin,
) -> ProgressGenerator[EpisodeTotals]:
    if project.is_demo:
        raise InputError(f"{project.name} is a simulated demo. Import into another project.")
    fields, scores = MetadataFieldReader(project, options), ScoreCollector(project, options)
    stored = StoreResult()

    def get_totals() -> EpisodeTotals:
        return EpisodeTotals(
            added=stored.added,
            known=stored.known,
            superseded_ids=stored.superseded_ids,
            task_id_changes=stored.task_id_changes,
            unassembled=stored.unassembled,
            record_count=stream.records,
            file_count=1,
            runs=stored.runs,
            import_ids=[stored.import_id] if stored.added else [],
            verdict_counts=scores.added_counts,
            unmapped_evaluators=list(scores.unmapped),
            missing_key_counts=fields.missing_counts,
        )

    def store_scores_and_audit_entry() -> None:
        scores.store_verdicts()
        record_import(project, origin, source, get_totals().build_counts())

    for stored in store_entries(
        project,
        stream.entries,
        transform=lambda episodes: scores.collect_scores(fields.apply_keys(episodes)),
        source=source,
        default_name=stream.name,
        run_name=options.run or None,
        pack=_find_requested_pack(project, options),
        replaces_task_ids=bool(options.task_key),
        on_publish=store_scores_and_audit_entry,
    ):
        yield stored.added + stored.known
    return get_totals()


def preview_stream(
    project: Project, stream: EpisodeStream, options: ImportOptions
) -> ProgressGenerator[str]:
    """Read the whole stream and return a description of it. Store nothing."""
    fields, scores = MetadataFieldReader(project, options), ScoreCollector(project, options)
    reason_lists: list[list[str]] = []
    pack, total, known = _find_requested_pack(project, options), 0, 0
    merger = EntryMerger(project, options.run or None)
    episodes = merger.merge_entries(stream.entries)
    for encoded_batch in encode_batches(scores.collect_scores(fields.apply_keys(episodes))):
        batch = [encoded.episode for encoded in encoded_batch]
        pack = pack if pack or total else find_matching_pack(project, batch)
        total += len(batch)
        reason_lists += [episode.incomplete for episode in batch if episode.incomplete]
        known += project.episodes.filter(key__in=[episode.id for episode in batch]).count()
        yield total
    notes = [
        f"{describe_contents(stream.records, total)} ({stream.format}, {describe_pack(pack)})."
    ]
    if known:
        notes.append(f"Already here: {known:,}.")
    if scores.verdicts:
        notes.append(f"Verdicts of {', '.join(scores.verdicts)[:300]} come with them.")
    totals = EpisodeTotals(
        unassembled=merger.traces.unassembled_count,
        unmapped_evaluators=list(scores.unmapped),
        missing_key_counts=fields.missing_counts,
    )
    return " ".join(notes + totals.list_notes() + describe_incomplete(reason_lists))


def apply_default_run(entries: Iterable[Entry], name: str) -> Iterator[Entry]:
    """Put entries with no run in the run `name`, so that successive batches share one."""
    return (set_default_run(entry, name) for entry in entries)


def _find_requested_pack(project: Project, options: ImportOptions) -> Pack | None:
    return find_pack(project, options.domain) if options.domain else None
