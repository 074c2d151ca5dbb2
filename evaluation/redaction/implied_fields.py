"""Find the values whose field name is elsewhere: in a table's header, or in a question."""

import csv
import re
from contextlib import suppress
from functools import cache
from typing import Any

lazy import re2  # type: ignore[import-untyped]

from evaluation.redaction.detectors import build_label_pattern
from evaluation.redaction.fields import FIELD_TYPES

MAX_ANSWER_LENGTH, MAX_QUESTION_LENGTH = 80, 200

_ANSWER = re.compile(
    r"(?i:(?:sure|yes|ok(?:ay)?|of course)\b\W*)?(?i:it(?: is|['’]s) )?"
    r"((?:(?=\S*\d)\S++ ?)++|\w+ \d\S* \d{4}|\d\w* \w+ \d{4}|(?:[A-Z][^\W\d]++ ?){2,3})[.!]?"
)
_REQUEST = re.compile(r"(?i)\?|\b(?:please|need|provide|enter)\b")
_ALTERNATIVE = re.compile(r"(?i)\b(?:or|order|booking|reservation|ticket|last (?:4|four))\b")
_COLUMN_NAME = re.compile(r"[\w *.-]{0,60}")


def label_answer(question: str, answer: str) -> str | None:
    """Return "LABEL: VALUE" if `question` asks for a sensitive field and `answer` is one value."""
    if len(answer) > MAX_ANSWER_LENGTH or not (value := _ANSWER.fullmatch(answer.strip())):
        return None
    for sentence in reversed(re.split(r"(?<=[.?!])\s", question[-MAX_QUESTION_LENGTH:])):
        if _REQUEST.search(sentence):
            text = sentence.replace("your name", "your full name").encode(errors="replace")
            label = not _ALTERNATIVE.search(sentence) and _compile_labels().search(text)
            return f"{label[0].decode(errors='replace')}: {value[1]}" if label else None
    return None


@cache
def _compile_labels() -> Any:
    labels = "|".join(field_type.label_pattern for field_type in FIELD_TYPES)
    return re2.compile(build_label_pattern(rf"(?:{labels})\b").encode())


def parse_table(value: Any) -> list[dict[str, Any]]:
    """Return the rows of CSV, TSV, a Markdown table, or `columns` with `rows`. Else none."""
    header, rows = None, None
    if isinstance(value, dict):
        header = value.get("columns") or value.get("headers")
        rows = value.get("rows") or value.get("data")
    elif isinstance(value, str):
        header, *rows = _split_cells(value) or [[]]
    if not isinstance(header, list) or not isinstance(rows, list):
        return []
    names = [str(column.get("name") if isinstance(column, dict) else column) for column in header]
    return [
        dict(zip(names, row, strict=True))
        for row in rows
        if isinstance(row, list) and len(row) == len(names)
    ]


def _split_cells(text: str) -> list[list[str]]:
    """Return the cells of `text` from its header on, which one line of prose may precede."""
    lines = list(filter(str.strip, text.splitlines()))
    for index, line in enumerate(lines[:-1][:2]):
        delimiter = max("|\t,;", key=line.count)
        if delimiter in line and all(map(_COLUMN_NAME.fullmatch, line.split(delimiter))):
            with suppress(csv.Error):
                rows = csv.reader(lines[index:], delimiter=delimiter, skipinitialspace=True)
                return [[cell.strip() for cell in row] for row in rows]
    return []
