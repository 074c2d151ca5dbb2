"""The whole alignment in plain Python, against fake models."""

from functools import partial
from random import Random

import numpy as np
import pytest

from evaluation.errors import InputError
from evaluation.evaluators.judge.answer import parse_answer
from evaluation.evaluators.judge.request import build_request
from evaluation.evaluators.specs import parse_spec
from evaluation.redaction import Redaction
from evaluation.stats.codes import ERROR, FAIL, PASS, UNSURE, encode
from evaluation.tuning.candidates import choose_candidate
from evaluation.tuning.cases import Feedback, build_case
from evaluation.tuning.comparison import Labels, compare_verdicts
from evaluation.tuning.splits import Split, assign_splits
from evaluation.tuning.writing import parse_guidelines
from tests.fake_judge import GUIDELINE, SITUATIONS, FakeJudge, build_refund

BASELINE = parse_spec({"name": "j", "kind": "judge", "model": "m", "preset": "conversation"})
REDACTION = Redaction("off")
TASK_COUNT, TRIAL_COUNT = 60, 2


class DirectCalls:
    """Implements ModelCalls with the real requests and parsers, and no network."""

    def __init__(self, model, episodes):
        self.model, self.episodes, self.seen_ids = model, episodes, set()

    def judge_episode(self, spec, pk):
        self.seen_ids.add(pk)
        return parse_answer(
            self.model(build_request(spec, self.episodes[pk], redaction=REDACTION)), 3
        )[0]

    def judge_episodes(self, spec, episode_ids):
        return encode(self.judge_episode(spec, pk).outcome for pk in episode_ids.tolist())

    def load_cases(self, labels):
        build = partial(build_case, feedback=Feedback(), sees=BASELINE.sees, redaction=REDACTION)
        return [
            build(
                pk,
                self.episodes[pk],
                human="fail" if code == FAIL else "pass",
                verdict=self.judge_episode(BASELINE, pk),
            )
            for pk, code in zip(labels.episode_ids.tolist(), labels.human, strict=True)
        ]

    def write_guidelines(self, requests):
        return [parse_guidelines(self.model(entry.body), entry.cases) for entry in requests]


def run_alignment(model, seed):
    """Return the choice, and the comparison on the holdout if there is a winner."""
    situations = Random(seed).choices(list(SITUATIONS), [3, 1, 3], k=TASK_COUNT)
    tasks = np.repeat(np.arange(TASK_COUNT), TRIAL_COUNT)
    episodes = [build_refund(task, situations[task]) for task in tasks.tolist()]
    human = encode(SITUATIONS[situations[task]] for task in tasks)
    labels = Labels(np.arange(len(tasks)), tasks, human, np.ones(len(tasks)))
    splits = assign_splits(dict(zip(tasks.tolist(), human == FAIL, strict=True)), {}, seed)
    tuning, validation, holdout = (
        labels.select_rows(np.array([splits[task] == split for task in tasks])) for split in Split
    )
    calls = DirectCalls(model, episodes)
    choice = choose_candidate(BASELINE, tuning, validation, calls, REDACTION)
    assert calls.seen_ids.isdisjoint(holdout.episode_ids.tolist())
    if choice.winner is None:
        return choice, None
    specs = BASELINE, choice.winner.spec
    verdicts = (calls.judge_episodes(spec, holdout.episode_ids) for spec in specs)
    return choice, compare_verdicts(holdout, *verdicts)


def test_a_model_that_follows_guidelines_gains_on_the_holdout():
    results = [run_alignment(FakeJudge(noise=0.03, seed=seed), seed) for seed in range(20)]
    assert all(GUIDELINE in choice.winner.spec.guidelines for choice, _ in results)
    comparisons = [comparison for _, comparison in results]
    assert all(comparison.difference.value > 0 for comparison in comparisons)
    assert sum(comparison.get_conclusion() == "better" for comparison in comparisons) >= 14


def test_a_model_that_ignores_guidelines_is_called_better_in_at_most_5_percent_of_200_runs():
    models = (FakeJudge(follows_guidelines=False, noise=0.3, seed=seed) for seed in range(200))
    comparisons = [run_alignment(model, model.seed)[1] for model in models]
    tested = list(filter(None, comparisons))
    assert sum(entry.difference.value > 0 for entry in tested) > 40  # by chance alone
    assert sum(entry.get_conclusion() == "better" for entry in tested) <= 10


def test_a_judge_with_no_answer_is_an_error():
    with pytest.raises(InputError, match=r"gave an error on all \d+ tuning episodes"):
        run_alignment(lambda body: "No idea.", 0)


def test_abstaining_or_failing_never_counts_as_a_gain():
    human = np.array([FAIL, FAIL, PASS, PASS], np.int8)
    before, after = np.array([[PASS, ERROR, PASS, PASS], [UNSURE, FAIL, ERROR, PASS]], np.int8)
    comparison = compare_verdicts(
        Labels(np.arange(4), np.arange(4), human, np.ones(4)), before, after
    )
    assert (comparison.before.correct_count, comparison.after.correct_count) == (2, 1)
    assert comparison.is_broken.tolist() == [False, False, True, False]
    assert not comparison.is_fixed.any()
