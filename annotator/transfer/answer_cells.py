"""Parse a table's cell as an answer to a rubric axis."""

import ast
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import lru_cache, partial

import msgspec

from annotator.core.database import replace_nul
from annotator.labeling.axes import VERDICT_ANSWERS, Answer, AnswersError, Axis, fold_option
from annotator.transfer.options import ImportOptions
from evaluation.tables.cells import UnknownWordError, parse_decimal
from evaluation.tables.table import CellError, Row, Table, quote_cell
from evaluation.verdict import Outcome

MAX_LIST_CHARACTERS = 20_000
MAX_OPTION_FRAGMENTS = 8
MISSING_VALUES = {"-", "–", "—", "na", "n/a", "#n/a", "nan", "null"}
_STRAIGHT_QUOTES = str.maketrans("“”„‘’", '"""\'\'')
# 4/5, 4 of 5, or a point with its description: "4 - good", "4 (good)".
_ANNOTATED_POINT = re.compile(
    r"(?P<point>-?\d{1,4})\s*(?:(?:/|of|out of)\s*(?P<max>\d{1,4})|[-–—:=(]\s*[^\W\d]\D*)"
)


class _LabelStudioChoices(msgspec.Struct):
    choices: list[str]


def parse_answer(row: Row, table: Table, axis: Axis, options: ImportOptions) -> Answer | None:
    """Return the answer in the non-empty cell of `axis`, or None if it marks a missing value."""
    text = row.get_text(axis.key)
    if axis.type == "verdict":
        outcome = options.scale.parse_cell(row, axis.key, decimal_comma=table.decimal_comma)
        if outcome is Outcome.SKIPPED:
            return None
        if outcome not in VERDICT_ANSWERS:
            cause = f"{quote_cell(text)} is not an answer. Map it to pass, fail or unsure."
            raise UnknownWordError(row, axis.key, cause)
        return outcome.value
    try:
        if axis.type == "text":
            return axis.clean_answer(replace_nul(text))
        parse = partial(_parse_options if axis.type == "choice" else _parse_point, axis)
        if (parsed := parse(text)) is None:
            parsed = parse(options.map_name(text))
        if parsed is None and axis.multiple:
            mapped_items = map(options.map_name, map(str.strip, re.split(r"[\n;|,]", text)))
            parsed = parse("\n".join(mapped_items))
        if parsed is None and text.casefold() in MISSING_VALUES:
            return None
        return axis.clean_answer(text if parsed is None else parsed)
    except AnswersError as error:
        advice = "" if axis.type == "text" else " Correct it, or map it to a valid answer."
        raise CellError(row, axis.key, f"{error}{advice}") from None


def _parse_point(axis: Axis, text: str) -> float | None:
    """Return the number in `text`. In 1,000 the mark may separate thousands, so that is None."""
    if match := _ANNOTATED_POINT.fullmatch(text):
        return int(match["point"]) if match["max"] in (None, str(axis.max)) else None
    is_ambiguous = text[-4:] in (",000", ".000")
    number = None if is_ambiguous else parse_decimal(text)
    return int(number) if number is not None and number.is_integer() else number


@lru_cache(maxsize=1024)
def _parse_options(axis: Axis, text: str) -> Answer | None:
    """Return the option, or list of options, that `text` spells in any case; else None."""
    by_folded = {fold_option(option): option for option in axis.options}
    # A spreadsheet replaces straight quotation marks as they are typed.
    by_straightened = {key.translate(_STRAIGHT_QUOTES): value for key, value in by_folded.items()}

    def find_option(name: str) -> str | None:
        # A spreadsheet or pandas may write the option 3 as 3.0.
        folded = fold_option(name)
        return (
            by_folded.get(folded)
            or by_folded.get(folded.removesuffix(".0"))
            or by_straightened.get(folded.translate(_STRAIGHT_QUOTES))
        )

    for names in _iter_list_readings(text, lambda name: find_option(name) is not None):
        matches = [option for name in names if (option := find_option(name))]
        if len(matches) == len(names) and (axis.multiple or len(matches) == 1):
            return matches if axis.multiple else matches[0]
    return None


def _iter_list_readings(text: str, is_option: Callable[[str], bool]) -> Iterator[list[str]]:
    """Yield each way to read `text` as a list: as one item, as a literal, then by a separator."""
    if len(text) > MAX_LIST_CHARACTERS:
        return
    if text.startswith("["):
        with suppress(msgspec.DecodeError):
            yield msgspec.json.decode(text, type=list[str])
    if text.startswith("{"):
        with suppress(msgspec.DecodeError):
            yield msgspec.json.decode(text, type=_LabelStudioChoices).choices
    yield [text]
    if text.startswith("["):  # as pandas writes a list
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            yield msgspec.convert(ast.literal_eval(text), list[str])
    for separator in "\n;|,":
        if names := [name for name in text.split(separator) if name.strip()]:
            yield names
            yield _rejoin_options(names, separator, is_option)
    if fold_option(text) in ("none", "none of these"):
        yield []


def _rejoin_options(
    fragments: list[str], separator: str, is_option: Callable[[str], bool]
) -> list[str]:
    """Join the longest runs of `fragments` that spell an option which contains `separator`."""
    names, start = [], 0
    while start < len(fragments):
        ends = range(min(start + MAX_OPTION_FRAGMENTS, len(fragments)), start, -1)
        matching_ends = (end for end in ends if is_option(separator.join(fragments[start:end])))
        if (end := next(matching_ends, None)) is None:
            return fragments
        names.append(separator.join(fragments[start:end]))
        start = end
    return names
