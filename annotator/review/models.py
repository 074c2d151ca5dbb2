from django.db import models

from annotator.episodes.models import Episode
from annotator.scoring.models import Evaluator


class Diagnosis(models.Model):
    """A reviewer's answer to who was wrong about an episode, and why."""

    class Party(models.TextChoices):
        JUDGE = "judge"
        RULE = "rule"
        GOLD = "gold"
        ANNOTATOR = "annotator"

    episode = models.ForeignKey(Episode, models.CASCADE, related_name="diagnoses")
    party = models.CharField(max_length=10, choices=Party)
    evaluator = models.ForeignKey(Evaluator, models.CASCADE, null=True)  # of a judge or a rule
    cause = models.CharField(max_length=80)
    comment = models.TextField(blank=True)
    reviewer = models.CharField(max_length=150)
    created_at = models.DateTimeField(auto_now_add=True)

    @property
    def blamed(self) -> str:
        return self.evaluator.name if self.evaluator else self.party
