from typing import NamedTuple, Self
from uuid import uuid4

from django.db import models
from django.db.models.functions import Now

from annotator.episodes.models import Episode
from annotator.projects.models import Project

ANY_TOOL = "*"


class MonitorMeasure(NamedTuple):
    """Two raters' agreement, a tool's schema failures, or a rater's failure rate."""

    first: str = ""
    second: str = ""
    tool: str = ""
    where: str = ""
    study: str = ""  # empty for the default study
    rater: str = ""  # an evaluator, or human.AXIS for the true failure rate

    @property
    def title(self) -> str:
        if self.tool:
            return f"Schema failures of {'any tool' if self.tool == ANY_TOOL else self.tool}"
        if self.rater.startswith("human."):
            return f"True failure rate on {self.rater.partition('.')[2]}"
        if self.rater:
            return f"Failure rate according to {self.rater}"
        return f"Agreement between {self.first} and {self.second}"

    @property
    def raters(self) -> list[str]:
        return [name for name in (self.first, self.second, self.rater) if name]

    @property
    def counts_failures(self) -> bool:
        return bool(self.tool or self.rater)

    @property
    def alert_direction(self) -> str:
        return "above" if self.counts_failures else "below"


class Monitor(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="monitors")
    name = models.CharField(max_length=100)
    watches = models.JSONField()  # the fields of a MonitorMeasure
    threshold = models.FloatField()
    minimum = models.PositiveIntegerField()  # of episodes
    # The input version at its last check. It is due again when that changes.
    checked_version = models.CharField(max_length=32, blank=True)
    checked_at = models.DateTimeField(null=True)
    status = models.CharField(max_length=10, default="pending")  # a checks.MonitorStatus
    summary = models.TextField(blank=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_monitor_name")]

    @property
    def measure(self) -> MonitorMeasure:
        return MonitorMeasure(**self.watches)

    @property
    def threshold_text(self) -> str:
        return f"{self.threshold * 100:g}%"


class AlertQuerySet(models.QuerySet["Alert"]):
    def open(self) -> Self:
        return self.filter(cleared_at=None).select_related("monitor").order_by("pk")


class Alert(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="alerts")
    monitor = models.ForeignKey(Monitor, models.CASCADE, related_name="alerts")
    summary = models.TextField()  # as it was when raised
    raised_at = models.DateTimeField(auto_now_add=True)
    cleared_at = models.DateTimeField(null=True)

    objects = AlertQuerySet.as_manager()

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["monitor"], condition=models.Q(cleared_at=None), name="one_open_alert"
            )
        ]


class Delivery(models.Model):
    """A webhook message that has not been delivered yet."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="deliveries")
    monitor = models.ForeignKey(Monitor, models.CASCADE, related_name="deliveries")
    key = models.UUIDField(default=uuid4)  # the receiver's idempotency key
    payload = models.JSONField()
    created_at = models.DateTimeField(auto_now_add=True)
    due_at = models.DateTimeField(db_default=Now())
    attempts = models.PositiveIntegerField(default=0)
    failure = models.TextField(blank=True)  # of the last attempt; never contains the URL


class Thresholds(NamedTuple):
    """The limits that each evaluator of a suite must meet. None sets no limit."""

    min_accuracy: float | None = None
    min_recall: float | None = None
    max_regressions: int | None = None


class Suite(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="suites")
    name = models.SlugField(max_length=80)
    study_name = models.TextField()
    axis = models.TextField()
    size = models.PositiveIntegerField()  # when frozen; erased episodes have left since
    limits = models.JSONField()  # the fields of Thresholds
    versions = models.JSONField()  # its evaluators at the baseline, such as ["judge@3"]
    frozen_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_suite_name")]

    @property
    def thresholds(self) -> Thresholds:
        return Thresholds(**self.limits)

    @property
    def evaluators(self) -> dict[str, str]:
        """Each evaluator's name, mapped to its pinned version at the baseline."""
        return {pinned.rpartition("@")[0]: pinned for pinned in self.versions}


class Case(models.Model):
    """An episode of a suite, with its frozen verdicts as codes from evaluation.stats.codes."""

    suite = models.ForeignKey(Suite, models.CASCADE, related_name="cases", db_index=False)
    episode = models.ForeignKey(Episode, models.CASCADE, related_name="+")
    human = models.PositiveSmallIntegerField()
    baseline = models.TextField()  # a digit for each of the suite's versions

    class Meta:
        constraints = [models.UniqueConstraint(fields=["suite", "episode"], name="one_case")]
