"""Single-use invitation and password links. There is no default password or open sign-up."""

import secrets
from datetime import timedelta

from django.conf import settings
from django.db import transaction
from django.db.models import QuerySet
from django.urls import reverse
from django.utils import timezone

from annotator.projects import audit
from annotator.projects.models import Invitation, Member, Project, Role, TokenScope, User
from annotator.projects.tokens import hash_secret, revoke_token
from evaluation.errors import InputError

LIFETIME = timedelta(days=7)
RESET_LIFETIME = timedelta(hours=24)  # of a password link that an owner issues


@transaction.atomic
def create_invitation(
    project: Project,
    role: Role,
    *,
    user: User | None = None,
    is_first_owner: bool = False,
    by: User | None = None,
) -> str:
    """Return a new link that joins `project` with `role`, or sets the password of `user`."""
    secret = secrets.token_urlsafe(32)
    reset_by = by if user else None
    invitation = Invitation.objects.create(
        digest=hash_secret(secret),
        project=project,
        role=role,
        user=user,
        is_first_owner=is_first_owner,
        expires_at=timezone.now() + (RESET_LIFETIME if reset_by else LIFETIME),
        reset_by=reset_by,
        creator_name=audit.get_actor_name(by),
    )
    if user:
        audit.record_account_event(user, by, f"created {invitation.description}")
    elif not is_first_owner:
        audit.record_event(project, by, f"created {invitation.description}")
    return f"{settings.PUBLIC_URL}{reverse('join', args=[secret])}"


def get_open_invitations(project: Project) -> QuerySet[Invitation]:
    """Return the unexpired links of `project`. First-owner links expire once it has an owner."""
    unexpired = project.invitations.filter(expires_at__gt=timezone.now(), is_first_owner=False)
    return unexpired.select_related("user").order_by("pk")


@transaction.atomic
def revoke_invitation(invitation: Invitation, *, by: User | None) -> None:
    audit.record_event(invitation.project, by, f"revoked {invitation.description}")
    invitation.delete()


def revoke_invitations(links: QuerySet[Invitation], *, by: User | None) -> None:
    for invitation in links.filter(expires_at__gt=timezone.now()):
        revoke_invitation(invitation, by=by)


def create_first_owner_link(project: Project) -> str | None:
    """Return a new link that creates the first owner, or None if the installation has an owner."""
    return None if _has_owner() else create_invitation(project, Role.OWNER, is_first_owner=True)


def _has_owner() -> bool:
    return Member.objects.filter(role=Role.OWNER).exists()


def find_invitation(secret: str) -> Invitation | None:
    return _find_usable_invitation(digest=hash_secret(secret))


def find_invitation_by_id(pk: int) -> Invitation | None:
    return _find_usable_invitation(pk=pk)


def _find_usable_invitation(**lookup: object) -> Invitation | None:
    """Return the link unless it has expired, or now gives more than its issuer has."""
    unexpired = Invitation.objects.filter(expires_at__gt=timezone.now())
    if _has_owner():
        unexpired = unexpired.filter(is_first_owner=False)
    link = unexpired.filter(**lookup).first()
    if link and link.user and link.reset_by and not link.reset_by.can_reset_password(link.user):
        return None
    return link


def find_sufficient_membership(invitation: Invitation, user: User) -> Member | None:
    """Return `user`'s membership if it already has the role that `invitation` grants."""
    member = user.memberships.filter(project=invitation.project).first()
    return member if member and member.is_at_least(Role(invitation.role)) else None


@transaction.atomic
def accept_invitation(invitation: Invitation, user: User) -> None:
    """Redeem `invitation` for `user`, who lacks its role unless it is a password link.

    Saves `user` too, so that a link used twice at once makes one account.
    """
    deleted_count, _ = Invitation.objects.filter(pk=invitation.pk).delete()
    if not deleted_count:
        raise InputError("This link has been used already.")
    user.is_superuser |= invitation.is_first_owner
    may_be_shared = bool(invitation.reset_by_id or user.password_reset_by_id)
    if invitation.user_id:
        user.password_reset_by_id = invitation.reset_by_id
    user.save()
    if invitation.user_id:
        Invitation.objects.filter(user=user).delete()  # another link could reset the password
        audit.record_account_event(user, user, f"used {invitation.description}")
        if may_be_shared:
            revoke_other_credentials(user, by=user)
        return
    for project in Project.objects.all() if invitation.is_first_owner else [invitation.project]:
        _, is_new = project.members.update_or_create(user=user, defaults={"role": invitation.role})
        verb = "joined as" if is_new else "became"
        audit.record_event(
            project, user, f"{verb} {invitation.role}, with invitation {invitation.pk}"
        )


def revoke_other_credentials(user: User, *, by: User | None) -> None:
    """Leave `user` no credential that an earlier holder of a password link could have added.

    Ingest tokens read nothing, and stay so that a forgotten password doesn't stop live traces.
    """
    for token in user.tokens.exclude(scope=TokenScope.INGEST):
        revoke_token(token, by=by)
    if user.identities.all().delete()[0]:
        audit.record_account_event(user, by, "unlinked single sign-on")
