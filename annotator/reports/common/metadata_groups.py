"""Group episodes by the values of a metadata key."""

from dataclasses import dataclass

import numpy as np

from annotator.raters.facts import Integers
from annotator.raters.metadata import META_PREFIX, load_metadata_column
from annotator.raters.syntax import format_term
from annotator.raters.table import RaterTable

NO_VALUE_LABEL = "(no value)"


@dataclass(frozen=True)
class MetadataGroups:
    """The (episode, value) pairs of some rows. An episode with no value has one pair, with ""."""

    filter_key: str
    indexes: Integers  # into those rows
    codes: Integers  # into `values`, parallel to `indexes`
    values: list[str]

    def describe_group(self, code: int) -> tuple[str, str]:
        """Return the group's name, and the term that selects it."""
        value = self.values[code]
        return value or NO_VALUE_LABEL, format_term(self.filter_key, value)


def group_by_metadata(table: RaterTable, key: str, rows: Integers) -> MetadataGroups:
    column = load_metadata_column(table, key)
    index_by_row = np.full(len(table), -1)
    index_by_row[rows] = np.arange(len(rows))
    pair_rows, is_present = table.locate_ids(column.ids)
    indexes, codes = index_by_row[pair_rows], column.values.codes[is_present]
    indexes, codes = indexes[indexes >= 0], codes[indexes >= 0]
    without_value = np.flatnonzero(np.bincount(indexes, minlength=len(rows)) == 0)
    return MetadataGroups(
        META_PREFIX + column.key,
        np.concatenate([indexes, without_value]),
        np.concatenate([codes, np.full(len(without_value), len(column.values.values))]),
        [*column.values.values, ""],
    )
