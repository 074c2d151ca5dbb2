"""Outcome codes. A rater is a column of these small integers, one per episode."""

from collections.abc import Iterable

import numpy as np
import numpy.typing as npt

from evaluation.verdict import Outcome

__all__ = ["encode"]

MISSING, PASS, FAIL, UNSURE, SKIPPED, ERROR = range(6)

CODES: dict[Outcome, int] = {
    Outcome.PASS: PASS,
    Outcome.FAIL: FAIL,
    Outcome.UNSURE: UNSURE,
    Outcome.SKIPPED: SKIPPED,
    Outcome.ERROR: ERROR,
}
OUTCOMES = {code: outcome for outcome, code in CODES.items()}

Column = npt.NDArray[np.int8]
Mask = npt.NDArray[np.bool_]
Integers = npt.NDArray[np.integer]
Floats = npt.NDArray[np.floating]


def encode(outcomes: Iterable[Outcome | str | None]) -> Column:
    """Return a column of codes for outcomes or their names. None becomes MISSING."""
    codes = (MISSING if outcome is None else CODES[Outcome(outcome)] for outcome in outcomes)
    return np.fromiter(codes, dtype=np.int8)


def get_decided_mask(rater: Column) -> Mask:
    """Return the mask of the episodes where `rater` gave a pass or a fail."""
    mask: Mask = (rater == PASS) | (rater == FAIL)
    return mask
