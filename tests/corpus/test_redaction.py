from collections import Counter

from benchmarks.redaction import CATEGORY_BY_KEY, count_outcomes
from evaluation.readers import read
from evaluation.redaction import Redaction


def test_personal_values_are_removed_and_other_values_stay(corpus):
    runs = (list(read(path))[::10] for path in sorted(corpus.glob("tau[12]/*.json")))
    counts = sum((count_outcomes(run, Redaction("personal")) for run in runs), Counter())
    removed_count, kept_count = (
        sum(counts[category, is_removed] for category in set(CATEGORY_BY_KEY.values()))
        for is_removed in (True, False)
    )
    assert removed_count > 99 * kept_count
    assert 99 * counts["other values", True] < counts["other values", False]
