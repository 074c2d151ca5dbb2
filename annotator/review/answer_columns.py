"""The list's columns for choice and scale axes."""

import numpy as np

from annotator.labeling.axes import Answer, format_answer
from annotator.labeling.coded_answers import CodedAnswers
from annotator.raters.facts import Integers
from annotator.raters.table import HUMAN, RaterTable

CONFLICT = "conflict"  # no option can have this name


def list_answer_columns(table: RaterTable) -> dict[str, CodedAnswers]:
    """Return the answers on each choice and scale axis of `table`'s study, by column key."""
    axes = table.answers.coded_axes if table.answers else {}
    return {f"{HUMAN}.{key}": coded for key, coded in axes.items() if coded.axis.type != "text"}


def list_answer_texts(table: RaterTable, key: str, ids: Integers) -> dict[int, str]:
    """Return the human answer, or CONFLICT, of those of `ids` that have one, by episode id."""
    assert table.answers is not None
    coded, episodes = list_answer_columns(table)[key], table.answers.episodes
    texts = {}
    for index in np.flatnonzero(np.isin(episodes, ids)):
        if (answer := coded.values[coded.human[index]]) is not None:
            texts[int(episodes[index])] = format_answer(answer)
        elif coded.conflict[index]:
            texts[int(episodes[index])] = CONFLICT
    return texts


def rank_answers(table: RaterTable, key: str) -> Integers:
    """Return each row's sort key: no answer, then conflicts, then the answers in rubric order."""
    assert table.answers is not None
    coded = list_answer_columns(table)[key]

    def get_order(answer: Answer | None) -> list[int]:
        if isinstance(answer, int):
            return [answer]
        chosen = answer if isinstance(answer, list) else [answer]
        return [index for index, option in enumerate(coded.axis.options) if option in chosen]

    codes = sorted(range(1, len(coded.values)), key=lambda code: get_order(coded.values[code]))
    rank_by_code = np.zeros(len(coded.values), np.int64)
    rank_by_code[codes] = np.arange(len(codes)) + 2
    row_indices, is_present = table.locate_ids(table.answers.episodes)
    ranks = np.zeros(len(table), np.int64)
    ranks[row_indices] = (rank_by_code[coded.human] + coded.conflict)[is_present]
    return ranks
