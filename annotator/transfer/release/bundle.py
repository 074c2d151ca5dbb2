"""A release's files and their checksums, as a directory or a zip file."""

import hashlib
import zipfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from io import BufferedIOBase
from pathlib import Path
from typing import Any, cast

import msgspec

from evaluation.errors import InputError
from evaluation.readers import limits

CHECKSUMS_FILE, HEADER_FILE = "SHA256SUMS", "release.json"
# 2 added withdrawals, and the assignments of labels that don't count. 3 added rounds.
FORMAT_VERSION = 3

BundlePath = Path | zipfile.Path


def write_checksums(directory: Path) -> None:
    """Write the checksum file of `directory`, in the format that `sha256sum --check` reads."""
    files = sorted(path for path in directory.rglob("*") if path.is_file())
    lines = [
        f"{_compute_sha256(path)}  {path.relative_to(directory).as_posix()}\n" for path in files
    ]
    (directory / CHECKSUMS_FILE).write_bytes("".join(lines).encode())


def write_zip(directory: Path, target: Path) -> None:
    with zipfile.ZipFile(target, "x", zipfile.ZIP_DEFLATED, compresslevel=3) as archive:
        for path in sorted(path for path in directory.rglob("*") if path.is_file()):
            archive.write(path, path.relative_to(directory))


def is_release(path: Path) -> bool:
    with suppress(OSError, zipfile.BadZipFile, InputError), _open_root(path):
        return True
    return False


class Bundle:
    """Reads a release's files, after verifying their checksums."""

    def __init__(self, root: BundlePath) -> None:
        self.root = root
        self.checksum = _compute_sha256(root / CHECKSUMS_FILE)
        lines = (root / CHECKSUMS_FILE).read_bytes().decode().splitlines()
        self.files = {name: digest for digest, name in (line.split("  ", 1) for line in lines)}
        for name, digest in self.files.items():
            is_inside = not Path(name).is_absolute() and ".." not in Path(name).parts
            if not is_inside or not (root / name).is_file():
                raise InputError(f"The release lacks its file {name[:80]}.")
            if _compute_sha256(root / name) != digest:
                raise InputError(f"{name} was changed after the release was made.")
        self.header = next(self.read_rows(HEADER_FILE))
        if self.header["format"] not in range(1, FORMAT_VERSION + 1):
            raise InputError("The release was made by a newer version of Dissensus.")

    def read_rows(self, name: str) -> Iterator[dict[str, Any]]:
        if name in self.files:
            with (self.root / name).open("rb") as file:
                yield from (msgspec.json.decode(line, type=dict[str, Any]) for line in file)
        elif name == HEADER_FILE or (self.root / name).exists():
            raise InputError(f"The release has no checksum for {name}.")


@contextmanager
def open_bundle(path: Path) -> Iterator[Bundle]:
    with _open_root(path) as root:
        yield Bundle(root)


@contextmanager
def _open_root(path: Path) -> Iterator[BundlePath]:
    if path.is_dir():
        yield _find_root([path])
        return
    with zipfile.ZipFile(path) as archive:
        size = sum(member.file_size for member in archive.infolist())
        limits.check_size("The unpacked zip file", size, limits.MAX_ARCHIVE_BYTES)
        top = zipfile.Path(archive)
        yield _find_root([top, *top.iterdir()])


def _find_root(candidates: list[BundlePath]) -> BundlePath:
    for directory in candidates:
        if (directory / HEADER_FILE).is_file() and (directory / CHECKSUMS_FILE).is_file():
            return directory
    raise InputError(f"This is not a release: it has no {HEADER_FILE} and {CHECKSUMS_FILE}.")


def _compute_sha256(path: BundlePath) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(cast(BufferedIOBase, file), "sha256").hexdigest()
