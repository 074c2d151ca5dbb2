"""A study's sampling frame today: its strata over the table's rows, and its labels' weights.

The strata of all rounds are disjoint, and each is sampled in one random order that a later round
continues. The completed episodes of a stratum are therefore a simple random sample of it.
"""

from functools import cached_property

import numpy as np

from annotator.core.cache import get_or_compute
from annotator.labeling.models import Stratum, Study
from annotator.raters.facts import Integers
from annotator.raters.table import RaterTable
from annotator.raters.visibility import get_superseded
from evaluation.stats.codes import Floats, Mask
from evaluation.stats.weights import (
    find_counted_strata,
    find_ready_strata,
    find_represented_strata,
    stratum_weights,
)

OUTSIDE_FRAME = -1


class StudyFrame:
    """The frame of `table.study`. Erased and superseded episodes are not in it.

    Args:
        table: A table whose study is not None.
        selected: A mask of rows. A stratum with no selected episode needs no label.
        with_superseded: Keep superseded episodes in their strata.

    Attributes:
        records: The strata of every round. A stratum index refers to this list.
        all_strata: Each row's stratum index or OUTSIDE_FRAME, whether or not the stratum counts.
        item_strata: The same for each sampled episode, in the order of `table.answers`.
        sizes: Each stratum's size.
    """

    def __init__(
        self, table: RaterTable, selected: Mask | None = None, *, with_superseded: bool = False
    ) -> None:
        study, answers = table.study, table.answers
        assert study
        assert answers
        self.table, self.answers = table, answers
        self.records, strata = get_or_compute(
            ("strata", study.pk), lambda: _load_strata(table, study), depends_on=[table, study]
        )
        self.has_episodes = bool((strata != OUTSIDE_FRAME).any())
        if self.has_episodes and not with_superseded:
            strata = np.where(get_superseded(table), OUTSIDE_FRAME, strata)
        self.all_strata: Integers = strata
        self._rows, self._present = table.locate_ids(answers.episodes)
        self.item_strata = np.full(len(answers.episodes), OUTSIDE_FRAME)
        self.item_strata[self._present] = strata[self._rows]
        self.sizes = self.count_by_stratum(strata)
        self._required_sizes = self.sizes
        if selected is not None:
            self._required_sizes = self.sizes * (self.count_by_stratum(strata[selected]) > 0)

    def count_by_stratum(self, strata: Integers) -> Integers:
        return np.bincount(strata - OUTSIDE_FRAME, minlength=len(self.records) + 1)[1:]

    def find_counted(self, completed: Mask | None = None) -> Mask:
        """Return the mask of the strata that estimates cover: those of rounds with enough labels.

        `completed` has an entry for each sampled episode. The default is those with all labels.
        """
        completed = self.answers.complete if completed is None else completed
        label_counts = self.count_by_stratum(self.item_strata[completed])
        is_expected = self._is_initial
        if (self._is_ready & (self._required_sizes > 0) & (label_counts == 0)).any():
            is_expected = is_expected & self._can_complete  # only here, since it takes queries
        return find_counted_strata(
            self._round_numbers,
            self._required_sizes,
            sample_sizes=self.count_by_stratum(self.item_strata[is_expected | completed]),
            label_counts=label_counts,
            is_ready=self._is_ready,
        )

    def find_pending_rounds(self) -> set[int]:
        """Return the numbers of the rounds whose new episodes are in no estimate yet."""
        numbers, has_episodes = self._round_numbers, self.sizes > 0
        has_estimate = self.compute_weights() is not None
        counted_numbers = numbers[has_episodes & self.find_counted() & has_estimate]
        return set(np.setdiff1d(numbers[has_episodes], counted_numbers).tolist())

    def get_strata(self, completed: Mask | None = None) -> Integers:
        """Return each row's stratum index, or OUTSIDE_FRAME if estimates don't cover it."""
        indexes = np.where(
            self.find_counted(completed), np.arange(len(self.records)), OUTSIDE_FRAME
        )
        strata: Integers = np.append(indexes, OUTSIDE_FRAME).take(self.all_strata)
        return strata

    def compute_weights(self, completed: Mask | None = None) -> Floats | None:
        """Return each row's weight, which is 0 unless its label counts.

        Returns None if no round has a completed episode in each of its strata.
        """
        completed = self.answers.complete if completed is None else completed
        is_counted = self.find_counted(completed)
        counts = completed & np.append(is_counted, False).take(self.item_strata)
        item_weights = stratum_weights(
            self.item_strata.clip(0), counts, self._required_sizes * is_counted
        )
        return None if item_weights is None else self.scatter_values(item_weights, 0.0)

    def select_represented(self, rows: Integers, labelled_rows: Integers) -> Integers:
        """Return those of `rows`, which are in the frame, that `labelled_rows` represent.

        For example, labels on a run's disputed episodes don't represent the rest of the run.
        """
        strata = self.all_strata.take(rows)
        is_represented = find_represented_strata(
            self._round_numbers,
            self.count_by_stratum(strata),
            self.count_by_stratum(self.all_strata.take(labelled_rows)),
        )
        represented_rows: Integers = rows[is_represented.take(strata)]
        return represented_rows

    def scatter_values(self, values: Floats, default: float) -> Floats:
        """Return a full column with the `values` of the sampled episodes, `default` elsewhere."""
        column = np.full(len(self.table), default)
        column[self._rows] = values[self._present]
        return column

    @cached_property
    def _round_numbers(self) -> Integers:
        return np.array([stratum.round_number for stratum in self.records], np.int64)

    @cached_property
    def _is_initial(self) -> Mask:
        """The sampled episodes that no top-up drew. A top-up never makes a round unfinished."""
        stratum_rounds = np.append(self._round_numbers, 0).take(self.item_strata)
        is_initial: Mask = self.answers.round_numbers == stratum_rounds
        return is_initial

    @cached_property
    def _can_complete(self) -> Mask:
        """The sampled episodes, without those that too many annotators skipped."""
        return self.answers.complete | self.table.backlog

    @cached_property
    def _is_ready(self) -> Mask:
        return find_ready_strata(
            self._round_numbers,
            initial_sizes=self.count_by_stratum(self.item_strata[self._is_initial]),
            label_counts=self.count_by_stratum(self.item_strata[self.answers.complete]),
        )


def _load_strata(table: RaterTable, study: Study) -> tuple[list[Stratum], Integers]:
    records = list(study.strata.order_by("round_number", "pk"))
    strata = np.full(len(table), OUTSIDE_FRAME)
    for index, stratum in enumerate(records):
        strata[table.locate_ids(np.frombuffer(stratum.frame, "<i8"))[0]] = index
    return records, strata
