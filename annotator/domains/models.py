from functools import cached_property

import msgspec
from django.db import models

from annotator.episodes.models import Episode, Run
from annotator.jobs.models import Job
lazy from evaluation.domains.drafting.rounds import DraftState

DRAFTING = "drafting"  # the kind of a draft's job


class RuleDraft(models.Model):
    """Rules that a model drafted from a run's policy. None has any effect until it is in a pack."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="rule_drafts")
    job = models.OneToOneField(Job, models.CASCADE, related_name="rule_draft")
    pack_text = models.TextField()  # the run's pack, or else a starter pack, without these rules
    content = models.TextField()  # a DraftState as JSON
    # The episodes that the model saw a part of. Erasing one deletes the draft, which may quote it.
    source_episodes = models.ManyToManyField(Episode, related_name="rule_drafts")

    @cached_property
    def state(self) -> DraftState:
        return msgspec.json.decode(self.content, type=DraftState)
