"""Sort a filtered episode list. The case page's previous and next links use the same order."""

import re
from typing import NamedTuple

import numpy as np

from annotator.core.pages import PAGE_SIZE
from annotator.raters.facts import CategoricalColumn, Integers
from annotator.raters.selection import Selection
from annotator.raters.table import RaterTable
from annotator.review.answer_columns import list_answer_columns, rank_answers
from annotator.review.columns import SUMMARY, ColumnLayout
from annotator.review.suspects import SUSPECT_KEY, find_suspect_labels
from evaluation.stats.codes import FAIL

NUMERIC_COLUMNS = {"steps": "steps", "writes": "committed_writes", "trial": "trial"}


class ListPosition(NamedTuple):
    number: int | None  # from 1; None if the episode isn't in the list
    total: int
    previous: int | None
    next: int | None

    @property
    def page_number(self) -> int | None:
        """The page of the list that has the episode."""
        return self.number and (self.number - 1) // PAGE_SIZE + 1


def sort_episode_ids(
    selection: Selection, sort: str, layout: ColumnLayout, *, extra_id: int | None = None
) -> Integers:
    """Return the selected ids, plus `extra_id`, sorted by the column `sort`.

    A leading - means descending. An unknown column keeps the import order.
    """
    table = selection.table
    mask = selection.mask | (table.ids == extra_id)
    ids: Integers = table.ids[mask]
    key = _get_sort_key(table, sort.removeprefix("-"), layout)
    if key is None:
        return ids
    order: Integers = np.argsort(-key[mask] if sort.startswith("-") else key[mask], kind="stable")
    return ids.take(order)


def find_list_position(
    selection: Selection, sort: str, layout: ColumnLayout, episode_id: int
) -> ListPosition:
    """Return the episode's position and neighbours in the sorted selection.

    It has neighbours even if it no longer matches the filter, which a review can cause.
    """
    ids = sort_episode_ids(selection, sort, layout, extra_id=episode_id)
    index = int(np.argmax(ids == episode_id))
    return ListPosition(
        number=index + 1 if len(ids) == len(selection) else None,
        total=len(selection),
        previous=int(ids[index - 1]) if index > 0 else None,
        next=int(ids[index + 1]) if index + 1 < len(ids) else None,
    )


def _get_sort_key(table: RaterTable, column: str, layout: ColumnLayout) -> Integers | None:
    facts = table.facts
    if column in NUMERIC_COLUMNS:
        return facts.numbers[NUMERIC_COLUMNS[column]]
    if column == "run":
        return _rank_naturally(
            CategoricalColumn(facts.run.codes, [run.name for run in facts.run.values])
        )
    if column == "task":
        return _rank_naturally(facts.task_id)
    if column == SUMMARY:
        failure_counts = np.zeros(len(table), np.int64)
        for name in layout.summarized:
            failure_counts += table.get_column(name) == FAIL
        return failure_counts
    if column in list_answer_columns(table):
        return rank_answers(table, column)
    key, _, axis = column.partition(".")
    if key == SUSPECT_KEY and table.answers and axis in table.answers.axes:
        return find_suspect_labels(table, axis).compute_margins()
    if column in table.rater_names or any(c.key == column and c.is_rater for c in layout.available):
        return table.get_column(column).astype(np.int64)
    return None


def _rank_naturally(category: CategoricalColumn[str]) -> Integers:
    """Return each episode's rank in natural sort order: task 9 precedes task 10."""
    padded = [re.sub(r"\d+", lambda digits: digits[0].zfill(20), text) for text in category.values]
    ranks: Integers = np.argsort(np.argsort(padded))[category.codes]
    return ranks
