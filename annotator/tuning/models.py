from django.db import models

from annotator.episodes.models import Episode
from annotator.jobs.models import Job
from annotator.labeling.models import Study
from annotator.scoring.models import EvaluatorVersion

EXPERIMENT = "experiment"  # the kind of an experiment's job


class Experiment(models.Model):
    """A comparison of a judge's draft with a baseline version, on one split of a study's labels.

    An alignment first writes the draft, and then compares on the holdout.
    """

    study = models.ForeignKey(Study, models.CASCADE, related_name="experiments")
    axis = models.CharField(max_length=30)
    baseline = models.ForeignKey(EvaluatorVersion, models.CASCADE, related_name="+")
    draft = models.ForeignKey(  # null until an alignment has a winner
        EvaluatorVersion, models.CASCADE, null=True, related_name="experiments"
    )
    is_alignment = models.BooleanField()
    split = models.CharField(max_length=10)  # a value of evaluation.tuning.splits.Split
    job = models.OneToOneField(Job, models.SET_NULL, null=True, related_name="experiment")
    # Agreement on validation: the baseline's, then each candidate's.
    validation_scores = models.JSONField(default=list)
    compared_at = models.DateTimeField(null=True)  # on the holdout, this is a look at it
    created_at = models.DateTimeField(auto_now_add=True)


class ExperimentRow(models.Model):
    """A human verdict as it was when the experiment started, and both versions' results."""

    experiment = models.ForeignKey(Experiment, models.CASCADE, related_name="rows")
    episode = models.ForeignKey(Episode, models.CASCADE, related_name="+")
    task = models.PositiveIntegerField()  # equal for the trials of a task, within the experiment
    split = models.CharField(max_length=10)
    weight = models.FloatField()
    # Outcomes, as in evaluation.stats.codes.
    human = models.PositiveSmallIntegerField()
    before = models.PositiveSmallIntegerField(default=0)
    after = models.PositiveSmallIntegerField(default=0)
    # The cost of all repeats, whenever it was paid. Null is unknown.
    before_usd = models.FloatField(null=True)
    after_usd = models.FloatField(null=True)
