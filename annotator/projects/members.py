"""Add, remove and change the role of a project's members."""

from django.contrib.auth import SESSION_KEY
from django.contrib.sessions.models import Session
from django.core.exceptions import ValidationError
from django.db import transaction
from django.db.models import Q

from annotator.projects import audit, invitations
from annotator.projects.models import Member, Project, Role, User
from annotator.projects.tokens import revoke_token
from annotator.projects.usernames import find_user
from evaluation.errors import InputError


def find_member(project: Project, name: str) -> Member:
    members = project.members.select_related("user")
    if (user := find_user(name)) and (member := members.filter(user=user).first()):
        return member
    raise InputError(f"{name} is not a member of the project {project.name}.")


@transaction.atomic
def add_member(project: Project, name: str, role: Role) -> Member:
    user = find_user(name) or _create_user(name)
    member, is_new = project.members.get_or_create(user=user, defaults={"role": role})
    if is_new:
        audit.record_event(project, None, f"added {user.username} as {role}")
        _end_reset_holders_access(user)
    elif member.role != role:
        change_role(member, role, by=None)
    return member


@transaction.atomic
def change_role(member: Member, role: Role, *, by: User | None) -> int:
    """Give `member` the `role`. Return the number of invitations that this revoked."""
    is_demotion = member.role != role and member.is_at_least(role)
    revoked_count = _revoke_privileges(member, by) if is_demotion else 0
    member.role = role
    member.save()
    audit.record_event(member.project, by, f"made {member.user.username} {role}")
    return revoked_count


@transaction.atomic
def remove_member(member: Member, *, by: User | None) -> int:
    """End `member`'s access to the project, and return the number of revoked invitations.

    Their labels stay. Every request checks membership, so tokens and sessions end only with the
    last membership.
    """
    revoked_count = _revoke_privileges(member, by)
    user, project = member.user, member.project
    invitations.revoke_invitations(project.invitations.filter(user=user), by=by)
    if not user.memberships.exclude(project=project).exists():
        for token in user.tokens.all():
            revoke_token(token, by=by)
        for session in Session.objects.iterator():
            if session.get_decoded().get(SESSION_KEY) == str(user.pk):
                session.delete()
    member.delete()
    audit.record_event(project, by, f"removed {user.username}")
    return revoked_count


def _end_reset_holders_access(user: User) -> None:
    """Revoke `user`'s credentials if an owner who may hold them would now reach another project."""
    if user.password_reset_by and not user.password_reset_by.can_reset_password(user):
        action = (
            f"revoked the password of {user.username}, reset by {user.password_reset_by.username}"
        )
        audit.record_account_event(user, None, action)
        invitations.revoke_other_credentials(user, by=None)
        user.set_unusable_password()
        user.password_reset_by = None
        user.save()


def _create_user(name: str) -> User:
    try:
        User(username=name).clean_fields(exclude=["password"])
    except ValidationError as error:
        raise InputError(f"{name!r} can't be a user name. {' '.join(error.messages)}") from error
    return User.objects.create_user(name)


def _revoke_privileges(member: Member, by: User | None) -> int:
    """Revoke the open invitations, and return their number. Rejects the project's last owner.

    `member` may hold any of the links, and could regain access with one, even under a new username.
    """
    owners = list(member.project.members.select_for_update().filter(role=Role.OWNER))
    if owners == [member]:
        raise InputError("A project needs an owner. Make someone else an owner first.")
    may_hold = Q(user=None) | Q(reset_by=member.user)
    open_invitations = list(invitations.get_open_invitations(member.project).filter(may_hold))
    for invitation in open_invitations:
        invitations.revoke_invitation(invitation, by=by)
    return len(open_invitations)
