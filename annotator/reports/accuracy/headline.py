"""The sentence that names the best evaluator. It always names the leaderboard's first row."""

from collections.abc import Iterator

from annotator.core.formatting import format_quantity
from annotator.reports.accuracy.metrics import Accuracy, EvaluatorMetrics
from annotator.reports.common.comparisons import is_significant, is_significant_gain
from annotator.reports.common.formatting import format_estimate, format_fraction, join_names
from annotator.reports.common.sampling import Basis
from annotator.reports.common.sections import Finding, Tone


def build_headline(accuracy: Accuracy, advice: str = "") -> Finding:
    """Return the finding on `accuracy.ranked[0]`, with `advice` at the end of its detail."""
    reference, best = accuracy.reference, accuracy.ranked[0]
    gold_free = [row for row in accuracy.ranked if not accuracy.scope.reads_gold(row.evaluator)]
    without_gold = gold_free[0] if gold_free and gold_free[0] is not best else None
    details = [
        _compare_with_baseline(accuracy, best.evaluator if without_gold else "It"),
        *_describe_coverage(
            accuracy, best, "It" if accuracy.better_than_baseline else best.evaluator
        ),
        *(_describe_runners_up(accuracy) if accuracy.better_than_baseline else []),
        *_explain_rank(accuracy.ranked),
    ]
    if without_gold:
        details += [*_qualify_best_without_gold(accuracy, without_gold), *_explain_rank(gold_free)]
    text = _name_best(accuracy, without_gold)
    detail = " ".join(dict.fromkeys([*details, advice])).strip()
    is_better = is_significant_gain(accuracy.over_baseline[best.evaluator])
    # Agreement with another evaluator doesn't show that either is right.
    tone: Tone = "doubt" if not is_better else "good" if reference.axis else "plain"
    if best.pair.differ.n:
        return Finding(text, best.pair.differ, tone, detail, "disagreement")
    return Finding(text, best.pair.compared, tone, detail)


def _name_best(accuracy: Accuracy, without_gold: EvaluatorMetrics | None) -> str:
    reference, best = accuracy.reference, accuracy.ranked[0]
    prefix = f"On {reference.axis}, " if reference.axis else ""
    if reference.basis is Basis.UNSAMPLED:
        prefix += "among the labelled episodes, "
    superlative = "best" if reference.axis else "closest"
    subject = best.evaluator
    if len(accuracy.ranked) > 1:
        is_qualified = not best.is_partial and _find_higher_agreement(accuracy.ranked)
        qualifier = " among those with 50% coverage or more" if is_qualified else ""
        subject += f" is {superlative}{qualifier}: it"
    text = f"{prefix}{subject} agrees with {reference.name} {format_estimate(best.agreement)}"
    if without_gold is None:
        return f"{text} of the time."
    return (
        f"{text} of the time, and the {superlative} without gold is {without_gold.evaluator}, at"
        f" {format_estimate(without_gold.agreement)}."
    )


def _qualify_best_without_gold(accuracy: Accuracy, metrics: EvaluatorMetrics) -> Iterator[str]:
    name = metrics.evaluator
    yield from _describe_coverage(accuracy, metrics, name)
    if accuracy.better_than_baseline and name not in accuracy.better_than_baseline:
        yield f"{name} is not clearly better than always saying pass."
    if accuracy.scope.reads_gold(name) is None:
        yield f"{name} has imported verdicts, which may have used gold."


def _compare_with_baseline(accuracy: Accuracy, subject: str) -> str:
    best, better = accuracy.ranked[0], accuracy.better_than_baseline
    own_episodes = "" if best.has_full_coverage else " on the same episodes"
    baseline = f"always saying pass ({format_fraction(best.baseline.value)}{own_episodes})"
    if best.evaluator in better:
        return f"{subject} is clearly better than {baseline}."
    if better:
        exceptions = join_names(better, 3) + (" is" if len(better) == 1 else " are")
        return f"{subject} is not clearly better than {baseline}, but {exceptions}."
    if len(accuracy.ranked) == 1:
        return f"{subject} is not clearly better than {baseline}."
    return f"No evaluator is clearly better than {baseline}."


def _describe_coverage(accuracy: Accuracy, metrics: EvaluatorMetrics, name: str) -> Iterator[str]:
    """Yield a caveat if coverage is low, since answering only easy episodes inflates agreement."""
    if not metrics.has_full_coverage:
        total = format_quantity(accuracy.reference.judged.n)
        yield f"{name} passed or failed only {metrics.pair.compared.n:,} of the {total}."


def _describe_runners_up(accuracy: Accuracy) -> Iterator[str]:
    if not (differences := accuracy.behind_leader):
        return
    if tied := [
        name
        for name, difference in differences.items()
        if is_significant_gain(difference) or not is_significant(difference)
    ]:
        yield f"It is not clearly ahead of {join_names(tied, 3, conjunction='or')}."
    else:
        yield "It is clearly ahead of every other evaluator."


def _explain_rank(rivals: list[EvaluatorMetrics]) -> Iterator[str]:
    """Yield why one of `rivals` is ranked below the first, though its agreement is higher."""
    if higher := _find_higher_agreement(rivals):
        yield (
            f"{higher.evaluator} has {format_fraction(higher.agreement.value)}, but ranks lower"
            f" because it scored only {format_quantity(higher.pair.compared.n)}."
        )


def _find_higher_agreement(rivals: list[EvaluatorMetrics]) -> EvaluatorMetrics | None:
    highest = max(rivals, key=lambda row: row.agreement.value or 0, default=None)
    return highest if highest and highest is not rivals[0] else None
