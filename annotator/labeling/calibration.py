"""Track calibration rounds, in which everyone labels the same episodes and then compares."""

from django.db.models import Count, F, Q, QuerySet

from annotator.labeling.models import Item, Participant, Study

_IS_LABELLED_OR_SKIPPED = Q(assignments__latest__isnull=False) | Q(assignments__skip_reason__gt="")


def is_finished_calibration(study_id: int, kind: str) -> bool:
    """Return whether it is a calibration round that every active participant has finished.

    A participant has finished once they have labelled or skipped every episode.
    """
    if kind != Study.Kind.CALIBRATION:
        return False
    done_count = Count("assignments", filter=_IS_LABELLED_OR_SKIPPED)
    counts = _query_active_participants(study_id).annotate(done=done_count)
    return not counts.filter(done__lt=Item.objects.filter(study=study_id).count()).exists()


def count_pending_labels(study_id: int) -> dict[int, int]:
    """Return, by item id, how many active participants have neither labelled nor skipped it."""
    active_ids = list(_query_active_participants(study_id).values_list("pk", flat=True))
    is_done = _IS_LABELLED_OR_SKIPPED & Q(assignments__participant__in=active_ids)
    items = Item.objects.filter(study=study_id)
    done_counts = items.values_list("pk").annotate(done=Count("assignments", filter=is_done))
    return {item_id: len(active_ids) - done_count for item_id, done_count in done_counts}


def _query_active_participants(study_id: int) -> QuerySet[Participant]:
    """Return the participants who are neither excluded nor removed from the project."""
    return Participant.objects.filter(
        study=study_id, excluded_reason="", user__memberships__project=F("study__project")
    )
