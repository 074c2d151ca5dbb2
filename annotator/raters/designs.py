"""Sampling designs: how each divides a frame into strata, and at what rates it samples them."""

from collections.abc import Callable

import numpy as np

from annotator.labeling.plan import ADAPTIVE, DECLARED, PICKED, Quota
from annotator.raters.facts import Integers
from annotator.raters.states import match_disputed
from annotator.raters.table import RaterTable
from evaluation.stats import allocation
from evaluation.stats.allocation import MIN_PER_STRATUM, VOTE_STRATA
from evaluation.stats.codes import FAIL, PASS, Floats, Mask

Strata = dict[str, Integers]  # each one's episodes, by its name

ALL_EPISODES = "All episodes"
UNDISPUTED, DISPUTED = "Evaluators agree", "Evaluators disagree"
TARGET_AXIS = "task"  # the axis that adaptive allocation and a study's margin are about


def build_quotas(
    table: RaterTable, frame: Mask, design: str, size: int, earlier_labels: Floats | None = None
) -> list[Quota]:
    """Stratify `frame` according to `design`, and allocate `size` draws.

    `earlier_labels` has a pass fraction or NaN for each row, from episodes outside `frame`.
    """
    strata = _STRATIFIERS[design](table, frame, size)
    sizes = np.array([len(episodes) for episodes in strata.values()])
    rates: Floats = np.ones(len(sizes))
    if design == "disagreement":
        rates = sizes.mean() / sizes
    elif design == ADAPTIVE:
        labels = np.full(len(table), np.nan) if earlier_labels is None else earlier_labels
        deviations = allocation.estimate_deviations(_assign_vote_strata(table), labels)
        indexes = [list(VOTE_STRATA).index(name) for name in strata]
        rates = allocation.compute_adaptive_rates(sizes, deviations[indexes])
    # Rounded, so that floating-point error doesn't decide between equal strata.
    weights = (sizes * rates).round(6)
    draws = sizes if design == PICKED else allocation.allocate_draws(size, sizes, weights)
    return [
        Quota(name, episodes, int(draw), float(rate))
        for (name, episodes), draw, rate in zip(strata.items(), draws, rates, strict=True)
    ]


def count_required_draws(quotas: list[Quota]) -> int:
    """Return the smallest sample that gives each of these new strata its minimum."""
    return sum(min(quota.size, MIN_PER_STRATUM) for quota in quotas) if len(quotas) > 1 else 1


def _group_into_strata(ids: Integers, codes: Integers, get_name: Callable[[int], str]) -> Strata:
    """Group `ids` into strata, largest first. Codes with the same name form one stratum."""
    codes_by_name: dict[str, list[int]] = {}
    for code in np.unique(codes).tolist():
        codes_by_name.setdefault(get_name(code), []).append(code)
    strata = {name: ids[np.isin(codes, group)] for name, group in codes_by_name.items()}
    return dict(sorted(strata.items(), key=lambda stratum: -len(stratum[1])))


def _build_single_stratum(table: RaterTable, frame: Mask, size: int) -> Strata:
    return {ALL_EPISODES: table.ids[frame]}


def _stratify_by_run(table: RaterTable, frame: Mask, size: int) -> Strata:
    runs = table.facts.run
    return _group_into_strata(
        table.ids[frame], runs.codes[frame], lambda code: runs.values[code].name
    )


def _stratify_by_domain(table: RaterTable, frame: Mask, size: int) -> Strata:
    runs = table.facts.run
    domains = [run.domain_name or "No domain" for run in runs.values]
    return _group_into_strata(table.ids[frame], runs.codes[frame], domains.__getitem__)


def _stratify_by_disagreement(table: RaterTable, frame: Mask, size: int) -> Strata:
    is_disputed = match_disputed(table)[frame].astype(np.int64)
    return _group_into_strata(table.ids[frame], is_disputed, [UNDISPUTED, DISPUTED].__getitem__)


def _stratify_by_verdicts(table: RaterTable, frame: Mask, size: int) -> Strata:
    """Stratify by verdict pattern, merging those with under two expected episodes in the sample."""
    columns = {name: table.get_column(name)[frame] for name in table.evaluators}
    verbs = {FAIL: "Failed", PASS: "Passed"}
    codes = np.zeros(int(frame.sum()), np.int64)
    for column in columns.values():
        decided = np.where(np.isin(column, list(verbs)), column, 0)
        codes = np.unique(codes * (max(verbs) + 1) + decided, return_inverse=True)[1]
    _, examples, counts = np.unique(codes, return_index=True, return_counts=True)

    def format_pattern(code: int) -> str:
        if counts[code] * size < MIN_PER_STRATUM * len(codes):
            return "Rarer patterns"
        names_by_verb = {
            verb: ", ".join(name for name in columns if columns[name][examples[code]] == verdict)
            for verdict, verb in verbs.items()
        }
        return (
            " ".join(f"{verb} by {names}." for verb, names in names_by_verb.items() if names)
            or "No verdict"
        )

    return _group_into_strata(table.ids[frame], codes, format_pattern)


def _stratify_by_votes(table: RaterTable, frame: Mask, size: int) -> Strata:
    codes = _assign_vote_strata(table)[frame]
    return _group_into_strata(table.ids[frame], codes, list(VOTE_STRATA).__getitem__)


def _assign_vote_strata(table: RaterTable) -> Integers:
    columns = np.array([table.get_column(name) for name in table.evaluators], np.int8)
    return allocation.assign_vote_strata(columns.reshape(-1, len(table))).astype(np.int64)


_STRATIFIERS = {
    ADAPTIVE: _stratify_by_votes,
    DECLARED: _build_single_stratum,
    "random": _build_single_stratum,
    "run": _stratify_by_run,
    "domain": _stratify_by_domain,
    "verdicts": _stratify_by_verdicts,
    "disagreement": _stratify_by_disagreement,
    PICKED: _build_single_stratum,
}
