"""Lease waiting jobs to workers. Any number of dispatchers may run at once."""

from collections import Counter
from collections.abc import Iterator
from datetime import timedelta
from uuid import UUID, uuid4

from django.db.models import Exists, Q
from django.db.models.functions import Now

from annotator.jobs.models import (
    LEASE_DURATION,
    URGENT_QUEUE,
    Job,
    Queue,
    State,
    Worker,
    get_provider_queue,
)
from evaluation.llm.providers import list_provider_names

MAX_MAINTENANCE_DELAY = timedelta(seconds=15)


def lease_jobs(slots: dict[str, int], *, is_busy: bool = False) -> Iterator[tuple[int, UUID, str]]:
    """Lease waiting jobs, and yield each one's (id, lease, queue).

    Only free `slots` are filled, so that no lease expires while its message is queued.
    """
    waiting = Job.objects.filter_waiting().order_by("is_maintenance", "pk")
    if is_busy:  # more files are likely to follow, and maintenance would delay their import
        is_deferred = Q(is_maintenance=True, created_at__gt=Now() - MAX_MAINTENANCE_DELAY)
        waiting = waiting.filter(~is_deferred | Q(queue=URGENT_QUEUE))
    if not (waiting_queues := set(waiting.values_list("queue", flat=True))):
        return
    leased_counts = Counter(Job.objects.filter_leased().values_list("queue", flat=True))
    for queue, slot_count in slots.items():
        if queue not in waiting_queues:
            continue
        ready, free_count = waiting.filter(queue=queue), max(slot_count - leased_counts[queue], 0)
        if queue not in (*Queue.values, URGENT_QUEUE):  # a provider queue
            ready, free_count = (
                ready.exclude(Exists(Job.objects.with_live_lease().filter(queue=queue))),
                1,
            )
        for job_id in list(ready.values_list("pk", flat=True)[:free_count]):
            lease = uuid4()
            candidate = ready.filter(pk=job_id)
            if candidate.update(
                state=State.RUNNING, lease=lease, lease_expires_at=Now() + LEASE_DURATION
            ):
                yield job_id, lease, queue


def count_live_slots() -> Counter[str]:
    """Return the total slot count of the live workers, by queue."""
    return sum(
        map(Counter, Worker.objects.filter_alive().values_list("slots", flat=True)), Counter()
    )


def get_provider_slots() -> dict[str, int]:
    """Return one slot for each queue of the providers configured in this process's environment."""
    names = list_provider_names()
    return {
        get_provider_queue(name, is_preview=is_preview): 1
        for name in names
        for is_preview in (False, True)
    }


def list_live_providers() -> list[str]:
    """Return the providers that a live worker can call. This process's API keys may differ."""
    prefix = get_provider_queue("")
    return sorted(
        queue.removeprefix(prefix) for queue in count_live_slots() if queue.startswith(prefix)
    )
