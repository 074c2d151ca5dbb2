"""Choose the episode list's columns: human verdicts, named evaluators, a summary, then fields."""

from collections.abc import Sequence
from dataclasses import dataclass
from enum import StrEnum
from typing import NamedTuple

from annotator.raters.facts import UNKNOWN
from annotator.raters.selection import Selection
from annotator.raters.table import HUMAN, RaterTable
from annotator.review.answer_columns import list_answer_columns
from annotator.review.focus import Focus
from evaluation.stats.codes import MISSING, SKIPPED, Mask

EPISODE, SUMMARY, REVIEWS = "episode", "others", "reviews"
FIELD_TITLES = {REVIEWS: "Reviews", "task": "Task", "steps": "Steps", "writes": "Writes"}
RESERVED_KEYS = {EPISODE, SUMMARY, "run", "trial", *FIELD_TITLES}
MAX_UNNAMED_EVALUATORS = 5  # above this, a filter that names none gets only the summary


class ColumnKind(StrEnum):
    HUMAN = "human"
    ANSWER = "answer"  # the human answer on a choice or scale axis
    EVALUATOR = "evaluator"
    SUMMARY = "summary"
    FIELD = "field"


class ListColumn(NamedTuple):
    key: str  # its value of the `column` and `sort` parameters; for a rater, its name
    title: str
    kind: ColumnKind

    @property
    def is_rater(self) -> bool:
        return self.kind in (ColumnKind.HUMAN, ColumnKind.EVALUATOR)


@dataclass(frozen=True)
class ColumnLayout:
    shown: list[ListColumn]
    available: list[ListColumn]
    summarized: list[str]  # the evaluators that the summary column counts
    unknown_keys: list[str]  # requested, but not among `available`


def choose_columns(selection: Selection, focus: Focus, requested: Sequence[str]) -> ColumnLayout:
    """Return the columns `requested` by key or, with none, those that apply to `selection`."""
    table = selection.table
    answering = list_answering_evaluators(table, selection.mask)
    axes = [*focus.axes, *(table.answers.axes if table.answers else [])]
    humans = {f"{HUMAN}.{axis}": f"Human: {axis}" for axis in axes}
    humans |= {name: name.partition(".")[2] for name in focus.annotators}
    names = [*focus.evaluators, *answering, *(key for key in requested if key not in RESERVED_KEYS)]
    keys = {
        name: version.pinned_name if name in RESERVED_KEYS else name
        for name in names
        if (version := table.find_version(name))
    }
    titles = {key: name for name, key in reversed(keys.items())}
    available = [
        *(ListColumn(key, title, ColumnKind.HUMAN) for key, title in humans.items()),
        *(
            ListColumn(key, f"Human: {coded.axis.key}", ColumnKind.ANSWER)
            for key, coded in list_answer_columns(table).items()
        ),
        *(ListColumn(k, titles[k], ColumnKind.EVALUATOR) for k in dict.fromkeys(keys.values())),
        ListColumn(SUMMARY, "Other evaluators", ColumnKind.SUMMARY),
        *(ListColumn(key, title, ColumnKind.FIELD) for key, title in FIELD_TITLES.items()),
    ]
    chosen = set(requested) or {
        *(f"{HUMAN}.{axis}" for axis in focus.axes or _list_labelled_axes(selection)),
        *focus.annotators,
        *focus.answer_columns,
        *(keys[name] for name in _list_default_evaluators(focus, answering)),
        SUMMARY,
        *_list_default_fields(selection, focus),
    }
    summarized = [name for name in answering if keys[name] not in chosen]
    shown = [c for c in available if c.key in chosen and (summarized or c.key != SUMMARY)]
    if not any(column.kind is ColumnKind.EVALUATOR for column in shown):
        shown = [c._replace(title="Evaluators") if c.key == SUMMARY else c for c in shown]
    known_keys = {EPISODE, *(column.key for column in available)}
    return ColumnLayout(shown, available, summarized, sorted(set(requested) - known_keys))


def list_answering_evaluators(table: RaterTable, mask: Mask | bool = True) -> list[str]:
    """Return the evaluators with a verdict other than `skipped` on some episode in `mask`."""

    def has_verdicts(evaluator: str) -> bool:
        column = table.get_column(evaluator)
        return bool(((column != MISSING) & (column != SKIPPED) & mask).any())

    return list(filter(has_verdicts, table.evaluators))


def _list_labelled_axes(selection: Selection) -> list[str]:
    """Return the axes on which a selected episode has a human verdict or a conflict."""
    if (answers := selection.table.answers) is None:
        return []
    row_indices, is_present = selection.table.locate_ids(answers.episodes)
    is_selected = selection.mask[row_indices]
    return [
        key
        for key, axis in answers.axes.items()
        if (((axis.human != MISSING) | axis.conflict)[is_present] & is_selected).any()
    ]


def _list_default_evaluators(focus: Focus, answering: list[str]) -> list[str]:
    """Return the evaluators that get a column of their own. A summary covers at least two."""
    others = [name for name in answering if name not in focus.evaluators]
    limit = 1 if focus.evaluators else MAX_UNNAMED_EVALUATORS
    return [*focus.evaluators, *(others if len(others) <= limit else [])]


def _list_default_fields(selection: Selection, focus: Focus) -> list[str]:
    facts = selection.table.facts
    applies = {
        REVIEWS: focus.names_reviews,
        "task": any(facts.task_id.values),
        "steps": True,
        "writes": ((facts.numbers["committed_writes"] != UNKNOWN) & selection.mask).any(),
    }
    return [key for key in FIELD_TITLES if applies[key]]
