"""Reads the members of a zip file, including those that Inspect compresses with zstd."""

import zipfile
import zlib
from collections.abc import Iterator
from compression.zstd import ZstdError, ZstdFile
from contextlib import contextmanager
from copy import copy
from pathlib import Path

from evaluation.errors import InputError
from evaluation.readers import limits
from evaluation.readers.file_content import iter_chunks

_CORRUPTION_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, ZstdError, UnicodeError)
_DATA_SUFFIXES = (".json", ".jsonl", ".ndjson", ".eval", ".gz", ".zst")


def is_archive(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return file.read(4) in (b"PK\x03\x04", b"PK\x05\x06")


class Archive:
    def __init__(self, path: Path) -> None:
        limits.check_size("The file", path.stat().st_size, limits.MAX_FILE_BYTES)
        with _translate_zip_errors():
            self._zip = zipfile.ZipFile(path)
        # A name that was written twice means its last version.
        self._members = {member.filename: member for member in self._zip.infolist()}
        self.names = [name for name in self._members if not name.endswith("/")]
        if len(self.names) > limits.MAX_ARCHIVE_FILES:
            raise InputError(f"The zip file holds more than {limits.MAX_ARCHIVE_FILES:,} files.")
        size = sum(member.file_size for member in self._members.values())
        limits.check_size("The unpacked zip file", size, limits.MAX_ARCHIVE_BYTES)

    def read_chunks(self, name: str) -> Iterator[bytes]:
        member = self._members[name]
        limits.check_size(f"Unpacked, {name}", member.file_size, limits.MAX_FILE_BYTES)
        if member.flag_bits & 1:
            raise InputError("The zip file is protected by a password. Unpack it first.")
        with _translate_zip_errors():
            if member.compress_type == zipfile.ZIP_ZSTANDARD:
                yield from self._read_zstd_member(member)
            elif member.compress_type in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
                with self._zip.open(member) as file:
                    yield from iter_chunks(file)
            else:
                raise NotImplementedError

    def extract_data(self, directory: Path) -> None:
        """Extract the non-hidden data files into `directory`. No member name can escape it."""
        for name in self.names:
            parts = [part for part in name.replace("\\", "/").split("/") if part.strip(".")]
            hidden = any(part.startswith((".", "__MACOSX")) or ":" in part[:2] for part in parts)
            if not hidden and name.lower().endswith(_DATA_SUFFIXES):
                target = directory.joinpath(*parts)
                target.parent.mkdir(parents=True, exist_ok=True)
                with target.open("xb") as file:
                    file.writelines(self.read_chunks(name))

    def _read_zstd_member(self, member: zipfile.ZipInfo) -> Iterator[bytes]:
        """Yield the content of every zstd frame of `member`.

        `zipfile` decompresses only the first, and Inspect starts a new one every 200 MiB.
        """
        frames = copy(member)
        frames.compress_type, frames.file_size = zipfile.ZIP_STORED, member.compress_size
        del frames.CRC  # it is that of the decompressed content
        size = checksum = 0
        with self._zip.open(frames) as file:
            for chunk in iter_chunks(ZstdFile(file)):
                size, checksum = size + len(chunk), zlib.crc32(chunk, checksum)
                if size > member.file_size:
                    raise zipfile.BadZipFile
                yield chunk
        if checksum != member.CRC:
            raise zipfile.BadZipFile


@contextmanager
def _translate_zip_errors() -> Iterator[None]:
    try:
        yield
    except _CORRUPTION_ERRORS as error:
        raise InputError("The zip file is damaged or cut short.") from error
    except NotImplementedError as error:
        raise InputError("The zip file is packed in an unknown way. Unpack it first.") from error
