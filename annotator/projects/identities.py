"""Link a provider's identities to accounts.

An identity is an issuer and a subject. A username or an email address never selects an account:
linking needs a session of the account, or an invitation or password link.
"""

import re
import unicodedata
from itertools import count

from django.conf import settings
from django.db import IntegrityError, transaction

from annotator.core.database import replace_nul
from annotator.projects import audit, invitations
from annotator.projects.models import Identity, Invitation, User
from annotator.projects.oidc import VerifiedIdentity
from annotator.projects.usernames import normalize_username
from evaluation.errors import InputError

MAX_USERNAME_LENGTH = 60


class UnlinkedIdentityError(InputError):
    pass


def find_identity(user: User) -> Identity | None:
    """Return `user`'s identity at the configured provider."""
    provider = settings.OIDC_PROVIDER
    return user.identities.filter(issuer=provider.issuer).first() if provider else None


def get_linked_user(identity: VerifiedIdentity) -> User:
    if user := _find_linked_user(identity):
        return user
    raise UnlinkedIdentityError(
        f"No account is linked to {identity.display_name or 'your identity'}. Ask an owner for an"
        " invitation. If you have a password, sign in with it and link single sign-on in Settings."
    )


@transaction.atomic
def link_identity(user: User, identity: VerifiedIdentity) -> None:
    """Make `identity` the one that `user` has at its issuer. Rejects another account's identity."""
    try:
        user.identities.update_or_create(
            issuer=identity.issuer,
            defaults={
                "subject": identity.subject,
                "display_name": replace_nul(identity.display_name),
            },
        )
    except IntegrityError as error:
        raise InputError(
            f"{identity.display_name or 'This identity'} is linked to another account already."
        ) from error
    audit.record_account_event(user, user, "linked single sign-on")


@transaction.atomic
def unlink_identity(user: User) -> None:
    if not user.has_usable_password():
        raise InputError("Single sign-on can't be unlinked, since this account has no password.")
    if user.identities.all().delete()[0]:
        audit.record_account_event(user, user, "unlinked single sign-on")


@transaction.atomic
def redeem_invitation(invitation: Invitation, identity: VerifiedIdentity) -> User:
    """Redeem an invitation or a password link as `identity`, and return the account."""
    if invitation.user is None and (user := _find_linked_user(identity)):
        if not invitations.find_sufficient_membership(invitation, user):
            invitations.accept_invitation(invitation, user)
        return user
    user = invitation.user or User(username=_choose_username(identity.display_name))
    user.set_unusable_password()  # like a new password, this ends the account's sessions
    invitations.accept_invitation(invitation, user)
    link_identity(user, identity)
    return user


def _find_linked_user(identity: VerifiedIdentity) -> User | None:
    return User.objects.filter(
        identities__issuer=identity.issuer, identities__subject=identity.subject
    ).first()


def _choose_username(display_name: str) -> str:
    """Return an unused username for `display_name`, with a numeric suffix if it is taken."""
    local_part = unicodedata.normalize("NFKC", display_name).partition("@")[0]
    name = re.sub(r"[^\w.+-]+", "-", local_part).strip("-")[:MAX_USERNAME_LENGTH] or "user"
    used_names = set(map(normalize_username, User.objects.values_list("username", flat=True)))
    candidates = (name if number == 1 else f"{name}-{number}" for number in count(1))
    return next(name for name in candidates if normalize_username(name) not in used_names)
