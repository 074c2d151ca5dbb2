"""The confidence interval of a paired difference, by resampling tasks."""

from functools import lru_cache
from math import sqrt

import numpy as np
import numpy.typing as npt

from evaluation.stats.codes import Floats
from evaluation.stats.sample import sum_squares
from evaluation.stats.wilson import Z, t_quantile, wilson_interval

RESAMPLE_COUNT = 2000
MAX_RESAMPLED_TASKS = 300  # above this, the normal approximation is used


def cluster_bootstrap(differences: Floats, sizes: Floats, seed: int = 0) -> tuple[float, float]:
    """Return 95% bounds on sum(differences) / sum(sizes), given both for two or more tasks."""
    task_count, total = len(sizes), float(sizes.sum())
    value = float(differences.sum()) / total
    if task_count > MAX_RESAMPLED_TASKS:
        below = above = Z * sqrt(sum_squares(differences - value * sizes)) / total
    else:
        counts = _draw_task_counts(task_count, seed)
        resampled = np.einsum("ij,j", counts, differences) / np.einsum("ij,j", counts, sizes)
        low, high = np.quantile(resampled, [0.025, 0.975]).tolist()
        below, above = value - low, high - value
    # Percentiles are too narrow on few tasks, and have no width when all tasks are alike.
    inflation = t_quantile(task_count - 1) / Z * sqrt(task_count / (task_count - 1))
    zero_rate_bound = wilson_interval(0, total**2 / sum_squares(sizes))[1]
    below, above = (
        max(below * inflation, zero_rate_bound * (1 + value)),
        max(above * inflation, zero_rate_bound * (1 - value)),
    )
    return max(value - below, -1.0), min(value + above, 1.0)


@lru_cache(maxsize=16)  # a leaderboard resamples the same number of tasks for many evaluators
def _draw_task_counts(task_count: int, seed: int) -> npt.NDArray[np.uint8]:
    """Return how often each resample (row) draws each task (column)."""
    draws = np.random.default_rng(seed).integers(task_count, size=(RESAMPLE_COUNT, task_count))
    draws += task_count * np.arange(RESAMPLE_COUNT)[:, None]
    return np.bincount(draws.ravel(), minlength=draws.size).astype(np.uint8).reshape(draws.shape)
