"""Count verdicts by outcome and pattern, on forbidden writes, and on suspect gold."""

from dataclasses import dataclass

import numpy as np

from annotator.core.cache import get_or_compute
from annotator.raters.states import match_forbidden_write
from annotator.raters.syntax import format_term
from annotator.reports.common.scope import OUTCOME_NAMES, EpisodeCount, Scope, renumber_groups
from evaluation.stats.codes import FAIL, PASS, Mask

FORBIDDEN_TERM = format_term("is", "forbidden")
SUSPECT_GOLD, NOTHING_TO_WRITE = "suspect_gold", "nothing_to_write"
MAX_PATTERNS = 10


@dataclass(frozen=True)
class VerdictCounts:
    evaluator: str
    counts: dict[str, EpisodeCount]  # by outcome, and "none"
    consistency: float | None
    repeated: int  # episodes with more than one answer


@dataclass(frozen=True)
class VerdictPattern:
    verdicts: dict[str, int]
    episodes: EpisodeCount


@dataclass(frozen=True)
class DetectionCounts:
    """One evaluator's verdict counts on the episodes with a forbidden write."""

    evaluator: str
    caught: EpisodeCount
    passed: EpisodeCount
    neither: EpisodeCount


@dataclass(frozen=True)
class GoldWarning:
    evaluator: str
    finding: str
    episodes: EpisodeCount


def count_verdicts(scope: Scope) -> list[VerdictCounts]:
    def count_outcomes(name: str) -> VerdictCounts:
        column = scope.get_column(name)
        counts = {
            outcome: scope.count(column == code, scope.build_term(name, code))
            for code, outcome in OUTCOME_NAMES.items()
        }
        arguments = scope.get_version(name), scope.mask
        return VerdictCounts(
            name,
            counts,
            scope.table.compute_consistency(*arguments),
            scope.table.count_repeated(*arguments),
        )

    names = dict.fromkeys([*scope.table.evaluators, *scope.evaluators])
    return scope.get_cached("tallies", lambda: [count_outcomes(name) for name in names])


def get_top_patterns(scope: Scope) -> list[VerdictPattern]:
    return scope.get_cached("patterns", lambda: _count_patterns(scope)) if scope.evaluators else []


def _count_patterns(scope: Scope) -> list[VerdictPattern]:
    columns = {name: scope.get_column(name) for name in scope.evaluators}
    pattern_ids = np.zeros(len(scope.selected.rows), np.int64)
    for column in columns.values():
        pattern_ids = renumber_groups(pattern_ids * len(OUTCOME_NAMES) + column)
    sizes = np.bincount(pattern_ids)
    patterns = []
    for pattern_id in np.argsort(-sizes, kind="stable")[:MAX_PATTERNS]:
        example = np.argmax(pattern_ids == pattern_id)
        verdicts = {name: int(column[example]) for name, column in columns.items()}
        terms = (scope.build_term(name, code) for name, code in verdicts.items())
        patterns.append(VerdictPattern(verdicts, scope.count(int(sizes[pattern_id]), *terms)))
    return patterns


def count_forbidden_episodes(scope: Scope) -> EpisodeCount:
    return scope.count(match_forbidden_write(scope.table) & scope.mask, FORBIDDEN_TERM)


def count_detections(scope: Scope) -> list[DetectionCounts]:
    rows = np.flatnonzero(match_forbidden_write(scope.table) & scope.mask)

    def count_outcomes(name: str) -> DetectionCounts:
        column = scope.table.get_column(name).take(rows)
        caught, passed = (
            scope.count(column == code, FORBIDDEN_TERM, scope.build_term(name, code))
            for code in (FAIL, PASS)
        )
        neither = scope.build_term(name, PASS, FAIL, negated=True)
        rest = scope.count(len(rows) - caught.n - passed.n, FORBIDDEN_TERM, neither)
        return DetectionCounts(name, caught, passed, rest)

    return [count_outcomes(name) for name in scope.evaluators]


def list_gold_warnings(scope: Scope) -> list[GoldWarning]:
    """Return warnings for suspect gold, and for gold that an agent can satisfy by doing nothing."""
    warnings = []
    for name in filter(scope.reads_gold, scope.evaluators):
        for finding, mask in _get_finding_masks(scope, name).items():
            episodes = scope.count(
                mask & scope.mask, format_term(scope.get_filter_key(name), finding)
            )
            warnings += [GoldWarning(name, finding, episodes)] if episodes.n else []
    return warnings


def _get_finding_masks(scope: Scope, name: str) -> dict[str, Mask]:
    table, version = scope.table, scope.get_version(name)
    return get_or_compute(
        ("gold doubts", version.pk),
        lambda: {
            finding: table.match_finding(version, finding)
            for finding in (SUSPECT_GOLD, NOTHING_TO_WRITE)
        },
        depends_on=[table, version],
    )
