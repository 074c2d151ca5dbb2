"""Splits JSON into records without decoding them, and locates errors in the file."""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from typing import Any

import msgspec
from msgspec import Raw

from evaluation.errors import InputError
from evaluation.nesting import TOO_DEEP_MESSAGE
from evaluation.readers import limits
from evaluation.readers.file_content import CHUNK_BYTES, Content, spool_chunks
from evaluation.readers.json_repair import ESCAPED_NUL, repair_json

RawRecord = Raw | memoryview | bytes

# Exceptions that invalid input can raise; `describe_error` has a message for each.
READ_ERRORS = (InputError, msgspec.DecodeError, UnicodeError, RecursionError, OSError, MemoryError)

_TRUNCATED_MESSAGE = "The file is cut short: its JSON ends too early. Is it still being written?"
_ERROR_POSITION = re.compile(r"JSON is malformed: (.*) \(byte (\d+)\)")
_BLANK = re.compile(rb"\s*\Z")


class Records:
    """Undecoded records, loaded one at a time."""

    def __init__(self, count: int, load: Callable[[int], RawRecord], noun: str = "Record") -> None:
        self._count, self._load, self._noun = count, load, noun

    @classmethod
    def from_rows(cls, rows: Sequence[RawRecord], noun: str = "Record") -> Records:
        return cls(len(rows), rows.__getitem__, noun)

    def __len__(self) -> int:
        return self._count

    def get_raw(self, index: int) -> RawRecord:
        return self._load(index)

    def decode_at[T](self, index: int, target_type: Any, convert: Callable[[Any], T]) -> T:
        row: RawRecord = b""
        try:
            row = self._load(index)
            limits.check_record(row)
            if isinstance(record := decode_record(row, target_type), dict):
                limits.check_field_count(len(record))
            return convert(record)
        except READ_ERRORS as error:
            raise InputError(
                f"{self._noun} {index + 1}{_format_record_id(row)}: {describe_error(error)}"
            ) from error

    def decode_all[T](self, target_type: Any, convert: Callable[[Any], T]) -> Iterator[T]:
        return (self.decode_at(index, target_type, convert) for index in range(self._count))


def decode_record(row: RawRecord, target_type: Any) -> Any:
    try:
        return msgspec.json.decode(row, type=target_type)
    except UnicodeDecodeError:  # a scan doesn't look at the bytes of a string
        return msgspec.json.decode(b"".join(repair_json(bytes(row))), type=target_type)


def split_fields(row: RawRecord) -> dict[str, Raw]:
    try:
        fields: dict[str, Raw] = decode_record(row, dict[str, Raw])
    except msgspec.ValidationError:
        return {}
    limits.check_field_count(len(fields))
    return fields


def parse_with_repair[T](content: Content, parse: Callable[[Content], T]) -> T:
    """Return `parse(content)`, repairing `content` first only if that is necessary."""
    if _BLANK.match(content):
        raise InputError("The file is empty.")
    if content.find(ESCAPED_NUL) < 0:
        try:
            return parse(content)
        except (msgspec.DecodeError, UnicodeDecodeError) as error:
            # No repair helps a truncated file, but a final lone surrogate gives the same error.
            if "truncated" in str(error) and rb"\u" not in content[-12:]:
                raise InputError(_TRUNCATED_MESSAGE) from error
    content = spool_chunks(repair_json(content))
    try:
        return parse(content)
    except msgspec.DecodeError as error:
        raise InputError(_describe_syntax_error(error, content)) from error


def parse_single_value(content: Content) -> Raw:
    """Return `content`, which must be exactly one JSON value, without decoding it."""
    return parse_with_repair(content, lambda checked: msgspec.json.decode(checked, type=Raw))


def split_records(content: Content) -> Records:
    """Return the elements of a JSON list, or consecutive values as in JSON Lines."""
    view, starts = memoryview(content), array("q", [0])
    with suppress(msgspec.DecodeError):
        return Records.from_rows(msgspec.json.decode(view, type=list[Raw]))
    while (start := _find_next_value(view, starts[-1])) < len(view):
        starts.append(start)
    starts.append(len(view))
    return Records(len(starts) - 1, lambda index: view[starts[index] : starts[index + 1]])


def _find_next_value(view: memoryview, start: int) -> int:
    try:
        msgspec.json.decode(view[start:], type=Raw)
    except msgspec.DecodeError as error:
        if not (match := _ERROR_POSITION.match(str(error))):
            raise
        position = start + int(match[2])
        if match[1] == "trailing characters":
            return position - 1
        raise msgspec.DecodeError(f"JSON is malformed: {match[1]} (byte {position})") from None
    return len(view)


def describe_error(error: BaseException) -> str:
    if isinstance(error, RecursionError):
        return TOO_DEEP_MESSAGE
    if isinstance(error, MemoryError):
        return "There is not enough memory to read it. Split the file, or raise the memory limit."
    if isinstance(error, UnicodeError) or str(error).startswith("Invalid UTF-8"):
        return "The text isn't UTF-8 or UTF-16. Save the file as UTF-8."
    if isinstance(error, OSError):
        return f"The file can't be read: {(error.strerror or str(error)).lower()}."
    if isinstance(error, msgspec.DecodeError):
        cause, _, field = str(error).partition(" - at `$")
        cause = cause.replace("Object missing", "Missing")
        return f"{cause} in field `{field.lstrip('.')}." if field else f"{cause}."
    return str(error)


def _describe_syntax_error(error: msgspec.DecodeError, content: Content) -> str:
    if "truncated" in str(error):
        return _TRUNCATED_MESSAGE
    if not (match := _ERROR_POSITION.match(str(error))):
        return describe_error(error)
    end = int(match[2])
    newline_count = sum(
        content[offset : min(offset + CHUNK_BYTES, end)].count(b"\n")
        for offset in range(0, end, CHUNK_BYTES)
    )
    return f"The file isn't valid JSON: {match[1]} at line {newline_count + 1}."


def _format_record_id(row: RawRecord) -> str:
    with suppress(*READ_ERRORS):
        fields = split_fields(row)
        for key in ("id", "episode", "task_id"):
            if key in fields and len(fields[key]) < 100:
                return f" ({key} {decode_record(fields[key], str | int)})"
    return ""
