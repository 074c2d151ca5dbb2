"""Execute a leased job, and record its progress and result."""

import logging
import threading
from uuid import UUID

from django.db import InterfaceError, OperationalError
from django.db.models import F
from django.db.models.functions import Now

from annotator.core.database import replace_nul
from annotator.jobs.models import Job, JobQuerySet, State
from annotator.jobs.registry import load_job_kinds
from evaluation.errors import InputError

logger = logging.getLogger(__name__)

MAX_STARTS = 10

# The leases that this process is working on, which its heartbeat renews.
active_leases: set[UUID] = set()
shutdown_event = threading.Event()


class JobStoppedError(Exception):
    """The job was paused or cancelled, or its lease went to another worker."""


def report_progress(job: Job, done: int, total: int | None = None) -> None:
    """Store the progress of `job`. Raises JobStoppedError if the job should stop."""
    if not _filter_owned_job(job).update(done=done, total=total):
        raise JobStoppedError


def execute_job(job_id: int, lease: UUID) -> None:
    """Run the job's handler and store its result. Does nothing if `lease` is no longer current."""
    job = Job.objects.select_related("project").filter(pk=job_id, lease=lease).first()
    if job is None or not _filter_owned_job(job).update(start_count=F("start_count") + 1):
        return
    active_leases.add(lease)
    try:
        if shutdown_event.is_set():
            release_leases()
            return
        if job.start_count >= MAX_STARTS:
            raise InputError(f"Job {job.pk} lost its worker or the database {MAX_STARTS} times.")
        _finish_job(job, State.DONE, load_job_kinds()[job.kind].handler(job) or "")
    except JobStoppedError:
        pass
    except InterfaceError, OperationalError:
        logger.exception("Job %s lost the database, and restarts when its lease expires", job.pk)
        return
    except InputError as error:
        _finish_job(job, State.FAILED, str(error))
    except Exception:
        logger.exception("Job %s (%s) crashed", job.pk, job.kind)
        _finish_job(job, State.FAILED, "The job crashed. The worker's log has the details.")
    finally:
        active_leases.discard(lease)
    ended = Job.objects.filter(pk=job.pk, lease=lease).exclude(state=State.RUNNING)
    ended.update(lease=None, lease_expires_at=None)


def release_leases() -> None:
    """Requeue this process's running jobs. Their handlers stop at the next `report_progress`."""
    unfinished = Job.objects.filter(lease__in=list(active_leases), state=State.RUNNING)
    unfinished.update(state=State.QUEUED, lease=None, lease_expires_at=None, start_count=0)


def _filter_owned_job(job: Job) -> JobQuerySet:
    """Return a queryset that contains `job` only while it is running under the same lease."""
    return Job.objects.filter(pk=job.pk, lease=job.lease, state=State.RUNNING)


def _finish_job(job: Job, state: State, message: str) -> None:
    if job.is_maintenance and state is State.DONE:
        _filter_owned_job(job).delete()
    else:
        _filter_owned_job(job).update(state=state, message=replace_nul(message), finished_at=Now())
