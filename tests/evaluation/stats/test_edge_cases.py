import json

import msgspec
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.stats.agreement import agreement
from evaluation.stats.alpha import krippendorff_alpha
from evaluation.stats.codes import encode
from evaluation.stats.corrected import corrected_rate
from evaluation.stats.detection import alarm_precision, failure_recall
from evaluation.stats.difference import compare_evaluators, compare_runs
from evaluation.stats.pass_k import pass_k
from evaluation.stats.planning import expected_margin, labels_needed, more_labels
from evaluation.stats.proportion import pass_rate, proportion
from evaluation.stats.repeats import consistency, majority
from evaluation.stats.weights import stratum_weights

LETTERS = {".": None, "p": "pass", "f": "fail", "u": "unsure", "s": "skipped", "e": "error"}


def parse_column(letters):
    return encode(LETTERS[letter] for letter in letters)


def count_repeats(*episodes):
    return np.stack([np.bincount(parse_column(letters), minlength=6) for letters in episodes])


def test_agreement_excludes_unsure_but_recall_counts_it_as_a_miss():
    rater, human = parse_column("pfuse.ff"), parse_column("ffffffup")
    assert agreement(rater, human).n == 3
    assert failure_recall(rater, human).value == pytest.approx(1 / 3)
    assert alarm_precision(rater, human).value == 0.5


def test_kappa_is_undefined_when_everything_passes():
    result = agreement(parse_column("ppp"), parse_column("ppp"))
    assert (result.raw.value, result.kappa, result.ac1) == (1, None, 1)


def test_repeating_each_task_adds_no_certainty():
    once = pass_rate(parse_column("pppf" * 10))
    repeated = pass_rate(np.repeat(parse_column("pppf" * 10), 8), np.repeat(np.arange(40), 8))
    assert repeated.low <= once.low < once.high <= repeated.high


def test_trials_of_one_task_have_a_rate_but_no_interval():
    result = pass_rate(parse_column("ppf"), np.zeros(3, int))
    assert (result.value, result.low) == (pytest.approx(2 / 3), None)


def test_the_majority_of_repeats():
    counts = count_repeats("", "ppf", "pf", "puu", "pu", "fee", "es", "s")
    assert majority(counts).tolist() == parse_column(".puuufes").tolist()


def test_consistency_counts_pairs_of_answers():
    assert consistency(count_repeats("ppf", "ffe", "p")) == 2 / 4
    assert consistency(count_repeats("p", "ee")) is None


def test_pass_k_stops_at_the_fewest_trials():
    result = pass_k(parse_column("pppf" + "pfs"), np.repeat([2, 5], [4, 3]))
    assert result == pytest.approx([(3 / 4 + 1 / 2) / 2, (3 / 6 + 0) / 2])


def test_a_labelled_episode_is_weighted_by_its_stratum():
    strata, completed = np.array([0, 0, 0, 1, 1]), np.array([True, True, False, True, False])
    assert stratum_weights(strata, completed).tolist() == [1.5, 1.5, 0, 2, 0]
    assert stratum_weights(strata, completed, np.array([10, 3])).tolist() == [5, 5, 0, 3, 0]
    assert stratum_weights(strata, completed & (strata == 0)) is None


def test_runs_compare_on_shared_tasks_or_else_unpaired():
    first, tasks = parse_column("ppff"), np.array([0, 1, 1, 2])
    paired = compare_runs(first, tasks, parse_column("ffp"), np.array([0, 1, 9]))
    assert (paired.value, paired.shared_tasks) == (0.75, 2)
    unpaired = compare_runs(first, tasks, parse_column("ff"), np.array([7, 8]))
    assert (unpaired.value, unpaired.shared_tasks) == (0.5, 0)


def test_evaluators_that_never_differed_are_not_proven_equal():
    result = compare_evaluators(*[parse_column("pf" * 5)] * 3)
    assert result.low < result.value == 0 < result.high
    assert result.p == 1


def test_a_perfect_evaluator_corrects_an_unlucky_sample_and_a_constant_one_does_not():
    truth = np.arange(1000) % 5 > 0
    human = np.full(1000, np.nan)
    human[:100:5], human[1:100:5] = 0, 1
    perfect = parse_column("fp"[int(passed)] for passed in truth)
    assert corrected_rate(perfect, human).value == pytest.approx(0.8, abs=0.02)
    assert corrected_rate(parse_column("p" * 1000), human).value == proportion(human).value


def test_the_labels_needed_are_the_fewest_that_give_the_margin():
    needed = labels_needed(0.05, 0.8, 1.5)
    assert expected_margin(needed, 0.8, 1.5) <= 0.05 < expected_margin(needed - 1, 0.8, 1.5)
    assert labels_needed(0) is None
    assert more_labels(pass_rate(parse_column("pf" * 10))) == labels_needed(0.1) - 20
    assert more_labels(pass_rate(parse_column("pf" * 100))) == 0


codes = st.sampled_from([0, 1, 1, 1, 2, 2, 3, 4, 5])
row_strategy = st.tuples(codes, codes, codes, st.integers(0, 3), st.sampled_from([0, 0.1, 1, 7.3]))


@pytest.mark.filterwarnings("error")
@given(st.lists(row_strategy, max_size=8))
def test_any_table_gives_plain_numbers_or_none(rows):
    table = np.array(rows).reshape(-1, 5).T
    (a, b, c), tasks, weights = table[:3].astype(np.int8), table[3].astype(int), table[4]
    rates = [
        pass_rate(a, tasks, weights),
        failure_recall(a, b, tasks, weights),
        corrected_rate(a, np.where(b > 2, np.nan, b / 2), tasks, weights),
        compare_evaluators(a, b, c, tasks, weights),
        compare_runs(a, tasks, b, tasks + 2),
    ]
    others = [agreement(a, b, tasks, weights), krippendorff_alpha([a, b, c], weights)]
    json.dumps(msgspec.to_builtins([rates, others, pass_k(a, tasks)]), allow_nan=False)
    assert all(rate.low <= rate.value <= rate.high for rate in rates if rate.low is not None)
