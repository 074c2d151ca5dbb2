from datetime import timedelta
from typing import Self
from uuid import uuid4

from django.db import models
from django.db.models import Min
from django.db.models.functions import Now

from annotator.projects.models import Project, User

# Leases use the database's clock, so that workers' clocks need not agree.
LEASE_DURATION = timedelta(seconds=8)


class Queue(models.TextChoices):
    """The base job queues. Slow model calls have their own, so that they never block other jobs."""

    FREE = "free"
    JUDGE = "judge"


# Short maintenance jobs on newly arrived episodes. Workers that serve Queue.FREE serve it in
# additional slots, and it yields neither to long jobs nor to labelling.
URGENT_QUEUE = "urgent"


def get_provider_queue(provider: str, *, is_preview: bool = False) -> str:
    """Return the name of the queue for `provider`'s jobs.

    Only workers with the provider's API key serve it, and they run one job at a time in total. The
    provider's limit therefore holds across workers, and two jobs never pay for the same verdict.
    Previews have a separate queue, so that they don't wait for a long job.
    """
    return f"{'try-out' if is_preview else Queue.JUDGE}:{provider}"


class State(models.TextChoices):
    QUEUED = "queued"
    RUNNING = "running"
    PAUSED = "paused"
    DONE = "done"
    FAILED = "failed"
    CANCELLED = "cancelled"


class JobQuerySet(models.QuerySet["Job"]):
    def filter_active(self) -> Self:
        return self.filter(state__in=[State.QUEUED, State.RUNNING])

    def filter_leased(self) -> Self:
        return self.filter(state=State.RUNNING, lease_expires_at__gt=Now())

    def with_live_lease(self) -> Self:
        """Select jobs with an unexpired lease, including stopped ones with calls in flight."""
        return self.filter(lease_expires_at__gt=Now())

    def filter_waiting(self) -> Self:
        """Select active jobs that never started, or whose worker or message was lost."""
        return self.filter_active().exclude(state=State.RUNNING, lease_expires_at__gt=Now())


class Job(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="jobs")
    kind = models.CharField(max_length=40)
    params = models.JSONField(default=dict)
    queue = models.CharField(max_length=80, default=Queue.FREE)
    title = models.TextField(blank=True)
    # A maintenance job, which no user started: it has low priority, and is deleted when done.
    is_maintenance = models.BooleanField(default=False)
    started_by = models.ForeignKey(User, models.SET_NULL, null=True)
    created_at = models.DateTimeField(auto_now_add=True)
    budget_usd = models.FloatField(null=True)  # the limit on the cost of its model calls
    budget_scale = models.FloatField(null=True)  # the most that a call has exceeded its estimate

    state = models.CharField(max_length=10, choices=State, default=State.QUEUED, db_index=True)
    lease = models.UUIDField(null=True)
    lease_expires_at = models.DateTimeField(null=True)
    start_count = models.PositiveIntegerField(default=0)
    done = models.PositiveBigIntegerField(default=0)
    total = models.PositiveBigIntegerField(null=True)
    message = models.TextField(blank=True)
    finished_at = models.DateTimeField(null=True)

    objects = JobQuerySet.as_manager()

    @property
    def is_paid(self) -> bool:
        """Whether it calls a model provider, other than for a preview."""
        return self.queue.startswith(get_provider_queue(""))

    @property
    def is_active(self) -> bool:
        return self.state in (State.QUEUED, State.RUNNING)


class Watermark(models.Model):
    """The last episode of a project's last complete scoring round.

    No episode below it is published later. Jobs that follow scoring process episodes up to the
    watermark, and so never wait for traffic to stop.
    """

    project = models.OneToOneField(
        Project, models.CASCADE, primary_key=True, related_name="watermark"
    )
    last_episode = models.BigIntegerField()
    # The project's `cache_version` if no episode was pending, else a unique value.
    episodes_version = models.UUIDField()

    @classmethod
    def from_last_episode(cls, project: Project) -> Self:
        """Return an unsaved watermark that covers the published episodes of `project`.

        It stops before the hidden episodes of a running import, which small imports overtake.
        """
        version = project.read_cache_version()  # read first, so it is never newer than the rows
        last_episode = project.find_last_episode_id()
        imports = project.imports.filter(is_published=False).values_list("pk", flat=True)
        hidden = project.episodes.model.including_hidden.filter(origin__in=list(imports))
        if (
            first_hidden := hidden.aggregate(first=Min("pk"))["first"]
        ) and first_hidden < last_episode:
            last_episode, version = first_hidden - 1, uuid4()
        return cls(project_id=project.pk, last_episode=last_episode, episodes_version=version)


class WorkerQuerySet(models.QuerySet["Worker"]):
    def filter_alive(self) -> Self:
        return self.filter(heartbeat_expires_at__gt=Now())


class Worker(models.Model):
    name = models.CharField(max_length=300, unique=True)
    slots = models.JSONField()  # how many jobs it runs at once, by queue
    heartbeat_expires_at = models.DateTimeField()

    objects = WorkerQuerySet.as_manager()
