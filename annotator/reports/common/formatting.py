"""Format numbers and names for tables, charts and sentences."""

from collections.abc import Sequence

from annotator.core.formatting import UNDEFINED, format_percent
from annotator.reports.common.comparisons import is_significant
from annotator.reports.common.scope import Scope
from evaluation.stats.difference import Difference
from evaluation.stats.proportion import Estimate


def format_fraction(value: float | None) -> str:
    """Format `value` as a percentage, without rounding a value near 0% or 100% to the extreme."""
    if value is not None and (0 < value <= 0.005 or 0.995 <= value < 1):
        return "<1%" if value < 0.5 else ">99%"
    return format_percent(value)


def format_interval(estimate: Estimate) -> str:
    if estimate.low is None or estimate.high is None:
        return ""
    return f"{estimate.low * 100:.0f}–{estimate.high * 100:.0f}"


def format_estimate(estimate: Estimate) -> str:
    return format_fraction(estimate.value) + (
        f" ({format_interval(estimate)}%)" if format_interval(estimate) else ""
    )


def format_points(value: float | None) -> str:
    if value is None:
        return UNDEFINED
    return f"{points:+}".replace("-", "−") if (points := round(value * 100)) else "0"


def format_points_interval(difference: Difference) -> str:
    return (
        ""
        if difference.low is None
        else f"{format_points(difference.low)} to {format_points(difference.high)}"
    )


def format_p_value(p: float | None) -> str:
    return UNDEFINED if p is None else "<0.001" if p < 0.001 else f"{p:.3f}"


def join_names(names: Sequence[str], limit: int = 4, conjunction: str = "and") -> str:
    if len(names) > limit:
        names = [*names[: limit - 1], f"{len(names) - limit + 1} others"]
    return f" {conjunction} ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def describe_difference(difference: Difference, first: str, second: str) -> str:
    if difference.value is None or difference.low is None:
        return "there is too little to compare them on"
    relation = f"clearly {'better' if difference.value > 0 else 'worse'}"
    if not is_significant(difference):
        relation = "not clearly better or worse"
    return (
        f"{first} is {relation} than {second} ({format_points(difference.value)} points,"
        f" {format_points_interval(difference)})"
    )


def get_label(scope: Scope, evaluator: str) -> str:
    return f"{evaluator} (reads gold)" if scope.reads_gold(evaluator) else evaluator


def escape_unprintable(line: str) -> str:
    """Escape the characters that XML forbids, or that a terminal or a CI log would interpret."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in line)
