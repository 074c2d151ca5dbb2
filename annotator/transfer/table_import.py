"""Shared by verdict and label imports: read a table, and resolve each row's episode."""

from collections import defaultdict
from collections.abc import Callable, Collection, Hashable, Mapping
from functools import cached_property
from pathlib import Path

from annotator.core.formatting import format_quantity
from annotator.episodes.loading import load_episodes
from annotator.episodes.metadata import flatten_metadata
from annotator.projects.models import Project
from annotator.transfer.options import ImportOptions
from evaluation.errors import InputError
from evaluation.tables.cells import parse_count
from evaluation.tables.reading import read_table
from evaluation.tables.table import (
    CellError,
    InvalidCellsError,
    Row,
    Table,
    normalize_header,
    quote_cell,
)

KEY_COLUMNS = ("episode", "run", "domain", "task_id", "trial")


class UnknownEpisodeError(CellError):
    """A row names no stored episode. The user can map its id, or skip such rows."""


def open_table(
    path: Path, options: ImportOptions, columns: Collection[str], aliases: Mapping[str, str]
) -> Table:
    """Read the table at `path`. `aliases` maps alternative headers to column names."""
    canonical = {normalize_header(column): column for column in columns}
    renames = {
        normalize_header(source): normalize_header(target)
        for source, target in options.columns.items()
    }
    aliases = {} if options.key else {"episode_id": "episode", **aliases}

    def resolve_header(header: str) -> str:
        normalized = renames.get(normalize_header(header), normalize_header(header))
        return canonical.get(normalized) or aliases.get(normalized, normalized)

    return read_table(
        path,
        {*KEY_COLUMNS, *columns, normalize_header(options.key)} - {""},
        resolve_header,
        options.encoding,
    )


def require_any_column(table: Table, *alternatives: str) -> None:
    if table.columns and not set(alternatives) & set(table.columns):
        raise InputError(
            f"There is no column {' or '.join(alternatives)}. The columns are:"
            f" {', '.join(table.columns)[:300]}. Rename one, or map its header."
        )


def process_rows(
    project: Project,
    table: Table,
    options: ImportOptions,
    handle_row: Callable[[Row, int], None],
    *,
    used_columns: Collection[str],
) -> list[str]:
    """Call `handle_row` with each row and its episode's pk. Return notes for the user.

    Raises one error that lists every invalid cell.
    """
    resolver = _EpisodeResolver(project, table, options)
    errors: list[CellError] = []
    unknown_count = 0
    for row in table.rows:
        try:
            handle_row(row, resolver.resolve_episode(row))
        except CellError as error:
            if options.skip_unknown and isinstance(error, UnknownEpisodeError):
                unknown_count += 1
            else:
                errors.append(error.with_traceback(None))
    if errors:
        raise InvalidCellsError(errors)
    notes = []
    if unknown_count:
        notes.append(f"Left out {format_quantity(unknown_count, 'row')} whose episode is not here.")
    if unused := [
        name for name in table.columns if name not in (*KEY_COLUMNS, *used_columns, resolver.column)
    ]:
        notes.append(f"Columns not used: {', '.join(unused)[:300]}.")
    if table.encoding:
        notes.append(f"The text was read as {table.encoding}.")
    return notes


class _EpisodeResolver:
    """Finds a row's episode by `options.key` if set, else by id, else by run, task and trial."""

    def __init__(self, project: Project, table: Table, options: ImportOptions) -> None:
        self.project, self.options = project, options
        self.qualifiers: list[str] = []
        if options.key:
            self.column = normalize_header(options.key)
            if self.column not in table.columns and "episode" in table.columns:
                self.column = "episode"
            self.qualifiers = [name for name in ["run"] if name in table.columns]
        elif "episode" in table.columns or "task_id" not in table.columns:
            self.column = "episode"
        else:
            self.column = "task_id"
            self.qualifiers = [name for name in ("run", "trial") if name in table.columns]
        require_any_column(table, self.column)

    def resolve_episode(self, row: Row) -> int:
        cell = row.get_text(self.column)
        rest = [parse_count(row, c) if c == "trial" else row.get_text(c) for c in self.qualifiers]
        # pandas writes the id 7 as 7.0 if its column has a missing value.
        for spelling in (cell, self.options.map_name(cell), cell.removesuffix(".0")):
            if matches := self.index.get((spelling, *rest), []):
                break
        if not cell:
            raise CellError(row, self.column, "The cell is empty, so the row names no episode.")
        if len(matches) == 1:
            return matches[0]
        noun = self.options.key or {"episode": "id", "task_id": "task"}[self.column]
        others = (f"{column} {value}" for column, value in zip(self.qualifiers, rest, strict=True))
        subject = ", ".join([f"{noun} {quote_cell(cell)}", *others])
        if matches:
            cause = (
                f"{len(matches)} episodes have the {subject}. Add a column that tells them apart."
            )
            raise CellError(row, self.column, cause)
        raise UnknownEpisodeError(row, self.column, f"No episode has the {subject}.")

    @cached_property
    def index(self) -> dict[tuple[Hashable, ...], list[int]]:
        index: dict[tuple[Hashable, ...], list[int]] = defaultdict(list)
        episodes = self.project.episodes.all()
        if self.options.key:
            for row, episode in load_episodes(episodes.values_list("pk", flat=True)):
                values = flatten_metadata(episode.metadata).get(self.options.key, [])
                for text in {str(value).strip() for value in values}:
                    index[(text, *[row.run.name for _ in self.qualifiers])].append(row.pk)
            if not index:
                raise InputError(f"No episode has the metadata key {self.options.key}.")
            return index
        fields = {"episode": "key", "task_id": "task_id", "run": "run__name", "trial": "trial"}
        key_fields = [fields[column] for column in (self.column, *self.qualifiers)]
        for pk, first, *rest in episodes.values_list("pk", *key_fields):
            index[(first.strip(), *rest)].append(pk)
        return index
