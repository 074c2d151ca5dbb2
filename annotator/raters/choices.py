"""The options that a study's annotators chose, as columns of a RaterTable."""

from typing import NamedTuple

import numpy as np

from annotator.labeling.axes import Axis
from annotator.raters.table import RaterTable
from evaluation.stats.codes import Floats, Mask


class OptionColumn(NamedTuple):
    """One option of a choice axis.

    Attributes:
        chosen: The rows whose human answer has it, which `human.AXIS:OPTION` selects.
        fractions: 1 or 0 likewise, but in an open conflict the fraction of labels that have it.
    """

    axis: Axis
    option: str
    chosen: Mask
    fractions: Floats


def list_option_columns(table: RaterTable) -> list[OptionColumn]:
    """Return a column for each option of each choice axis of `table.study`, in rubric order."""
    if (answers := table.answers) is None:
        return []
    rows, present = table.locate_ids(answers.episodes)
    columns = []
    for coded in answers.coded_axes.values():
        for option in coded.axis.options:
            chosen = table.build_mask(answers.episodes[coded.match_option(coded.human, option)])
            fractions = np.zeros(len(table))
            fractions[rows] = coded.compute_option_fractions(option)[present]
            columns.append(OptionColumn(coded.axis, option, chosen, fractions))
    return columns
