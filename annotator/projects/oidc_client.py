"""Authlib's OpenID Connect client, on httpx2.

Its Django client needs `requests`, which Django REST framework would then import at every start.
"""

from functools import cache

from authlib.integrations.base_client import BaseApp, FrameworkIntegration, OAuth2Mixin, OpenIDMixin
from authlib.integrations.httpx_client import OAuth2Client
from httpx2 import Response

from annotator.core.oidc_settings import OidcProvider

TIMEOUT_SECONDS = 10


class OidcClient(OAuth2Mixin[Response], OpenIDMixin, BaseApp[Response]):
    client_cls = OAuth2Client


@cache  # the client keeps the provider's discovery document and keys
def get_client(provider: OidcProvider) -> OidcClient:
    return OidcClient(
        FrameworkIntegration("oidc"),
        issuer=provider.issuer,
        server_metadata_url=f"{provider.issuer.rstrip('/')}/.well-known/openid-configuration",
        client_id=provider.client_id,
        client_secret=provider.client_secret or None,
        client_kwargs={
            "scope": "openid profile email",
            "code_challenge_method": "S256",
            "timeout": TIMEOUT_SECONDS,
        },
    )
