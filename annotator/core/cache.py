"""A per-process cache whose values declare what they depend on.

Versions are stored in the database, so a write in one process invalidates the values in all.
"""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from itertools import repeat
from typing import Any, NamedTuple, Protocol, cast
from uuid import uuid4

from django.db import models
from django.db.models import Count, Max, QuerySet, Sum

MAX_ENTRIES = 256


class VersionedModel(models.Model):
    """A row that cached values can depend on. Writers pass it to `invalidate_cache`."""

    cache_version = models.UUIDField(default=uuid4)

    class Meta:
        abstract = True


class AppendableModel(VersionedModel):
    """A versioned row whose cached values can be extended, since its data mostly grows.

    `generation` changes with `cache_version`, except when rows are only appended.
    """

    generation = models.UUIDField(default=uuid4)

    class Meta:
        abstract = True


class Versioned(Protocol):
    @property
    def cache_version(self) -> Hashable: ...


@dataclass(frozen=True)
class AppendOnly:
    """A dependency that has one generation, so that its changes never prevent an extension."""

    cache_version: Hashable
    generation = None


# A loaded object has the version at which it was loaded. A queryset's version is read on each use,
# and changes when a row joins or leaves it, or is invalidated.
type Dependency = Versioned | QuerySet[Any]


class Entry(NamedTuple):
    version: Hashable
    value: Any
    generation: Hashable


entries: OrderedDict[Hashable, Entry] = OrderedDict()  # least recently used first
_lock = threading.Lock()


def get_or_compute[T](
    key: Hashable,
    compute: Callable[[], T],
    *,
    depends_on: Sequence[Dependency],
    parameters: Hashable = None,
    extend: Callable[[T], T] | None = None,
) -> T:
    """Return the value of `key`, calling `compute` if a dependency or `parameters` has changed.

    The version is read before `compute` runs, so a value is never older than its version.
    If the dependencies have only had rows appended, `extend` is called with the previous value
    instead. It must not modify that value, which other threads may be reading.
    """
    versions = list(map(_read_version, depends_on))
    version = (*versions, parameters)
    generations = map(getattr, depends_on, repeat("generation"), versions)
    generation = (*generations, parameters)
    with _lock:
        entry = entries.get(key)
    if entry is None or entry.version != version:
        if extend and entry and entry.generation == generation:
            entry = Entry(version, extend(entry.value), generation)
        else:
            entry = Entry(version, compute(), generation)
    with _lock:
        entries[key] = entry
        entries.move_to_end(key)
        while len(entries) > MAX_ENTRIES:
            entries.popitem(last=False)
    return cast(T, entry.value)


def derive_version(depends_on: Iterable[Dependency], parameters: Hashable = None) -> Hashable:
    """Return a value that changes whenever one of `depends_on`, or `parameters`, does."""
    return (*map(_read_version, depends_on), parameters)


def _read_version(dependency: Dependency) -> Hashable:
    if not isinstance(dependency, QuerySet):
        return dependency.cache_version
    if issubclass(dependency.model, VersionedModel):
        return tuple(dependency.order_by("pk").values_list("pk", "cache_version"))
    # The maximum alone would miss a row that commits after one with a higher primary key.
    return tuple(dependency.aggregate(Count("pk"), Sum("pk"), Max("pk")).values())


def invalidate_cache(
    row: VersionedModel, *, is_append: bool = False, **other_fields: object
) -> None:
    """Give `row` a new version. Call it in the transaction that changes the data it versions.

    Only the primary key of `row` is read. `other_fields` are set by the same UPDATE.
    `is_append` means that the change only adds rows, with primary keys above all visible ones.
    """
    fields = {"cache_version": uuid4(), **other_fields}
    if isinstance(row, AppendableModel) and not is_append:
        fields["generation"] = uuid4()
    type(row)._default_manager.filter(pk=row.pk).update(**fields)
    for name, value in fields.items():
        setattr(row, name, value)
