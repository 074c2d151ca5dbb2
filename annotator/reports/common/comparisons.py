"""Compare two raters: their confusion matrix, and whether a difference is significant."""

from dataclasses import dataclass
from itertools import combinations

import numpy as np
from msgspec import structs

from annotator.raters.syntax import format_term
from annotator.reports.common.scope import EpisodeCount, RowSubset, Scope
from evaluation.stats.agreement import Agreement, agreement
from evaluation.stats.codes import FAIL, PASS, Column
from evaluation.stats.difference import Difference
from evaluation.stats.holm import holm

SIGNIFICANCE_LEVEL = 0.05


@dataclass(frozen=True)
class RaterPair:
    """Two raters' confusion matrix, on the episodes that both passed or failed.

    Counts are raw; `figures` may be weighted.
    """

    first: str
    second: str
    figures: Agreement
    compared: EpisodeCount
    differ: EpisodeCount
    both_pass: EpisodeCount
    first_only: EpisodeCount
    second_only: EpisodeCount
    both_fail: EpisodeCount


def build_pair_term(key: str, first: str, second: str) -> str:
    """Return an agree: or differ: filter term for two raters."""
    return format_term(key, f"{first}~{second}")


def compare_raters(
    scope: Scope, subset: RowSubset, first: str, second: str, columns: tuple[Column, Column]
) -> RaterPair:
    a, b = columns
    build_term = scope.build_term
    cells = [
        scope.count(
            int(np.count_nonzero((a == x) & (b == y))), build_term(first, x), build_term(second, y)
        )
        for x in (PASS, FAIL)
        for y in (PASS, FAIL)
    ]
    compared = sum(cell.n for cell in cells)
    return RaterPair(
        first,
        second,
        agreement(a, b, subset.clusters, subset.weights),
        scope.count(compared, build_term(first, PASS, FAIL), build_term(second, PASS, FAIL)),
        scope.count(cells[1].n + cells[2].n, build_pair_term("differ", first, second)),
        *cells,
    )


def compare_evaluator_pairs(scope: Scope) -> list[RaterPair]:
    def compute_pairs() -> list[RaterPair]:
        columns = {name: scope.get_column(name) for name in scope.evaluators}
        return [
            compare_raters(scope, scope.selected, a, b, (columns[a], columns[b]))
            for a, b in combinations(columns, 2)
        ]

    return scope.get_cached("pairs", compute_pairs)


def is_significant(difference: Difference) -> bool:
    """Return whether p is below the significance level and the interval excludes zero."""
    if difference.p is None or difference.low is None or difference.high is None:
        return False
    return difference.p < SIGNIFICANCE_LEVEL and not difference.low <= 0 <= difference.high


def is_significant_gain(difference: Difference) -> bool:
    return is_significant(difference) and (difference.value or 0) > 0


def adjust_p_values(differences: list[Difference], family_size: int = 0) -> list[Difference]:
    """Return `differences` with Holm-adjusted p-values.

    A `family_size` above their number corrects for having selected them after seeing the data.
    """
    p_values = holm(
        [difference.p for difference in differences],
        untested=max(family_size - len(differences), 0),
    )
    return [
        structs.replace(difference, p=p)
        for difference, p in zip(differences, p_values, strict=True)
    ]
