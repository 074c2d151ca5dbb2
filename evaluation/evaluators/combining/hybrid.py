"""Hybrid evaluator: fails if any member fails, and passes if all applicable members pass."""

from collections.abc import Iterable, Mapping, Sequence
from functools import reduce
from itertools import product

import numpy as np

from evaluation.stats.codes import CODES, MISSING, Column
from evaluation.verdict import Outcome, Verdict

# An error outranks unsure, because a retry may yet turn it into a failure.
PRECEDENCE = (Outcome.FAIL, Outcome.ERROR, Outcome.UNSURE, Outcome.PASS, Outcome.SKIPPED)


def combine_outcomes(outcomes: Iterable[Outcome]) -> Outcome:
    return min(outcomes, key=PRECEDENCE.index)


def combine_columns(columns: Sequence[Column]) -> Column:
    """Apply `combine_outcomes` to each episode. It is MISSING where any of `columns` is."""
    lookup = np.full((len(CODES) + 1,) * 2, MISSING, np.int8)
    for first, second in product(CODES, repeat=2):
        lookup[CODES[first], CODES[second]] = CODES[combine_outcomes((first, second))]
    return reduce(lambda left, right: lookup[left, right], columns)


def build_hybrid_verdict(members: Mapping[str, Verdict]) -> Verdict:
    """Combine one verdict per member (the majority of its repeats). Costs stay with the members."""
    outcome = combine_outcomes(verdict.outcome for verdict in members.values())
    deciding = {name: verdict for name, verdict in members.items() if verdict.outcome is outcome}
    findings = (verdict.finding for verdict in deciding.values() if verdict.finding)
    return Verdict(
        outcome,
        "" if outcome is Outcome.PASS else next(findings, ""),
        describe_verdicts(deciding),
        steps=sorted({*verdict.steps for verdict in deciding.values()}),
        details={"members": {name: verdict.outcome.value for name, verdict in members.items()}},
    )


def describe_verdicts(members: Mapping[str, Verdict]) -> str:
    return " ".join(
        f"{name} ({verdict.outcome}): {verdict.reason or verdict.finding or 'no reason given.'}"
        for name, verdict in members.items()
    )
