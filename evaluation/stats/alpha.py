"""Krippendorff's α: agreement among any number of raters, with missing values."""

from collections.abc import Callable, Collection, Mapping, Sequence
from itertools import combinations
from typing import Literal

import numpy as np

from evaluation.stats.codes import FAIL, PASS, Floats, Integers

__all__ = ["krippendorff_alpha", "masi_alpha"]

type Level = Literal["nominal", "ordinal"]


def krippendorff_alpha(
    raters: Sequence[Integers],
    weights: Floats | None = None,
    answers: Sequence[int] = (PASS, FAIL),
    level: Level = "nominal",
) -> float | None:
    """Return α. A code that is not in `answers` is a missing value.

    At the `ordinal` level, `answers` lists the codes from the lowest rank to the highest.
    """
    metrics = {"nominal": _compute_nominal_distances, "ordinal": _compute_ordinal_distances}
    if level not in metrics:
        raise ValueError(f"level must be nominal or ordinal, not {level!r}.")
    return _compute_alpha(raters, weights, answers, metrics[level])


def masi_alpha(
    raters: Sequence[Integers], sets: Mapping[int, Collection[str]], weights: Floats | None = None
) -> float | None:
    """Return α for answers that are sets, with the MASI distance. `sets` maps codes to them."""
    distances = _compute_masi_distances(list(sets.values()))
    return _compute_alpha(raters, weights, list(sets), lambda _: distances)


def _compute_alpha(
    raters: Sequence[Integers],
    weights: Floats | None,
    answers: Sequence[int],
    compute_distances: Callable[[Floats], Floats],
) -> float | None:
    """`compute_distances` maps the frequency of each answer to their squared distances."""
    if len(raters) < 2 or len(answers) < 2:
        return None
    table = np.stack(raters)
    indexes = np.zeros(table.shape, np.min_scalar_type(len(answers)))  # 0 is a missing value
    for index, answer in enumerate(answers, start=1):
        indexes[table == answer] = index
    rating_counts = np.count_nonzero(indexes, axis=0)
    units = np.flatnonzero(rating_counts > 1)
    weight = np.ones(len(units)) if weights is None else weights.take(units)
    if not weight.any():
        return None
    # Alpha has a small-sample term, so weights must not make the sample look larger than it is.
    weight = weight * np.count_nonzero(weight) / weight.sum()
    # Sorting puts each unit's ratings in the last rows, so that fewer rows are paired.
    ratings = np.sort(indexes.take(units, axis=1), axis=0)[-rating_counts.max() :]
    totals = np.sum([np.bincount(row, weight, len(answers) + 1)[1:] for row in ratings], axis=0)
    if np.count_nonzero(totals) < 2:
        return None
    distances = compute_distances(totals)
    padded = np.pad(distances, (1, 0))
    unit_sums = sum(padded[first, second] for first, second in combinations(ratings, 2))
    observed = (2 * weight * unit_sums / (rating_counts[units] - 1)).sum()
    expected = totals @ distances @ totals / (totals.sum() - 1)
    return float(1 - observed / expected)


def _compute_nominal_distances(totals: Floats) -> Floats:
    return 1 - np.eye(len(totals))


def _compute_ordinal_distances(totals: Floats) -> Floats:
    midranks = np.cumsum(totals) - totals / 2
    distances: Floats = np.subtract.outer(midranks, midranks) ** 2
    return distances


def _compute_masi_distances(sets: list[Collection[str]]) -> Floats:
    """Return 1 − Jaccard × m, where m is 1 for equal sets, 2/3 for nested and 1/3 for others."""
    elements = list({*members for members in sets})
    membership = np.array([[name in members for name in elements] for members in sets], float)
    membership = membership.reshape(len(sets), len(elements))
    shared, sizes = membership @ membership.T, membership.sum(axis=1)
    union = np.add.outer(sizes, sizes) - shared
    monotonicity = np.where(shared == np.minimum.outer(sizes, sizes), 2 / 3, 1 / 3)
    distances: Floats = np.where(shared == union, 0, 1 - shared / union.clip(1) * monotonicity)
    return distances
