"""Holm's correction for multiple comparisons."""

from collections.abc import Sequence

__all__ = ["holm"]


def holm(p_values: Sequence[float | None], untested: int = 0) -> list[float | None]:
    """Return the adjusted p-values, in input order. A None stays None, and isn't counted.

    `untested` is the number of further hypotheses in the family, each counted with a p-value of 1.
    """
    ranked = sorted((p, index) for index, p in enumerate(p_values) if p is not None)
    adjusted: list[float | None] = [None] * len(p_values)
    highest = 0.0
    for rank, (p, index) in enumerate(ranked):
        adjusted[index] = highest = max(highest, min(1.0, p * (len(ranked) + untested - rank)))
    return adjusted
