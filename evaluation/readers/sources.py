"""Reads episodes from a path: a file, a directory or a zip file."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from evaluation.episode import Episode
from evaluation.errors import InputError
from evaluation.readers import unsupported_files
from evaluation.readers.archive import Archive, is_archive
from evaluation.readers.assembly.conversations import Conversation
from evaluation.readers.entries import (
    NO_CONVERSATION_MESSAGE,
    Entry,
    ParsedEpisode,
    assemble_entries,
    check_limits,
    set_default_run,
)
from evaluation.readers.file_content import read_content
from evaluation.readers.formats import inspect_log, tau2
from evaluation.readers.formats.detection import DetectedFormat, detect_format, read_inspect_samples
from evaluation.readers.records import READ_ERRORS, describe_error
from evaluation.temporary_directories import LockedTemporaryDirectory


@dataclass
class EpisodeStream:
    """A file's episodes. They are read lazily, so iterating can raise InputError too."""

    name: str  # the default run name, which the user or an episode can override
    format: str
    entries: Iterator[Entry]
    records: int = 0  # the number of source records; final once all episodes are read

    def __iter__(self) -> Iterator[Episode]:
        return self.episodes

    @cached_property
    def episodes(self) -> Iterator[Episode]:
        return assemble_entries(self.entries)


def episode_sources(path: Path) -> list[Path]:
    """Return the paths to pass to `read`, one at a time, for a user-supplied `path`."""
    try:
        if (path / tau2.HEADER_FILE).is_file() and (path / tau2.SIMULATIONS_DIRECTORY).is_dir():
            return [path / tau2.HEADER_FILE]
        children = sorted(child for child in path.iterdir() if not child.name.startswith("."))
        sources = []
        for child in children:
            if child.is_file():
                sources.append(child)
            elif child.is_dir() and not path.resolve().is_relative_to(child.resolve()):
                sources += episode_sources(child) if any(child.iterdir()) else []
    except OSError:  # a file, or a directory that can't be listed, which `read` will report
        return [path]
    return sources or [path]


def read(path: Path | str) -> EpisodeStream:
    """Return the episodes at `path`.

    Errors omit the file name, since only the caller has the name that the user knows.
    """
    with _translate_read_errors():
        return _read_path(Path(path), unzip=True)


def _read_path(path: Path, *, unzip: bool) -> EpisodeStream:
    if path.is_dir():
        if not any(child.is_file() and child.name[0] != "." for child in path.iterdir()):
            raise InputError("The folder holds no files.")
        path /= tau2.HEADER_FILE
    if not is_archive(path):
        return _build_stream(path, detect_format(read_content(path), path.parent))
    archive = Archive(path)
    if inspect_log.is_eval_archive(archive):
        return _build_stream(path, read_inspect_samples(*inspect_log.open_eval_archive(archive)))
    if "xl/workbook.xml" in archive.names:
        raise InputError(unsupported_files.SPREADSHEET_MESSAGE)
    if not unzip:
        raise InputError("This is a zip file inside a zip file. Unpack the outer one first.")
    return _read_archive(archive, _derive_run_name(path))


def _build_stream(path: Path, detected: DetectedFormat) -> EpisodeStream:
    return EpisodeStream(
        _derive_run_name(path),
        detected.format,
        _check_entries(detected.entries),
        detected.record_count,
    )


def _derive_run_name(path: Path) -> str:
    name = Path(re.sub(r"\.(gz|zst|zstd)$", "", path.name)).stem
    if path.name == tau2.HEADER_FILE:
        name = path.resolve().parent.name or name
    return name.encode(errors="replace").decode()


def _check_entries(entries: Iterator[Entry]) -> Iterator[Entry]:
    entry = None
    with _translate_read_errors():
        for entry in entries:
            if not isinstance(entry, Conversation):
                check_limits(entry.episode if isinstance(entry, ParsedEpisode) else entry)
            yield entry
    if entry is None:
        raise InputError(NO_CONVERSATION_MESSAGE)


def _read_archive(archive: Archive, name: str) -> EpisodeStream:
    """Return one stream for the zip file. If it has several files, each names its own run."""
    temporary = LockedTemporaryDirectory()
    directory = temporary.path / (name.strip(".") or "archive")
    directory.mkdir()
    archive.extract_data(directory)
    sources = episode_sources(directory)
    if sources == [directory]:
        raise InputError("The zip file holds no JSON, JSON Lines or .eval files.")
    names = [_derive_run_name(source) for source in sources]
    if len(set(names)) < len(names):
        names = [source.relative_to(directory).with_suffix("").as_posix() for source in sources]

    def read_member(source: Path) -> EpisodeStream:
        with _translate_read_errors(f"{source.relative_to(directory)}: "):
            return _read_path(source, unzip=False)

    def iter_entries(first: EpisodeStream) -> Iterator[Entry]:
        with temporary:
            for source, run in zip(sources, names, strict=True):
                part = first if source is sources[0] else read_member(source)
                stream.records += part.records
                if part.format not in stream.format.split(", "):
                    stream.format += f", {part.format}"
                with _translate_read_errors(f"{source.relative_to(directory)}: "):
                    for entry in part.entries:
                        yield set_default_run(entry, run if len(sources) > 1 else None)

    first = read_member(sources[0])
    stream = EpisodeStream(
        first.name if len(sources) == 1 else name, first.format, iter_entries(first)
    )
    return stream


@contextmanager
def _translate_read_errors(prefix: str = "") -> Iterator[None]:
    try:
        yield
    except READ_ERRORS as error:
        raise InputError(prefix + describe_error(error)) from error
