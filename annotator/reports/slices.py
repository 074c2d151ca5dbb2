"""An evaluator's worst slices of episodes: by domain, run, task, tool, length or metadata."""

from collections import defaultdict
from collections.abc import Callable, Hashable, Iterable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from annotator.raters.facts import CategoricalColumn, Integers
from annotator.raters.metadata import META_PREFIX
from annotator.raters.syntax import format_term
from annotator.reports.accuracy.metrics import Accuracy
from annotator.reports.charts.intervals import BASELINE_STYLE, Panel, Point, build_interval_chart
from annotator.reports.common import cells
from annotator.reports.common.comparisons import build_pair_term
from annotator.reports.common.metadata_groups import group_by_metadata
from annotator.reports.common.references import Reference, exclude_tuning_labels
from annotator.reports.common.scope import EpisodeCount, Scope
from annotator.reports.common.sections import Block, Row, Section, Table
from annotator.reports.runs.comparison import build_task_terms
from evaluation.stats.codes import FAIL, PASS, Floats, Mask, get_decided_mask
from evaluation.stats.proportion import Estimate, proportion

DIMENSIONS = ("domain", "run", "task", "tool", "length")
MIN_COMPARED = 5
MIN_TRIALS = 2

MAX_SLICES = 8
OVERALL_LABEL = "All the episodes"
LENGTH_BINS = {"0..10": 10, "11..20": 20, "21..40": 40, "41..80": 80, ">80": np.inf}


@dataclass(frozen=True)
class Slice:
    dimension: str
    name: str
    agreement: Estimate
    compared: EpisodeCount
    differ: EpisodeCount


@dataclass(frozen=True)
class _Grouping:
    """A mapping from episodes to slices, by a code per episode. Tool slices can share codes."""

    codes: Integers
    slices: Integers  # slice indexes, parallel to `members`
    members: Integers  # the code that each of those slices contains
    describe: Callable[[Integers], list[tuple[str, str]]]  # the given slices' names and terms


class Slicer:
    def __init__(self, scope: Scope, reference: Reference) -> None:
        self.scope, self.reference, self.rows = scope, reference, reference.subset.rows

    def find_worst(self, evaluator: str, dimension: str, limit: int) -> list[Slice]:
        """Return up to `limit` slices by ascending agreement, omitting undersized ones."""
        grouping, subset = self._get_grouping(dimension), self.reference.subset
        column = subset.take_rows(self.scope.table.get_column(evaluator))
        _, graded = exclude_tuning_labels(self.scope, self.reference, evaluator)
        compared = get_decided_mask(column) & get_decided_mask(graded.verdicts)
        differ = compared & (column != self.reference.verdicts)

        def sum_by_slice(mask: Mask, weighted: bool = False) -> Floats:
            values = mask * subset.weights if weighted and subset.weights is not None else mask
            by_code = np.bincount(grouping.codes, values, grouping.members.max(initial=0) + 1)
            return np.bincount(grouping.slices, by_code[grouping.members]).astype(float)

        sizes = sum_by_slice(compared)
        error_rates = sum_by_slice(differ, weighted=True) / sum_by_slice(
            compared, weighted=True
        ).clip(1)
        order = np.lexsort((-sizes, -error_rates.round(9)))
        order = order[sizes[order] >= (MIN_TRIALS if dimension == "task" else MIN_COMPARED)][:limit]
        return [
            self._build_slice(
                evaluator, dimension, name, where, compared & in_slice, differ & in_slice
            )
            for index, (name, where) in zip(order, grouping.describe(order), strict=True)
            for in_slice in [np.isin(grouping.codes, grouping.members[grouping.slices == index])]
        ]

    def _build_slice(
        self, evaluator: str, dimension: str, name: str, where: str, compared: Mask, differ: Mask
    ) -> Slice:
        subset, rater = self.reference.subset, self.reference.rater
        scope, _ = self.scope.exclude_tuned(evaluator, rater)
        agreement = Estimate()
        if self.reference.supports_rates:
            agreement = proportion(~differ, subset.clusters, subset.weights, among=compared)
        terms = (scope.build_term(side, PASS, FAIL) for side in (evaluator, rater))
        return Slice(
            dimension,
            name,
            agreement,
            scope.count(compared, where, *terms),
            scope.count(differ, where, build_pair_term("differ", evaluator, rater)),
        )

    def _get_grouping(self, dimension: str) -> _Grouping:
        if not dimension.startswith(META_PREFIX):
            return self._groupings[dimension]
        groups = group_by_metadata(self.scope.table, dimension.removeprefix(META_PREFIX), self.rows)
        return _Grouping(
            np.arange(len(self.rows)),
            groups.codes,
            groups.indexes,
            lambda codes: list(map(groups.describe_group, codes.tolist())),
        )

    @cached_property
    def _groupings(self) -> dict[str, _Grouping]:
        facts = self.scope.table.facts
        lengths = np.searchsorted(list(LENGTH_BINS.values()), facts.numbers["steps"])
        return {
            "domain": self._group_by_category("domain", facts.run, lambda run: [run.domain_name]),
            "run": self._group_by_category("run", facts.run, lambda run: [run.name]),
            "task": self._group_by_task(),
            "tool": self._group_by_category("tool", facts.tools, lambda tools: tools.split("\n")),
            "length": self._group_by_category(
                "steps", CategoricalColumn(lengths, list(LENGTH_BINS)), lambda span: [span]
            ),
        }

    def _group_by_category[T: Hashable](
        self, key: str, category: CategoricalColumn[T], get_names: Callable[[T], Iterable[str]]
    ) -> _Grouping:
        slice_indexes: dict[str, int] = defaultdict(lambda: len(slice_indexes))
        pairs = [
            (slice_indexes[name], code)
            for code, value in enumerate(category.values)
            for name in dict.fromkeys(get_names(value))
            if name
        ]
        slices, members = np.array(pairs, np.int64).reshape(-1, 2).T
        names = list(slice_indexes)

        def describe_slices(indexes: Integers) -> list[tuple[str, str]]:
            return [
                (_format_slice_name(key, names[index]), format_term(key, names[index]))
                for index in indexes
            ]

        return _Grouping(category.codes.take(self.rows), slices, members, describe_slices)

    def _group_by_task(self) -> _Grouping:
        facts, tasks = self.scope.table.facts, self.reference.subset.clusters
        examples = np.zeros(tasks.max(initial=-1) + 1, np.int64)
        examples[tasks] = self.rows

        def describe_slices(indexes: Integers) -> list[tuple[str, str]]:
            rows = examples[indexes]
            runs = (facts.run.values[code] for code in facts.run.codes[rows])
            ids = (facts.task_id.values[code] for code in facts.task_id.codes[rows])
            names = (f"{run.domain_name} {id_}".strip() for run, id_ in zip(runs, ids, strict=True))
            return list(zip(names, build_task_terms(self.scope, rows), strict=True))

        return _Grouping(tasks, np.arange(len(examples)), np.arange(len(examples)), describe_slices)


def find_worst_slices(accuracy: Accuracy) -> list[tuple[str, Slice]]:
    """Return each evaluator's worst slice per dimension, unless error-free or all episodes."""
    slicer = Slicer(accuracy.scope, accuracy.reference)
    return [
        (metrics.evaluator, slice_)
        for metrics in accuracy.ranked
        for dimension in DIMENSIONS
        for slice_ in slicer.find_worst(metrics.evaluator, dimension, 1)
        if slice_.differ.n and slice_.compared.n < metrics.pair.compared.n
    ]


def _format_slice_name(key: str, name: str) -> str:
    return f"{name.replace('..', '–').replace('>', 'over ')} steps" if key == "steps" else name


SLICE_CAVEAT = (
    f"Slices with under {MIN_COMPARED} compared episodes, and tasks with under {MIN_TRIALS}, are"
    " left out. Some slice is always"
    " lowest by chance, so check the intervals. A hollow point has none, since"
    " its episodes are all of one task."
)


def build_slice_sections(
    accuracy: Accuracy, evaluator: str, metadata_key: str = ""
) -> list[Section]:
    """Return a section for `metadata_key`, if any, and for each dimension that has slices."""
    slicer = Slicer(accuracy.scope, accuracy.reference)
    metrics = next(metrics for metrics in accuracy.metrics if metrics.evaluator == evaluator)
    overall = Point(
        OVERALL_LABEL, metrics.agreement, metrics.pair.differ, "where they differ", BASELINE_STYLE
    )
    sections = []
    requested = [META_PREFIX + metadata_key] if metadata_key else []
    for dimension in [*requested, *DIMENSIONS]:
        slices, title = slicer.find_worst(evaluator, dimension, MAX_SLICES), f"By {dimension}"
        if dimension in requested and not slices:
            intro = f"No value of this key has {MIN_COMPARED} compared episodes."
            sections.append(Section(title, intro, [], is_half_width=True))
            continue
        is_undivided = all(slice_.compared.n == metrics.pair.compared.n for slice_ in slices)
        if is_undivided and dimension not in requested:
            continue
        # Two tasks can have the same name, and each needs its own row.
        rows = {f"{rank}. {slice_.name}": slice_ for rank, slice_ in enumerate(slices, 1)}
        points = [Point(row, s.agreement, s.differ, "where they differ") for row, s in rows.items()]
        chart = build_interval_chart(
            f"{evaluator} against {accuracy.reference.title}, by {dimension}",
            {row: f"{slice_.name} (n = {slice_.compared.n:,})" for row, slice_ in rows.items()}
            | {OVERALL_LABEL: OVERALL_LABEL},
            [Panel("", [*points, overall])],
        )
        key = "by-metadata" if dimension in requested else f"by-{dimension}"
        table = Table(key, title, [_build_slice_row(slice_) for slice_ in slices])
        sections.append(
            Section(title, "", [Block(chart=chart, tables=[table])], is_half_width=True)
        )
    return sections


def build_worst_slice_section(
    slices: list[tuple[str, Slice]], references: list[Reference]
) -> Section | None:
    title = "Where each evaluator is worst"
    rows = [
        {
            "Evaluator": cells.format_text(evaluator),
            "By": cells.format_text(slice_.dimension),
            **_build_slice_row(slice_),
        }
        for evaluator, slice_ in slices
    ]
    if not rows:
        return None
    block = Block(tables=[Table("worst-slices", title, rows, SLICE_CAVEAT)])
    return Section(title, f"Against {references[0].title}.", [block])


def _build_slice_row(slice_: Slice) -> Row:
    return {
        "Slice": cells.format_text(slice_.name),
        "Compared": cells.format_count(slice_.compared),
        "Differ": cells.format_count(slice_.differ),
        "Agreement": cells.format_rate(slice_.agreement),
    }
