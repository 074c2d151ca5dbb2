"""The data directory, which holds an installation's database and secret key."""

import os
import re
import secrets
from pathlib import Path
from tempfile import TemporaryFile

from filelock import FileLock
from platformdirs import user_data_path

from evaluation.errors import InputError

SERVED_URL_FILENAME = "served_at"


def ensure_data_directory() -> Path:
    """Return the data directory, creating it if needed. Raises InputError if it isn't writable."""
    directory = Path(os.environ.get("DISSENSUS_DATA") or user_data_path("dissensus"))
    directory = directory.expanduser().resolve()
    try:
        directory.mkdir(mode=0o700, parents=True, exist_ok=True)
        TemporaryFile(dir=directory).close()
    except OSError as error:
        raise InputError(
            f"Can't write to the data directory {directory}: {error.strerror}."
            " Set DISSENSUS_DATA to another."
        ) from error
    return directory


def get_public_url(data_directory: Path) -> str:
    """Return the server's URL: `DISSENSUS_URL`, else the address that `serve` last listened on."""
    url_path = data_directory / SERVED_URL_FILENAME
    url = os.environ.get("DISSENSUS_URL") or (url_path.exists() and url_path.read_text())
    url = (url or "http://127.0.0.1:8000").strip().rstrip("/")
    if not re.fullmatch(r"https?://[^\s/?#@]+", url):
        raise InputError(f"DISSENSUS_URL must look like https://host[:port], with no path: {url}")
    return url


def get_or_create_secret_key(data_directory: Path) -> str:
    path = data_directory / "secret_key"
    with FileLock(data_directory / "secret_key.lock"):
        path.touch(mode=0o600)
        if not path.read_text():
            path.write_text(secrets.token_urlsafe(50))
        return path.read_text()
