"""Reads a CSV, TSV, JSON or xlsx table. The format is detected from the content."""

import csv
import io
import json  # unlike msgspec it takes NaN, which pandas writes for an empty cell
import re
import zipfile
from collections.abc import Callable, Collection, Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import msgspec
lazy import chardet
lazy from python_calamine import CalamineError, CalamineWorkbook

from evaluation.errors import InputError
from evaluation.readers.limits import MAX_EPISODE_BYTES, MB, check_size
from evaluation.tables.long_text import LONG_TEXT_SHEET, join_long_texts
from evaluation.tables.table import Row, Table, normalize_header, unescape_formula

MAX_TABLE_BYTES = 500 * MB
MAX_SHEET_CELLS = 20_000_000
HEADER_SEARCH_ROWS = 30  # allows for a title and notes above the header
# Code pages for other Latin alphabets can't be told from Windows-1252 in a short table.
ENCODINGS = [
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be"),
    *("cp1252", "cp1251", "cp1253", "cp932", "cp949", "gb18030"),
]

# JSON below a comment or a Markdown fence is still rejected as JSON, not as malformed CSV.
_JSON_START = re.compile(r'((```|#|//).*\n)*\s*(\[\s*\]\s*$|(\[\s*)?\{\s*["}])')

HeaderNormalizer = Callable[[str], str]

csv.field_size_limit(MAX_EPISODE_BYTES)


def read_table(
    path: Path,
    known: Collection[str],
    normalize: HeaderNormalizer = normalize_header,
    encoding: str = "",
) -> Table:
    """Read the table at `path`.

    The header is the first row with the most `known` columns, after `normalize` is applied.
    """
    try:
        check_size("The table", path.stat().st_size, MAX_TABLE_BYTES)
        content = path.read_bytes()
    except OSError as error:
        raise InputError(f"The file can't be read: {error.strerror}.") from error
    if content.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return _read_workbook(content, known, normalize)
    used_encoding = encoding or (
        chardet.detect(content, include_encodings=ENCODINGS, max_bytes=MAX_TABLE_BYTES)["encoding"]
        or "UTF-8"
    )
    text = _decode_text(content, used_encoding)
    if not text.strip():
        raise InputError("The file is empty.")
    table = (
        _read_json(text, normalize)
        if _JSON_START.match(text)
        else _read_delimited(text, known, normalize)
    )
    table.encoding = (
        "" if encoding or used_encoding.lower().startswith(("ascii", "utf")) else used_encoding
    )
    return table


def _decode_text(content: bytes, encoding: str) -> str:
    try:
        return content.decode(encoding).removeprefix("\N{BYTE ORDER MARK}")
    except (LookupError, UnicodeError) as error:
        raise InputError(
            f"The file is not text in the encoding {encoding}. Save it as UTF-8, or name its"
            " encoding."
        ) from error


def _read_delimited(text: str, known: Collection[str], normalize: HeaderNormalizer) -> Table:
    def parse_head(delimiter: str) -> list[list[str]]:
        return list(
            islice(_parse_csv(text[: 1 << 16], delimiter, strict=False), HEADER_SEARCH_ROWS)
        )

    delimiter = max(
        ",;\t|", key=lambda candidate: _find_header(parse_head(candidate), known, normalize)[0]
    )
    grid = [
        list(map(unescape_formula, cells)) for cells in _parse_csv(text, delimiter, strict=True)
    ]
    table = _build_table(grid, known, normalize)
    table.decimal_comma = delimiter == ";"
    return table


def _parse_csv(text: str, delimiter: str, *, strict: bool) -> Iterator[list[str]]:
    # People type a space after the delimiter. Exports quote a cell that starts with one.
    lines = io.StringIO(text, newline="")
    records = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    number = 0
    try:
        for number, cells in enumerate(records, start=1):  # noqa: B007
            yield cells
    except csv.Error as error:
        raise InputError(
            f"Row {number + 1}: {error}. A quotation mark may be unclosed, or the file cut short."
        ) from error


def _read_workbook(content: bytes, known: Collection[str], normalize: HeaderNormalizer) -> Table:
    try:
        if zipfile.is_zipfile(io.BytesIO(content)):
            members = zipfile.ZipFile(io.BytesIO(content)).infolist()
            check_size("The unpacked workbook", sum(m.file_size for m in members), MAX_TABLE_BYTES)
        book = CalamineWorkbook.from_filelike(io.BytesIO(content))
        sheets = {
            title: _read_sheet(book.get_sheet_by_name(title, load_merged_cells=False))
            for title in book.sheet_names
        }
    except (CalamineError, zipfile.BadZipFile) as error:
        raise InputError(f"The file is not a readable spreadsheet: {error}.") from error
    if long_text_rows := sheets.pop(LONG_TEXT_SHEET, None):
        sheets = {title: join_long_texts(grid, long_text_rows) for title, grid in sheets.items()}
    header_scores = {
        title: _find_header(grid, known, normalize)[0] for title, grid in sheets.items()
    }
    titles = [title for title, (match_count, _) in header_scores.items() if match_count > 1]
    if len(titles) > 1:
        raise InputError(
            f"The sheets {', '.join(titles)} each hold a table. Save each as a file of its own."
        )
    return _build_table(
        sheets[max(header_scores, key=header_scores.__getitem__)] if header_scores else [],
        known,
        normalize,
    )


def _read_sheet(sheet: Any) -> list[list[str]]:
    rows, columns = (last + 1 for last in sheet.end or (0, 0))
    if rows * columns > MAX_SHEET_CELLS:
        raise InputError(
            f"The sheet {sheet.name} reaches row {rows:,} and column {columns:,}, past the limit of"
            f" {MAX_SHEET_CELLS:,} cells. Remove stray cells, or save it as CSV."
        )
    return [list(map(_format_cell, cells)) for cells in sheet.to_python(skip_empty_area=False)]


def _find_header(
    grid: list[list[str]], known: Collection[str], normalize: HeaderNormalizer
) -> tuple[tuple[int, int], int]:
    """Return the score and the index of the most likely header row."""
    scores = [
        (len(set(map(normalize, cells)).intersection(known)), sum(map(bool, cells)))
        for cells in grid[:HEADER_SEARCH_ROWS]
    ]
    best = max(scores, default=(0, 0))
    return best, scores.index(best) if scores else 0


def _build_table(
    grid: list[list[str]], known: Collection[str], normalize: HeaderNormalizer
) -> Table:
    (_, width), header_index = _find_header(grid, known, normalize)
    if not width:
        raise InputError("The file is empty.")
    columns = _check_unique_columns([normalize(header) for header in grid[header_index]], known)
    rows = []
    for number, cells in enumerate(grid[header_index + 1 :], start=header_index + 2):
        if "".join(cells[len(columns) :]).strip():
            raise InputError(
                f"Row {number} has {len(cells)} cells, and the header has {len(columns)}."
                " A cell that holds the separator needs quotation marks around it."
            )
        # Files that were concatenated repeat their header.
        if "".join(cells).strip() and cells != grid[header_index]:
            filled = {column: cell for column, cell in zip(columns, cells, strict=False) if cell}
            rows.append(Row(number, filled))
    return Table([column for column in columns if column], rows)


def _check_unique_columns(columns: list[str], known: Collection[str]) -> list[str]:
    if duplicates := [column for column in known if columns.count(column) > 1]:
        raise InputError(f"Two columns are named {duplicates[0]}. Remove or rename one.")
    return columns


def _read_json(text: str, normalize: HeaderNormalizer) -> Table:
    names: dict[str, str] = {}
    rows = []
    for number, record in _parse_json_records(text):
        names |= {key: normalize(key) for key in record if key not in names}
        cells = {names[key]: cell for key, value in record.items() if (cell := _format_cell(value))}
        if cells:
            rows.append(Row(number, cells))
    return Table(_check_unique_columns(list(names.values()), names.values()), rows)


def _parse_json_records(text: str) -> Iterable[tuple[int, dict[str, Any]]]:
    is_list, number = text.lstrip().startswith("["), 0
    decoder = json.JSONDecoder(parse_constant=lambda _: None)
    try:
        if is_list:
            records = list(enumerate(decoder.decode(text), start=1))
        else:
            records = []
            for number, line in enumerate(io.StringIO(text, newline=None), start=1):
                records += [(number, decoder.decode(line))] if line.strip() else []
    except (ValueError, RecursionError) as error:
        location = "The file" if is_list else f"Row {number}"
        raise InputError(f"{location} is not valid JSON: {error}.") from error
    if invalid_row := next(
        (number for number, record in records if not isinstance(record, dict)), None
    ):
        raise InputError(f"Row {invalid_row} is not a JSON object.")
    return records


def _format_cell(value: Any) -> str:
    """Format a typed cell as CSV text. Spreadsheets store the id 7 as 7.0."""
    if isinstance(value, str):
        return value if value.isascii() else value.encode(errors="replace").decode()
    if isinstance(value, float) and value.is_integer():
        return str(int(value))
    if isinstance(value, dict | list):
        try:
            return msgspec.json.encode(value).decode()
        except (ValueError, RecursionError) as error:
            raise InputError(f"A cell holds JSON that can't be stored: {error}.") from error
    return "" if value is None else str(value)
