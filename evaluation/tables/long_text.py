"""Text that exceeds a spreadsheet cell continues on a second sheet.

The cell keeps the start of the text and a numbered reference, so its row can be sorted or moved.
Each row of the second sheet has that number, then the rest of the text in as many cells as needed.
"""

import re

LONG_TEXT_SHEET = "Long text"
MAX_CELL_LENGTH = 32_767  # Excel's limit, in UTF-16 code units
PART_LENGTH = 16_000  # characters, each of which may take two code units

_REFERENCE = re.compile(rf" \[continued in the sheet {LONG_TEXT_SHEET}, number (\d+)\]\Z")


class LongTextSheet:
    def __init__(self) -> None:
        self.rows: list[list[int | str]] = []

    def fit_in_cell(self, text: str) -> str:
        """Return `text` if it fits in a cell, else its start. The rest is added to `rows`."""
        if len(text) <= PART_LENGTH or len(text.encode("utf-16-le")) <= 2 * MAX_CELL_LENGTH:
            return text
        start, *parts = (
            text[offset : offset + PART_LENGTH] for offset in range(0, len(text), PART_LENGTH)
        )
        number = len(self.rows) + 1
        self.rows.append([number, *parts])
        return f"{start} [continued in the sheet {LONG_TEXT_SHEET}, number {number}]"


def join_long_texts(grid: list[list[str]], long_text_rows: list[list[str]]) -> list[list[str]]:
    """Return `grid` with each reference replaced by its text from `long_text_rows`."""
    texts = {number: "".join(parts) for number, *parts in long_text_rows}

    def get_text(reference: re.Match[str]) -> str:
        return texts.get(reference[1], reference[0])

    return [[_REFERENCE.sub(get_text, cell) for cell in cells] for cells in grid]
