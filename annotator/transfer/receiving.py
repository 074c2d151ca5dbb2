"""Save a request's body in a temporary directory.

A raw file can hold an API key, so it never goes through the database to a worker. The web process
reads it, and stores only what the readers keep.
"""

from pathlib import Path
from typing import Protocol

import msgspec

from annotator.core.database import defer_maintenance
from evaluation.errors import InputError
from evaluation.readers import limits

CHUNK_BYTES = 1 << 20
MAX_MANIFEST_BYTES = 50 * limits.MB


class RequestBody(Protocol):
    def read(self, size: int, /) -> bytes: ...
    def readline(self, size: int, /) -> bytes: ...


def receive_file(body: RequestBody, size: int, path: Path) -> None:
    limits.check_size("The file", size, limits.MAX_FILE_BYTES)
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        with path.open("xb") as file:
            while size and (chunk := body.read(min(size, CHUNK_BYTES))):
                size -= file.write(chunk)
                defer_maintenance()
    except OSError as error:
        raise InputError(f"The upload can't be kept: {error.strerror or error}.") from error
    if size:
        raise InputError("The upload was cut short.")


def receive_files(body: RequestBody, directory: Path) -> Path:
    """Save the files of one source under `directory`, and return its top-level path.

    `body` is a JSON line of [path, size] pairs, followed by the files' concatenated contents.
    """
    try:
        manifest = msgspec.json.decode(
            body.readline(MAX_MANIFEST_BYTES), type=list[tuple[str, int]]
        )
    except msgspec.DecodeError as error:
        raise InputError("The upload has no list of its files.") from error
    if not 0 < len(manifest) <= limits.MAX_ARCHIVE_FILES or any(size < 0 for _, size in manifest):
        raise InputError(f"An upload holds between 1 and {limits.MAX_ARCHIVE_FILES:,} files.")
    limits.check_size("The upload", sum(size for _, size in manifest), limits.MAX_ARCHIVE_BYTES)
    paths = [_parse_relative_path(name) for name, _ in manifest]
    for path, (_, size) in zip(paths, manifest, strict=True):
        receive_file(body, size, directory / path)
    return directory / paths[0].parts[0]


def _parse_relative_path(name: str) -> Path:
    path = Path(name)
    if not path.parts or path.anchor or ".." in path.parts or "\0" in name:
        raise InputError(f"{name[:80]!r} can't be a file's name.")
    return path
