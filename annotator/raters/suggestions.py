"""Autocomplete a partly typed filter term."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice

from annotator.raters.answer_terms import find_coded_axis, list_answer_values
from annotator.raters.known_values import list_verdicts
from annotator.raters.metadata import (
    META_PREFIX,
    is_metadata_key,
    list_metadata_keys,
    load_metadata_column,
)
from annotator.raters.registry import load_filter_keys
from annotator.raters.syntax import format_term
from annotator.raters.table import HUMAN, RaterTable
from evaluation.errors import InputError

MAX_SUGGESTIONS = 12

# A key, which may hold a colon between quotation marks, then the colon and a value, if typed yet.
_TYPED_TERM = re.compile(r'((?:"[^"]*"?|[^:"])*+)(:?)(.*)', re.DOTALL)

Suggestion = tuple[str, str]  # the text, and what it means


def suggest_terms(table: RaterTable, typed: str) -> list[Suggestion]:
    sign, typed = ("-", typed[1:]) if typed.startswith("-") else ("", typed)
    key, colon, value = _TYPED_TERM.fullmatch(typed).groups()  # type: ignore[union-attr]
    key, query = (re.sub('["“”]', "", text) for text in (key, value if colon else key))
    query = query.casefold()
    options: Iterator[Suggestion]
    if colon:
        values = _iter_distinct(v for v in _suggest_values(table, key) if query in v.casefold())
        options = ((format_term(key, value), "") for value in values)
    else:
        options = (option for option in _suggest_keys(table) if query in option[0].casefold())
    matches = ((sign + text, description) for text, description in options if text != typed)
    return list(islice(matches, MAX_SUGGESTIONS))


def _iter_distinct(values: Iterable[str]) -> Iterator[str]:
    seen = {""}
    for value in values:
        if value not in seen:
            seen.add(value)
            yield value


def _suggest_keys(table: RaterTable) -> Iterator[Suggestion]:
    for name in table.rater_names:
        description = "Its verdict or finding" if name in table.evaluators else "The human verdict"
        yield format_term(name), description
    for axis in table.study.rubric.typed_axes if table.study else []:
        if axis.type != "verdict":
            yield format_term(f"{HUMAN}.{axis.key}"), axis.question
    for name, key in load_filter_keys().items():
        yield format_term(name), key.summary
    for name in list_metadata_keys(table):
        yield format_term(META_PREFIX + name), "Metadata: a value, >2 or 2..5"


def _suggest_values(table: RaterTable, key: str) -> Iterable[str]:
    """Return the values of `key`. Those that occur in episodes precede the other known ones."""
    if definition := load_filter_keys().get(key):
        return definition.values(table) if definition.values else []
    if is_metadata_key(table, key):
        with suppress(InputError):
            column = load_metadata_column(table, key.removeprefix(META_PREFIX))
            return column.iter_values_by_frequency()
    if axis := find_coded_axis(table, key):
        return list_answer_values(axis, key)
    return list_verdicts(table, key) if table.find_version(key) or key in table.rater_names else []
