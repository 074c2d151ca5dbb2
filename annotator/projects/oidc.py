"""The OpenID Connect authorization code flow, with PKCE."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple

from django.conf import settings
from django.http import HttpRequest
from django.urls import reverse
lazy from authlib.common.errors import AuthlibBaseError
lazy from httpx2 import HTTPError
lazy from joserfc.errors import JoseError

from annotator.core.oidc_settings import OidcProvider
from evaluation.errors import InputError
lazy from annotator.projects.oidc_client import get_client

logger = logging.getLogger(__name__)


class Intent(NamedTuple):
    """Why a browser went to the provider. The session keeps it, under the request's `state`."""

    next_url: str = ""
    invitation_id: int | None = None  # redeem this link
    user_id: int | None = None  # link the identity to this signed-in account


class VerifiedIdentity(NamedTuple):
    issuer: str
    subject: str
    display_name: str  # the user may control it, so it must never select an account


class ProviderError(InputError):
    """The provider can't be reached, or its response is invalid."""


def create_authorization_url(request: HttpRequest, intent: Intent) -> str:
    """Return the provider's URL to which to send the browser, and save `intent` in the session."""
    client = get_client(_get_provider())
    with _translate_provider_errors():
        parameters = client.create_authorization_url(_get_redirect_uri())
    url: str = parameters.pop("url")
    state = parameters.pop("state")
    client.framework.set_state_data(request.session, state, parameters | {"intent": intent})
    return url


def verify_callback(request: HttpRequest) -> tuple[VerifiedIdentity, Intent]:
    """Exchange the callback's code for an ID token, and validate it. A `state` works once."""
    provider = _get_provider()
    client = get_client(provider)
    saved = client.framework.get_state_data(request.session, request.GET.get("state"))
    client.framework.clear_state_data(request.session, request.GET.get("state"))
    if saved is None:
        raise InputError(
            "This sign-in has been used already, has expired, or began in another browser or at"
            f" another address than {settings.PUBLIC_URL}."
        )
    if error := request.GET.get("error"):
        raise InputError(f"The identity provider didn't sign you in: {error[:100]}.")
    with _translate_provider_errors():
        token = client.fetch_access_token(
            _get_redirect_uri(),
            grant_type="authorization_code",
            code=request.GET.get("code", ""),
            code_verifier=saved["code_verifier"],
        )
        claims = client.parse_id_token(
            token, saved["nonce"], {"aud": {"essential": True, "value": provider.client_id}}
        )
    if claims is None:
        raise ProviderError("The identity provider's response has no ID token.")
    names = (claims.get(claim) for claim in ("preferred_username", "email", "name"))
    display_name = next((name for name in names if name and isinstance(name, str)), "")
    identity = VerifiedIdentity(provider.issuer, str(claims["sub"]), display_name)
    return identity, Intent(*saved["intent"])


def _get_redirect_uri() -> str:
    return f"{settings.PUBLIC_URL}{reverse('oidc-callback')}"


def _get_provider() -> OidcProvider:
    provider: OidcProvider | None = settings.OIDC_PROVIDER
    if provider is None:
        raise InputError("Single sign-on is not configured on this server.")
    return provider


@contextmanager
def _translate_provider_errors() -> Iterator[None]:
    try:
        yield
    except (AuthlibBaseError, JoseError, HTTPError, ValueError, RuntimeError) as error:
        logger.warning("OpenID Connect failed: %s: %s", type(error).__name__, error)
        raise ProviderError(
            "The identity provider can't be reached, or its response is invalid. The server's log"
            " has the details."
        ) from error
