"""The audit log of each project, which its owners can read."""

from datetime import timedelta

from django.db.models import F
from django.utils import timezone

from annotator.core.database import replace_nul
from annotator.projects.models import AuditEvent, Project, User

REPEAT_WINDOW = timedelta(hours=1)


def record_event(project: Project, user: User | None, action: str) -> None:
    """Add `action` to the audit log of `project`. A `user` of None means the command line."""
    AuditEvent.objects.create(
        project=project, actor=get_actor_name(user), action=replace_nul(action)
    )


def record_repeated(project: Project, user: User | None, action: str, item_count: int) -> None:
    """Add to the actor's entry for `action` from the last REPEAT_WINDOW, or create one."""
    fields = {"project": project, "actor": get_actor_name(user), "action": replace_nul(action)}
    recent_events = AuditEvent.objects.filter(**fields, at__gte=timezone.now() - REPEAT_WINDOW)
    if not recent_events.update(
        occurrence_count=F("occurrence_count") + 1, item_count=F("item_count") + item_count
    ):
        AuditEvent.objects.create(**fields, item_count=item_count)


def record_account_event(account: User, by: User | None, action: str) -> None:
    """Record `action` in each project of `account`, whose credentials are valid in all of them."""
    for project in Project.objects.filter(members__user=account):
        record_event(project, by, action)


def get_actor_name(user: User | None) -> str:
    return user.username if user else "command line"
