from functools import cached_property
from uuid import uuid4

import msgspec
from django.db import models
from django.db.models import F, Q
from django.utils import timezone

from annotator.core.cache import VersionedModel
from annotator.episodes.models import Episode
from annotator.labeling.axes import MAX_TEXT_LENGTH, Axis
from annotator.projects.models import Project, User

MAX_NOTE_LENGTH = MAX_TEXT_LENGTH  # for notes and reasons
MAX_MARKED_STEPS = 1_000


class Rubric(models.Model):
    """One version of a project's questions. An edit is a new row."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="rubrics")
    version = models.PositiveIntegerField()
    axes = models.JSONField()  # the fields of each Axis
    guidance = models.TextField(blank=True)  # Markdown, for all axes
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "version"], name="one_rubric")]

    @cached_property
    def typed_axes(self) -> list[Axis]:
        return msgspec.convert(self.axes, list[Axis])

    @cached_property
    def axes_by_key(self) -> dict[str, Axis]:
        return {axis.key: axis for axis in self.typed_axes}

    @property
    def verdict_axes(self) -> list[Axis]:
        return [axis for axis in self.typed_axes if axis.type == "verdict"]

    @property
    def axis_keys(self) -> list[str]:
        """The keys of the verdict axes only: those that evaluators are compared on."""
        return [axis.key for axis in self.verdict_axes]


class Study(VersionedModel):
    """A sample of episodes to label, drawn in one or more rounds.

    `cache_version` covers its sample, participants, labels and adjudications.
    """

    class Kind(models.TextChoices):
        MAIN = "main"
        CALIBRATION = "calibration"
        IMPORTED = "imported"

    class Interval(models.TextChoices):
        DAY = "day"
        WEEK = "week"

    project = models.ForeignKey(Project, models.CASCADE, related_name="studies")
    name = models.SlugField(max_length=80)
    kind = models.CharField(max_length=12, choices=Kind, default=Kind.MAIN)
    rubric = models.ForeignKey(Rubric, models.RESTRICT, related_name="studies")
    labels_per_episode = models.PositiveSmallIntegerField(default=2)
    where = models.TextField(blank=True)  # the filter that gave the frame
    design = models.CharField(max_length=20, default="random")
    seed = models.BigIntegerField(null=True)
    shows_scenario = models.BooleanField(default=False)
    is_holdout = models.BooleanField(default=False)
    settles_by_majority = models.BooleanField(default=False, db_default=False)
    # The schedule: a round of `round_size` episodes is due at `next_round_at`.
    every = models.CharField(max_length=4, choices=Interval, blank=True, default="", db_default="")
    round_size = models.PositiveIntegerField(null=True)
    next_round_at = models.DateTimeField(null=True)
    margin = models.FloatField(null=True)  # the margin of error to stop at, in percentage points
    stopped_at = models.DateTimeField(null=True)  # when it reached `margin`
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_study_name")]


class Round(models.Model):
    """One draw of a study. It adds strata for new episodes, tops up earlier strata, or both."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="rounds")
    number = models.PositiveIntegerField()  # from 1
    created_at = models.DateTimeField(default=timezone.now)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "number"], name="one_round")]


class Stratum(models.Model):
    """A part of the sampling frame, frozen by the round that adds it. Strata are disjoint.

    A study with no strata describes only its own labels.
    """

    study = models.ForeignKey(Study, models.CASCADE, related_name="strata")
    name = models.TextField()
    size = models.PositiveIntegerField()
    frame = models.BinaryField()  # its episodes' primary keys, as little-endian int64
    round_number = models.PositiveIntegerField(default=1, db_default=1)
    # The sampling rate that its design aims for, relative to that of proportional allocation.
    relative_rate = models.FloatField(default=1.0, db_default=1.0)


class Participant(models.Model):
    """A person who labels in a study. The authors of imported labels have no account."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="participants")
    name = models.CharField(max_length=150)
    user = models.ForeignKey(User, models.SET_NULL, null=True, related_name="participations")
    excluded_reason = models.TextField(blank=True)
    # No item before this position is open to them, so the search for work starts here.
    next_item_position = models.PositiveIntegerField(default=0, db_default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "name"], name="one_participant")]


class Item(models.Model):
    """An episode in a study's sample."""

    study = models.ForeignKey(Study, models.CASCADE, related_name="items")
    episode = models.ForeignKey(Episode, models.CASCADE, related_name="study_items")
    stratum = models.ForeignKey(Stratum, models.SET_NULL, null=True, related_name="items")
    position = models.PositiveIntegerField()
    round_number = models.PositiveIntegerField(default=1, db_default=1)
    # The keys of the axes that a reviewer sent to adjudication, whether or not the labels differ.
    referred_axes = models.JSONField(null=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["study", "episode"], name="one_item")]
        indexes = [models.Index(fields=["study", "position"], name="items_in_order")]


class Assignment(models.Model):
    # The only id that an annotator sees. It is random, so it tells nothing of the episode.
    key = models.UUIDField(default=uuid4, null=True, unique=True)
    item = models.ForeignKey(Item, models.CASCADE, related_name="assignments", db_index=False)
    participant = models.ForeignKey(Participant, models.CASCADE, related_name="assignments")
    # The item's label slot that it occupies, from 0; null once the slot is released.
    slot_index = models.PositiveSmallIntegerField(null=True)
    # The study's labels per episode, copied since a check can't read another table.
    # Null if no limit applies: for imported labels, and an excluded participant's.
    slot_count = models.PositiveSmallIntegerField(null=True)
    latest = models.OneToOneField("Label", models.SET_NULL, null=True, related_name="+")
    # Set while it leases a slot with no label. After this time a colleague may take the slot.
    lease_expires_at = models.DateTimeField(null=True)
    started_at = models.DateTimeField(null=True)  # null while it is only prefetched
    skip_reason = models.TextField(blank=True, default="", db_default="")

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["item", "participant"], name="one_assignment"),
            models.UniqueConstraint(fields=["item", "slot_index"], name="one_assignment_per_slot"),
            models.CheckConstraint(
                condition=Q(slot_count=None)
                | Q(slot_index=None, latest=None)
                | Q(slot_index__isnull=False, slot_index__lt=F("slot_count")),
                name="label_requires_slot",
            ),
        ]
        indexes = [
            models.Index(
                fields=["participant", "lease_expires_at"],
                condition=Q(lease_expires_at__isnull=False),
                name="unfinished_assignments",
            )
        ]


class Label(models.Model):
    """One version of a participant's answers. Edits append a row; nothing is overwritten.

    Empty `answers` record a withdrawal by an import.
    """

    assignment = models.ForeignKey(Assignment, models.CASCADE, related_name="labels")
    answers = models.JSONField()  # by axis key; see Axis
    note = models.TextField(blank=True)
    steps = models.JSONField(default=list)
    seconds = models.FloatField(null=True)
    could_see_verdicts = models.BooleanField(default=False)
    submission = models.UUIDField(null=True)  # chosen by the client, so that a retry is harmless
    created_at = models.DateTimeField(auto_now_add=True)


class Adjudication(models.Model):
    item = models.ForeignKey(Item, models.CASCADE, related_name="adjudications")
    adjudicator = models.CharField(max_length=150)
    answers = models.JSONField()
    reason = models.TextField()
    # False once it is replaced, or an answer in a label that it resolved changes.
    is_current = models.BooleanField(default=True)
    created_at = models.DateTimeField(auto_now_add=True)
