"""Sample size planning: the margin of error for a label count, and the inverse."""

from bisect import bisect_left

from evaluation.stats.proportion import Estimate
from evaluation.stats.wilson import t_quantile, wilson_interval

__all__ = ["expected_margin", "labels_needed", "more_labels"]

MAX_LABELS = 1_000_000
# A study never stops at a margin with fewer, since a short lucky streak gives a narrow interval.
MIN_LABELS_TO_STOP = 50


def expected_margin(labels: int, rate: float = 0.5, design_effect: float = 1.0) -> float | None:
    """Return the half-width of the 95% interval, which is largest at a `rate` of 0.5.

    `design_effect` is the number of labels that are equivalent to one independent label.
    """
    if labels < 2:
        return None
    low, high = wilson_interval(rate, labels / design_effect, t_quantile(labels - 1))
    return (high - low) / 2


def labels_needed(margin: float, rate: float = 0.5, design_effect: float = 1.0) -> int | None:
    """Return the fewest labels that give `margin`, or None if MAX_LABELS are too few."""

    def meets_margin(labels: int) -> bool:
        expected = expected_margin(labels, rate, design_effect)
        return expected is not None and expected <= margin

    labels = bisect_left(range(MAX_LABELS), True, key=meets_margin)
    return labels if labels < MAX_LABELS else None


def get_margin(estimate: Estimate) -> float | None:
    """Return the half-width of the interval of `estimate`, or None if it has none."""
    if estimate.low is None or estimate.high is None:
        return None
    return (estimate.high - estimate.low) / 2


def count_remaining_labels(so_far: Estimate, margin: float) -> int:
    """Estimate how many more labels a study needs before it stops at `margin`. 0 means stop."""
    label_count = more_labels(so_far, margin)
    return max(MAX_LABELS if label_count is None else label_count, MIN_LABELS_TO_STOP - so_far.n)


def more_labels(so_far: Estimate, margin: float = 0.1) -> int | None:
    """Estimate how many more labels, sampled as in `so_far`, would narrow it to `margin`."""
    if so_far.value is None or so_far.low is None or so_far.high is None:
        return labels_needed(margin)
    if (so_far.high - so_far.low) / 2 <= margin:
        return 0
    # The interval's midpoint, since five passes of five don't imply a rate of 100%.
    rate = (so_far.low + so_far.high) / 2
    needed = labels_needed(margin, rate, so_far.n / so_far.effective)
    return None if needed is None else max(needed - so_far.n, 1)
