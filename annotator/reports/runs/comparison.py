"""Compare two runs, task by task."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import batched

import numpy as np

from annotator.core.formatting import format_quantity
from annotator.raters.facts import Integers
from annotator.raters.syntax import format_term
from annotator.reports.charts.intervals import (
    LOWER,
    UPPER,
    Panel,
    Point,
    SeriesStyle,
    build_interval_chart,
)
from annotator.reports.common import cells
from annotator.reports.common.comparisons import adjust_p_values, is_significant
from annotator.reports.common.formatting import describe_difference, get_label, join_names
from annotator.reports.common.scope import EpisodeCount, Scope
from annotator.reports.common.sections import Block, Finding, Section, Table
from annotator.reports.runs.metrics import RunMetrics
from evaluation.stats.codes import FAIL, PASS, get_decided_mask
from evaluation.stats.difference import Difference, compare_runs
from evaluation.stats.proportion import EPSILON


@dataclass(frozen=True)
class TaskResult:
    passed: EpisodeCount
    scored: EpisodeCount

    @property
    def rate(self) -> float:
        return self.passed.n / self.scored.n


@dataclass(frozen=True)
class SharedTask:
    task_id: str
    first: TaskResult
    second: TaskResult

    @property
    def difference(self) -> float:
        return self.first.rate - self.second.rate


def compute_run_difference(
    scope: Scope, first: RunMetrics, second: RunMetrics, evaluator: str
) -> Difference:
    column, tasks = scope.table.get_column(evaluator), scope.table.facts.task
    a, b = first.subset.rows, second.subset.rows
    return compare_runs(column[a], tasks[a], column[b], tasks[b])


def compute_run_differences(
    scope: Scope, first: RunMetrics, second: RunMetrics
) -> dict[str, Difference]:
    """Return the Holm-adjusted pass rate difference under each evaluator that scored both runs."""
    names = [n for n in scope.evaluators if first.rates[n].scored.n and second.rates[n].scored.n]
    differences = adjust_p_values(
        [compute_run_difference(scope, first, second, name) for name in names]
    )
    return dict(zip(names, differences, strict=True))


def find_closest_run(scope: Scope, run: RunMetrics, others: list[RunMetrics]) -> RunMetrics:
    """Return the run that shares the most tasks with `run`, since only those can be paired."""
    tasks = scope.table.facts.task
    run_tasks = np.unique(tasks[run.subset.rows])
    return max(others, key=lambda other: len(np.intersect1d(run_tasks, tasks[other.subset.rows])))


def list_shared_tasks(
    scope: Scope, first: RunMetrics, second: RunMetrics, evaluator: str
) -> list[SharedTask]:
    """Return the tasks scored in both runs, largest absolute difference first."""
    facts, column = scope.table.facts, scope.table.get_column(evaluator)
    size = facts.task.max() + 1
    scored = [run.subset.rows[get_decided_mask(column[run.subset.rows])] for run in (first, second)]
    trials = [np.bincount(facts.task[rows], minlength=size) for rows in scored]
    passes = [np.bincount(facts.task[rows], column[rows] == PASS, size) for rows in scored]
    tasks, positions = np.unique(facts.task[scored[0]], return_index=True)
    examples = scored[0][positions][trials[1][tasks] > 0]

    def build_result(side: int, run: RunMetrics, task: int, where: str) -> TaskResult:
        terms = scope.build_term(evaluator, PASS), scope.build_term(evaluator, PASS, FAIL)
        return TaskResult(
            scope.count(int(passes[side][task]), run.where, where, terms[0]),
            scope.count(int(trials[side][task]), run.where, where, terms[1]),
        )

    shared = [
        SharedTask(
            facts.task_id.values[facts.task_id.codes[row]],
            build_result(0, first, facts.task[row], where),
            build_result(1, second, facts.task[row], where),
        )
        for row, where in zip(examples, build_task_terms(scope, examples), strict=True)
    ]
    return sorted(shared, key=lambda task: (-abs(task.difference), -task.difference))


def build_task_terms(scope: Scope, rows: Integers) -> list[str]:
    """Return a same-task: filter term per row, since benchmarks reuse task ids for other tasks."""
    ids, keys = scope.table.ids[rows].tolist(), dict[int, str]()
    for batch in batched(ids, 500):
        keys.update(scope.project.episodes.filter(pk__in=batch).values_list("pk", "key"))
    return [format_term("same-task", keys.get(pk, "")) for pk in ids]


def build_run_finding(first: str, second: str, evaluator: str, difference: Difference) -> Finding:
    detail = "They share no task, so the comparison is unpaired."
    if difference.shared_tasks:
        detail = f"They share {format_quantity(difference.shared_tasks, 'task')}."
    text = f"According to {evaluator}, {describe_difference(difference, first, second)}."
    return Finding(text, None, "good" if is_significant(difference) else "doubt", detail)


def describe_evaluator_dependence(
    first: str, second: str, differences: dict[str, Difference]
) -> Iterator[Finding]:
    """Yield whether the evaluators agree on which run is better, if there are several."""
    if len(differences) < 2:
        return
    supporters = {
        run: [name for name, item in differences.items() if sign * (item.value or 0) > EPSILON]
        for run, sign in ((first, 1), (second, -1))
    }
    clear = [name for name, item in differences.items() if is_significant(item)]
    if all(supporters.values()):
        detail = (
            f"{first} passes more often according to {join_names(supporters[first])}, and {second}"
            f" according to {join_names(supporters[second])}. "
        )
        detail += (
            f"The difference is clear for {join_names(clear)}."
            if clear
            else "None of these differences is clear."
        )
        is_reversed = all(set(names) & set(clear) for names in supporters.values())
        text = "Which run is better depends on the evaluator."
        yield Finding(text, None, "bad" if is_reversed else "doubt", detail)
        return
    better, worse = (first, second) if supporters[first] else (second, first)
    if not clear:
        yield Finding(f"No evaluator finds a clear difference between {first} and {second}.")
    elif unclear := [name for name in differences if name not in clear]:
        text = f"Whether {better} is clearly better than {worse} depends on the evaluator."
        detail = (
            f"It is according to {join_names(clear)}, but not according to"
            f" {join_names(unclear, conjunction='or')}."
        )
        yield Finding(text, None, "doubt", detail)
    else:
        yield Finding(f"Every evaluator finds {better} clearly better than {worse}.", tone="good")


def build_difference_section(
    scope: Scope, first: RunMetrics, second: RunMetrics, differences: dict[str, Difference]
) -> Section | None:
    if not differences:
        return None
    a, b = first.run.name, second.run.name
    sides = (
        (first, SeriesStyle(a, offset=UPPER)),
        (second, SeriesStyle(b, "var(--unsure)", "diamond", LOWER)),
    )
    points = [
        Point(name, run.rates[name].rate, run.rates[name].failed, "that it failed", style)
        for name in differences
        for run, style in sides
    ]
    names = {name: get_label(scope, name) for name in differences}
    rows = [
        {
            "Evaluator": cells.format_evaluator(scope, name),
            "First run": cells.format_rate(first.rates[name].rate),
            "Second run": cells.format_rate(second.rates[name].rate),
            "Shared tasks": cells.format_number(difference.shared_tasks),
            "Difference": cells.format_difference(difference),
            "p": cells.format_p_value(difference, f"{a} is better", f"{b} is better"),
        }
        for name, difference in differences.items()
    ]
    note = (
        f"The difference is {a} minus {b}, in points: paired on shared tasks, or unpaired if they"
        " share none. The p-values have Holm's correction."
    )
    title = f"Pass rates of {a} and {b}, by evaluator"
    blocks = [
        Block(chart=build_interval_chart(f"{a} and {b}", names, [Panel("", points)])),
        Block(tables=[Table("differences", title, rows, note, {"First run": a, "Second run": b})]),
    ]
    intro = f"Circles are {a}, and diamonds {b}: each over all of its episodes, with 95% intervals."
    return Section(title, intro, blocks)


def build_task_section(
    first: str, second: str, tasks: list[SharedTask], evaluator: str
) -> Section | None:
    if not tasks:
        return None
    run_names = {"first": first, "second": second, "tie": "tie"}
    rows = [
        {
            "Task": cells.format_text(task.task_id),
            "Better": cells.format_text(side)._replace(text=run_names[side]),
            "First: passed": cells.format_count(task.first.passed),
            "First: trials": cells.format_count(task.first.scored),
            "Second: passed": cells.format_count(task.second.passed),
            "Second: trials": cells.format_count(task.second.scored),
        }
        for task in tasks
        for side in ["first" if task.difference > 0 else "second" if task.difference else "tie"]
    ]
    wins, losses = (
        sum(task.difference > 0 for task in tasks),
        sum(task.difference < 0 for task in tasks),
    )
    title = f"{first} and {second} task by task, according to {evaluator}"
    intro = (
        f"Of {format_quantity(len(tasks), 'shared task')}, {first} does better on {wins:,} and"
        f" {second} on {losses:,}."
    )
    labels = {
        f"{side}: {count}": f"{name}: {count}"
        for side, name in (("First", first), ("Second", second))
        for count in ("passed", "trials")
    }
    return Section(title, intro, [Block(tables=[Table("tasks", title, rows, labels=labels)])])
