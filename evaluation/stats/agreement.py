"""Agreement of two raters, on the episodes where both gave a pass or a fail."""

from msgspec import Struct

from evaluation.stats.codes import PASS, Column, Floats, Integers, get_decided_mask
from evaluation.stats.proportion import EPSILON, Estimate, estimate_mean
from evaluation.stats.sample import Sample

__all__ = ["Agreement", "agreement"]


class Agreement(Struct, frozen=True):
    """The counts are raw; the other figures are weighted."""

    both_pass: int = 0
    first_only: int = 0  # the first rater passed it, and the second failed it
    second_only: int = 0
    both_fail: int = 0
    raw: Estimate = Estimate()
    kappa: float | None = None
    ac1: float | None = None

    @property
    def n(self) -> int:
        return self.raw.n


def agreement(
    first: Column, second: Column, clusters: Integers | None = None, weights: Floats | None = None
) -> Agreement:
    """Return the confusion counts, raw agreement, Cohen's κ and Gwet's AC1 of two raters."""
    sample = Sample(get_decided_mask(first) & get_decided_mask(second), clusters, weights)
    raw = estimate_mean(sample, first == second)
    if raw.value is None:
        return Agreement()
    a, b = first == PASS, second == PASS
    counts = [sample.count_matches(cell) for cell in (a & b, a & ~b, ~a & b)]
    rate_a, rate_b = sample.compute_fraction(a), sample.compute_fraction(b)
    mean = (rate_a + rate_b) / 2
    return Agreement(
        counts[0],
        counts[1],
        counts[2],
        sample.n - sum(counts),
        raw,
        kappa=_correct_for_chance(raw.value, rate_a * rate_b + (1 - rate_a) * (1 - rate_b)),
        ac1=_correct_for_chance(raw.value, 2 * mean * (1 - mean)),
    )


def _correct_for_chance(observed: float, chance: float) -> float | None:
    return (observed - chance) / (1 - chance) if chance < 1 - EPSILON else None
