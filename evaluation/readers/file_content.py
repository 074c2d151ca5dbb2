"""Reads a file's content as decompressed UTF-8. Large content is memory-mapped."""

import codecs
import gzip
import json
import mmap
import os
import tempfile
import zlib
from collections.abc import Iterable, Iterator
from compression import zstd
from functools import partial
from io import Reader
from itertools import chain
from pathlib import Path
from typing import IO

from evaluation.errors import InputError
from evaluation.readers import limits, unsupported_files

Content = bytes | mmap.mmap

CHUNK_BYTES = 1 << 20
MAX_IN_MEMORY_BYTES = 32 * limits.MB
_GZIP_MAGIC, _ZSTD_MAGIC = b"\x1f\x8b", b"\x28\xb5\x2f\xfd"


def read_content(path: Path) -> Content:
    with path.open("rb") as file:
        size = os.fstat(file.fileno()).st_size
        limits.check_size("The file", size, limits.MAX_FILE_BYTES)
        head = file.peek()
        if head.startswith(_GZIP_MAGIC):
            return spool_chunks(_transcode_to_utf8(_decompress_chunks(gzip.GzipFile(fileobj=file))))
        if head.startswith(_ZSTD_MAGIC):
            return spool_chunks(_transcode_to_utf8(_decompress_chunks(zstd.ZstdFile(file))))
        if not size or json.detect_encoding(head) != "utf-8":
            return spool_chunks(_transcode_to_utf8(iter_chunks(file)))
        unsupported_files.require_json(head)
        return file.read() if size <= MAX_IN_MEMORY_BYTES else _map_file(file)


def iter_chunks(file: Reader[bytes]) -> Iterator[bytes]:
    return iter(partial(file.read, CHUNK_BYTES), b"")


def spool_chunks(chunks: Iterable[bytes]) -> Content:
    with tempfile.SpooledTemporaryFile(MAX_IN_MEMORY_BYTES) as spool:
        for chunk in chunks:
            limits.check_size("The unpacked file", spool.tell() + len(chunk), limits.MAX_FILE_BYTES)
            spool.write(chunk)
        size = spool.tell()
        spool.seek(0)
        return spool.read() if size <= MAX_IN_MEMORY_BYTES else _map_file(spool)


def _map_file(file: IO[bytes]) -> mmap.mmap:
    return mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)


def _transcode_to_utf8(chunks: Iterator[bytes]) -> Iterator[bytes]:
    head = next(chunks, b"")
    encoding = json.detect_encoding(head)
    chunks = chain([head.removeprefix(codecs.BOM_UTF8)], chunks)
    if not encoding.startswith("utf-8"):
        chunks = (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
    head = next(chunks, b"")
    unsupported_files.require_json(head)
    return chain([head], chunks)


def _decompress_chunks(file: gzip.GzipFile | zstd.ZstdFile) -> Iterator[bytes]:
    try:
        yield from iter_chunks(file)
    except EOFError:
        raise InputError("The compressed file is cut short.") from None
    except (gzip.BadGzipFile, zlib.error) as error:
        raise InputError(f"The gzip file is damaged: {error}.") from error
    except zstd.ZstdError as error:
        raise InputError(f"The zstd data is damaged: {error}.") from error
