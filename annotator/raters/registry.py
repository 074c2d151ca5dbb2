"""Filter keys. An app declares them in `filters.FILTERS`, and registers that in `AppConfig.ready`.

Every process imports this module at startup, so it loads neither NumPy nor the declarations.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache

from django.core.exceptions import ImproperlyConfigured
from django.utils.module_loading import import_string

lazy from annotator.raters.table import RaterTable
lazy from evaluation.stats.codes import Mask

type Selector = Callable[[RaterTable, str], Mask]
type Values = Callable[[RaterTable], Iterable[str]]
type StateSelector = Callable[[RaterTable], Mask]

_declaration_paths: list[str] = []


@dataclass(frozen=True)
class FilterKey:
    """Defines the term `name:VALUE`.

    Attributes:
        select: Returns the episodes that match a value. Raises InputError for an invalid one.
        summary: Describes the key in the suggestions.
        values: Returns the values to suggest.
        reads_labels: Whether the matches depend on human labels, or a function that says so for
            a value.
    """

    name: str
    select: Selector
    summary: str
    values: Values | None = None
    reads_labels: bool | Callable[[RaterTable, str], bool] = False


@dataclass(frozen=True)
class FilterState:
    """Defines the term `is:name`."""

    name: str
    select: StateSelector


def register_filters(dotted_path: str) -> None:
    """Register the list of FilterKey and FilterState at `dotted_path`, without importing it."""
    if dotted_path not in _declaration_paths:
        _declaration_paths.append(dotted_path)


@cache
def load_filter_keys() -> dict[str, FilterKey]:
    """Import the registered filter keys, and return them by name."""
    return _load_declarations(FilterKey)


@cache
def load_filter_states() -> dict[str, FilterState]:
    """Import the registered values of `is:`, and return them by name."""
    return _load_declarations(FilterState)


def _load_declarations[T: (FilterKey, FilterState)](declaration_type: type[T]) -> dict[str, T]:
    declarations: dict[str, T] = {}
    for dotted_path in _declaration_paths:
        for declaration in import_string(dotted_path):
            if isinstance(declaration, declaration_type):
                if declaration.name in declarations:
                    raise ImproperlyConfigured(
                        f"{dotted_path} redeclares filter {declaration.name!r}."
                    )
                declarations[declaration.name] = declaration
    return declarations
