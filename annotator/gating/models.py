from django.db import models

from annotator.core.cache import VersionedModel
from annotator.episodes.models import Episode, Pack
from annotator.jobs.models import Job
from annotator.projects.models import Project
lazy from evaluation.sandbox.experiment import Experiment, parse_experiment


class Replay(models.Model):
    """The rule checker's decisions on an episode's writes. Valid while `pack` is the run's pack."""

    episode = models.OneToOneField(Episode, models.CASCADE, primary_key=True)
    pack = models.ForeignKey(Pack, models.CASCADE, related_name="+")
    tags = models.TextField()  # JSON, as in evaluation.gates.tags; many episodes have the same


class ReplayProgress(VersionedModel):
    """A project's replay progress. Its `cache_version` versions the project's replays."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="replay")
    processed_version = models.UUIDField(null=True)  # of the last Watermark that was replayed
    # No episode up to `last_episode` is pending while the project has this generation.
    project_generation = models.UUIDField(null=True)
    last_episode = models.BigIntegerField(default=0)


class Simulation(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="simulations")
    name = models.SlugField(max_length=80)
    spec = models.JSONField()
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")  # the latest

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_simulation")]

    @property
    def experiment(self) -> Experiment:
        return parse_experiment(self.spec)


class Trial(models.Model):
    """An episode of a simulation."""

    episode = models.OneToOneField(
        Episode, models.CASCADE, primary_key=True, related_name="sandbox_trial"
    )
    simulation = models.ForeignKey(Simulation, models.CASCADE, related_name="trials")
    condition = models.CharField(max_length=10)
    valid_write_blocked = models.BooleanField()
    check_failed = models.BooleanField()
    cost_usd = models.FloatField(null=True)  # null: unknown
