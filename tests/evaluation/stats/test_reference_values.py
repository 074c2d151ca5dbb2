"""Published values, and SciPy, statsmodels and scikit-learn as oracles."""

import numpy as np
import pytest
from pytest import approx  # noqa: PT013
from scipy import stats
from sklearn.metrics import cohen_kappa_score, precision_score, recall_score
from statsmodels.regression.linear_model import WLS
from statsmodels.stats.multitest import multipletests
from statsmodels.stats.proportion import confint_proportions_2indep, proportions_ztest

from evaluation.stats.agreement import agreement
from evaluation.stats.alpha import krippendorff_alpha, masi_alpha
from evaluation.stats.bootstrap import cluster_bootstrap
from evaluation.stats.codes import FAIL, PASS
from evaluation.stats.detection import alarm_precision, failure_recall
from evaluation.stats.difference import compare_paired, compare_unpaired
from evaluation.stats.holm import holm
from evaluation.stats.proportion import proportion
from evaluation.stats.sign_flip import sign_flip_test
from evaluation.stats.wilson import t_quantile


@pytest.fixture
def rng():
    return np.random.default_rng(1)


def build_mask(count, total):
    return np.arange(total) < count


@pytest.mark.parametrize(
    ("counts", "expected"),
    [((20, 5, 10, 15), (0.7, 0.4, 0.4059)), ((118, 5, 2, 0), (0.944, -0.0234, 0.9408))],
)
def test_agreement_kappa_and_ac1(counts, expected):
    first = np.repeat(np.int8([PASS, PASS, FAIL, FAIL]), counts)
    second = np.repeat(np.int8([PASS, FAIL, PASS, FAIL]), counts)
    result = agreement(first, second)
    assert (result.both_pass, result.first_only, result.second_only, result.both_fail) == counts
    assert (result.raw.value, result.kappa, result.ac1) == approx(expected, abs=5e-5)


@pytest.mark.parametrize(
    ("count", "total", "bounds"),
    [(11, 11, (0.7412, 1)), (0, 11, (0, 0.2588)), (96, 120, (0.7196, 0.8618))],
)
def test_independent_episodes_get_wilsons_interval(count, total, bounds):
    result = proportion(build_mask(count, total))
    assert (result.low, result.high) == approx(bounds, abs=5e-5)


@pytest.mark.parametrize(("a", "b", "p"), [(0, 5, 0.0625), (0, 6, 0.03125), (6, 16, 0.052479)])
def test_one_episode_per_task_gives_mcnemars_exact_test(a, b, p):
    first = np.repeat([True, False, True], [a, b, 9])
    second = np.repeat([False, True, True], [a, b, 9])
    assert compare_paired(first, second).p == approx(p, abs=1e-6)


def test_holm(rng):
    assert holm([0.01, 0.04, None, 0.03, 0.005]) == approx([0.03, 0.06, None, 0.06, 0.02])
    p_values = rng.random(12) ** 3
    assert holm(p_values, untested=7) == holm([*p_values, *[1.0] * 7])[:-7]
    assert holm(p_values) == approx(multipletests(p_values, method="holm")[1].tolist())


def test_krippendorffs_own_example():
    rows = ["123321412000", "123322412503", "033323422510", "123324412510"]
    raters = [np.int8([int(digit) for digit in row]) for row in rows]
    for weights in (None, np.full(12, 40.0)):
        assert krippendorff_alpha(raters, weights, range(1, 6)) == approx(0.743421, abs=1e-6)
        ordinal = krippendorff_alpha(raters, weights, range(1, 6), "ordinal")
        assert ordinal == approx(0.815, abs=5e-4)
        assert masi_alpha(raters, {code: [str(code)] for code in range(1, 6)}, weights) == approx(
            0.743421, abs=1e-6
        )


def test_masi_alpha_matches_nltk():
    """The expected value is from `nltk.metrics.agreement.AnnotationTask` with `masi_distance`."""
    sets = dict(enumerate(["a", "ab", "bc", "abc", "c"], start=1))
    raters = [np.int8([int(digit) for digit in row]) for row in ("1234512", "1243502", "2033511")]
    assert masi_alpha(raters, sets) == approx(0.617021, abs=1e-6)


def test_t_quantiles():
    degrees_of_freedom = [*range(1, 40), 100, 216_000]
    assert [t_quantile(degrees) for degrees in degrees_of_freedom] == approx(
        stats.t.ppf(0.975, degrees_of_freedom), abs=1e-4
    )


def test_weighted_figures_match_scikit_learn(rng):
    rater, human = rng.integers(PASS, FAIL + 1, (2, 200), dtype=np.int8)
    weights = rng.uniform(1, 9, 200)
    options = {"pos_label": FAIL, "sample_weight": weights}
    kappa = cohen_kappa_score(rater, human, sample_weight=weights)
    assert agreement(rater, human, None, weights).kappa == approx(kappa)
    recall, precision = (
        metric(rater, human, None, weights) for metric in (failure_recall, alarm_precision)
    )
    assert recall.value == approx(recall_score(human, rater, **options))
    assert precision.value == approx(precision_score(human, rater, **options))


def test_the_effective_size_follows_the_cluster_robust_variance(rng):
    tasks, weights = np.repeat(np.arange(40), 5), rng.uniform(1, 3, 200)
    passed = rng.random(200) < rng.beta(0.5, 0.5, 40)[tasks]
    fit = WLS(passed * 1.0, np.ones(200), weights).fit(
        cov_type="cluster", cov_kwds={"groups": tasks}
    )
    result = proportion(passed, tasks * 7, weights)
    assert (result.value, result.tasks) == (approx(fit.params[0]), 40)
    assert result.value * (1 - result.value) / result.effective == approx(fit.bse[0] ** 2, rel=0.02)


@pytest.mark.parametrize(
    ("differences", "tolerance"),
    [([1, 2, -1, 3, 4, 0, 2, -2, 1], 1e-12), ([0.7, 2.2, -1.3, 3.1, 0.4, 2, -0.9, 1.5], 0.01)],
)
def test_the_sign_flip_test_matches_every_permutation(differences, tolerance):
    exact = stats.permutation_test([differences], np.sum, permutation_type="samples").pvalue
    assert sign_flip_test(np.array(differences)) == approx(exact, abs=tolerance)


def test_the_sign_flip_test_on_many_tasks_stays_near_the_exact_one():
    differences = np.repeat([1, -1], [430, 370])
    assert sign_flip_test(differences) == approx(stats.binomtest(430, 800).pvalue, rel=0.01)


@pytest.mark.parametrize("tasks", [150, 600])
def test_the_bootstrap_matches_scipys(rng, tasks):
    sizes = rng.integers(1, 6, tasks) * 1.0
    differences = sizes * rng.uniform(-0.8, 1, tasks)

    def compute_ratio(numerator, denominator, axis):
        return numerator.sum(axis) / denominator.sum(axis)

    oracle = stats.bootstrap(
        (differences, sizes), compute_ratio, paired=True, method="percentile", rng=rng
    )
    assert cluster_bootstrap(differences, sizes) == approx(oracle.confidence_interval, abs=0.007)
    assert cluster_bootstrap(differences, sizes) == cluster_bootstrap(differences, sizes)


def test_an_unpaired_comparison_matches_statsmodels():
    result = compare_unpaired(proportion(build_mask(56, 70)), proportion(build_mask(48, 80)))
    assert (result.low, result.high) == approx(
        confint_proportions_2indep(56, 70, 48, 80, "newcomb")
    )
    assert result.p == approx(proportions_ztest([56, 48], [70, 80])[1])
