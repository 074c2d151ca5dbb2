"""The OpenID Connect provider that the environment configures."""

import os
import re
from dataclasses import dataclass, field

from evaluation.errors import InputError

ISSUER, CLIENT_ID, CLIENT_SECRET = (
    f"DISSENSUS_OIDC_{name}" for name in ("ISSUER", "CLIENT_ID", "CLIENT_SECRET")
)
_ISSUER_URL = re.compile(
    r"(https://[^\s/?#@]+|http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?)(/[^\s?#]*)?"
)


@dataclass(frozen=True)
class OidcProvider:
    issuer: str
    client_id: str
    client_secret: str = field(default="", repr=False)  # empty for a public client


def read_oidc_provider() -> OidcProvider | None:
    """Return the provider, or None if no variable is set. Raises InputError for a partial one."""
    values = {name: os.environ.get(name, "").strip() for name in (ISSUER, CLIENT_ID, CLIENT_SECRET)}
    if not any(values.values()):
        return None
    if missing := [name for name in (ISSUER, CLIENT_ID) if not values[name]]:
        raise InputError(f"Single sign-on also needs {' and '.join(missing)}.")
    if not _ISSUER_URL.fullmatch(issuer := values[ISSUER]) or "/.well-known/" in issuer:
        raise InputError(
            f"{ISSUER} must look like https://host[/path], without /.well-known/. Only a loopback"
            f" address may use http: {issuer}"
        )
    return OidcProvider(*values.values())
