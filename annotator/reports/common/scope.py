"""The episodes and evaluators that a report covers, and episode counts with their filters."""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import quote_plus

import numpy as np
from django.urls import reverse

from annotator.core.cache import get_or_compute
from annotator.raters.facts import Integers
from annotator.raters.holdout import TUNED_ON, find_tuned_on, list_tuned_raters
from annotator.raters.registry import load_filter_keys
from annotator.raters.selection import Selection
from annotator.raters.syntax import format_term, join_filters
from annotator.scoring.models import EvaluatorVersion
from evaluation.errors import InputError
from evaluation.stats.codes import MISSING, OUTCOMES, UNSURE, Column, Floats, Mask, get_decided_mask

OUTCOME_NAMES = {MISSING: "none", **{code: outcome.value for code, outcome in OUTCOMES.items()}}


@dataclass(frozen=True, slots=True)
class EpisodeCount:
    """A number of episodes, and the filter that selects exactly those."""

    n: int
    where: str
    list_url: str  # the episode list's URL, up to the filter; empty in a standalone report

    @property
    def url(self) -> str:
        return self.list_url + quote_plus(self.where, ":,@") if self.list_url and self.n else ""


@dataclass(frozen=True)
class RowSubset:
    """A subset of the rater table's rows, with the clusters and weights that statistics need."""

    rows: Integers
    clusters: Integers
    weights: Floats | None = None

    def take_rows(self, column: Column) -> Column:
        return column if len(column) == len(self.rows) else column.take(self.rows)


def renumber_groups(codes: Integers) -> Integers:
    """Renumber `codes` consecutively from 0, which keeps per-group arrays short."""
    if 8 * len(codes) < codes.max(initial=0):  # a small part of a large project
        return np.unique(codes, return_inverse=True)[1]
    numbers: Integers = np.cumsum(np.bincount(codes) > 0) - 1
    return numbers.take(codes)


def is_answered(column: Column) -> Mask:
    """Return the mask of pass, fail and unsure verdicts in `column`."""
    mask: Mask = get_decided_mask(column) | (column == UNSURE)
    return mask


class Scope:
    """The selected episodes of a report, and the evaluators that rated them."""

    def __init__(self, selection: Selection, *, links: bool = True) -> None:
        self.selection = selection
        self.table, self.mask = selection.table, selection.mask
        self.project, self.study = self.table.project, self.table.study
        self.links = links
        self._exclusion_terms: list[str] = []
        study_query = f"study={self.study.name}&" if self.study else ""
        self._list_url = self.build_url("episodes", f"{study_query}where=")

    def build_url(self, url_name: str, query: str = "", args: Sequence[int] = ()) -> str:
        if not self.links:
            return ""
        return reverse(url_name, args=[self.project.name, *args]) + (f"?{query}" if query else "")

    def count(self, episodes: Mask | int, *terms: str) -> EpisodeCount:
        """Count `episodes`. `terms` must select exactly those within the selection."""
        n = np.count_nonzero(episodes) if isinstance(episodes, np.ndarray) else episodes
        return EpisodeCount(
            int(n),
            join_filters(self.selection.where, *self._exclusion_terms, *terms),
            self._list_url,
        )

    def exclude_tuned(self, *raters: str) -> tuple[Scope, Mask | None]:
        """Return the rows that can't grade `raters`, and a scope whose counts' links exclude them.

        Those are the tasks that tuned an evaluator among `raters`, if a person is among them too.
        With no such rows, return this scope and None.
        """
        names = list_tuned_raters(self.table, raters)
        if not names or all(map(self.table.find_version, raters)):
            return self, None
        scope = copy(self)
        terms = (format_term(TUNED_ON, name, negated=True) for name in names)
        scope._exclusion_terms = list(dict.fromkeys([*self._exclusion_terms, *terms]))
        return scope, np.any([find_tuned_on(self.table, name) for name in names], axis=0)

    def get_filter_key(self, rater: str) -> str:
        """Return the filter key for `rater`, pinned if a built-in key such as task shadows it."""
        return self.get_version(rater).pinned_name if rater in load_filter_keys() else rater

    def build_term(self, rater: str, *codes: int, negated: bool = False) -> str:
        """Return the filter term for the episodes on which `rater` gave one of `codes`."""
        return format_term(
            self.get_filter_key(rater), *(OUTCOME_NAMES[code] for code in codes), negated=negated
        )

    def build_subset(self, rows: Integers, weights: Floats | None = None) -> RowSubset:
        return RowSubset(rows, renumber_groups(self.table.facts.task.take(rows)), weights)

    @cached_property
    def selected(self) -> RowSubset:
        return self.build_subset(np.flatnonzero(self.mask))

    def get_column(self, rater: str) -> Column:
        """Return the verdicts of `rater` on the selected episodes."""
        return self.selected.take_rows(self.table.get_column(rater))

    def get_version(self, name: str) -> EvaluatorVersion:
        if version := self.table.find_version(name):
            return version
        known_names = ", ".join(self.table.evaluators)
        raise InputError(f"There is no evaluator {name}. There are: {known_names}.")

    @cached_property
    def evaluators(self) -> list[str]:
        """The evaluators that answered a selected episode, including pinned member versions."""
        current = self.table.evaluators
        members = [member for name in current for member in self.list_members(name)]
        names = dict.fromkeys([*current, *map(self.get_short_name, members)])
        return [name for name in names if is_answered(self.get_column(name)).any()]

    def get_short_name(self, name: str) -> str:
        """Return `name` without its version if that is current: judge for judge@3."""
        version = self.get_version(name)
        base_name = version.evaluator.name
        return base_name if self.table.evaluators[base_name] == version else name

    def list_members(self, name: str) -> list[str]:
        member_names = self.get_version(name).typed_spec.member_names
        return [member for member in member_names if self.table.find_version(member)]

    def reads_gold(self, name: str) -> bool | None:
        """Return whether `name` or a member reads gold; None if unknown (imported verdicts)."""
        values = {
            self.get_version(name).typed_spec.reads_gold,
            *map(self.reads_gold, self.list_members(name)),
        }
        return True if True in values else None if None in values else False

    def get_cached[T](
        self, name: str, compute: Callable[[], T], *, reads_labels: bool = False
    ) -> T:
        """Return `compute()`, cached. A label invalidates the entry only if `reads_labels`."""
        studies = [self.study] if reads_labels and self.study else []
        return get_or_compute(
            (name, self.project.pk),
            compute,
            depends_on=[self.table, *self.table.versions, *studies],
            parameters=self._cache_parameters,
        )

    @cached_property
    def _cache_parameters(self) -> tuple[object, ...]:
        packed_mask = np.packbits(self.mask).tobytes()
        return self._list_url, self.selection.where, packed_mask, *self.evaluators
