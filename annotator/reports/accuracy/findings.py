"""Findings on which evaluators agree with the reference."""

from collections.abc import Iterator
from math import ceil

from annotator.core.formatting import format_quantity
from annotator.raters.states import match_conflicts
from annotator.raters.syntax import format_term
from annotator.reports.accuracy.headline import build_headline
from annotator.reports.accuracy.metrics import Accuracy
from annotator.reports.common.formatting import format_estimate, format_fraction, join_names
from annotator.reports.common.references import Reference
from annotator.reports.common.sampling import BASIS_NOTES, Basis
from annotator.reports.common.sections import Finding
from annotator.reports.report import Report
from evaluation.stats.corrected import MIN_LABELLED
from evaluation.stats.planning import more_labels
from evaluation.stats.proportion import Estimate
from evaluation.stats.wilson import wilson_interval

TARGET_MARGIN = 0.1


def iter_accuracy_findings(report: Report, axes: list[Accuracy]) -> Iterator[Finding]:
    """Yield the best evaluator on each of `axes`, or why none can be named."""
    if not axes:
        return
    reference = axes[0].reference
    if reference.basis is Basis.FILTERED_ON_LABELS:
        text = "These episodes can't say which evaluator to trust."
        yield Finding(text, reference.judged, "doubt", BASIS_NOTES[Basis.FILTERED_ON_LABELS])
        return
    if reference.basis is Basis.EMPTY_STRATUM:
        text = "There are counts against people, but no rates yet."
        yield Finding(text, reference.judged, "doubt", BASIS_NOTES[reference.basis])
    if underlabelled := [axis for axis in axes if axis.reference.axis and has_too_few_labels(axis)]:
        yield _report_too_few_labels(report, underlabelled)
    for accuracy in filter(_can_name_best, axes):
        reference, best = accuracy.reference, accuracy.ranked[0]
        needs_labels = reference.axis and not best.is_partial
        extra = _estimate_extra_labels(reference, best.agreement) if needs_labels else 0
        yield build_headline(accuracy, _recommend_labels(report, reference, extra) if extra else "")


def _can_name_best(accuracy: Accuracy) -> bool:
    return bool(accuracy.ranked) and not (accuracy.reference.axis and has_too_few_labels(accuracy))


def has_too_few_labels(accuracy: Accuracy) -> bool:
    return accuracy.reference.judged.n < MIN_LABELLED


def _report_too_few_labels(report: Report, axes: list[Accuracy]) -> Finding:
    largest = max(axes, key=lambda axis: axis.reference.judged.n)
    reference, judged = largest.reference, largest.reference.judged
    estimate = largest.ranked[0].agreement if largest.ranked else largest.baseline
    extra = max(_estimate_extra_labels(reference, estimate), MIN_LABELLED - judged.n)
    names = join_names([axis.reference.axis or "" for axis in axes], conjunction="or")
    text = f"There are too few labels to say which evaluator to trust on {names}."
    qualifier = "at most " if any(axis.reference.judged.n < judged.n for axis in axes) else ""
    detail = f"So far, {reference.name} passed or failed {qualifier}{format_quantity(judged.n)}."
    return Finding(text, judged, "doubt", f"{detail} {_recommend_labels(report, reference, extra)}")


def find_weak_evaluators(report: Report) -> Iterator[Finding]:
    """Yield one finding, for all axes, on the evaluators that don't beat the baseline.

    An axis on which none does is omitted, since its own finding says so.
    """
    weak_axes: dict[str, list[str]] = {}
    for accuracy in filter(_can_name_best, report.accuracy):
        better = accuracy.better_than_baseline
        for name in accuracy.over_baseline if better else ():
            if name not in better:
                weak_axes.setdefault(name, []).append(accuracy.reference.axis or "")
    groups: dict[str, list[str]] = {}
    for name in sorted(weak_axes, key=lambda name: (-len(weak_axes[name]), name)):
        groups.setdefault(join_names(weak_axes[name], conjunction="or"), []).append(name)
    if groups:
        parts = (
            join_names(names) + (f" on {axis_names}" if axis_names else "")
            for axis_names, names in groups.items()
        )
        text = "Not clearly better than always saying pass:"
        yield Finding(text, None, "doubt", f"{'; '.join(parts)}.")


def _estimate_extra_labels(reference: Reference, estimate: Estimate) -> int:
    """Return the extra labels needed, assuming the current rate of conflicts and unsure answers."""
    extra, labelled = more_labels(estimate, TARGET_MARGIN) or 0, len(reference.subset.rows)
    return ceil(extra * labelled / estimate.n) if estimate.n and labelled >= MIN_LABELLED else extra


def _recommend_labels(report: Report, reference: Reference, extra: int) -> str:
    rounded = ceil(extra / 10) * 10
    text = f"About {rounded:,} more labelled episodes would give ±{TARGET_MARGIN * 100:.0f} points"
    unlabelled = report.episodes.n - len(reference.subset.rows)
    return (
        f"{text}." if extra <= unlabelled else f"{text}, but there aren't that many left to label."
    )


def iter_consistency_findings(report: Report, accuracy: Accuracy | None) -> Iterator[Finding]:
    """Yield the evaluator whose consistency most exceeds its accuracy, if any clearly does."""
    if accuracy is None or has_too_few_labels(accuracy):
        return
    consistency = {row.evaluator: row.consistency or 0 for row in report.verdict_counts}
    lower_bounds = {
        row.evaluator: wilson_interval(row.consistency, row.repeated)[0] if row.consistency else 0
        for row in report.verdict_counts
    }
    excess = {
        row.evaluator: lower_bounds[row.evaluator] - (row.agreement.high or 1)
        for row in accuracy.ranked
    }
    worst = max(accuracy.ranked, key=lambda row: excess[row.evaluator], default=None)
    if worst and excess[worst.evaluator] > TARGET_MARGIN:
        text = (
            f"{worst.evaluator} repeats its own verdict"
            f" {format_fraction(consistency[worst.evaluator])} of the time, yet agrees with"
            f" {accuracy.reference.title} only {format_estimate(worst.agreement)} of the time."
        )
        unsampled = accuracy.reference.basis is Basis.UNSAMPLED
        detail = "That is among the labelled episodes." if unsampled else ""
        yield Finding(text, worst.pair.differ, "bad", detail, "disagreement")


def find_excluded_conflicts(reference: Reference) -> Iterator[Finding]:
    """Yield the open conflicts on the axis of `reference`, which its figures leave out."""
    if (conflicts := reference.conflicts) and conflicts.n:
        verb = "is" if conflicts.n == 1 else "are"
        text = f"{format_quantity(conflicts.n, 'open conflict')} {verb} left out."
        detail = "Without the cases on which annotators differ, agreement can look too high."
        yield Finding(text, conflicts, "doubt", detail, "conflict")


def find_open_conflicts(report: Report) -> Iterator[Finding]:
    if any(reference.conflicts and reference.conflicts.n for reference in report.references):
        scope = report.scope
        conflicts = scope.count(
            match_conflicts(scope.table) & scope.mask, format_term("is", "conflict")
        )
        text = f"Annotators differ on {format_quantity(conflicts.n)} that nobody has adjudicated."
        detail = (
            "On the axes where they differ, figures against people leave out these hard cases,"
            " which can flatter an evaluator."
        )
        yield Finding(text, conflicts, "doubt", detail)
