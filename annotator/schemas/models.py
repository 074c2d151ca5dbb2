from uuid import uuid4

import msgspec
from django.db import models

from annotator.episodes.models import Episode, Run
from annotator.projects.models import Project
from evaluation.episode import Tool


class ToolList(models.Model):
    """One version of the tool schemas of a run, or of a pack in all its versions."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="tool_lists")
    pack_name = models.CharField(max_length=100, blank=True)
    run = models.ForeignKey(Run, models.CASCADE, null=True, related_name="tool_lists")
    since = models.DateTimeField()
    source = models.TextField()
    count = models.PositiveIntegerField()
    content = models.BinaryField()  # the tools, as JSON

    @property
    def tools(self) -> list[Tool]:
        return msgspec.json.decode(self.content, type=list[Tool])

    @property
    def target(self) -> str:
        return f"the run {self.run.name}" if self.run else f"the {self.pack_name} pack"


class DriftScanState(models.Model):
    """The progress of a project's drift scan, and the result shapes seen so far."""

    project = models.OneToOneField(
        Project, models.CASCADE, primary_key=True, related_name="drift_scan_state"
    )
    last_episode = models.BigIntegerField(default=0)
    histories = models.BinaryField(default=b"{}")
    processed_version = models.UUIDField(null=True)  # of the last Watermark that was scanned
    lock_version = models.UUIDField(default=uuid4)  # optimistic lock: each update changes it


class Drift(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="drifts")
    key = models.CharField(max_length=32)  # the same whenever this drift is found again
    tool = models.TextField()
    episode = models.ForeignKey(Episode, models.CASCADE, related_name="+")  # the first to show it
    step = models.PositiveIntegerField()
    differences = models.JSONField()
    breaks_schema = models.BooleanField()
    found_at = models.DateTimeField(auto_now_add=True)
    acknowledged_at = models.DateTimeField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_drift")]
