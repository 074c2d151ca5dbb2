"""Gradient-boosted trees that estimate the confidence in each verdict of a cascade's first stage.

    training = train_router(examples)                 # store training.router.to_json()
    confidences = Router.from_json(text).predict_confidences(feature_rows, outcomes, tasks)

An episode of a training task is scored by the fold that excluded that task, so no metric depends on
a model that has seen the label.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import compress
from types import ModuleType
from typing import Any, NamedTuple, Self

import msgspec
import numpy as np
from msgspec import Struct
lazy import xgboost

from evaluation.domains.pack import Domain
from evaluation.episode import Episode, Message
from evaluation.errors import InputError
from evaluation.evaluators.specs import strip_version
from evaluation.stats.codes import FAIL, PASS, Column, Floats, encode, get_decided_mask
from evaluation.verdict import Outcome, Verdict

MIN_EXAMPLES = 200
FOLD_COUNT = 5
MAX_FEATURES = 200
BOOSTING_ROUNDS = 80
THRESHOLDS = [step / 20 for step in range(21)]

# Shallow trees and a low learning rate, since there are only a few hundred labels.
XGBOOST_PARAMETERS = {
    "objective": "binary:logistic",
    "max_depth": 3,
    "eta": 0.08,
    "min_child_weight": 3,
    "nthread": 1,
}

Features = Mapping[str, int]  # a name that is absent counts as 0


class TrainingExample(NamedTuple):
    features: Features  # from `extract_features`
    outcome: Outcome  # from `cascade.combine_first_stage`
    failed: bool  # by the reference: the human verdict, or native scoring
    task: str  # for an episode with no task, its own id
    weight: float = 1  # its sampling weight


class TradeOff(NamedTuple):
    """The rates at one threshold, excluding the judge's own errors on escalated episodes."""

    threshold: float
    escalation_rate: float  # of all episodes
    miss_rate: float  # of the failures: passed without reaching the judge
    false_alarm_rate: float  # of the passes: failed without reaching the judge


class FoldModel(Struct):
    feature_names: list[str]
    trees: dict[str, Any]  # XGBoost's own JSON model

    def predict_failure(self, rows: Sequence[Features]) -> Floats:
        model = bytearray(msgspec.json.encode(self.trees))
        booster = _import_xgboost().Booster({"nthread": 1}, model_file=model)
        probabilities: Floats = booster.inplace_predict(_build_matrix(rows, self.feature_names))
        return probabilities


class Router(Struct):
    models: list[FoldModel]  # one per excluded fold, then one trained on all examples
    folds: dict[str, int]  # by task

    def to_json(self) -> str:
        return msgspec.json.encode(self).decode()

    @classmethod
    def from_json(cls, text: str) -> Self:
        return msgspec.json.decode(text, type=cls)

    def predict_confidences(
        self, rows: Sequence[Features], outcomes: Sequence[Outcome], tasks: Sequence[str]
    ) -> list[float]:
        """Return the probability that each first-stage outcome is correct; 0 if it is undecided."""
        folds = np.array([self.folds.get(task, FOLD_COUNT) for task in tasks], np.int64)
        p_fail = np.zeros(len(rows))
        for fold in np.unique(folds):
            fold_rows = list(compress(rows, folds == fold))
            p_fail[folds == fold] = self.models[fold].predict_failure(fold_rows)
        column = encode(outcomes)
        confidences = np.select([column == FAIL, column == PASS], [p_fail, 1 - p_fail], 0)
        return [float(confidence) for confidence in confidences]


class TrainingResult(NamedTuple):
    router: Router
    confidences: list[float]  # per example, from a model that saw no episode of its task
    curve: list[TradeOff]  # from those confidences


def train_router(examples: Sequence[TrainingExample], seed: int = 0) -> TrainingResult:
    """Train a router with cross-validation by task.

    Raises InputError if there are too few `examples`, or XGBoost isn't installed.
    """
    _validate_examples(examples)
    folds = _assign_folds(examples, seed)
    excluded_folds = range(FOLD_COUNT + 1)  # no task is in the last
    models = [
        _fit_model([example for example in examples if folds[example.task] != fold])
        for fold in excluded_folds
    ]
    router = Router(models, folds)
    rows, outcomes, _, tasks, _ = zip(*examples, strict=True)
    confidences = router.predict_confidences(rows, outcomes, tasks)
    return TrainingResult(router, confidences, _compute_curve(examples, np.array(confidences)))


def _validate_examples(examples: Sequence[TrainingExample]) -> None:
    if len(examples) < MIN_EXAMPLES:
        raise InputError(
            f"A router needs at least {MIN_EXAMPLES} labelled episodes; there are {len(examples)}."
        )
    for failed, kind in ((True, "failed"), (False, "passed")):
        if len({example.task for example in examples if example.failed == failed}) < FOLD_COUNT:
            raise InputError(
                f"A router needs {kind} episodes of at least {FOLD_COUNT} different tasks."
            )


def _assign_folds(examples: Sequence[TrainingExample], seed: int) -> dict[str, int]:
    """Assign each task to a fold. Trials of a task are near duplicates, so they share a fold."""
    tasks = list(dict.fromkeys(example.task for example in examples))
    folds = np.random.default_rng(seed).permutation(len(tasks)) % FOLD_COUNT
    return dict(zip(tasks, folds.tolist(), strict=True))


def _fit_model(examples: Sequence[TrainingExample]) -> FoldModel:
    library = _import_xgboost()
    rows = [example.features for example in examples]
    most_common = Counter(name for row in rows for name in row).most_common(MAX_FEATURES)
    names = sorted(name for name, _ in most_common)
    weights = np.array([example.weight for example in examples])
    labels = [example.failed for example in examples]
    data = library.DMatrix(
        _build_matrix(rows, names), labels, weight=weights / weights.mean(), nthread=1
    )
    booster = library.train(XGBOOST_PARAMETERS, data, BOOSTING_ROUNDS)
    return FoldModel(names, msgspec.json.decode(booster.save_raw("json")))


def _build_matrix(rows: Sequence[Features], names: list[str]) -> Floats:
    return np.array([[row.get(name, 0) for name in names] for row in rows], dtype=np.float32)


def _compute_curve(examples: Sequence[TrainingExample], confidences: Floats) -> list[TradeOff]:
    outcomes: Column = encode(example.outcome for example in examples)
    failed = np.array([example.failed for example in examples], dtype=bool)
    weights = np.array([example.weight for example in examples])

    def compute_point(threshold: float) -> TradeOff:
        settled = get_decided_mask(outcomes) & (confidences >= threshold)
        return TradeOff(
            threshold,
            float(np.average(~settled, weights=weights)),
            float(np.average(settled & (outcomes == PASS), weights=weights * failed)),
            float(np.average(settled & (outcomes == FAIL), weights=weights * ~failed)),
        )

    return [compute_point(threshold) for threshold in THRESHOLDS]


def _import_xgboost() -> ModuleType:
    try:
        return xgboost
    except ImportError:
        raise InputError("The router needs XGBoost: install dissensus[router].") from None


def extract_features(
    episode: Episode, domain: Domain | None, first_stage: Mapping[str, Verdict]
) -> Features:
    """Return the router's features, which exclude gold, reward, task and model.

    They can therefore be computed for live traffic too.
    """
    counts = Counter({"steps": len(episode.steps)})
    for member, verdict in first_stage.items():
        name = strip_version(member)
        counts[f"{name} says {verdict.outcome}"] = 1
        counts[f"{name} finds {verdict.finding or 'nothing'}"] = 1
        counts[f"{name} steps"] = len(verdict.steps)
    for step in episode.steps:
        if isinstance(step, Message) and step.role != "system":
            counts[f"{step.role} turns"] += 1
            counts[f"{step.role} characters"] += len(step.text)
    calls = [call for _, call in episode.agent_calls()]
    distinct = {msgspec.json.encode([call.tool, call.arguments], order="sorted") for call in calls}
    counts.update(f"calls of {call.tool}" for call in calls)
    counts["calls"] = len(calls)
    counts["repeated calls"] = len(calls) - len(distinct)
    counts["failed calls"] = sum(domain.is_failed(call) if domain else call.error for call in calls)
    if domain is not None:
        counts.update(f"{write.state} writes" for write in domain.get_writes(episode))
    return dict(+counts)
