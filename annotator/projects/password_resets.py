"""Password links that an owner issues. Whoever holds one can take the account."""

from django.db import transaction

from annotator.projects import invitations
from annotator.projects.models import Member, Role, User
from evaluation.errors import InputError


@transaction.atomic
def create_reset_link(member: Member, *, by: User) -> str:
    """Return a link that sets `member`'s password, and revoke owners' earlier ones."""
    user = member.user
    if user == by:
        raise InputError("To change your own password, use the button at the top of Settings.")
    if not by.can_reset_password(user):
        raise InputError(
            f"You can't reset the password of {user.username}, who has access to projects that you"
            " don't own. Ask whoever runs the server to run: dissensus user add"
            f" {user.username} --role {member.role} --project {member.project.name}"
        )
    invitations.revoke_invitations(user.invitation_set.exclude(reset_by=None), by=by)
    return invitations.create_invitation(member.project, Role(member.role), user=user, by=by)
