"""Random labels and verdicts, to fill an installation."""

import csv
import random
from collections.abc import Iterable
from pathlib import Path

from tests.operations.steps import ANSWERS

LABEL_COUNT = 20_000


def write_labels_file(directory: Path, episodes: list[str]) -> Path:
    rng = random.Random(0)
    rows = (
        [episode, name, *rng.choices(["pass", "fail"], [4, 1], k=len(ANSWERS))]
        for episode in rng.sample(episodes, min(LABEL_COUNT // 2, len(episodes)))
        for name in ("simulated-a", "simulated-b")
    )
    return _write_csv(directory / "labels.csv", ["episode", "annotator", *ANSWERS], rows)


def write_verdicts_file(directory: Path, episodes: list[str], evaluators: int) -> Path:
    rng = random.Random(1)
    rows = (
        [episode, f"simulated-{number}", "pass" if rng.random() < 0.7 else "fail"]
        for number in range(evaluators)
        for episode in episodes
    )
    return _write_csv(directory / "verdicts.csv", ["episode", "evaluator", "verdict"], rows)


def _write_csv(path: Path, columns: list[str], rows: Iterable[list[str]]) -> Path:
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(columns)
        writer.writerows(rows)
    return path
