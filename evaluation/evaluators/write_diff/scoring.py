"""Derive the write-diff verdict from an alignment of writes."""

from collections.abc import Iterator

from evaluation.domains.pack import Domain, WriteState
from evaluation.episode import Call, Episode
from evaluation.evaluators.evidence import require_evidence
from evaluation.evaluators.write_diff.alignment import AlignmentRow, AlignmentStatus, align_writes
from evaluation.evaluators.write_diff.failures import FailureKind, classify_failure
from evaluation.verdict import Outcome, Verdict, join_sentences

MAX_NOTES = 6
MAX_SINGLE_STEP_SUBSETS = 20


def _has_unexpected_write(verdict: Verdict, episode: Episode, domain: Domain) -> bool:
    """Return whether a committed write differs from gold, and no later write could replace it."""
    replaceable = {*rules.replaces for rules in domain.comparison.tools.values()}
    return any(
        row.is_failure
        and row.status not in (AlignmentStatus.MISSING, AlignmentStatus.WRONG_ORDER)
        and isinstance(row.actual, Call)
        and row.actual.tool not in replaceable
        and (row.actual.has_arguments or not row.gold)
        for row in align_writes(episode, domain) or []
    )


@require_evidence(_has_unexpected_write)
def evaluate_write_diff(episode: Episode, domain: Domain) -> Verdict:
    rows = align_writes(episode, domain)
    if rows is None:
        return Verdict.skipped("The episode's gold actions are unknown.", "no_gold")
    verdict = _build_verdict(rows, domain)
    if verdict.outcome is not Outcome.FAIL and (unknown := domain.get_unknown_tools(episode)):
        reason = f"The {domain.name} pack doesn't say whether {', '.join(unknown)} writes."
        return Verdict.skipped(reason, "unknown_tool")

    unanswered = [w.step for w in domain.get_writes(episode) if w.state is WriteState.UNANSWERED]
    for steps in _generate_commit_subsets(episode, domain, unanswered):
        alternative = _build_verdict(
            align_writes(episode, domain, assume_committed=steps) or [], domain
        )
        if alternative.outcome is not verdict.outcome:
            reason = f"The outcome depends on the write at step {steps[0]}, which is unanswered."
            return Verdict(Outcome.UNSURE, "unanswered_write", reason, unanswered, verdict.details)
    return verdict


def _generate_commit_subsets(
    episode: Episode, domain: Domain, unanswered: list[int]
) -> Iterator[list[int]]:
    """Yield subsets of `unanswered` to assume committed: all, the passing ones, then each alone.

    The full power set would be too large.
    """
    if unanswered:
        yield unanswered
    if len(unanswered) > 1:
        rows = align_writes(episode, domain, assume_committed=unanswered) or []
        failing_steps = {row.step for row in rows if row.is_failure}
        yield [step for step in unanswered if step not in failing_steps]
        yield from ([step] for step in unanswered[:MAX_SINGLE_STEP_SUBSETS])


def _build_verdict(rows: list[AlignmentRow], domain: Domain) -> Verdict:
    failures = [row for row in rows if row.is_failure]
    suspect = [row for row in rows if row.status is AlignmentStatus.SUSPECT_GOLD]
    is_no_op = not any(
        row.gold and (row.is_failure or row.status is AlignmentStatus.MATCHED) for row in rows
    )
    problems = [row.note for row in failures + suspect]
    notes = [join_sentences(problems, MAX_NOTES)] if problems else []
    if failures:
        outcome, finding = Outcome.FAIL, failures[0].status.value
    elif is_no_op:
        outcome, finding = Outcome.PASS, "nothing_to_write"
        notes.append("Gold changes nothing, and neither did the agent.")
    else:
        outcome, finding = Outcome.PASS, "writes_match"
        notes.append(f"The committed writes match {'the rest of ' if suspect else ''}gold.")
    failure_kinds = {classify_failure(row.actual) for row in suspect if row.actual}
    conclusive_kinds = {FailureKind.REJECTION} if domain.comparison.deterministic else set()
    if not failures and failure_kinds - conclusive_kinds:
        outcome = Outcome.UNSURE
        notes[-1] = "Either the gold is wrong or that failure was transient."
    return Verdict(
        outcome,
        AlignmentStatus.SUSPECT_GOLD.value if suspect else finding,
        " ".join(notes),
        steps=sorted({row.step for row in (failures + suspect or rows) if row.step}),
        details={
            "problems": [row.status.value for row in failures],
            "tools": [action.tool for row in failures if (action := row.actual or row.gold)],
            "suspect_gold": [row.note for row in suspect],
            "passed_by_doing_nothing": is_no_op,
        },
    )
