"""pass^k: the probability that k trials of a task all pass."""

import numpy as np

from evaluation.stats.codes import PASS, Column, Integers, get_decided_mask
from evaluation.stats.sample import Sample

__all__ = ["pass_k"]


def pass_k(rater: Column, clusters: Integers, limit: int = 100) -> list[float]:
    """Return pass^k for k = 1, 2, … up to the fewest passed or failed trials of any task."""
    sample = Sample(get_decided_mask(rater), clusters, None)
    if not sample.n:
        return []
    tasks = np.flatnonzero(sample.sizes > 0)
    trials, passes = sample.sizes.take(tasks), sample.sum_by_task(rater == PASS).take(tasks)
    probability, means = np.ones(len(tasks)), []
    for draw_count in range(min(int(trials.min()), limit)):
        probability *= np.maximum(passes - draw_count, 0) / (trials - draw_count)
        means.append(float(probability.mean()))
    return means
