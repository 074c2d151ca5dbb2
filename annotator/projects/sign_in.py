"""Sign-in, with a limit on password guesses that doesn't lock the account's owner out.

Attempts on a username are counted per client address and in total. A browser that has signed in
to the account before carries a device cookie, and has a separate count that nobody else can use up.
"""

import secrets
from contextlib import suppress
from datetime import timedelta
from ipaddress import IPv6Address, IPv6Network, ip_address
from typing import Any, cast

from django.conf import settings
from django.contrib.auth.forms import AuthenticationForm
from django.core.exceptions import ValidationError
from django.http import HttpRequest, HttpResponse
from django.urls import reverse
from django.utils import timezone

from annotator.projects.models import SignInAttempt, User
from annotator.projects.tokens import hash_secret
from annotator.projects.usernames import AmbiguousUsernameError, find_user, normalize_username

MAX_ATTEMPTS_PER_CLIENT = 10
MAX_ATTEMPTS_PER_USERNAME = 50
WINDOW_MINUTES = 10
DEVICE_COOKIE_LIFETIME = timedelta(days=365)


class ThrottledSignInForm(AuthenticationForm):
    def clean(self) -> dict[str, Any]:
        request, username = cast(HttpRequest, self.request), self.cleaned_data.get("username", "")
        window_start = timezone.now() - timedelta(minutes=WINDOW_MINUTES)
        SignInAttempt.objects.filter(at__lt=window_start).delete()
        device_id = _get_device_id(request, username)
        # Inserted before it is counted, so that concurrent guesses can't exceed the limit.
        attempt = SignInAttempt.objects.create(
            # Hashed, because people sometimes type their password as their username.
            name_digest=hash_secret(f"{device_id} {normalize_username(username)}"),
            client_digest=hash_secret(device_id or _get_client_network(request)),
        )
        attempts = SignInAttempt.objects.filter(name_digest=attempt.name_digest)
        if (
            attempts.filter(client_digest=attempt.client_digest).count() > MAX_ATTEMPTS_PER_CLIENT
            or attempts.count() > MAX_ATTEMPTS_PER_USERNAME
        ):
            attempt.delete()
            raise ValidationError(f"Too many attempts. Try again in {WINDOW_MINUTES} minutes.")
        cleaned_data = super().clean()
        if self.user_cache:
            attempt.delete()
        return cleaned_data

    def get_invalid_login_error(self) -> ValidationError:
        return ValidationError("Enter a correct username and password.", code="invalid_login")


def set_device_cookie(response: HttpResponse, user: User) -> HttpResponse:
    """Mark the browser as one that `user` signed in with, until their password changes."""
    response.set_signed_cookie(
        _get_cookie_name(user),
        secrets.token_hex(16),
        salt=user.get_session_auth_hash(),
        max_age=DEVICE_COOKIE_LIFETIME,
        path=reverse("sign-in"),
        secure=settings.SESSION_COOKIE_SECURE,
        httponly=True,
        samesite="Lax",
    )
    return response


def _get_cookie_name(user: User) -> str:
    return f"dissensus_device_{user.pk}"


def _get_device_id(request: HttpRequest, username: str) -> str:
    """Return the value of the request's valid device cookie for `username`, or ""."""
    with suppress(AmbiguousUsernameError):
        if user := find_user(username):
            salt = user.get_session_auth_hash()
            return request.get_signed_cookie(_get_cookie_name(user), "", salt) or ""
    return ""


def _get_client_network(request: HttpRequest) -> str:
    """Return the client's IPv4 address or IPv6 /64 network, or "" if it is unknown."""
    address_text = request.META.get("REMOTE_ADDR", "")
    if settings.SECURE_PROXY_SSL_HEADER:
        # Only the last entry is the proxy's; the client can send the earlier ones.
        address_text = request.headers.get("X-Forwarded-For", address_text).rpartition(",")[2]
    try:
        address = ip_address(address_text.strip())
    except ValueError:
        return ""
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or IPv6Network((int(address), 64), strict=False))
    return str(address)
