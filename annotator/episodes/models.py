from functools import cached_property

from django.db import models

from annotator.projects.models import Project
from evaluation.domains.pack import Domain, decode_domain


class Pack(models.Model):
    """One version of a domain pack. An edit is a new row."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="packs")
    name = models.CharField(max_length=100)
    version = models.PositiveIntegerField()
    source = models.TextField()  # the YAML as it was written
    resolved = models.TextField()  # JSON, with the pack that it extends merged in
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["project", "name", "version"], name="one_pack_version")
        ]

    @cached_property
    def domain(self) -> Domain:
        return decode_domain(self.resolved)


class Run(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="runs")
    name = models.CharField(max_length=200)
    pack = models.ForeignKey(Pack, models.RESTRICT, null=True, related_name="runs")
    source_domain = models.TextField(blank=True)  # as the file named it
    model = models.TextField(blank=True)
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "name"], name="one_run_name")]

    @property
    def domain(self) -> Domain | None:
        return self.pack.domain if self.pack else None

    @property
    def domain_name(self) -> str:
        return self.pack.name if self.pack else self.source_domain


class Import(models.Model):
    """The import of one file. Its episodes are hidden until the whole file is stored."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="imports")
    source = models.TextField()
    is_published = models.BooleanField(default=False)
    reader_version = models.PositiveSmallIntegerField(null=True)  # null where it is unknown
    # When the importer's lease expires. After that, any process may delete the unpublished rows.
    lease_expires_at = models.DateTimeField()
    created_at = models.DateTimeField(auto_now_add=True)

    class Meta:
        constraints = [
            models.UniqueConstraint(
                fields=["project"],
                condition=models.Q(is_published=False),
                name="one_import_at_a_time",
            )
        ]


class PublishedEpisodeManager(models.Manager["Episode"]):
    def get_queryset(self) -> models.QuerySet[Episode]:
        return super().get_queryset().filter(origin__is_published=True)


class Episode(models.Model):
    """The columns that lists and filters need. The large content is stored in Transcript."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="episodes", db_index=False)
    key = models.CharField(max_length=300)  # the id that users see
    digest = models.CharField(max_length=32)
    origin = models.ForeignKey(Import, models.CASCADE, related_name="+")
    run = models.ForeignKey(Run, models.CASCADE, related_name="episodes")
    task_id = models.TextField(blank=True)
    scenario_digest = models.CharField(max_length=16, blank=True)
    trial = models.BigIntegerField(null=True)
    termination = models.TextField(blank=True)
    started_at = models.DateTimeField(null=True)
    first_message_preview = models.TextField(blank=True)  # the start of the user's first message
    tools = models.TextField(blank=True)  # those that the agent called, one to a line
    steps = models.PositiveIntegerField()
    tool_calls = models.PositiveIntegerField()
    # What the reader could not read, one reason to a line. Null for a complete episode.
    incomplete = models.TextField(null=True)  # noqa: DJ001 (SQLite adds it without a table copy)
    # Null where no pack says which tools write, or gold is unknown.
    committed_writes = models.PositiveIntegerField(null=True)
    failed_writes = models.PositiveIntegerField(null=True)
    gold_writes = models.PositiveIntegerField(null=True)
    conversation = models.CharField(max_length=16, blank=True)  # a digest shared by its versions
    # A longer or better read version of the same conversation, which replaces this one.
    superseded_by = models.ForeignKey("self", models.SET_NULL, null=True, related_name="+")

    objects = PublishedEpisodeManager()
    including_hidden = models.Manager()  # noqa: DJ012 (the first manager is the default)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "key"], name="one_episode_id")]
        indexes = [
            models.Index(fields=["project", "conversation"], name="forms_of_a_conversation"),
            models.Index(fields=["project", "id"], name="episodes_in_order"),
        ]

    @property
    def task_key(self) -> str:
        """A key shared by all trials of the task. It is unique if the episode has no task id."""
        task = (self.run.domain_name, self.task_id, self.scenario_digest)
        return repr(task if self.task_id else self.pk)


class AgentContext(models.Model):
    """The policy and the tool definitions, which many episodes share."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+")
    digest = models.CharField(max_length=32)
    content = models.BinaryField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "digest"], name="one_briefing")]


class Transcript(models.Model):
    episode = models.OneToOneField(Episode, models.CASCADE, primary_key=True)
    agent_context = models.ForeignKey(AgentContext, models.RESTRICT, related_name="transcripts")
    content = models.BinaryField()


class EpisodeMetadata(models.Model):
    """An episode's flattened metadata, for filters. An episode with no metadata has no row."""

    episode = models.OneToOneField(Episode, models.CASCADE, primary_key=True, related_name="+")
    keys = models.TextField()  # one to a line
    fields = models.JSONField()  # by `metadata.encode_key`: the key's values, one to a line


class SpanBatch(models.Model):
    """Parsed spans of one trace that arrived together, kept so that later ones can join them.

    The keys are digests: of the trace id, the session, and the conversation's `TurnKeys`.
    """

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    # The latest version of the conversation. Null while the trace has no step.
    episode = models.ForeignKey(Episode, models.CASCADE, null=True, related_name="+")
    trace_key = models.CharField(max_length=24)
    session_key = models.CharField(max_length=24, null=True)  # noqa: DJ001
    history_key = models.CharField(max_length=24, null=True)  # noqa: DJ001
    end_key = models.CharField(max_length=24, null=True)  # noqa: DJ001
    reply_key = models.CharField(max_length=24, null=True)  # noqa: DJ001
    created_at = models.DateTimeField(auto_now_add=True)
    content = models.BinaryField()

    class Meta:
        indexes = [
            *(
                models.Index(fields=[f"{name}_key", "project"], name=f"spans_by_{name}")
                for name in ("trace", "session", "history", "end", "reply")
            ),
            models.Index(
                fields=["project", "created_at"],
                condition=models.Q(episode=None),
                name="unassembled_spans",
            ),
        ]
