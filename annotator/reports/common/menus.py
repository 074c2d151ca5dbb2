"""A dashboard's menus, and the query parameters that hold their values."""

from collections.abc import Iterable, Iterator, Mapping
from heapq import nsmallest
from typing import NamedTuple

from django.http import QueryDict

from annotator.labeling.rubrics import REQUIRED_KEYS
from annotator.raters.known_values import list_runs
from annotator.raters.matching import resolve_value
from annotator.raters.metadata import list_metadata_keys
from annotator.raters.registry import Values
from annotator.raters.table import RaterTable
from annotator.reports.common.scope import Scope

MAX_METADATA_OPTIONS = 200


class Menu(NamedTuple):
    """A select menu whose value is stored in the query string."""

    name: str
    label: str
    options: Mapping[str, str]
    selected: str
    unavailable: str = ""  # a requested value that is not among the options

    @property
    def is_shown(self) -> bool:
        """Whether there is a choice to make or to explain. Both sides of a pair are shown."""
        is_explanatory = bool(self.unavailable) or self.name in ("first", "second")
        return len(self.options) > (0 if is_explanatory else 1)


def build_menu(
    query: QueryDict, name: str, label: str, options: Iterable[str], default: str = ""
) -> Menu:
    """Return the menu for the parameter `name`.

    A requested value that is not among `options`, such as a run that the filter excludes, is
    replaced with `default`, and the page says so.
    """
    titles = {option: option for option in options}
    requested = query.get(name, "")
    selected = next((value for value in (requested, default, *titles) if value in titles), "")
    return Menu(name, label, titles, selected, "" if requested == selected else requested)


def build_metadata_menu(scope: Scope, query: QueryDict) -> Menu:
    """Return the menu of metadata keys to slice by. It has no options if there are no keys."""
    selected = query.get("meta", "")
    keys = nsmallest(MAX_METADATA_OPTIONS, list_metadata_keys(scope.table), key=len)
    options = {key: key for key in sorted({*keys, selected} - {""})}
    return Menu("meta", "By metadata", options and {"": "None"} | options, selected)


def list_study_menus(scope: Scope) -> list[Menu]:
    """Return the study menu, or nothing if the project has fewer than two studies."""
    studies = {name: name for name in scope.project.studies.values_list("name", flat=True)}
    selected = scope.study.name if scope.study else ""
    options = studies if selected else {"": "None"} | studies
    return [Menu("study", "Labels", options, selected)] if len(studies) > 1 else []


def list_evaluators(table: RaterTable) -> list[str]:
    return [*table.evaluators, *(version.pinned_name for version in table.versions)]


def list_axes(table: RaterTable) -> Iterator[str]:
    """Yield the axes of every rubric version, since the study menu keeps the chosen axis."""
    yield from table.study.rubric.axis_keys if table.study else REQUIRED_KEYS
    for rubric in table.project.rubrics.all():
        yield from rubric.axis_keys


VALUE_PROVIDERS: dict[str, Values] = {
    "run": list_runs,
    "evaluator": list_evaluators,
    "axis": list_axes,
    "metadata key": list_metadata_keys,
}


def resolve_parameters(
    table: RaterTable, query: QueryDict, parameter_kinds: dict[str, str]
) -> QueryDict:
    resolved = query.copy()
    for parameter, kind in parameter_kinds.items():
        if value := query.get(parameter):
            resolved[parameter] = resolve_value(kind, value, VALUE_PROVIDERS[kind](table))
    return resolved
