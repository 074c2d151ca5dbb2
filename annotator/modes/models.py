from django.db import models

from annotator.core.cache import VersionedModel
from annotator.episodes.models import Episode
from annotator.jobs.models import Job
from annotator.projects.models import Project

MAX_NAME_LENGTH = 120
MAX_DESCRIPTION_LENGTH = 500


class ModeSource(VersionedModel):
    """One way to detect a failure, such as a rule. The sources that share a name are one mode.

    Only a model's proposals and edited sources are stored. `cache_version` covers the assignments.
    """

    class Kind(models.TextChoices):
        RULE = "rule", "Rule"
        WRITE = "write", "Write that differs from gold"
        FINDING = "finding", "Evaluator's finding"
        CHOICE = "choice", "Annotators' choice"
        MARKED = "marked", "Call that annotators marked"
        MODEL = "model", "Assigned by a model"

    class State(models.TextChoices):
        PROPOSED = "proposed"
        ACCEPTED = "accepted"
        DISMISSED = "dismissed"

    project = models.ForeignKey(Project, models.CASCADE, related_name="mode_sources")
    kind = models.CharField(max_length=10, choices=Kind)
    identifier = models.TextField()  # unique within its kind: a rule's id, or a tool's name
    original_name = models.TextField()
    name = models.TextField()
    former_names = models.JSONField(default=list)  # which filters still accept
    is_merged = models.BooleanField(default=False)  # it took the name of another mode
    description = models.TextField(blank=True)
    state = models.CharField(max_length=10, choices=State, default=State.ACCEPTED)

    @property
    def source_key(self) -> tuple[str, str]:
        return self.kind, self.identifier


class ModeAssignment(models.Model):
    """A model's answer that an episode has a mode, or that it has none of those proposed."""

    episode = models.ForeignKey(Episode, models.CASCADE, related_name="+")
    source = models.ForeignKey(ModeSource, models.CASCADE, null=True, related_name="assignments")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="mode_assignments")
    tools = models.TextField(blank=True)  # of the steps that the model's input cited, one to a line
    is_sampled = models.BooleanField(default=False)  # only annotators' text described the failure
