"""A study's answers on a choice, scale or text axis, as arrays of integer codes."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import numpy.typing as npt

from annotator.labeling.axes import Answer, Axis
from evaluation.stats.codes import MISSING, Floats, Mask

Codes = npt.NDArray[np.int32]


class AnswerEncoder:
    """Gives each distinct answer a code from 1. No answer is MISSING."""

    def __init__(self) -> None:
        self.values: list[Answer | None] = [None]
        self._codes: dict[object, int] = {None: MISSING}

    def encode_answer(self, answer: Answer | None) -> int:
        key = frozenset(answer) if isinstance(answer, list) else answer
        if key not in self._codes:
            self._codes[key] = len(self.values)
            self.values.append(answer)
        return self._codes[key]


@dataclass(frozen=True)
class CodedAnswers:
    """The fields of `AxisAnswers`, with codes that are indexes into `values`.

    A text axis has only `labels`: it has no human answer and no conflict.
    """

    axis: Axis
    values: list[Answer | None]
    labels: Codes
    adjudicated: Codes
    human: Codes
    conflict: Mask

    def match_codes(self, codes: Codes, predicate: Callable[[Answer], bool]) -> Mask:
        """Return the mask of the `codes` that stand for an answer which satisfies `predicate`."""
        return np.array([value is not None and predicate(value) for value in self.values])[codes]

    def match_option(self, codes: Codes, option: str) -> Mask:
        """Return the mask of the `codes` whose answer is `option`, or a list that includes it."""
        return self.match_codes(
            codes, lambda answer: option in answer if isinstance(answer, list) else option == answer
        )

    def compute_option_fractions(self, option: str) -> Floats:
        """Return 1 where the human answer has `option`, else 0.

        In an open conflict, it is the fraction of the labels with an answer that have `option`.
        """
        answer_counts = (self.labels != MISSING).sum(axis=0).clip(1)
        fractions = self.match_option(self.labels, option).sum(axis=0) / answer_counts
        return np.where(self.conflict, fractions, self.match_option(self.human, option))
