"""Add and exclude a study's participants, and react to changes of project membership."""

from typing import Any

from django.db.models.signals import post_delete, post_save, pre_save
from django.dispatch import receiver

from annotator.core.cache import invalidate_cache
from annotator.labeling import slots
from annotator.labeling.calibration import is_finished_calibration
from annotator.labeling.locking import edit_study, lock_study
from annotator.labeling.models import Adjudication, Assignment, Participant, Study
from annotator.projects import audit
from annotator.projects.members import find_member
from annotator.projects.models import Member, User
from annotator.projects.usernames import match_username
from evaluation.errors import InputError

MAX_EXCLUSION_REASON_LENGTH = 2000
NON_MEMBER_SKIP_REASON = "Not a member when the round finished."


def add_participant(study: Study, name: str, *, by: User | None) -> None:
    if study.kind != Study.Kind.MAIN:
        raise InputError("People can join only a main round.")
    user = find_member(study.project, name).user
    with edit_study(study):
        if study.participants.filter(name=user.username).exists():
            raise InputError(f"{user.username} is in this study already.")
        study.participants.create(name=user.username, user=user)
        audit.record_event(study.project, by, f"added {user.username} to the study {study.name}")


def exclude_participant(study: Study, name: str, reason: str, *, by: User | None) -> None:
    """Exclude a participant's labels, which stay stored but stop counting.

    Releases their slots, and invalidates the adjudications of the items that they labelled.
    """
    if not reason.strip():
        raise InputError("Give a reason for excluding these labels.")
    if len(reason) > MAX_EXCLUSION_REASON_LENGTH:
        raise InputError(
            f"The reason has {len(reason):,} characters."
            f" The limit is {MAX_EXCLUSION_REASON_LENGTH:,}."
        )
    with edit_study(study):
        name = match_username(name, study.participants.values_list("name", flat=True)) or name
        participant = study.participants.filter(name=name, excluded_reason="").first()
        if participant is None:
            raise InputError(f"{name} doesn't label in this study.")
        participant.excluded_reason = reason.strip()
        participant.save(update_fields=["excluded_reason"])
        labelled = participant.assignments.filter(latest__isnull=False).values("item")
        Adjudication.objects.filter(item__in=labelled).update(is_current=False)
        participant.assignments.update(slot_count=None)
        slots.release_slots(participant.assignments.all())
        audit.record_event(
            study.project, by, f"excluded {name}'s labels from {study.name}: {reason}"
        )


def release_member_leases(instance: Member, **_: Any) -> None:
    """Release the unfinished assignments of a removed member."""
    member_filter = {
        "participant__user": instance.user_id,
        "participant__study__project": instance.project_id,
    }
    unfinished = Assignment.objects.filter(lease_expires_at__isnull=False, **member_filter)
    for study in Study.objects.filter(pk__in=unfinished.values("participant__study")):
        with lock_study(study.pk):
            slots.release_slots(unfinished.filter(participant__study=study))


@receiver(pre_save, sender=Member)
def keep_calibrations_finished(instance: Member, **_: Any) -> None:
    """Skip a returning member's remaining items in each finished calibration round.

    The other participants have seen the differences, so the round must not reopen.
    """
    if instance.pk:
        return
    rounds = {"study__project": instance.project_id, "study__kind": Study.Kind.CALIBRATION}
    for participant in Participant.objects.filter(
        user=instance.user_id, excluded_reason="", **rounds
    ):
        with lock_study(participant.study_id):
            if is_finished_calibration(participant.study_id, Study.Kind.CALIBRATION):
                for item in participant.study.items.all():
                    participant.assignments.get_or_create(item=item)
                participant.assignments.filter(latest=None, skip_reason="").update(
                    skip_reason=NON_MEMBER_SKIP_REASON
                )


@receiver([post_save, post_delete], sender=Member)
def invalidate_calibration_rounds(instance: Member, **_: Any) -> None:
    """Invalidate the cached answers of the member's rounds, which wait only for members."""
    rounds = Study.objects.filter(
        project=instance.project_id,
        kind=Study.Kind.CALIBRATION,
        participants__user=instance.user_id,
    )
    for study in rounds.order_by("pk"):
        invalidate_cache(study)
