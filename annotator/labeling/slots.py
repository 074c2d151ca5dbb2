"""Find and release the label slots of a study's items."""

from typing import NamedTuple

from django.db.models import Min, QuerySet

from annotator.labeling import sql
from annotator.labeling.models import Assignment, Participant
from annotator.labeling.participant_context import ParticipantContext


class OpenItem(NamedTuple):
    pk: int
    episode: int
    position: int


def find_open_item(context: ParticipantContext) -> OpenItem | None:
    """Return the first item with a slot open to the participant, or None.

    All participants follow the same order, so that pairs of labels complete early.
    """
    rows = sql.run_query(sql.SELECT_FIRST_OPEN_ITEM, **context._asdict())
    return OpenItem(*rows[0]) if rows else None


def count_open_items(context: ParticipantContext) -> int:
    return int(sql.run_query(sql.COUNT_OPEN_ITEMS, **context._asdict())[0][0])


def find_free_slot(context: ParticipantContext, item_id: int) -> int | None:
    occupied = {place for (place,) in sql.run_query(sql.SELECT_OCCUPIED_SLOTS, item=item_id)}
    return min(set(range(context.places)) - occupied) if len(occupied) < context.places else None


def release_slots(assignments: QuerySet[Assignment]) -> None:
    """Release the slots of `assignments`. Call it under `lock_study`."""
    studies = assignments.values_list("item__study").annotate(first=Min("item__position"))
    for study, min_position in list(studies):
        Participant.objects.filter(study=study, next_item_position__gt=min_position).update(
            next_item_position=min_position
        )
    assignments.update(slot_index=None, lease_expires_at=None)
