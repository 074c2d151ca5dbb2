import random

import pytest

from evaluation.domains.pack import Domain
from evaluation.errors import InputError
from evaluation.evaluators.combining.router import (
    Router,
    TrainingExample,
    extract_features,
    train_router,
)
from evaluation.verdict import Outcome, Verdict
from tests.builders import call, episode, user

pytest.importorskip("xgboost")


def build_examples(count):
    lengths = [number % 40 for number in range(count)]
    return [
        TrainingExample({"steps": n}, Outcome.PASS, n >= 30, str(t)) for t, n in enumerate(lengths)
    ]


def get_curve_point(training, threshold):
    return next(point for point in training.curve if point.threshold == threshold)


def test_the_router_learns_which_passes_hide_a_failure():
    training = train_router(build_examples(200))
    assert get_curve_point(training, 0) == (0, 0, 1, 0)
    assert get_curve_point(training, 0.6) == (0.6, 0.25, 0, 0)
    assert get_curve_point(training, 1) == (1, 1, 0, 0)


def test_a_stored_router_scores_passes_flags_and_open_cases():
    stored = Router.from_json(train_router(build_examples(200)).router.to_json())
    rows = [{"steps": 3, "never seen": 1}, {"steps": 38}, {"steps": 38}, {"steps": 3}]
    first_stage = [Outcome.PASS, Outcome.PASS, Outcome.FAIL, Outcome.UNSURE]
    assert stored.predict_confidences(rows, first_stage, ["new"] * 4) == pytest.approx(
        [1, 0, 1, 0], abs=0.1
    )


def test_out_of_fold_confidence_is_not_inflated_by_memorised_tasks():
    rng = random.Random(1)
    failed = [rng.random() < 0.5 for _ in range(20)]
    examples = [
        TrainingExample({f"task {t}": 1}, Outcome.PASS, failed[t], str(t)) for t in range(20)
    ] * 20
    training = train_router(examples)

    def compute_accuracy(confidences):
        pairs = zip(confidences, examples, strict=True)
        return sum((confidence < 0.5) == example.failed for confidence, example in pairs) / len(
            examples
        )

    rows, first_stage, _, tasks, _ = zip(*examples, strict=True)
    stored = Router.from_json(training.router.to_json())
    assert compute_accuracy(stored.predict_confidences(rows, first_stage, ["new"] * 400)) == 1
    assert stored.predict_confidences(rows, first_stage, tasks) == training.confidences
    assert compute_accuracy(training.confidences) < 0.7


def test_rates_follow_the_sampling_weights():
    examples = [
        example._replace(weight=1 if example.failed else 3) for example in build_examples(200)
    ]
    assert get_curve_point(train_router(examples), 0.6).escalation_rate == pytest.approx(0.1)


def test_too_few_examples_are_rejected():
    with pytest.raises(InputError, match="at least 200 labelled episodes; there are 199"):
        train_router(build_examples(199))
    with pytest.raises(InputError, match="failed episodes of at least 5"):
        train_router([example._replace(failed=False) for example in build_examples(200)])


def test_features_count_findings_and_the_trace():
    case = episode(user("Hi"), call("book", "Error: full", room=1), call("book", room=1))
    first_stage = {"contract@2": Verdict(Outcome.FAIL, "too_late", steps=[3])}
    counts = extract_features(case, Domain("hotel", ["book"]), first_stage)
    assert counts["calls of book"] == 2
    once = ["contract finds too_late", "repeated calls", "failed writes", "committed writes"]
    assert [counts[name] for name in once] == [1] * 4
