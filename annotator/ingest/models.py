from django.db import models

from annotator.jobs.models import Job
from annotator.projects.models import Project, User
from annotator.scoring.models import Evaluator


class TraceFragment(models.Model):
    """The spans of one trace from one request. It is deleted once they are in an episode."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="fragments", db_index=False)
    trace_id = models.CharField(max_length=200)
    run_name = models.CharField(max_length=200)
    pack_name = models.CharField(max_length=100, blank=True)
    has_root = models.BooleanField()
    has_model_call = models.BooleanField(default=False)
    content = models.BinaryField()  # parsed spans, which have no credentials
    received_at = models.DateTimeField()
    due_at = models.DateTimeField()  # when assembly next examines the trace
    error = models.TextField(blank=True)  # why the trace could not be stored

    class Meta:
        indexes = [
            models.Index(fields=["project", "trace_id"], name="fragments_of_a_trace"),
            models.Index(fields=["project", "due_at"], name="fragments_by_due_time"),
        ]


class ReceiverState(models.Model):
    """What the Data page shows about fragments that no longer exist."""

    project = models.OneToOneField(Project, models.CASCADE, primary_key=True, related_name="+")
    last_received_at = models.DateTimeField()


class LiveJudge(models.Model):
    """An owner's standing order for a judge or a cascade to rate a fraction of new episodes."""

    evaluator = models.OneToOneField(Evaluator, models.CASCADE, primary_key=True, related_name="+")
    where = models.TextField(blank=True)
    fraction = models.FloatField()
    daily_budget_usd = models.FloatField()
    started_by = models.ForeignKey(User, models.SET_NULL, null=True, related_name="+")
    last_episode = models.BigIntegerField()  # episodes up to this one have been considered
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="+")  # the latest
    error = models.TextField(blank=True)  # why new episodes can't be selected
