"""Usernames are case-insensitive. Older data can hold two that differ only in case."""

import unicodedata
from collections.abc import Iterable

from annotator.projects.models import User
from evaluation.errors import InputError


class AmbiguousUsernameError(InputError):
    pass


def normalize_username(name: str) -> str:
    """Return the comparison key of `name`. SQLite's own comparison folds only ASCII."""
    return unicodedata.normalize("NFKC", name).casefold()


def match_username(name: str, candidates: Iterable[str]) -> str | None:
    """Return the candidate that equals `name`, else the one that differs only in case.

    Raises AmbiguousUsernameError if several differ only in case and none equals it.
    """
    key = normalize_username(name)
    matches = sorted(candidate for candidate in candidates if normalize_username(candidate) == key)
    if name in matches:
        return name
    if len(matches) > 1:
        raise AmbiguousUsernameError(
            f"The username {name!r} matches {' and '.join(matches)}. Use the exact spelling."
        )
    return matches[0] if matches else None


def find_user(name: str) -> User | None:
    """Return the user that `match_username` selects for `name`, or None."""
    username = match_username(name, User.objects.values_list("username", flat=True))
    return User.objects.filter(username=username).first() if username else None
