"""The episodes that a statistic includes, summed by task."""

from functools import cached_property
from typing import Any

import numpy as np
import numpy.typing as npt

from evaluation.stats.codes import Floats, Integers, Mask


class Sample:
    """The masked episodes with a positive weight. Without `clusters`, each is its own task."""

    def __init__(self, mask: Mask, clusters: Integers | None, weights: Floats | None) -> None:
        self.mask = mask if weights is None else mask & (weights > 0)
        self.rows = np.flatnonzero(self.mask)
        self.n = len(self.rows)
        self.weights = None if weights is None else self._select_rows(weights)
        self.clusters = np.arange(self.n) if clusters is None else self._select_rows(clusters)
        self.sizes = np.bincount(self.clusters, self.weights).astype(np.float64, copy=False)
        self.total = float(self.sizes.sum())

    @cached_property
    def task_count(self) -> int:
        return int(np.count_nonzero(self.sizes > 0))

    @property
    def kish_size(self) -> float:
        """Kish's effective sample size: the equivalent number of equally weighted episodes."""
        return self.n if self.weights is None else self.total**2 / sum_squares(self.weights)

    def sum_by_task(self, values: Floats | Integers | Mask) -> Floats:
        """Return the weighted sum per task of `values`, which is an unmasked column."""
        selected = self._select_rows(values)
        weighted = selected if self.weights is None else selected * self.weights
        return np.bincount(self.clusters, weighted).astype(np.float64, copy=False)

    def count_matches(self, mask: Mask) -> int:
        return int(np.count_nonzero(mask & self.mask))

    def compute_fraction(self, mask: Mask) -> float:
        if self.weights is None:
            return self.count_matches(mask) / self.n
        return float(self.weights[mask.take(self.rows)].sum()) / self.total

    def _select_rows(self, column: npt.NDArray[Any]) -> npt.NDArray[Any]:
        return column if self.n == len(column) else column.take(self.rows)


def sum_squares(values: Floats) -> float:
    # Not a dot product, which starts BLAS threads and is therefore slower on a busy server.
    return float(np.einsum("i,i", values, values))
