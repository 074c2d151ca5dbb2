"""The sign-flip test of a paired difference: McNemar's exact test at one episode per task."""

from math import erfc, sqrt

import numpy as np

from evaluation.stats.codes import Floats, Integers
from evaluation.stats.sample import sum_squares

TOLERANCE = 1e-9
FLIP_COUNT = 9999
MAX_FLIPPED_TASKS = 500  # above this, the normal approximation is used
MAX_EXACT_SUM = 10_000


def sign_flip_test(differences: Floats | Integers, seed: int = 0) -> float:
    """Return the two-sided p-value, given each task's total difference."""
    signed = differences[np.abs(differences) > TOLERANCE].astype(np.float64)
    if not len(signed):
        return 1.0
    signed /= np.abs(signed).min()
    sizes, observed = np.abs(signed), abs(float(signed.sum()))
    if len(sizes) > MAX_FLIPPED_TASKS:
        return erfc(max(observed - 1, 0) / sqrt(2 * sum_squares(sizes)))
    if sizes.sum() <= MAX_EXACT_SUM and np.allclose(sizes, sizes.round(), 0, TOLERANCE):
        return _compute_exact_p(sizes.round().astype(int).tolist(), round(observed))
    is_positive = np.random.default_rng(seed).integers(
        2, size=(FLIP_COUNT, len(sizes)), dtype=np.bool_
    )
    flipped = np.abs(2 * np.einsum("ij,j", is_positive, sizes) - sizes.sum())
    return (int(np.count_nonzero(flipped >= observed * (1 - TOLERANCE) - TOLERANCE)) + 1) / (
        FLIP_COUNT + 1
    )


def _compute_exact_p(sizes: list[int], observed: int) -> float:
    total = sum(sizes)
    probability = np.zeros(total + 1)  # of each sum of the tasks with a plus sign
    probability[0] = 1
    for size in sizes:
        probability[size:] += probability[:-size]
        probability /= 2
    return min(1.0, 2 * float(probability[(total + observed) // 2 :].sum()))
