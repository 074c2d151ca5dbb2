"""A table of text cells, and errors that name the row and column."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

from evaluation.errors import InputError

MAX_REPORTED_ERRORS = 8
# A spreadsheet runs a CSV cell that starts like a formula, unless an apostrophe comes first.
# Text that already has such apostrophes gets one more, so `unescape_formula` is the exact inverse.
_FORMULA_START = re.compile(r"'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])")


class Row(NamedTuple):
    number: int  # as the user's spreadsheet or editor counts
    cells: dict[str, str]  # by column; empty cells are left out

    def get_text(self, column: str) -> str:
        """Return the cell in `column`, without leading and trailing whitespace."""
        return self.cells.get(column, "").strip()


@dataclass
class Table:
    columns: list[str]
    rows: list[Row]
    decimal_comma: bool = False  # semicolons delimit the cells, so 1,234 is not a thousand
    encoding: str = ""  # set only if it was guessed

    def rename_column(self, old: str, new: str) -> None:
        self.columns = [new if column == old else column for column in self.columns]
        for row in self.rows:
            if old in row.cells:
                row.cells[new] = row.cells.pop(old)


class CellError(InputError):
    def __init__(self, row: Row, column: str, cause: str) -> None:
        super().__init__(f"Row {row.number}, column {column}: {cause}")
        self.cause, self.value = cause, row.get_text(column)


class InvalidCellsError(InputError):
    """Lists each distinct cause once, so that one import attempt shows everything to fix."""

    def __init__(self, errors: Sequence[CellError]) -> None:
        first_by_cause: dict[str, CellError] = {}
        for error in errors:
            first_by_cause.setdefault(error.cause, error)
        self.errors = list(first_by_cause.values())
        lines = [str(error) for error in self.errors[:MAX_REPORTED_ERRORS]]
        if omitted := len(errors) - len(lines):
            lines.append(
                f"{omitted:,} more {'row is' if omitted == 1 else 'rows are'} refused too."
            )
        super().__init__("\n".join([*lines, "Nothing was stored."]))


def normalize_header(header: str) -> str:
    """Return `header` in snake case: `Input tokens`, `inputTokens` and `INPUT_TOKENS` are equal."""
    return "_".join(re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", header).casefold()))


def quote_cell(value: str) -> str:
    return f'"{value[:80]}"' if value else "An empty cell"


def escape_formula(text: str) -> str:
    return f"'{text}" if _FORMULA_START.match(text) else text


def unescape_formula(text: str) -> str:
    return text[1:] if text.startswith("'") and _FORMULA_START.match(text) else text
