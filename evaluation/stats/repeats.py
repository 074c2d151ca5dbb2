"""Repeated verdicts of an evaluator. `counts` has a row per episode and a column per code."""

import numpy as np

from evaluation.stats.codes import ERROR, FAIL, MISSING, PASS, SKIPPED, UNSURE, Column, Integers

__all__ = ["consistency", "majority"]


def majority(counts: Integers) -> Column:
    """Return each episode's most frequent answer, or UNSURE for a tie.

    An episode with no answer gets ERROR if it has an error, else SKIPPED if it has a skip.
    """
    passes, fails, unsure = counts[:, PASS], counts[:, FAIL], counts[:, UNSURE]
    cases = {
        PASS: passes > np.maximum(fails, unsure),
        FAIL: fails > np.maximum(passes, unsure),
        UNSURE: (passes > 0) | (fails > 0) | (unsure > 0),
        ERROR: counts[:, ERROR] > 0,
        SKIPPED: counts[:, SKIPPED] > 0,
    }
    return np.select(list(cases.values()), [np.int8(code) for code in cases], np.int8(MISSING))


def consistency(counts: Integers) -> float | None:
    """Return the fraction of pairs of repeats that agree, excluding errors and skips."""
    answers = [counts[:, code].astype(np.int64) for code in (PASS, FAIL, UNSURE)]
    pairs = _count_pairs(answers[0] + answers[1] + answers[2])
    return sum(map(_count_pairs, answers)) / pairs if pairs else None


def _count_pairs(sizes: Integers) -> int:
    return int(sizes @ (sizes - 1)) // 2
