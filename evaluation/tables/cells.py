"""Parses a cell as a verdict or a number. Ambiguous values are rejected."""

import math
import re
from dataclasses import dataclass, field
from functools import cached_property

from evaluation.errors import InputError
from evaluation.tables.table import CellError, Row, quote_cell
from evaluation.verdict import Outcome, parse_outcome

DIRECTIONS = ("higher", "lower")
MAX_COUNT = 10**15

_MISSING_VALUES = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
_DECIMAL = re.compile(r"[-+]?(\d+[.,]?\d*|[.,]\d+)([eE][-+]?\d+)?")
_STEP = re.compile(r"-?\d{1,18}(\.0)?")  # pandas writes 3 as 3.0 in a column with empty cells
_GROUPED_DIGITS = re.compile(r"[1-9]\d{0,2}([,.'\s])\d{3}(\1\d{3})*")


class UnknownWordError(CellError):
    """A cell has a word that is not a verdict. A word mapping would resolve it."""


class BareScoreError(CellError):
    """A cell has a numeric score. A threshold and a direction would resolve it."""


@dataclass
class OutcomeMapping:
    """Maps a file's words and scores to outcomes."""

    words: dict[str, str] = field(default_factory=dict)  # user-defined; override the built-in words
    threshold: float | None = None  # a score that equals it passes
    direction: str = ""  # which side of the threshold passes

    def __post_init__(self) -> None:
        if self.threshold is None and not self.direction:
            return
        if self.threshold is None or self.direction not in DIRECTIONS:
            raise InputError("Scores need both a threshold and a direction: higher or lower.")
        if not math.isfinite(self.threshold):
            raise InputError(f"threshold must be a finite number, not {self.threshold}.")

    @cached_property
    def _normalized_words(self) -> dict[str, str]:
        return {_normalize_word(word): meaning for word, meaning in self.words.items()}

    @cached_property
    def _outcome_cache(self) -> dict[str, Outcome | None]:
        return {}

    def has_word(self, text: str) -> bool:
        return _normalize_word(text) in self._normalized_words

    def get_outcome(self, text: str) -> Outcome | None:
        if text not in self._outcome_cache:
            self._outcome_cache[text] = self._parse_text(text)
        return self._outcome_cache[text]

    def parse_cell(self, row: Row, column: str, *, decimal_comma: bool) -> Outcome:
        text = row.get_text(column)
        if outcome := self.get_outcome(text):
            is_ambiguous = (
                not decimal_comma and _has_ambiguous_comma(text) and not self.has_word(text)
            )
            if is_ambiguous and outcome != self.get_outcome(text.replace(",", "")):
                raise _build_comma_error(row, column, text)
            return outcome
        if parse_decimal(text) is not None:
            cause = "This is a score. Give a threshold, and whether higher or lower scores pass."
            raise BareScoreError(row, column, cause)
        cause = f"{quote_cell(text)} is not a verdict. Map it to pass, fail or unsure."
        raise UnknownWordError(row, column, cause)

    def _parse_text(self, text: str) -> Outcome | None:
        if self.has_word(text):
            return parse_outcome(self._normalized_words[_normalize_word(text)])
        if (score := parse_decimal(text)) is None:
            return parse_outcome(text)
        if self.threshold is None:
            return {1.0: Outcome.PASS, 0.0: Outcome.FAIL}.get(score)
        higher_passes = self.direction == "higher"
        passes = score >= self.threshold if higher_passes else score <= self.threshold
        return Outcome.PASS if passes else Outcome.FAIL


def _normalize_word(word: str) -> str:
    return " ".join(word.casefold().split())


def _has_ambiguous_comma(text: str) -> bool:
    return "," in text and bool(_GROUPED_DIGITS.fullmatch(text))


def _build_comma_error(row: Row, column: str, text: str) -> CellError:
    cause = f"The comma in {text} may mark decimals or thousands. Write a point, or leave it out."
    return CellError(row, column, cause)


def parse_decimal(text: str) -> float | None:
    text = text.replace("\N{MINUS SIGN}", "-")
    number = float(text.replace(",", ".")) if _DECIMAL.fullmatch(text) else math.nan
    return number if math.isfinite(number) else None


def parse_count(row: Row, column: str, limit: int = MAX_COUNT) -> int | None:
    """Parse a cell as an integer, or None. A mark before three digits separates thousands."""
    if (text := row.get_text(column)).casefold() in _MISSING_VALUES:
        return None
    number = parse_decimal(re.sub(r"\D", "", text) if _GROUPED_DIGITS.fullmatch(text) else text)
    if number is None or not number.is_integer() or not 0 <= number <= limit:
        raise CellError(
            row, column, f"{quote_cell(text)} is not a whole number from 0 to {limit:,}."
        )
    return int(number)


def parse_steps(row: Row, column: str) -> list[int]:
    """Return the step numbers in a cell such as `[3, 7]`, `3, 7`, `3; 7` or `3`."""
    if (text := row.get_text(column)).casefold() in _MISSING_VALUES:
        return []
    numbers = text.removeprefix("[").removesuffix("]").replace(",", " ").replace(";", " ").split()
    if not all(map(_STEP.fullmatch, numbers)):
        raise CellError(row, column, f"{quote_cell(text)} is not a list of steps such as [3, 7].")
    return [int(number.removesuffix(".0")) for number in numbers]


def parse_dollars(row: Row, column: str, *, decimal_comma: bool) -> float | None:
    if (text := row.get_text(column).strip("$ \N{NO-BREAK SPACE}")).casefold() in _MISSING_VALUES:
        return None
    if not decimal_comma and _has_ambiguous_comma(text):
        raise _build_comma_error(row, column, text)
    if (number := parse_decimal(text)) is None or number < 0:
        raise CellError(row, column, f"{quote_cell(text)} is not an amount of dollars.")
    return number
