"""Validate `REDIS_URL`, and make certificate verification the default for TLS."""

import os
from pathlib import Path
from urllib.parse import parse_qsl, urlencode, urlsplit

from evaluation.errors import InputError

VERIFICATION_MODES = ("required", "optional", "none")
FILE_PARAMETERS = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


def get_redis_url() -> str | None:
    """Return `REDIS_URL`, with `ssl_cert_reqs=required` added to a `rediss://` URL that omits it.

    Kombu's default is to verify nothing.
    """
    url = os.environ.get("REDIS_URL", "").strip()
    if not url.lower().startswith("rediss://"):
        return url or None
    parts = urlsplit(url)
    parameters = {"ssl_cert_reqs": "required"} | dict(parse_qsl(parts.query))
    mode = parameters["ssl_cert_reqs"].lower().removeprefix("cert_")
    if mode not in VERIFICATION_MODES:
        raise InputError(
            f"REDIS_URL has ssl_cert_reqs={parameters['ssl_cert_reqs']}."
            f" Expected one of: {', '.join(VERIFICATION_MODES)}."
        )
    for name in FILE_PARAMETERS:
        if name in parameters and not Path(parameters[name]).is_file():
            raise InputError(f"REDIS_URL has {name}={parameters[name]}, which is not a file.")
    return parts._replace(query=urlencode(parameters | {"ssl_cert_reqs": mode})).geturl()
