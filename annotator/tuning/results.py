"""An experiment's figures, its flipped episodes, and the looks at its holdout."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from django.db.models import QuerySet

from annotator.core.formatting import format_percent, format_quantity
from annotator.episodes.models import Episode
from annotator.scoring.spending import format_usd
from annotator.tuning.models import Experiment, ExperimentRow
from evaluation.stats.codes import ERROR, OUTCOMES
from evaluation.stats.proportion import Estimate
from evaluation.tuning.comparison import SIGNIFICANCE_LEVEL, Comparison, Labels, compare_verdicts
from evaluation.tuning.splits import Split


class FlippedEpisode(NamedTuple):
    episode: Episode
    is_fixed: bool  # else it was correct, and now is not
    human: str
    before: str | None
    after: str | None


@dataclass(frozen=True)
class ExperimentResult:
    experiment: Experiment
    comparison: Comparison
    before_usd: float | None  # per episode
    after_usd: float | None
    flipped: list[FlippedEpisode]
    excluded_count: int  # the baseline skipped them or gave an error
    error_count: int  # of the draft
    looks: list[Experiment]  # at this holdout, up to and including this one

    @property
    def look_number(self) -> int:
        return len(self.looks)

    @property
    def significance_level(self) -> float:
        """Bonferroni's level for the number of drafts that this holdout has tested."""
        return SIGNIFICANCE_LEVEL / max(len({look.draft_id for look in self.looks}), 1)

    @property
    def conclusion(self) -> str | None:
        """Better, worse or inconclusive; None outside the holdout, where no test is valid."""
        return self.comparison.get_conclusion(self.significance_level) if self.looks else None

    @property
    def rates(self) -> list[tuple[str, Estimate, Estimate]]:
        before, after = self.comparison.before, self.comparison.after
        return [
            ("Agreement", before.agreement, after.agreement),
            ("Failure recall", before.failure_recall, after.failure_recall),
            ("False alarms", before.false_alarms, after.false_alarms),
        ]

    @property
    def headline(self) -> str:
        experiment, before, after = self.experiment, self.comparison.before, self.comparison.after
        assert experiment.draft
        draft, baseline = experiment.draft.pinned_name, experiment.baseline.pinned_name
        total = format_quantity(after.agreement.n, f"{experiment.split} episode")
        counts = f"agrees with people on {after.correct_count:,} of {total}"
        if self.conclusion is None:
            return f"{draft} {counts}, and {baseline} on {before.correct_count:,}."
        relation = (
            "not shown to differ from"
            if self.conclusion == "inconclusive"
            else f"{self.conclusion} than"
        )
        return f"{draft} is {relation} {baseline}: it {counts}, against {before.correct_count:,}."

    @property
    def test_summary(self) -> str:
        difference, fixed_count = self.comparison.difference, int(self.comparison.is_fixed.sum())
        text = f"{fixed_count:,} fixed and {len(self.flipped) - fixed_count:,} broken."
        if not self.looks:
            return f"{text} These labels tuned the draft, so only the holdout can test it."
        if difference.value is None or difference.p is None:
            return text
        interval = ""
        if difference.low is not None and difference.high is not None:
            interval = (
                f" (95% interval {difference.low * 100:+z.0f} to {difference.high * 100:+z.0f})"
            )
        p_value = "p < 0.001" if difference.p < 0.001 else f"p = {difference.p:.3f}"
        return (
            f"{text} Agreement changes by {difference.value * 100:+z.0f} points{interval}. Paired"
            f" test over {format_quantity(difference.shared_tasks, 'task')}: {p_value}."
            f" This is look"
            f" {self.look_number} at this holdout, so a difference needs p <"
            f" {self.significance_level:.2g}."
        )


def build_labels(rows: Sequence[ExperimentRow]) -> Labels:
    return Labels(
        np.array([row.episode_id for row in rows], np.int64),
        np.array([row.task for row in rows], np.int64),
        np.array([row.human for row in rows], np.int8),
        np.array([row.weight for row in rows], float),
    )


def find_looks(episode_ids: QuerySet[ExperimentRow, int] | Sequence[int]) -> QuerySet[Experiment]:
    """Return the finished comparisons, of any judge, on a holdout with any of `episode_ids`."""
    rows = ExperimentRow.objects.filter(episode__in=episode_ids, split=Split.HOLDOUT)
    looks = Experiment.objects.filter(
        pk__in=rows.values("experiment"), split=Split.HOLDOUT, compared_at__isnull=False
    )
    return looks.select_related("draft__evaluator").order_by("compared_at")


def load_result(experiment: Experiment) -> ExperimentResult | None:
    """Return the result, or None unless the versions have been compared."""
    if experiment.compared_at is None:
        return None
    stored_rows = experiment.rows.filter(split=experiment.split)
    rows = list(stored_rows.select_related("episode").order_by("episode"))
    before = np.array([row.before for row in rows], np.int8)
    after = np.array([row.after for row in rows], np.int8)
    labels = build_labels(rows)
    comparison = compare_verdicts(labels, before, after)
    is_compared = comparison.is_compared

    def compute_mean_usd(costs: list[float | None]) -> float | None:
        known = np.array(costs, float)[is_compared]
        if not len(known) or np.isnan(known).any():
            return None
        return float(np.average(known, weights=labels.weights[is_compared]))

    flipped = [
        FlippedEpisode(
            row.episode,
            bool(is_fixed),
            OUTCOMES[row.human],
            OUTCOMES.get(row.before),
            OUTCOMES.get(row.after),
        )
        for row, is_fixed, is_broken in zip(
            rows, comparison.is_fixed, comparison.is_broken, strict=True
        )
        if is_fixed or is_broken
    ]
    looks = find_looks(stored_rows.values_list("episode", flat=True))
    return ExperimentResult(
        experiment,
        comparison,
        compute_mean_usd([row.before_usd for row in rows]),
        compute_mean_usd([row.after_usd for row in rows]),
        sorted(flipped, key=lambda entry: entry.is_fixed),
        int(np.count_nonzero(~is_compared)),
        int(np.count_nonzero(is_compared & (after == ERROR))),
        list(looks.filter(compared_at__lte=experiment.compared_at)),
    )


def describe_outcome(experiment: Experiment) -> str:
    """Return one sentence on the result of a finished experiment."""
    if result := load_result(experiment):
        return result.headline
    if not experiment.validation_scores:
        return "The judge agrees with every tuning label that it answered, so there is no draft."
    baseline, *candidates = experiment.validation_scores
    return (
        f"No candidate reached the judge's {format_percent(baseline)} agreement on validation (the"
        f" best had {format_percent(max(candidates))}), so there is no draft, and the holdout was"
        " not used."
    )


def format_result(result: ExperimentResult) -> str:
    """Return the figures, the test and the flipped episodes as plain text."""
    table = [
        ("", "before", "after"),
        *((name, format_percent(a.value), format_percent(b.value)) for name, a, b in result.rates),
        ("Cost per episode", format_usd(result.before_usd), format_usd(result.after_usd)),
    ]
    lines = [f"{name:<18}{before:>14}{after:>14}" for name, before, after in table]
    lines.append(result.test_summary)
    lines += [
        f"{'fixed ' if entry.is_fixed else 'broken'} {entry.episode.key}: was {entry.before}, is"
        f" {entry.after}; people say {entry.human}"
        for entry in result.flipped
    ]
    return "\n".join(lines)
