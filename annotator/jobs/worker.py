"""A worker process: Celery's thread pool, a dispatcher and a heartbeat."""

import gc
import logging
import os
import socket
import sys
import threading
import time
from collections.abc import Callable, Sequence
from datetime import timedelta
from functools import partial

from django.conf import settings
from django.db import connection
from django.db.models.functions import Now

from annotator.celery import app, run_job
from annotator.core.database import is_busy
from annotator.jobs.dispatch import count_live_slots, get_provider_slots, lease_jobs
from annotator.jobs.models import LEASE_DURATION, URGENT_QUEUE, Job, Queue, Worker
from annotator.jobs.planning import plan_jobs
from annotator.jobs.registry import JobKind, load_job_kinds
from annotator.jobs.runner import active_leases, release_leases, shutdown_event
from evaluation.isolation import stop_idle_pools

logger = logging.getLogger(__name__)

SLOTS_BY_QUEUE = {Queue.FREE: os.cpu_count() or 1, Queue.JUDGE: 4}
URGENT_SLOT_COUNT = 2
HEARTBEAT_TIMEOUT = timedelta(seconds=4)
HEARTBEAT_SECONDS = 1
DISPATCH_SECONDS = 0.05
PLAN_SECONDS = 0.2
IMPORT_IDLE_SECONDS = 0.5
SHUTDOWN_TIMEOUT_SECONDS = 4


class WorkerProcess:
    def __init__(self, queues: Sequence[Queue]) -> None:
        self.name = f"{socket.gethostname()}:{os.getpid()}"
        self.slots = {str(queue): SLOTS_BY_QUEUE[queue] for queue in queues}
        if Queue.FREE in queues:
            self.slots[URGENT_QUEUE] = URGENT_SLOT_COUNT
        if Queue.JUDGE in queues:
            self.slots |= get_provider_slots()
        self._next_poll_times: dict[str, float] = {}

    def start(self, on_exit: Callable[[], None]) -> None:
        """Start the worker's daemon threads. `on_exit` is called if Celery's consumer exits."""
        # A thread inside a transaction must not wait long for one that is only computing.
        sys.setswitchinterval(0.001)
        planning_steps = [partial(self._poll_planner, kind) for kind in load_job_kinds().values()]
        self._send_heartbeat()
        for target in (
            partial(self._consume_messages, on_exit),
            partial(_run_periodically, HEARTBEAT_SECONDS, [self._send_heartbeat]),
            partial(_run_periodically, DISPATCH_SECONDS, [self._dispatch_jobs]),
            partial(_run_periodically, PLAN_SECONDS, planning_steps),
        ):
            threading.Thread(target=target, daemon=True).start()

    def shut_down(self) -> None:
        """Release leases, then wait briefly, so that jobs' child processes exit cleanly."""
        shutdown_event.set()
        release_leases()
        Worker.objects.filter(name=self.name).delete()
        deadline = time.monotonic() + SHUTDOWN_TIMEOUT_SECONDS
        while active_leases and time.monotonic() < deadline:
            time.sleep(0.02)
        stop_idle_pools()
        gc.collect()  # releases their pools' semaphores

    def _consume_messages(self, on_exit: Callable[[], None]) -> None:
        try:
            app.WorkController(
                hostname=self.name,
                pool_cls="threads",
                concurrency=sum(self.slots.values()),
                queues=list(self.slots),
                without_gossip=True,
                without_heartbeat=True,
                without_mingle=True,
            ).start()
        finally:
            on_exit()

    def _send_heartbeat(self) -> None:
        fields = {"slots": self.slots, "heartbeat_expires_at": Now() + HEARTBEAT_TIMEOUT}
        if not Worker.objects.filter(name=self.name).update(**fields):
            Worker.objects.filter(heartbeat_expires_at__lt=Now()).delete()
            Worker.objects.create(name=self.name, **fields)
        Job.objects.filter(lease__in=list(active_leases)).update(
            lease_expires_at=Now() + LEASE_DURATION
        )

    def _poll_planner(self, kind: JobKind) -> None:
        now = time.monotonic()
        if kind.planner and now >= self._next_poll_times.get(kind.name, now):
            self._next_poll_times[kind.name] = now + kind.planner.poll_seconds
            plan_jobs(kind)

    def _dispatch_jobs(self) -> None:
        slots = count_live_slots() if settings.REDIS_URL else self.slots
        for job_id, lease, queue in lease_jobs(slots, is_busy=is_busy(IMPORT_IDLE_SECONDS)):
            run_job.apply_async((job_id, str(lease)), queue=queue, expires=LEASE_DURATION.seconds)


def _run_periodically(interval_seconds: float, steps: Sequence[Callable[[], None]]) -> None:
    """Call `steps` in a loop until shutdown. Errors are logged, to survive a database or broker
    outage.
    """
    while not shutdown_event.is_set():
        for step in steps:
            try:
                step()
            except Exception:
                logger.exception("%r failed, and will be retried", step)
                connection.close()
                time.sleep(1)
        time.sleep(interval_seconds)
