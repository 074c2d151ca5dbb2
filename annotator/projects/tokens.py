"""API tokens, whose secrets are shown once and stored only as a hash."""

import hashlib
import secrets

from django.db import transaction

from annotator.projects import audit
from annotator.projects.models import Member, Role, Token, TokenScope, User
from evaluation.errors import InputError

INGEST_ROLE = Role.REVIEWER
UNKNOWN_TOKEN = "This token is unknown or has been revoked."


def hash_secret(secret: str) -> str:
    return hashlib.sha256(secret.encode()).hexdigest()


@transaction.atomic
def issue_token(
    user: User, name: str = "", *, scope: TokenScope = TokenScope.FULL, by: User | None = None
) -> str:
    secret = f"dis_{secrets.token_urlsafe(32)}"
    token = Token.objects.create(user=user, name=name, scope=scope, digest=hash_secret(secret))
    audit.record_account_event(user, by, f"created {_describe_token(token)}")
    return secret


def issue_member_token(
    member: Member, name: str, scope: TokenScope, *, by: User | None = None
) -> str:
    """Return a new token's secret. Raises InputError if `member`'s role can't use `scope`."""
    if scope == TokenScope.INGEST and not member.is_at_least(INGEST_ROLE):
        raise InputError(
            f"Sending traces needs the {INGEST_ROLE} role, and {member.user.username} has the"
            f" {member.role} role."
        )
    return issue_token(member.user, name, scope=scope, by=by)


@transaction.atomic
def revoke_token(token: Token, *, by: User | None) -> None:
    audit.record_account_event(token.user, by, f"revoked {_describe_token(token)}")
    token.delete()


def _describe_token(token: Token) -> str:
    name = f" ({token.name})" if token.name else ""
    kind = "ingest" if token.scope == TokenScope.INGEST else "API"
    return f"{kind} token {token.pk}{name} of {token.user.username}"


def find_token(secret: str) -> Token | None:
    """Return the token with `secret`, unless its user is inactive."""
    tokens = Token.objects.select_related("user")
    return tokens.filter(digest=hash_secret(secret), user__is_active=True).first()
