"""Locate, create and open backup files."""

import shutil
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.utils import load_backend
from django.utils import timezone
from filelock import FileLock

DRAFT_PREFIX = ".draft-"
SQLITE_ENGINE = "django.db.backends.sqlite3"
SQLITE_HEADER = b"SQLite format 3\0"


def get_backup_directory() -> Path:
    directory: Path = settings.DATA_DIR / "backups"
    directory.mkdir(mode=0o700, exist_ok=True)
    return directory


def build_snapshot_path(reason: str) -> Path:
    return get_backup_directory() / f"{timezone.now():%Y-%m-%d-%H%M%S-%f}-{reason}.sqlite3"


def list_backups() -> list[Path]:
    """Return the SQLite files under the backup directory, including renamed ones."""
    paths = sorted(get_backup_directory().rglob("*"))
    return [
        path for path in paths if not path.parent.match(f"{DRAFT_PREFIX}*") and _is_sqlite(path)
    ]


def _is_sqlite(path: Path) -> bool:
    if not path.is_file() or path.is_symlink():
        return False
    try:
        with path.open("rb") as file:
            return file.read(len(SQLITE_HEADER)) == SQLITE_HEADER
    except PermissionError:
        return path.suffix == ".sqlite3"


@contextmanager
def lock_backups() -> Iterator[None]:
    """Serialise backups, restores and erasures, so that no backup copies data being erased.

    Reentrant. The outermost call deletes the drafts of killed processes.
    """
    with FileLock(settings.DATA_DIR / "backups.lock", is_singleton=True) as lock:
        if lock.lock_counter == 1:
            for draft_directory in get_backup_directory().glob(f"{DRAFT_PREFIX}*"):
                shutil.rmtree(draft_directory)
        yield


@contextmanager
def create_draft(path: Path) -> Iterator[Path]:
    """Yield a file with mode 0600, and rename it to `path` if the block succeeds."""
    with lock_backups(), TemporaryDirectory(dir=path.parent, prefix=DRAFT_PREFIX) as directory:
        draft = Path(directory) / path.name
        draft.touch(mode=0o600)
        yield draft
        draft.replace(path)


def snapshot_sqlite(path: Path) -> None:
    """Write a consistent copy of the SQLite database to `path`, without blocking writers."""
    with create_draft(path) as draft, connection.cursor() as cursor:
        cursor.execute("VACUUM INTO %s", [str(draft)])


@contextmanager
def connect_to_backup(path: Path, alias: str = DEFAULT_DB_ALIAS) -> Iterator[None]:
    """Bind `alias` to the SQLite file at `path`, in this thread only.

    With the default alias, every query in the block goes to the file. Data migrations rely on
    this: without it, one that omits `using()` would modify the live database.
    """
    database = {"ENGINE": SQLITE_ENGINE, "NAME": str(path)}
    configuration = connections.configure_settings({DEFAULT_DB_ALIAS: database})[DEFAULT_DB_ALIAS]
    backup_connection = load_backend(SQLITE_ENGINE).DatabaseWrapper(configuration, alias)
    previous_connection = connections[alias] if alias in connections else None
    connections[alias] = backup_connection
    try:
        with closing(backup_connection):
            yield
    finally:
        if previous_connection is None:
            del connections[alias]
        else:
            connections[alias] = previous_connection
