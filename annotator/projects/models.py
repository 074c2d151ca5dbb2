from uuid import UUID, uuid4

from django.contrib.auth.models import AbstractUser
from django.db import models
from django.db.models.functions import Coalesce

from annotator.core.cache import AppendableModel, invalidate_cache
from evaluation.redaction.config import Redaction, decode_redaction

# The value of `Project.scoring_request` when only episodes above the watermark can lack verdicts.
SCORE_NEW_EPISODES = UUID(int=0)


class User(AbstractUser):
    """An account. `is_superuser` marks the first owner, who becomes an owner of new projects."""

    # The owner whose reset link set the password, and who may therefore hold the account.
    password_reset_by = models.ForeignKey(
        "self", models.SET_NULL, null=True, blank=True, related_name="+"
    )

    def can_reset_password(self, account: User) -> bool:
        """Return whether this user owns every project that `account` can reach, now or later."""
        owned = self.memberships.filter(role=Role.OWNER).values("project")
        has_other_projects = account.memberships.exclude(project__in=owned).exists()
        return not has_other_projects and (self.is_superuser or not account.is_superuser)


class Identity(models.Model):
    """An account's identity at an OpenID Connect provider."""

    user = models.ForeignKey(User, models.CASCADE, related_name="identities")
    issuer = models.TextField()
    subject = models.TextField()
    display_name = models.TextField(blank=True)  # as the provider gave it when it was linked

    class Meta:
        constraints = [
            models.UniqueConstraint(fields=["issuer", "subject"], name="one_account_per_identity"),
            models.UniqueConstraint(fields=["user", "issuer"], name="one_identity_per_issuer"),
        ]


class Project(AppendableModel):
    """A workspace. Its `cache_version` changes whenever its episodes or runs do."""

    name = models.SlugField(max_length=60, unique=True)
    created_at = models.DateTimeField(auto_now_add=True)
    # Set while local verdicts may be missing. Each request but SCORE_NEW_EPISODES has a new value,
    # so that a scoring round clears only the request that it started from.
    scoring_request = models.UUIDField(null=True)
    has_unfinished_erasure = models.BooleanField(default=False)
    is_demo = models.BooleanField(default=False)  # it holds simulated episodes, and no others
    redaction_json = models.TextField(default="{}", db_default="{}")

    # Not stored. If set, `select` on this instance omits the episodes with a higher primary key,
    # so that a command reads only the episodes whose verdicts it waited for.
    episode_cutoff: int | None = None

    def lock_row(self) -> None:
        """Lock this project's row until the current transaction ends."""
        Project.objects.select_for_update(no_key=True).get(pk=self.pk)

    @property
    def redaction(self) -> Redaction:
        return decode_redaction(self.redaction_json)

    @property
    def is_scoring_pending(self) -> bool:
        return self.scoring_request is not None

    def read_cache_version(self) -> UUID:
        """Return the stored `cache_version`, which may be newer than this instance's."""
        return Project.objects.values_list("cache_version", flat=True).get(pk=self.pk)

    def find_last_episode_id(self) -> int:
        """Return the highest primary key of a published episode, or 0 if there is none."""
        return self.episodes.order_by("pk").values_list("pk", flat=True).last() or 0

    def invalidate_episodes(self) -> None:
        """Invalidate cached values and request scoring.

        Call it in the transaction that adds, removes or rebinds episodes, or renames a run.
        """
        invalidate_cache(self, scoring_request=uuid4())

    def record_appended_episodes(self) -> None:
        """Like `invalidate_episodes`, if episodes were only added, above all visible ones.

        Cached columns are then extended, and scoring examines only the new episodes.
        """
        request = Coalesce("scoring_request", models.Value(SCORE_NEW_EPISODES))
        invalidate_cache(self, is_append=True, scoring_request=request)
        self.refresh_from_db(fields=["scoring_request"])

    def request_scoring(self) -> None:
        self.scoring_request = uuid4()
        self.save(update_fields=["scoring_request"])


class Role(models.TextChoices):
    """Roles in ascending order. Each has the permissions of those before it."""

    ANNOTATOR = "annotator"
    REVIEWER = "reviewer"
    OWNER = "owner"


class Member(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="members")
    user = models.ForeignKey(User, models.CASCADE, related_name="memberships")
    role = models.CharField(max_length=10, choices=Role)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "user"], name="one_membership")]

    def is_at_least(self, role: Role) -> bool:
        return Role.values.index(self.role) >= Role.values.index(role)

    @property
    def is_owner(self) -> bool:
        return self.is_at_least(Role.OWNER)

    @property
    def can_view_verdicts(self) -> bool:
        return self.is_at_least(Role.REVIEWER)


class Invitation(models.Model):
    """A single-use link that joins a project, or sets the password of `user`."""

    digest = models.CharField(max_length=64, unique=True)
    project = models.ForeignKey(Project, models.CASCADE, related_name="invitations")
    role = models.CharField(max_length=10, choices=Role)
    user = models.ForeignKey(User, models.CASCADE, null=True)
    is_first_owner = models.BooleanField(default=False)
    expires_at = models.DateTimeField()
    creator_name = models.CharField(max_length=150, default="", db_default="")  # "": unknown
    # The owner who issued this password link in Settings. Null for any other link.
    reset_by = models.ForeignKey(User, models.CASCADE, null=True, related_name="+")

    @property
    def description(self) -> str:
        if self.user:
            return f"password link {self.pk} for {self.user.username}"
        return f"invitation {self.pk} for the {self.role} role"


class TokenScope(models.TextChoices):
    FULL = "full"
    INGEST = "ingest"  # can only send traces


class Token(models.Model):
    """An API token. Within its scope, it acts as its user in every project that they belong to."""

    digest = models.CharField(max_length=64, unique=True)
    user = models.ForeignKey(User, models.CASCADE, related_name="tokens")
    name = models.CharField(max_length=100, blank=True)
    scope = models.CharField(max_length=10, choices=TokenScope, default=TokenScope.FULL)
    created_at = models.DateTimeField(auto_now_add=True)


class SignInAttempt(models.Model):
    name_digest = models.CharField(max_length=64, db_index=True)
    client_digest = models.CharField(max_length=64, default="", db_default="")
    at = models.DateTimeField(auto_now_add=True)


class AuditEvent(models.Model):
    """One entry of a project's audit log."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="audit_events")
    actor = models.CharField(max_length=150)
    action = models.TextField()
    at = models.DateTimeField(auto_now_add=True)
    # Totals of a repeated action; see audit.record_repeated.
    occurrence_count = models.PositiveIntegerField(default=1, db_default=1)
    item_count = models.PositiveBigIntegerField(null=True)

    class Meta:
        indexes = [models.Index(fields=["project", "at"], name="audit_events_by_time")]
