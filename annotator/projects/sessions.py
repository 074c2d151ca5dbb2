"""The authentication backend, which ignores the case of a username.

Each session stores the dotted path of `UserBackend`, so moving or renaming it signs everyone out.
"""

from contextlib import suppress
from typing import Any

from django.contrib.auth.backends import ModelBackend
from django.http import HttpRequest

from annotator.projects.models import User
from annotator.projects.usernames import AmbiguousUsernameError, find_user


class UserBackend(ModelBackend):
    def authenticate(
        self,
        request: HttpRequest | None,
        username: str | None = None,
        password: str | None = None,
        **kwargs: Any,
    ) -> User | None:
        with suppress(AmbiguousUsernameError):
            if user := find_user(username or ""):
                username = user.username
        return super().authenticate(request, username, password, **kwargs)
