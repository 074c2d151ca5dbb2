"""Adjudicate the episodes whose labels differ or are suspect. The labels don't change."""

from collections.abc import Collection, Mapping

import numpy as np

from annotator.core.database import replace_nul
from annotator.labeling.answers import StudyAnswers
from annotator.labeling.axes import Answer, clean_answers
from annotator.labeling.calibration import count_pending_labels
from annotator.labeling.label_history import (
    collect_agreed_answers,
    list_axes_to_adjudicate,
    load_label_histories,
)
from annotator.labeling.locking import edit_study
from annotator.labeling.models import MAX_NOTE_LENGTH, Adjudication, Item, Study
from annotator.projects import audit
from annotator.projects.models import User
from evaluation.errors import InputError


class ReasonError(InputError):
    field = "reason"


def list_open_conflicts(answers: StudyAnswers) -> list[int]:
    """Return the primary keys of the items with an unresolved conflict, ascending."""
    conflict = np.any([axis.conflict for axis in answers.all_axes.values()], axis=0)
    return sorted(answers.items[conflict].tolist())


def list_open_referrals(answers: StudyAnswers) -> list[int]:
    """Return the primary keys of the items with a referred axis that awaits a decision."""
    referred = np.any([axis.referred for axis in answers.axes.values()], axis=0)
    return sorted(answers.items[referred].tolist())


def list_adjudication_queue(answers: StudyAnswers) -> list[int]:
    """Return the primary keys of the items with an open conflict or referral, ascending."""
    return sorted({*list_open_conflicts(answers), *list_open_referrals(answers)})


def refer_item(item: Item, axis: str, *, by: User) -> None:
    """Add `item` to the adjudication queue for `axis`. Its human verdict stays until a decision."""
    with edit_study(item.study):
        _check_undecided(item, axis)
        histories = load_label_histories([item.pk])[item.pk]
        has_answer = any(axis in history.label.answers for history in histories)
        if not has_answer or _has_pending_labels(item, len(histories)):
            raise InputError(f"This episode doesn't have all its labels on {axis} yet.")
        if axis not in (keys := _load_referred_axes(item)):
            _save_referred_axes(item, [*keys, axis], by, f"sent {axis} to adjudication")


def withdraw_referral(item: Item, axis: str, *, by: User) -> None:
    with edit_study(item.study):
        _check_undecided(item, axis)
        if axis in (keys := _load_referred_axes(item)):
            keys.remove(axis)
            _save_referred_axes(item, keys, by, f"withdrew {axis} from adjudication")


def _check_undecided(item: Item, axis: str) -> None:
    """Raise InputError unless `axis` is a verdict axis with no current adjudication on `item`."""
    if axis not in (keys := item.study.rubric.axis_keys):
        raise InputError(f"There is no axis {axis[:80]}. There are: {', '.join(keys)}.")
    current = item.adjudications.filter(is_current=True).first()
    if current and axis in current.answers:
        raise InputError(f"{current.adjudicator} has already adjudicated {axis}.")


def _load_referred_axes(item: Item) -> list[str]:
    item.refresh_from_db(fields=["referred_axes"])
    return list(item.referred_axes or [])


def _save_referred_axes(item: Item, keys: list[str], by: User, action: str) -> None:
    item.referred_axes = keys or None
    item.save(update_fields=["referred_axes"])
    study = item.study
    audit.record_event(study.project, by, f"{action} for {item.episode.key} in {study.name}")


def adjudicate_item(
    item: Item,
    *,
    answers: Mapping[str, Answer],
    reason: str,
    by: User,
    labels: Collection[int] | None = None,
    decisions: Collection[int] | None = None,
) -> Adjudication:
    """Record a decision on the axes that differ or were referred.

    `labels` and `decisions` are the ids that the adjudicator has read. They are checked before
    anything else, since the form that reports any error carries the current ids.
    """
    study = item.study
    reason = replace_nul(reason).replace("\r\n", "\n").strip()
    with edit_study(study):
        histories = load_label_histories([item.pk])[item.pk]
        stale_messages = []
        if labels is not None and set(labels) != {history.label.pk for history in histories}:
            stale_messages.append("A label changed while you were reading. Look again.")
        if current := item.adjudications.filter(is_current=True).first():
            adjudicator = current.adjudicator
            if (adjudicator, current.answers, current.reason) == (by.username, answers, reason):
                return current  # the form was sent twice
            if decisions is not None and current.pk not in decisions:
                stale_messages.append(
                    f"{adjudicator} settled this while you were reading."
                    " Read their decision before you replace it."
                )
        if stale_messages:
            raise InputError(" ".join(stale_messages))
        if _has_pending_labels(item, len(histories)):
            raise InputError("This episode doesn't have all its labels yet.")
        if not (
            keys := list_axes_to_adjudicate(histories, study.rubric, _load_referred_axes(item))
        ):
            raise InputError("The labels of this episode agree, so there is nothing to settle.")
        axes = [axis for axis in study.rubric.typed_axes if axis.key in keys]
        answers = clean_answers(answers, axes, collect_agreed_answers(histories, keys))
        if not reason:
            raise ReasonError("Give a reason, for whoever reads this decision later.")
        if len(reason) > MAX_NOTE_LENGTH:
            raise ReasonError(
                f"The reason has {len(reason):,} characters. The limit is {MAX_NOTE_LENGTH:,}."
            )
        item.adjudications.update(is_current=False)
        decision = item.adjudications.create(
            adjudicator=by.username, answers=answers, reason=reason
        )
        audit.record_event(study.project, by, f"adjudicated {item.episode.key} in {study.name}")
    return decision


def _has_pending_labels(item: Item, label_count: int) -> bool:
    study = item.study
    if study.kind == Study.Kind.CALIBRATION:
        return count_pending_labels(study.pk)[item.pk] > 0
    return study.kind == Study.Kind.MAIN and label_count < study.labels_per_episode
