"""Temporary directories that are deleted even if their process is killed.

An upload or an extracted archive can contain an API key.
"""

import shutil
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryDirectory, gettempdir

from filelock import FileLock

PREFIX, LOCK_NAME, CONTENT_NAME = "dissensus-", "in-use.lock", "files"


class LockedTemporaryDirectory:
    """A temporary directory, locked while in use. The OS unlocks it if the process dies."""

    def __init__(self) -> None:
        delete_abandoned_directories()
        self._directory = TemporaryDirectory(prefix=PREFIX, ignore_cleanup_errors=True)
        self._lock = FileLock(Path(self._directory.name, LOCK_NAME), thread_local=False)
        self._lock.acquire()
        self.path = Path(self._directory.name, CONTENT_NAME)
        self.path.mkdir()  # clean-up finds it only now, when it is locked

    def __enter__(self) -> Path:
        return self.path

    def __exit__(self, *_: object) -> None:
        self._lock.release()
        self._directory.cleanup()


def delete_abandoned_directories() -> None:
    for content_path in Path(gettempdir()).glob(f"{PREFIX}*/{CONTENT_NAME}"):
        # It may be in use, or another process may delete it first.
        with suppress(OSError), FileLock(content_path.parent / LOCK_NAME, blocking=False):
            shutil.rmtree(content_path.parent)
