"""The attributes of a project's episodes that depend on no rater, one array for each."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass, fields, replace
from functools import cached_property
from itertools import count
from typing import Any, Self

import numpy as np
import numpy.typing as npt
from django.db.models import BigIntegerField, TextField
from django.db.models.functions import Cast, Coalesce, Left

from annotator.core.database import filter_after, read_columns
from annotator.episodes.models import Run
from annotator.projects.models import Project
from evaluation.stats.codes import Mask

Integers = npt.NDArray[np.int64]

UNKNOWN = -1
NUMERIC_FIELDS = (
    "trial",
    "steps",
    "tool_calls",
    "committed_writes",
    "failed_writes",
    "gold_writes",
)


@dataclass(frozen=True)
class CategoricalColumn[T: Hashable]:
    """A column with few distinct values: `values[codes[i]]` is episode i's."""

    codes: Integers
    values: list[T]

    @classmethod
    def from_values(cls, column: Iterable[T]) -> Self:
        code_by_value: defaultdict[T, int] = defaultdict(count().__next__)
        return cls(
            np.fromiter(map(code_by_value.__getitem__, column), np.int64), list(code_by_value)
        )

    def take_rows(self, rows: Integers) -> CategoricalColumn[T]:
        codes, old_codes = _factorize_keys(self.codes[rows])
        return CategoricalColumn(codes, [self.values[code] for code in old_codes])

    def concatenate(self, other: CategoricalColumn[T]) -> CategoricalColumn[T]:
        """Return a column with the rows of `other` after these."""
        new_values = [value for value in other.values if value not in self._codes]
        new_codes = dict(zip(new_values, count(len(self.values))))
        codes = [new_codes.get(value) or self._codes.get(value, 0) for value in other.values]
        appended = np.array(codes, np.int64)[other.codes]
        return CategoricalColumn(np.concatenate([self.codes, appended]), self.values + new_values)

    def match_values(self, values: Iterable[T]) -> Mask:
        return np.isin(self.codes, [self._codes[value] for value in values if value in self._codes])

    @cached_property
    def _codes(self) -> dict[T, int]:
        return {value: code for code, value in enumerate(self.values)}

    def count_values(self, mask: Mask | slice = slice(None)) -> dict[T, int]:
        sizes = np.bincount(self.codes[mask], minlength=len(self.values)).tolist()
        return {value: size for value, size in zip(self.values, sizes, strict=True) if size}

    def group_rows(self, rows: Integers) -> dict[int, Integers]:
        """Return `rows` grouped by code, preserving their order within each group."""
        codes = self.codes.take(rows)
        order = np.argsort(codes, kind="stable")
        present, starts = np.unique(codes.take(order), return_index=True)
        return dict(zip(present.tolist(), np.split(rows.take(order), starts)[1:], strict=True))

    def match_predicate(self, predicate: Callable[[T], bool]) -> Mask:
        matches: Mask = np.array([predicate(value) for value in self.values], bool)
        return matches.take(self.codes)


@dataclass(frozen=True)
class EpisodeFacts:
    ids: Integers  # primary keys, ascending
    run: CategoricalColumn[Run]
    task_id: CategoricalColumn[str]
    scenario: CategoricalColumn[str]  # its digest
    task: Integers  # the cluster that statistics resample by
    termination: CategoricalColumn[str]
    tools: CategoricalColumn[str]  # those called, one to a line
    day: CategoricalColumn[str]  # when it ran, else when it was imported, as YYYY-MM-DD
    is_simulated: Mask  # played by a simulation in the sandbox
    numbers: dict[str, Integers]  # by the names in NUMERIC_FIELDS; UNKNOWN for a null


def load_facts(project: Project, after: int = 0) -> EpisodeFacts:
    """Return the facts of the episodes whose primary keys are above `after`."""
    day = Left(Cast(Coalesce("started_at", "origin__created_at"), TextField()), 10)
    labels = ("run", "task_id", "scenario_digest", "termination", "tools", day)
    numbers = [Coalesce(name, UNKNOWN) for name in NUMERIC_FIELDS]
    simulation = Coalesce("sandbox_trial__simulation", UNKNOWN, output_field=BigIntegerField())
    keys, simulations, *columns = read_columns(
        filter_after(project.episodes.all(), after), "pk", simulation, *labels, *numbers
    )
    order = np.argsort(keys)
    run_ids, task_ids, scenarios, terminations, tools, days = (
        CategoricalColumn.from_values(column).take_rows(order) for column in columns[: len(labels)]
    )
    counts = (np.array(column, np.int64)[order] for column in columns[len(labels) :])
    runs = project.runs.prefetch_related("pack").in_bulk()
    run = CategoricalColumn(run_ids.codes, [runs[pk] for pk in run_ids.values])
    return EpisodeFacts(
        ids=np.array(keys, np.int64)[order],
        run=run,
        task_id=task_ids,
        scenario=scenarios,
        task=_assign_task_clusters(run, task_ids, scenarios),
        termination=terminations,
        tools=tools,
        day=days,
        is_simulated=np.array(simulations, np.int64)[order] != UNKNOWN,
        numbers=dict(zip(NUMERIC_FIELDS, counts, strict=True)),
    )


def extend_facts(project: Project, facts: EpisodeFacts) -> EpisodeFacts:
    """Return `facts` with the episodes that have been appended since it was loaded."""
    appended = load_facts(project, after=int(facts.ids.max(initial=0)))
    columns = {
        field.name: _concatenate_columns(getattr(facts, field.name), getattr(appended, field.name))
        for field in fields(facts)
    }
    facts = EpisodeFacts(**columns)
    return replace(facts, task=_assign_task_clusters(facts.run, facts.task_id, facts.scenario))


def _concatenate_columns(first: Any, second: Any) -> Any:
    if isinstance(first, dict):
        return {name: _concatenate_columns(first[name], second[name]) for name in first}
    if isinstance(first, CategoricalColumn):
        return first.concatenate(second)
    return np.concatenate([first, second])


def _assign_task_clusters(
    runs: CategoricalColumn[Run],
    task_ids: CategoricalColumn[str],
    scenarios: CategoricalColumn[str],
) -> Integers:
    """Return each episode's task cluster. An episode with no task id is its own cluster."""
    domains = CategoricalColumn.from_values([run.domain_name for run in runs.values]).codes[
        runs.codes
    ]
    size = len(domains)
    tasks = (domains * size + task_ids.codes) * size + scenarios.codes
    has_no_task = task_ids.match_predicate(lambda task_id: not task_id)
    return _factorize_keys(np.where(has_no_task, -1 - np.arange(size), tasks))[0]


def _factorize_keys(keys: Integers) -> tuple[Integers, Integers]:
    """Return codes from 0 in order of first appearance, and the key of each code.

    That order keeps seeded resampling independent of the database.
    """
    distinct, first, codes = np.unique(keys, return_index=True, return_inverse=True)
    appearance = np.argsort(first)
    return np.argsort(appearance)[codes], distinct[appearance]
