"""Detect what an uploaded file holds, then check or import it, with progress events."""

import logging
import re
from collections.abc import Iterator
from contextlib import closing
from itertools import chain
from pathlib import Path
from typing import Any

from django.utils.text import capfirst
from rest_framework.exceptions import ValidationError

from annotator.projects.models import Member, Project
from annotator.transfer.export_tables import list_label_axes
from annotator.transfer.import_episodes import ProgressGenerator, import_stream, preview_stream
from annotator.transfer.import_labels import import_labels
from annotator.transfer.import_summary import ImportOrigin
from annotator.transfer.import_verdicts import import_verdicts
from annotator.transfer.options import ImportOptions
from annotator.transfer.release.bundle import is_release
from annotator.transfer.release.restoring import preview_release, restore_release
from annotator.transfer.table_import import UnknownEpisodeError, open_table
from evaluation.errors import InputError
from evaluation.readers import EpisodeStream, read
from evaluation.readers.limits import SizeLimitError
from evaluation.tables.cells import UnknownWordError
from evaluation.tables.table import InvalidCellsError

MAX_WORDS = 20

_VERDICT_COLUMNS = {"evaluator", "verdict", "score"}
_TABLE_SUFFIXES = (".csv", ".tsv", ".xlsx")  # these only choose which error to show

logger = logging.getLogger(__name__)


def stream_import_events(
    member: Member, path: Path, options: ImportOptions
) -> Iterator[dict[str, Any]]:
    """Check or import `path`, and yield its kind, its progress and then its result."""
    try:
        content = detect_content(member.project, path, options)
        yield {"kind": "episodes" if isinstance(content, EpisodeStream) else content}
        with closing(_run_import(member, content, path, options)) as steps:
            while True:
                yield {"count": next(steps)}
    except StopIteration as end:
        yield {"state": "ready" if options.preview else "done", "message": capfirst(end.value)}
    except InputError as error:
        yield build_error_event(error)
    except Exception:
        logger.exception("An upload crashed")  # streaming has begun, so no error page can be sent
        yield {"state": "failed", "message": "The import crashed. The log has the details."}


def _run_import(
    member: Member, content: EpisodeStream | str, path: Path, options: ImportOptions
) -> ProgressGenerator[str]:
    project, should_store = member.project, not options.preview
    origin = ImportOrigin(member.user)
    if isinstance(content, EpisodeStream):
        if should_store:
            steps = import_stream(project, content, options, source=path.name, origin=origin)
            return (yield from steps).format_message()
        return (yield from preview_stream(project, content, options))
    if content == "release":
        if not member.is_owner:
            raise InputError("A release adds packs and evaluators, so only an owner restores one.")
        if should_store:
            return (yield from restore_release(project, member.user, path))
        return preview_release(project, path)
    importer = import_labels if content == "labels" else import_verdicts
    return importer(project, path, options, origin).format_report()


def build_error_event(error: InputError | ValidationError) -> dict[str, Any]:
    if isinstance(error, ValidationError):
        fields = ", ".join(map(str, error.detail))
        return {"state": "failed", "message": f"Check these options: {fields}."}
    cell_errors = error.errors if isinstance(error, InvalidCellsError) else []
    words = [
        cell_error.value for cell_error in cell_errors if isinstance(cell_error, UnknownWordError)
    ]
    return {
        "state": "failed",
        "message": str(error),
        "words": words[:MAX_WORDS],
        "lacks_episodes": any(
            isinstance(cell_error, UnknownEpisodeError) for cell_error in cell_errors
        ),
    }


def detect_content(project: Project, path: Path, options: ImportOptions) -> EpisodeStream | str:
    """Return an open stream if `path` holds episodes, else the name of its kind."""
    if is_release(path):
        return "release"
    try:
        stream = read(path)
        stream.entries = chain([next(stream.entries)], stream.entries)
    except InputError as error:
        if path.is_dir() or _is_size_error(error) or not _may_be_table(path):
            raise
        return _detect_table_kind(project, path, options, error)
    return stream


def _is_size_error(error: BaseException | None) -> bool:
    return bool(error and (isinstance(error, SizeLimitError) or _is_size_error(error.__cause__)))


def _may_be_table(path: Path) -> bool:
    """Check the file's first bytes, to avoid parsing a large, invalid episode file twice."""
    with path.open("rb") as file:
        head = file.read(1 << 16)
    is_json = head.lstrip().startswith((b"{", b"["))
    return not is_json or bool(re.search(rb'"(annotator|evaluator|verdict|score)"', head, re.I))


def _detect_table_kind(
    project: Project, path: Path, options: ImportOptions, read_error: InputError
) -> str:
    label_columns = {"annotator", *list_label_axes(project)}
    try:
        columns = set(open_table(path, options, label_columns | _VERDICT_COLUMNS, {}).columns)
    except InputError:
        if path.suffix.lower() in _TABLE_SUFFIXES:
            raise
        raise read_error from None
    if "annotator" in columns:
        return "labels"
    if columns & _VERDICT_COLUMNS:
        return "verdicts"
    if columns & label_columns:
        return "labels"
    if path.suffix.lower() not in _TABLE_SUFFIXES:
        raise read_error
    raise InputError(
        f"No column says what this table holds. There are: {', '.join(sorted(columns))[:300]}."
        " Map them to episode, evaluator and verdict, or to episode, annotator and an axis."
    )
