"""The geometry of a mode's trend, as a small inline chart."""

from typing import NamedTuple

from annotator.modes.ranking import ModeMetrics
from annotator.reports.common.comparisons import is_significant
from annotator.reports.common.formatting import format_fraction, format_points

MAX_PERIODS = 12
WIDTH, HEIGHT = 96, 22


class Bar(NamedTuple):
    x: int
    y: int
    width: int
    height: int


class Sparkline(NamedTuple):
    bars: list[Bar]
    label: str  # every value, as text
    change: str  # empty unless the latest period clearly differs from the one before
    is_rising: bool


def build_sparkline(metrics: ModeMetrics) -> Sparkline | None:
    """Return one bar for each recent period that has a share, or None if fewer than two do."""
    periods = metrics.period_shares[-MAX_PERIODS:]
    points = [
        (index, period.start, share.value)
        for index, (period, share) in enumerate(periods)
        if share.value is not None
    ]
    if len(points) < 2:
        return None
    step, max_share = min(WIDTH // len(periods), 16), max(value for *_, value in points) or 1
    heights = {index: max(round(HEIGHT * value / max_share), 1) for index, _, value in points}
    change = metrics.change
    return Sparkline(
        [Bar(index * step, HEIGHT - height, step - 2, height) for index, height in heights.items()],
        ", ".join(f"{start}: {format_fraction(value)}" for _, start, value in points),
        f"{format_points(change.value)} points" if is_significant(change) else "",
        (change.value or 0) > 0,
    )
