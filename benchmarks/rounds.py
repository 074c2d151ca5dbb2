"""Simulate studies of several rounds: adaptive against random allocation, and stopping at a margin.

Run it with `python -m benchmarks.rounds`. It prints the tables of docs/statistics.md.
"""

from itertools import product

import numpy as np

from evaluation.stats import allocation
from evaluation.stats.codes import FAIL, PASS, Column, Integers, Mask
from evaluation.stats.corrected import corrected_rate
from evaluation.stats.planning import count_remaining_labels
from evaluation.stats.proportion import Estimate
from evaluation.stats.weights import stratum_weights

FRAME_SIZE, TRIAL_COUNT, WEEK_COUNT, ROUND_SIZE = 3000, 12, 3, 50
STUDY_COUNT = 500
CHECK_INTERVAL = 10
RATES = (0.5, 0.7, 0.9, 0.97)
# Each evaluator is its failure recall and its false alarm rate.
EVALUATORS = {
    "accurate": [(0.95, 0.02)],
    "fair": [(0.7, 0.05)],
    "six ordinary": [(0.7, 0.15), (0.6, 0.1), (0.5, 0.1), (0.8, 0.3), (0.6, 0.2), (0.4, 0.05)],
    "useless": [(0.3, 0.3)],
}


class SimulatedStudy:
    """A frame with known outcomes, which the study's rounds stratify and label."""

    def __init__(
        self, rng: np.random.Generator, rate: float, evaluators: list[tuple[float, float]]
    ) -> None:
        task_count = FRAME_SIZE // TRIAL_COUNT
        self.tasks = np.arange(FRAME_SIZE) % task_count
        self.passed = rng.random(FRAME_SIZE) < rng.beta(rate, 1 - rate, task_count)[self.tasks]
        is_misleading = rng.random(FRAME_SIZE) < 0.04 * (len(evaluators) > 1)  # a shared error
        alarms = [
            rng.random(FRAME_SIZE) < np.where(self.passed ^ is_misleading, false_alarms, recall)
            for recall, false_alarms in evaluators
        ]
        self.raters: Column = np.where(alarms, FAIL, PASS).astype(np.int8)
        self.rng = rng
        self.strata = np.full(FRAME_SIZE, -1)
        self.relative_rates = np.zeros(0)
        self.is_labelled: Mask = np.zeros(FRAME_SIZE, bool)

    def add_strata(self, rows: Integers, size: int, *, is_adaptive: bool) -> Integers:
        """Stratify the new episodes in `rows`, and return `size` of them in random order."""
        votes = allocation.assign_vote_strata(self.raters) * is_adaptive
        present, indexes, sizes = np.unique(votes[rows], return_inverse=True, return_counts=True)
        deviations = allocation.estimate_deviations(
            votes, np.where(self.is_labelled, self.passed, np.nan)
        )
        rates = allocation.compute_adaptive_rates(sizes, deviations[present])
        first_index = len(self.relative_rates)
        self.strata[rows] = first_index + indexes
        self.relative_rates = np.append(self.relative_rates, rates)
        draws = allocation.allocate_draws(size, sizes, sizes * rates)
        return self._draw_rows(np.pad(draws, (first_index, 0)))

    def top_up(self, size: int) -> Integers:
        sizes = np.bincount(self.strata[self.strata >= 0])
        existing = np.bincount(self.strata[self.is_labelled], minlength=len(sizes))
        weights = sizes * self.relative_rates
        return self._draw_rows(allocation.allocate_draws(size, sizes - existing, weights, existing))

    def _draw_rows(self, draws: Integers) -> Integers:
        rows = [
            self.rng.choice(
                np.flatnonzero((self.strata == index) & ~self.is_labelled), count, False
            )
            for index, count in enumerate(draws)
        ]
        return self.rng.permutation(np.concatenate(rows))

    def estimate_rate(self) -> Estimate:
        if (weights := stratum_weights(self.strata, self.is_labelled)) is None:
            return Estimate()
        human = np.where(self.is_labelled, self.passed, np.nan)
        return corrected_rate(self.raters, human, self.tasks, weights)


def run_weekly_rounds(study: SimulatedStudy, *, is_adaptive: bool) -> Estimate:
    """Label a round for each week's episodes, then 60% of a top-up of all weeks."""
    for rows in np.split(np.arange(FRAME_SIZE), WEEK_COUNT):
        study.is_labelled[study.add_strata(rows, ROUND_SIZE, is_adaptive=is_adaptive)] = True
    study.is_labelled[study.top_up(ROUND_SIZE)[: ROUND_SIZE * 3 // 5]] = True
    return study.estimate_rate()


def run_to_margin(study: SimulatedStudy, margin: float, *, is_adaptive: bool) -> Estimate:
    """Label and top up until the stopping rule holds."""
    queue = study.add_strata(np.arange(FRAME_SIZE), 100, is_adaptive=is_adaptive)
    while remaining_count := count_remaining_labels(estimate := study.estimate_rate(), margin):
        if not len(queue):
            queue = study.top_up(max(remaining_count, CHECK_INTERVAL))
        study.is_labelled[queue[:CHECK_INTERVAL]], queue = True, queue[CHECK_INTERVAL:]
    return estimate


def simulate_studies(
    rate: float,
    evaluators: list[tuple[float, float]],
    *,
    is_adaptive: bool,
    margin: float | None = None,
    study_count: int = STUDY_COUNT,
) -> tuple[float, float, float]:
    """Return the coverage, the mean interval width and the mean label count of seeded studies."""
    rng, results = np.random.default_rng(0), []
    for _ in range(study_count):
        study = SimulatedStudy(rng, rate, evaluators)
        if margin is None:
            estimate = run_weekly_rounds(study, is_adaptive=is_adaptive)
        else:
            estimate = run_to_margin(study, margin, is_adaptive=is_adaptive)
        low, high = estimate.low or 0.0, estimate.high or 0.0
        results.append((low <= study.passed.mean() <= high, high - low, estimate.n))
    coverage, width, label_count = np.mean(results, axis=0).tolist()
    return coverage, width, label_count


def main() -> None:
    for margin in (None, 0.05):
        print(f"\nmargin={margin}. Each pair is random, then adaptive.")
        for (name, evaluators), rate in product(EVALUATORS.items(), RATES):
            coverages, widths, label_counts = zip(
                *(
                    simulate_studies(rate, evaluators, is_adaptive=is_adaptive, margin=margin)
                    for is_adaptive in (False, True)
                ),
                strict=True,
            )
            print(
                f"{name:>12} {rate:.0%}: coverage {coverages[0]:.1%}, {coverages[1]:.1%};"
                f" labels {label_counts[0]:.0f}, {label_counts[1]:.0f};"
                f" an adaptive label is worth {(widths[0] / widths[1]) ** 2:.2f} random ones",
                flush=True,
            )


if __name__ == "__main__":
    main()
