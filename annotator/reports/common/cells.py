"""Table cells: the display text of each, and its raw values for CSV export."""

from typing import NamedTuple

from annotator.core import formatting as core_formatting
from annotator.reports.common import formatting
from annotator.reports.common.comparisons import is_significant
from annotator.reports.common.scope import EpisodeCount, Scope
from evaluation.stats.difference import Difference
from evaluation.stats.proportion import Estimate


class Bar(NamedTuple):
    fraction: float
    tick_fraction: float | None


class Cell(NamedTuple):
    text: str
    values: dict[str, str | float | None]  # by CSV heading suffix
    annotation: str = ""  # in smaller type: an interval, or a remark
    is_number: bool = True
    episodes: EpisodeCount | None = None  # if `text` is their number
    url: str = ""  # the link target of any other text
    tooltip: str = ""
    bar: Bar | None = None
    is_emphasized: bool = False
    is_flagged: bool = False  # the annotation is a warning


UNKNOWN = Cell(core_formatting.UNDEFINED, {"": None})


def format_text(text: str, annotation: str = "") -> Cell:
    return Cell(text, {"": text}, annotation, is_number=False)


def format_evaluator(scope: Scope, name: str) -> Cell:
    members = [scope.get_short_name(member) for member in scope.list_members(name)]
    remarks = ["reads gold"] if scope.reads_gold(name) else []
    remarks += [f"combines {formatting.join_names(members)}"] if members else []
    return format_text(name, "; ".join(remarks))


def format_number(n: int) -> Cell:
    return Cell(f"{n:,}", {"": n})


def format_count(episodes: EpisodeCount) -> Cell:
    return Cell(f"{episodes.n:,}", {"": episodes.n}, episodes=episodes)


def format_fraction(value: float | None) -> Cell:
    return Cell(formatting.format_fraction(value), {"": value})


def format_coefficient(value: float | None) -> Cell:
    return Cell(core_formatting.format_coefficient(value), {"": value})


def format_rate(estimate: Estimate) -> Cell:
    return Cell(
        formatting.format_fraction(estimate.value),
        _get_csv_values(estimate),
        formatting.format_interval(estimate),
    )


def format_difference(difference: Difference) -> Cell:
    bounds = formatting.format_points_interval(difference)
    return Cell(formatting.format_points(difference.value), _get_csv_values(difference), bounds)


def format_p_value(
    difference: Difference, positive_label: str = "better", negative_label: str = "worse"
) -> Cell:
    direction = positive_label if (difference.value or 0) > 0 else negative_label
    remark = direction if is_significant(difference) else ""
    return Cell(formatting.format_p_value(difference.p), {"": difference.p}, remark)


def add_link(cell: Cell, *targets: tuple[EpisodeCount, str]) -> Cell:
    """Link `cell` to the first of `targets` that has episodes. Each comes with its description."""
    for episodes, description in targets:
        if episodes.n and cell.values[""] is not None:
            tooltip = f"Open {core_formatting.format_quantity(episodes.n)} {description}"
            return cell._replace(url=episodes.url, tooltip=tooltip)
    return cell


def _get_csv_values(estimate: Estimate | Difference) -> dict[str, str | float | None]:
    return {"": estimate.value, " low": estimate.low, " high": estimate.high}
