from collections.abc import Iterable
from functools import cached_property

import msgspec
from django.db import models

from annotator.core.cache import AppendableModel
from annotator.episodes.models import Episode, Run
from annotator.jobs.models import Job
from annotator.projects.models import Project
from evaluation import verdict as core
from evaluation.evaluators.specs import EvaluatorSpec, get_spec_class, load_spec

IMPORTED = "imported"
PREVIEW = "try-out"  # the kind of a preview's job


class Evaluator(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="evaluators")
    name = models.CharField(max_length=100)
    kind = models.CharField(max_length=100)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_evaluator")]

    @property
    def spec_class(self) -> type[EvaluatorSpec]:
        """The class whose attributes give this kind's capabilities."""
        return get_spec_class(self.kind)

    @property
    def costs_money(self) -> bool:
        return self.spec_class.costs_money

    def get_current_version(self) -> EvaluatorVersion:
        return select_current_versions(self.versions.order_by("pk"))[self.name]


class EvaluatorVersion(AppendableModel):
    """A spec that only an erasure changes. An evaluator's name alone means its current version.

    Its `cache_version` changes whenever its verdicts, its tuning episodes or its flags do.
    """

    evaluator = models.ForeignKey(Evaluator, models.CASCADE, related_name="versions")
    name = models.CharField(max_length=100)  # a number, unless an imported file named it
    spec = models.JSONField(default=dict)
    is_draft = models.BooleanField(default=False, db_default=False)  # it has never been current
    # It is current, even if there are newer versions. At most one of an evaluator's is promoted.
    is_promoted = models.BooleanField(default=False, db_default=False)
    is_tuned = models.BooleanField(default=False, db_default=False)  # it has `tuning_episodes`
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["evaluator", "name"], name="one_version")]

    def applies_to_axis(self, axis: str) -> bool:
        """Return False for a judge whose spec names another axis of the rubric."""
        return self.spec.get("axis") in (None, axis)

    @property
    def pinned_name(self) -> str:
        return f"{self.evaluator.name}@{self.name}"

    @cached_property
    def typed_spec(self) -> EvaluatorSpec:
        return load_spec(self.evaluator.kind, self.spec)

    @property
    def members(self) -> list[str]:
        """The members whose stored verdicts it reads: a hybrid's, or a cascade's first stage."""
        return self.typed_spec.input_names


def select_current_versions(versions: Iterable[EvaluatorVersion]) -> dict[str, EvaluatorVersion]:
    """Return by name each evaluator's promoted version, else its last that is not a draft."""
    current: dict[str, EvaluatorVersion] = {}
    for version in versions:
        previous = current.setdefault(version.evaluator.name, version)
        if not (previous.is_promoted or version.is_draft):
            current[version.evaluator.name] = version
    return current


class TuningEpisode(models.Model):
    """An episode whose labels tuned a version. No trial of its task grades that version."""

    version = models.ForeignKey(EvaluatorVersion, models.CASCADE, related_name="tuning_episodes")
    episode = models.ForeignKey(Episode, models.CASCADE, related_name="+")
    text_digests = models.JSONField(default=list)  # of the guidelines and excerpts made from it


class SplitAssignment(models.Model):
    """The split of an episode's task, in every alignment of the project."""

    episode = models.OneToOneField(Episode, models.CASCADE, related_name="+")
    split = models.CharField(max_length=10)  # a value of evaluation.tuning.splits.Split


class PaidAnswer(models.Model):
    """A model's answer outside a judging job, kept for the identical request and repeat."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="paid_answers")
    episode = models.ForeignKey(  # null for a request for guidelines
        Episode, models.CASCADE, null=True, related_name="+"
    )
    request_digest = models.CharField(max_length=64)
    repeat = models.PositiveSmallIntegerField(default=0)
    # The request had cases, examples or guidelines, which the answer may quote.
    has_other_episodes = models.BooleanField()
    content = models.BinaryField()  # a verdict as JSON, or the text of a reply


MAX_FINDING_LENGTH = (
    500  # for the index, whose entries PostgreSQL limits; the content has all of it
)


class Verdict(models.Model):
    version = models.ForeignKey(
        EvaluatorVersion, models.CASCADE, related_name="verdicts", db_index=False
    )
    episode = models.ForeignKey(Episode, models.CASCADE, related_name="verdicts")
    repeat = models.PositiveSmallIntegerField(default=0)
    code = models.PositiveSmallIntegerField()  # the outcome, as in evaluation.stats.codes
    finding = models.TextField(blank=True)
    cost_usd = models.FloatField(null=True)
    content = models.BinaryField()  # the whole verdict, as JSON

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["version", "episode", "repeat"], name="one_verdict")
        ]
        # Covers reading a version's whole column, and finding its episodes by finding.
        indexes = [
            models.Index(fields=["version", "finding", "code", "episode"], name="verdict_column")
        ]

    @property
    def decoded(self) -> core.Verdict:
        return msgspec.json.decode(self.content, type=core.Verdict)


class OutdatedVerdict(models.Model):
    """A cascade's verdict whose first stage has changed. It keeps the judge's answer for reuse."""

    version = models.ForeignKey(EvaluatorVersion, models.CASCADE, related_name="outdated_verdicts")
    episode = models.ForeignKey(Episode, models.CASCADE, related_name="+")
    repeat = models.PositiveSmallIntegerField()
    content = models.BinaryField()
    is_pending = models.BooleanField(default=True)  # the episode has not been rerouted yet


class Judging(models.Model):
    """The parameters of a judge's or a cascade's job."""

    job = models.OneToOneField(Job, models.CASCADE, primary_key=True)
    version = models.ForeignKey(EvaluatorVersion, models.CASCADE, related_name="judgings")
    episodes = models.JSONField()  # primary keys
    # Errors up to this verdict id are retried, so a restart doesn't retry the job's own.
    retries_up_to = models.BigIntegerField(default=0)


class Charge(models.Model):
    """The cost of one model call. It is kept when its verdict is retried or erased."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="charges")
    evaluator_name = models.CharField(max_length=100)  # or that of a simulation or another job
    is_simulation = models.BooleanField(default=False)
    version = models.ForeignKey(  # null unless the call was for a verdict
        EvaluatorVersion, models.SET_NULL, null=True, related_name="charges"
    )
    episode = models.ForeignKey(Episode, models.SET_NULL, null=True, related_name="+")
    job = models.ForeignKey(Job, models.SET_NULL, null=True, related_name="charges")
    day = models.DateField(auto_now_add=True)
    cost_usd = models.FloatField(null=True)  # null: unknown
    # Attempts that may have been billed but reported no usage, such as time-outs.
    unmetered_count = models.PositiveSmallIntegerField(default=0)
    budgeted_usd = models.FloatField(default=0)  # the cost, with those attempts at the estimate


class PreviewResult(models.Model):
    """The result for one episode of a judge preview. It never counts as a verdict."""

    job = models.ForeignKey(Job, models.CASCADE, related_name="preview_results")
    episode = models.ForeignKey(Episode, models.CASCADE, related_name="+")
    content = models.BinaryField(null=True)  # the verdict as JSON, once it has arrived


class Router(models.Model):
    version = models.OneToOneField(EvaluatorVersion, models.CASCADE, primary_key=True)
    reference = models.TextField()  # a description of its training labels
    model = models.TextField()  # JSON
    episodes = models.JSONField()  # the primary keys of those it was trained on
    curve = models.JSONField()  # the rows of evaluation's TradeOff


class RescoreRequest(models.Model):
    """A run whose pack or schemas changed. The row stays until its old verdicts are deleted."""

    run = models.ForeignKey(Run, models.CASCADE, related_name="+")
    kinds = models.JSONField()  # of the built-in evaluators, those affected
    needs_recount = models.BooleanField()  # what counts as a write changed too
