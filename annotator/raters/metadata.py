"""The filter term `meta.KEY:VALUE`, and the metadata columns behind it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain

import numpy as np
from django.db.models import QuerySet
from django.db.models.fields.json import KeyTextTransform

from annotator.core.database import read_columns
from annotator.episodes.metadata import encode_key, normalize_text
from annotator.episodes.models import Episode, EpisodeMetadata
from annotator.raters.bounds import parse_bounds
from annotator.raters.facts import CategoricalColumn, Integers
from annotator.raters.matching import resolve_value
from annotator.raters.table import RaterTable
from evaluation.errors import InputError
from evaluation.stats.codes import Floats, Mask

META = "meta"
META_PREFIX = f"{META}."

# With no leading zero, since 007 is an id.
_NUMBER = r"-?(?:(?:0|[1-9]\d*)(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d+)?"
_NUMBER_PATTERN = re.compile(_NUMBER, re.ASCII)
_COMPARISON_PATTERN = re.compile(r"[<>].*|[-+\d.eE]*\.\.[-+\d.eE]*")
MAX_EXACT_FLOAT = 2**53


@dataclass(frozen=True)
class MetadataColumn:
    """The values of one key, as (episode, value) pairs. A list gives its episode several."""

    key: str
    ids: Integers  # the episodes' primary keys, ascending
    values: CategoricalColumn[str]  # parallel to `ids`

    @cached_property
    def numbers(self) -> Floats:
        """Each distinct value as a number, or NaN."""
        is_number = _NUMBER_PATTERN.fullmatch
        return np.array([float(text) if is_number(text) else np.nan for text in self.values.values])

    def concatenate(self, other: MetadataColumn) -> MetadataColumn:
        if not len(other.ids):
            return self
        ids = np.concatenate([self.ids, other.ids])
        return MetadataColumn(self.key, ids, self.values.concatenate(other.values))

    def iter_values_by_frequency(self) -> Iterator[str]:
        order = np.argsort(-np.bincount(self.values.codes), kind="stable")
        return map(self.values.values.__getitem__, order)


def is_metadata_key(table: RaterTable, key: str) -> bool:
    """Return whether the filter key `key` names metadata. An evaluator of that name wins."""
    return key.startswith(META_PREFIX) and not table.find_version(key)


def list_metadata_keys(table: RaterTable) -> list[str]:
    keys: frozenset[str] = table.get_appendable("keys of metadata", _load_keys, frozenset.union)
    return sorted(keys)


def load_metadata_column(table: RaterTable, key: str) -> MetadataColumn:
    """Return the column of `key`, in any letter case. Raises InputError if no episode has it."""
    if not key:
        raise InputError(f"Name a metadata key before the colon, as in {META}.user_id:VALUE.")
    column = _get_column(table, normalize_text(key))
    if len(column.ids):
        return column
    if not (keys := list_metadata_keys(table)):
        raise InputError(f"There is no metadata key named {key}: no episode has metadata.")
    return _get_column(table, resolve_value("metadata key", key, keys))


def select_metadata(table: RaterTable, key: str, value: str) -> Mask:
    """Return the episodes whose `key` has `value`, is in the range `value`, or is absent for "".

    A stored text takes precedence over a range, so that every value can be selected.
    """
    column = load_metadata_column(table, key)
    if not (text := normalize_text(value)):
        return ~table.build_mask(column.ids)
    pairs = column.values.match_values([text])
    if not pairs.any() and _is_numeric_term(column, text):
        pairs = _match_range(column, text)
    elif not pairs.any():
        noun = f"value of {META_PREFIX}{column.key}"
        pairs = column.values.match_values([resolve_value(noun, text, column.values.values)])
    return table.build_mask(column.ids[pairs])


def _is_numeric_term(column: MetadataColumn, text: str) -> bool:
    if _NUMBER_PATTERN.fullmatch(text):  # a long id must not equal its neighbour as a float
        return abs(float(text)) < MAX_EXACT_FLOAT and not np.isnan(column.numbers).any()
    return bool(_COMPARISON_PATTERN.fullmatch(text))


def _match_range(column: MetadataColumn, text: str) -> Mask:
    bounds = parse_bounds(text, _NUMBER, "a number", _parse_number)
    matches = ~np.isnan(column.numbers)
    if not matches.any():
        raise InputError(
            f"{text} compares numbers, but {META_PREFIX}{column.key} has only text, such as"
            f" {column.values.values[0]}."
        )
    for compare, bound in bounds:
        matches &= compare(column.numbers, float(bound))
    return matches.take(column.values.codes)


def _parse_number(text: str) -> float:
    number = float(text)
    return int(number) if number.is_integer() else number  # an error message shows 3, not 3.0


def _get_column(table: RaterTable, key: str) -> MetadataColumn:
    return table.get_appendable(
        f"metadata {key}", partial(_load_column, key), MetadataColumn.concatenate
    )


def _load_column(key: str, episodes: QuerySet[Episode]) -> MetadataColumn:
    field = KeyTextTransform(encode_key(key), "fields")
    ids, cells = read_columns(EpisodeMetadata.objects.filter(episode__in=episodes), "pk", field)
    lists = [cell.split("\n") if cell else () for cell in cells]
    pair_ids = np.repeat(np.array(ids, np.int64), np.fromiter(map(len, lists), np.int64))
    order = np.argsort(pair_ids, kind="stable")  # the database's order is arbitrary
    values = CategoricalColumn.from_values(chain.from_iterable(lists))
    return MetadataColumn(key, pair_ids[order], values.take_rows(order))


def _load_keys(episodes: QuerySet[Episode]) -> frozenset[str]:
    rows = EpisodeMetadata.objects.filter(episode__in=episodes)
    key_lists = rows.values_list("keys", flat=True).distinct()
    return frozenset(key for keys in key_lists for key in keys.split("\n") if key)
