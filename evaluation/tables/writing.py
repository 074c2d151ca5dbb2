"""Streams rows as CSV, JSON Lines or xlsx."""

import tempfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import partial
from itertools import islice
from typing import Any, NamedTuple

import msgspec
lazy from xlsxwriter import Workbook  # type: ignore[import-untyped]

from evaluation.errors import InputError
from evaluation.tables.long_text import LONG_TEXT_SHEET, LongTextSheet
from evaluation.tables.table import escape_formula

Rows = Iterable[Sequence[Any]]

BATCH_SIZE = 500
MAX_SHEET_ROWS = 1_048_576  # Excel's limit

_encoder = msgspec.json.Encoder()


def write_csv(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    yield _format_csv_line(columns).encode()
    for batch in _batch_rows(rows):
        yield "".join(map(_format_csv_line, batch)).encode()


def write_jsonl(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    for batch in _batch_rows(rows):
        yield _encoder.encode_lines([dict(zip(columns, row, strict=True)) for row in batch])


def write_xlsx(columns: Sequence[str], rows: Rows) -> Iterator[bytes]:
    """Yield an xlsx file in chunks. It is a zip file, so it is first completed on disk."""
    with tempfile.TemporaryFile() as file:
        with Workbook(file, {"constant_memory": True}) as book:
            sheet = book.add_worksheet()
            sheet.freeze_panes(1, 0)
            sheet.set_column(0, len(columns) - 1, 16)
            for column_index, column in enumerate(columns):
                sheet.write_string(0, column_index, column, book.add_format({"bold": True}))
            long_texts = LongTextSheet()
            for row_index, row in enumerate(rows, start=1):
                _write_cells(sheet, row_index, row, long_texts)
            if long_texts.rows:
                sheet = book.add_worksheet(LONG_TEXT_SHEET)
                for row_index, row in enumerate(long_texts.rows):
                    _write_cells(sheet, row_index, row, long_texts)
        file.seek(0)
        yield from iter(partial(file.read, 1 << 20), b"")


def _write_cells(sheet: Any, row_index: int, row: Sequence[Any], long_texts: LongTextSheet) -> None:
    if row_index >= MAX_SHEET_ROWS:
        raise InputError(f"A sheet holds {MAX_SHEET_ROWS:,} rows at most. Export as CSV instead.")
    for column_index, value in enumerate(row):
        if isinstance(value, int | float):
            sheet.write(row_index, column_index, value)
        elif text := long_texts.fit_in_cell(_format_text(value)):
            if text.startswith("<r>") and text.endswith("</r>"):
                # XlsxWriter would take this for its own markup, and write it unescaped.
                sheet.write_rich_string(row_index, column_index, text[:1], text[1:2], text[2:])
            else:
                sheet.write_string(row_index, column_index, text)


def _format_csv_line(row: Sequence[Any]) -> str:
    return ",".join(map(_format_csv_cell, row)) + "\r\n"


def _format_csv_cell(value: Any) -> str:
    if isinstance(value, int | float):
        return str(value)
    text = _format_text(value)
    if not text or text.isalnum():
        return text
    text = escape_formula(text)
    # The csv module leaves semicolons and tabs bare, where a spreadsheet may start a new cell.
    is_unquoted = text[0] != " " and _NEEDS_QUOTING.isdisjoint(text)
    return text if is_unquoted else '"' + text.replace('"', '""') + '"'


_NEEDS_QUOTING = frozenset(',;\t"\r\n')


def _format_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return _encoder.encode(value).decode() if value else ""


def _batch_rows(rows: Rows) -> Iterator[list[Sequence[Any]]]:
    iterator = iter(rows)
    return iter(lambda: list(islice(iterator, BATCH_SIZE)), [])


class TableFormat(NamedTuple):
    write: Callable[[Sequence[str], Rows], Iterator[bytes]]
    content_type: str


FORMATS = {
    "csv": TableFormat(write_csv, "text/csv; charset=utf-8"),
    "jsonl": TableFormat(write_jsonl, "application/x-ndjson"),
    "xlsx": TableFormat(
        write_xlsx, "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet"
    ),
}
