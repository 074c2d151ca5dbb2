"""Simulate what a label is worth to the corrected pass rate, and its interval's coverage.

Run it with `python -m benchmarks.estimator`. It prints a table of docs/statistics.md.
"""

import numpy as np

from benchmarks.rounds import EVALUATORS, FRAME_SIZE, RATES, SimulatedStudy
from evaluation.stats.corrected import corrected_rate
from evaluation.stats.wilson import wilson_interval

STUDY_COUNT = 1000
LABEL_COUNTS = (30, 120, 500)


def simulate_samples(rate: float, evaluators: list[tuple[float, float]]) -> list[list[float]]:
    """Return the multiplier and the coverage for each of LABEL_COUNTS, in simple random samples."""
    rng, results = np.random.default_rng(0), []
    for _ in range(STUDY_COUNT):
        study, order = SimulatedStudy(rng, rate, evaluators), rng.permutation(FRAME_SIZE)
        for label_count in LABEL_COUNTS:
            human = np.where(order < label_count, study.passed, np.nan)
            estimate = corrected_rate(study.raters, human, study.tasks)
            low, high = estimate.low or 0.0, estimate.high or 0.0
            plain_low, plain_high = wilson_interval(float(np.nanmean(human)), label_count)
            results.append((plain_high - plain_low, high - low, low <= study.passed.mean() <= high))
    means = np.reshape(results, (STUDY_COUNT, len(LABEL_COUNTS), 3)).mean(axis=0)
    return [[(plain / corrected) ** 2, coverage] for plain, corrected, coverage in means]


def main() -> None:
    print(f"Multiplier and coverage with {LABEL_COUNTS} labels.")
    for name, evaluators in EVALUATORS.items():
        for rate in RATES:
            cells = (f"{m:.2f}, {c:.1%}" for m, c in simulate_samples(rate, evaluators))
            print(f"{name:>12} {rate:.0%}:", "; ".join(cells), flush=True)


if __name__ == "__main__":
    main()
