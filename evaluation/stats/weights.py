"""Sampling weights: how many episodes of the frame each labelled episode represents."""

import numpy as np

from evaluation.stats.codes import Floats, Integers, Mask

__all__ = ["stratum_weights"]

# Nearly any filter misses the labels of some small stratum, which can't move a rate far.
MAX_UNREPRESENTED = 0.1
READY_LABEL_COUNT = 30


def stratum_weights(
    strata: Integers, completed: Mask, sizes: Integers | None = None
) -> Floats | None:
    """Return each episode's weight: its stratum's size over its completed count, or 0 if
    incomplete.

    `strata` numbers each episode's stratum from 0. Pass `sizes`, by stratum, if these episodes are
    not the entire frame. Returns None if a non-empty stratum has no completed episode.
    """
    sizes = np.bincount(strata) if sizes is None else sizes
    completed_counts = np.bincount(strata[completed], minlength=len(sizes))
    if not completed_counts.any() or np.any((sizes > 0) & (completed_counts == 0)):
        return None
    return np.where(completed, (sizes / np.maximum(completed_counts, 1)).take(strata), 0.0)


def find_ready_strata(rounds: Integers, *, initial_sizes: Integers, label_counts: Integers) -> Mask:
    """Return the mask of the strata whose round has enough labels to be pooled with others.

    A round's first few labels have so much weight that they would swamp the finished rounds.
    Each argument has an entry per stratum: the round that added it, how many episodes that round
    drew from it, and how many of its episodes are labelled.
    """
    required_counts = np.minimum(_sum_by_round(rounds, initial_sizes) / 2, READY_LABEL_COUNT)
    is_ready: Mask = _sum_by_round(rounds, label_counts) >= required_counts
    return is_ready


def find_counted_strata(
    rounds: Integers,
    sizes: Integers,
    *,
    sample_sizes: Integers,
    label_counts: Integers,
    is_ready: Mask,
) -> Mask:
    """Return the mask of the strata that an estimate covers. Each argument is by stratum.

    The strata that a round added count together, once each has a label and they are ready: some
    of them alone would misrepresent the round. If no round is ready, that condition is dropped.
    If none has a label in each stratum, all strata are returned, and they have no weights.
    """
    # A small stratum whose whole sample was deleted or skipped isn't waited for.
    unsampled_sizes = _sum_by_round(rounds, sizes * (sample_sizes == 0))
    is_omitted = (sample_sizes == 0) & (
        unsampled_sizes <= MAX_UNREPRESENTED * _sum_by_round(rounds, sizes)
    )
    lacks_label = (sizes > 0) & (label_counts == 0) & ~is_omitted
    is_covered = (_sum_by_round(rounds, lacks_label) == 0) & ~is_omitted
    candidates = (mask for mask in (is_covered & is_ready, is_covered) if sizes[mask].any())
    return next(candidates, np.ones(len(sizes), bool))


def find_represented_strata(rounds: Integers, sizes: Integers, label_counts: Integers) -> Mask:
    """Return the mask of the strata in which a subset's labels represent its episodes.

    `sizes` and `label_counts` count the subset's episodes by stratum. If too many lie in strata
    with no label, the rounds at fault are omitted, so that they don't blank the others' estimate.
    """
    unrepresented_sizes = sizes * (label_counts == 0)
    if unrepresented_sizes.sum() <= MAX_UNREPRESENTED * sizes.sum():
        return sizes > 0
    limits = MAX_UNREPRESENTED * _sum_by_round(rounds, sizes)
    return (sizes > 0) & (_sum_by_round(rounds, unrepresented_sizes) <= limits)


def _sum_by_round(rounds: Integers, values: Integers | Mask) -> Floats:
    """Return, for each stratum, the sum of `values` over the strata of its round."""
    return np.bincount(rounds, values).astype(np.float64).take(rounds)
