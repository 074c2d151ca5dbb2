"""Save a label, or skip an episode."""

from collections.abc import Mapping, Sequence
from datetime import UTC, datetime
from types import EllipsisType
from typing import NamedTuple
from uuid import UUID

import msgspec
from django.db.models import Q
from django.utils import timezone

from annotator.core.cache import invalidate_cache
from annotator.labeling import slots, sql
from annotator.labeling.axes import Answer, Answers, Axis, clean_answers, drop_text_answers
from annotator.labeling.calibration import is_finished_calibration
from annotator.labeling.locking import lock_study
from annotator.labeling.models import Adjudication, Assignment, Label, Study
from annotator.labeling.participant_context import ParticipantContext
from annotator.projects.models import Role
from evaluation.errors import InputError


class StepsError(InputError):
    field = "steps"


class SubmissionError(InputError):
    field = "submission"


class StudyConflictError(Exception):
    """The request is valid, but conflicts with the study's current state."""


class LabelContent(NamedTuple):
    """The fields that decide whether two labels are equal."""

    answers: Answers
    note: str
    steps: list[int]  # sorted, with no duplicate


class _AssignmentRow(NamedTuple):
    pk: int
    item: int
    place: int | None
    latest: int | None
    is_leased: bool
    started_at: datetime | None
    last_step: int
    axes: str  # JSON
    rubric_version: int


def save_label(
    context: ParticipantContext,
    key: UUID,
    *,
    answers: Mapping[str, Answer],
    note: str = "",
    steps: Sequence[int] = (),
    seconds: float | None = None,
    submission: UUID | None = None,
    rubric_version: int | None = None,
    previous: LabelContent | EllipsisType | None = ...,
) -> Label:
    """Append a label. Sending the current label, or the same `submission`, again changes nothing.

    `previous` is the label that the client last read, or None if it read none. If it is given and
    differs from the current label, this raises StudyConflictError.
    """
    with lock_study(context.study):
        assignment = _load_assignment(context, key)
        if rubric_version not in (None, assignment.rubric_version):
            raise InputError(
                f"The rubric is now at version {assignment.rubric_version}. Read it first."
            )
        axes = msgspec.json.decode(assignment.axes, type=list[Axis])
        answers = clean_answers(answers, axes)
        if not all(1 <= step <= assignment.last_step for step in steps):
            raise StepsError(f"This episode's steps run from 1 to {assignment.last_step}.")
        new_label = Label(
            assignment_id=assignment.pk,
            answers=answers,
            note=note,
            steps=sorted(set(steps)),
            seconds=_get_elapsed_seconds(assignment) if seconds is None else seconds,
            could_see_verdicts=context.role != Role.ANNOTATOR,
            submission=submission,
        )
        history = (
            []
            if assignment.is_leased
            else list(Label.objects.filter(assignment=assignment.pk).order_by("-pk"))
        )
        current = next((label for label in history if label.pk == assignment.latest), None)
        duplicate = _find_duplicate(history, new_label)
        if duplicate and assignment.latest:
            return duplicate
        if is_finished_calibration(context.study, context.kind):
            raise StudyConflictError(
                "This round's differences have been shown, so its labels are final."
            )
        if current and previous is not ... and previous != _get_content(current):
            raise StudyConflictError(
                "You saved a different label for this episode in the meantime, in another tab or"
                " on another device. That label is unchanged."
            )
        if not duplicate:
            new_label.save()
        if _set_latest_label(context, assignment, duplicate or new_label):
            if current:
                is_reopened = drop_text_answers(current.answers, axes) != drop_text_answers(
                    answers, axes
                )
            else:  # only a calibration round can get a further first label after an adjudication
                is_reopened = context.kind == Study.Kind.CALIBRATION
            if is_reopened:
                Adjudication.objects.filter(item=assignment.item).update(is_current=False)
            return duplicate or new_label
    raise StudyConflictError(
        "Colleagues took this episode over while you were away. Your label is kept with the"
        " study, and doesn't count."
    )


def skip_assignment(context: ParticipantContext, key: UUID, reason: str) -> None:
    """Release the assignment's slot, and never offer its episode to this participant again."""
    with lock_study(context.study):
        assignment = _load_assignment(context, key)
        if assignment.latest:
            raise StudyConflictError("You have labelled this episode. Change the label instead.")
        skipped = Assignment.objects.filter(pk=assignment.pk)
        slots.release_slots(skipped)
        skipped.update(skip_reason=reason)
        # It may complete a calibration episode, or end the wait for a stratum's first label.
        invalidate_cache(Study(pk=context.study))


def _load_assignment(context: ParticipantContext, key: UUID) -> _AssignmentRow:
    if rows := sql.run_query(sql.SELECT_ASSIGNMENT, key=key, participant=context.participant):
        return _AssignmentRow(*rows[0])
    raise StudyConflictError("This episode is no longer yours to label.")


def _get_elapsed_seconds(assignment: _AssignmentRow) -> float | None:
    if not assignment.is_leased or assignment.started_at is None:
        return None
    return (timezone.now() - assignment.started_at.replace(tzinfo=UTC)).total_seconds()


def _get_content(label: Label) -> LabelContent:
    return LabelContent(label.answers, label.note, label.steps)


def _find_duplicate(history: list[Label], label: Label) -> Label | None:
    """Return the entry of `history` (newest first) that `label` repeats, if any."""
    for stored in history:
        is_equal = _get_content(stored) == _get_content(label)
        if label.submission and stored.submission == label.submission and not is_equal:
            raise SubmissionError(
                f"The submission {label.submission} was used for a different label."
                " Send a new UUID with each edit."
            )
        if is_equal and (
            stored is history[0] or (label.submission and stored.submission == label.submission)
        ):
            return stored
    return None


def _set_latest_label(
    context: ParticipantContext, assignment: _AssignmentRow, label: Label
) -> bool:
    """Make `label` the assignment's latest. Return False if the item has no slot left."""
    place = (
        _reclaim_slot(context, assignment.item) if assignment.place is None else assignment.place
    )
    if place is None:
        return False
    sql.run_query(sql.SET_LATEST_LABEL, id=assignment.pk, label=label.pk, place=place)
    invalidate_cache(Study(pk=context.study))
    return True


def _reclaim_slot(context: ParticipantContext, item_id: int) -> int | None:
    """Return a free slot for a label whose lease was lost, or None.

    A finished label takes priority over a colleague's expired or prefetched lease.
    """
    if slots.find_free_slot(context, item_id) is None:
        leased = Assignment.objects.filter(item=item_id, lease_expires_at__isnull=False)
        reclaimable = leased.filter(Q(started_at=None) | Q(lease_expires_at__lt=timezone.now()))
        if first := reclaimable.order_by("lease_expires_at").first():
            slots.release_slots(leased.filter(pk=first.pk))
    return slots.find_free_slot(context, item_id)
