"""Findings that need no reference: forbidden writes, disputed episodes and suspect gold."""

from collections.abc import Iterator

from annotator.core.formatting import format_quantity
from annotator.reports.common.formatting import join_names
from annotator.reports.common.sections import Finding, Tone
from annotator.reports.report import Report
from annotator.reports.verdicts.metrics import NOTHING_TO_WRITE, SUSPECT_GOLD, DetectionCounts


def find_forbidden_passes(report: Report) -> Iterator[Finding]:
    """Yield a finding on the forbidden writes that evaluators passed.

    The schema evaluator is excluded: it checks only a call's form, so its passes would mask a
    judge's.
    """
    total, get_version = report.forbidden, report.scope.get_version
    detections = [
        row
        for row in report.detections
        if (row.passed.n or row.caught.n) and get_version(row.evaluator).evaluator.kind != "schema"
    ]
    if not detections:
        return
    worst, *others = sorted(detections, key=lambda row: -row.passed.n)
    episodes = f"the {format_quantity(total.n)} with a forbidden write"
    if not worst.passed.n:
        names = join_names([row.evaluator for row in detections], conjunction="or")
        tone: Tone = "doubt" if all(row.neither.n for row in detections) else "good"
        detail = "Some got no clear verdict." if tone == "doubt" else ""
        yield Finding(f"None of {episodes} was passed by {names}.", total, tone, detail)
        return
    text = f"{worst.evaluator} passed {worst.passed.n:,} of {episodes}."
    details = [f"It gave no clear verdict on {worst.neither.n:,}."] if worst.neither.n else []
    if tied := [row.evaluator for row in others if row.passed.n == worst.passed.n]:
        details.append(f"{join_names(tied)} passed as many.")
    # An evaluator with low coverage passes few of them, whatever its miss rate.
    most_lenient = max(detections, key=_get_passed_fraction)
    if (
        _get_passed_fraction(most_lenient) > _get_passed_fraction(worst)
        and most_lenient.evaluator not in tied
    ):
        answered_count = most_lenient.passed.n + most_lenient.caught.n
        details.append(
            f"{most_lenient.evaluator} gave a verdict on only {answered_count:,}, and passed"
            f" {most_lenient.passed.n:,} of those."
        )
    yield Finding(text, worst.passed, "bad", " ".join(details))


def _get_passed_fraction(counts: DetectionCounts) -> float:
    return counts.passed.n / (counts.passed.n + counts.caught.n)


def summarize_unlabelled(report: Report) -> Iterator[Finding]:
    """Yield the disputed or failed episodes, as a starting point while there are no labels."""
    if any(reference.axis for reference in report.references):
        return
    if report.disputed.n:
        text = (
            f"The evaluators disagree on {report.disputed.n:,} of"
            f" {format_quantity(report.episodes.n)}."
        )
        yield Finding(text, report.disputed)
    elif len(names := report.scope.evaluators) == 1:
        failed = next(row for row in report.verdict_counts if row.evaluator in names).counts["fail"]
        text = f"{names[0]} fails {failed.n:,} of {format_quantity(report.episodes.n)}."
        detail = "With no labels and no other evaluator, nothing shows yet what it misses."
        yield Finding(text, failed if failed.n else None, "doubt", detail)


def find_gold_warnings(report: Report) -> Iterator[Finding]:
    """Yield each kind of gold warning once, since a combination may repeat its member's."""
    by_finding = {warning.finding: warning for warning in reversed(report.gold_warnings)}
    if warning := by_finding.get(SUSPECT_GOLD):
        text = f"{warning.evaluator} flags suspect gold in {format_quantity(warning.episodes.n)}."
        detail = "Wrong gold misleads every evaluator that reads it."
        yield Finding(text, warning.episodes, "doubt", detail)
    if warning := by_finding.get(NOTHING_TO_WRITE):
        text = (
            f"{warning.evaluator} passed {format_quantity(warning.episodes.n)} whose"
            f" task can be passed"
            " by doing nothing."
        )
        detail = "Gold has no write there, so doing nothing passes like a correct refusal."
        yield Finding(text, warning.episodes, detail=detail)
