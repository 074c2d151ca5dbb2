"""Lease episodes to the participants who label them."""

from datetime import datetime, timedelta
from typing import NamedTuple
from uuid import UUID, uuid4

from django.db.models import Exists, OuterRef, Q
from django.utils import timezone

from annotator.labeling import slots, sql
from annotator.labeling.locking import lock_study
from annotator.labeling.models import Assignment
from annotator.labeling.participant_context import ParticipantContext

LEASE_DURATION = timedelta(minutes=30)
PREFETCH_LEASE_DURATION = timedelta(minutes=5)


class AssignmentLease(NamedTuple):
    key: UUID
    episode: int


def lease_next_assignment(context: ParticipantContext) -> AssignmentLease | None:
    """Lease the participant's next assignment, or return None if none is left.

    Returns the same one until it is labelled or skipped.
    """
    with lock_study(context.study):
        return _lease_current(context, _load_leases(context))


def lease_with_prefetch(context: ParticipantContext) -> list[AssignmentLease]:
    """Lease the next assignment, and prefetch the one after it.

    A colleague with no other open item may take over the prefetched one.
    """
    with lock_study(context.study):
        leases = _load_leases(context)
        if (current := _lease_current(context, leases)) is None:
            return []
        expires_at = timezone.now() + PREFETCH_LEASE_DURATION
        prefetched = (
            _renew_lease(leases[1], expires_at, None)
            if len(leases) > 1
            else _acquire_lease(context, expires_at, None)
        )
        return [current, prefetched] if prefetched else [current]


def _lease_current(
    context: ParticipantContext, leases: list[AssignmentLease]
) -> AssignmentLease | None:
    now = timezone.now()
    if leases:
        return _renew_lease(leases[0], now + LEASE_DURATION, now)
    lease = _acquire_lease(context, now + LEASE_DURATION, now)
    if lease is None and _release_prefetched_lease(context):
        lease = _acquire_lease(context, now + LEASE_DURATION, now)
    return lease


def _load_leases(context: ParticipantContext) -> list[AssignmentLease]:
    """Return the participant's leases, the started one first. Release colleagues' expired ones."""
    rows = sql.run_query(sql.SELECT_LEASES, now=timezone.now(), **context._asdict())
    if expired_ids := [
        pk for pk, holder, expired, *_ in rows if expired and holder != context.participant
    ]:
        slots.release_slots(Assignment.objects.filter(pk__in=expired_ids))
    leased = (
        (key, episode) for _, holder, _, key, episode in rows if holder == context.participant
    )
    return [AssignmentLease(UUID(str(key)), episode) for key, episode in leased]


def _renew_lease(
    lease: AssignmentLease, expires_at: datetime, started_at: datetime | None
) -> AssignmentLease:
    sql.run_query(sql.RENEW_LEASE, key=lease.key, until=expires_at, started=started_at)
    return lease


def _acquire_lease(
    context: ParticipantContext, expires_at: datetime, started_at: datetime | None
) -> AssignmentLease | None:
    if (item := slots.find_open_item(context)) is None:
        return None
    lease_values = {
        "place": slots.find_free_slot(context, item.pk),
        "until": expires_at,
        "started": started_at,
    }
    [(key,)] = sql.run_query(
        sql.ACQUIRE_LEASE, key=uuid4(), item=item.pk, **lease_values, **context._asdict()
    )
    sql.run_query(sql.ADVANCE_PARTICIPANT, to=item.position + 1, participant=context.participant)
    return AssignmentLease(UUID(str(key)), item.episode)


def _release_prefetched_lease(context: ParticipantContext) -> bool:
    same_item = Assignment.objects.filter(participant=context.participant, item=OuterRef("item"))
    prefetched = Assignment.objects.filter(
        ~Exists(same_item.filter(Q(slot_index__isnull=False) | ~Q(skip_reason=""))),
        participant__study=context.study,
        lease_expires_at__isnull=False,
        started_at=None,
    )
    if first := prefetched.order_by("item__position").first():
        slots.release_slots(Assignment.objects.filter(pk=first.pk))
    return first is not None
