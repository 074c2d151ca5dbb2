"""Write transactions and bulk queries that don't block annotators' requests."""

import fcntl
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import batched
from typing import Any

import msgspec
from django.conf import settings
from django.db import DEFAULT_DB_ALIAS, connection, connections, models, transaction

BULK_PAUSE_SECONDS = 0.001
IDLE_SECONDS = 0.1
MAX_DEFER_SECONDS = 0.5
MAX_PARAMETERS = 30_000
READ_BATCH_SIZE = 1000

_WRITE_LOCK_PATH = settings.DATA_DIR / "write.lock"
_BUSY_MARKER_PATH = settings.DATA_DIR / "busy"
_last_bulk_commit_time = 0.0


@contextmanager
def write_transaction() -> Iterator[None]:
    """Open a transaction. On SQLite, wait on a file lock, so that it starts without delay.

    SQLite's busy handler backs off for up to 100 ms, and so misses the pauses between a bulk
    writer's transactions.
    """
    if _starts_sqlite_transaction():
        with _WRITE_LOCK_PATH.open("ab", buffering=0) as write_lock:
            fcntl.flock(write_lock, fcntl.LOCK_EX)
            with transaction.atomic():
                yield
    else:
        with transaction.atomic():
            yield


@contextmanager
def bulk_transaction() -> Iterator[None]:
    """Open one of a series of short transactions, after a pause in which a label can be saved.

    On SQLite its commit skips fsync. The next `write_transaction` syncs all earlier commits.
    """
    global _last_bulk_commit_time
    time.sleep(max(_last_bulk_commit_time + BULK_PAUSE_SECONDS - time.monotonic(), 0))
    with _skip_fsync(), write_transaction():
        yield
    _last_bulk_commit_time = time.monotonic()


@contextmanager
def maintenance_transaction() -> Iterator[None]:
    """Open a `bulk_transaction`, first waiting up to MAX_DEFER_SECONDS while `is_busy`."""
    deadline = time.monotonic() + MAX_DEFER_SECONDS
    while is_busy() and time.monotonic() < deadline:
        time.sleep(IDLE_SECONDS / 4)
    with bulk_transaction():
        yield


def defer_maintenance() -> None:
    """Mark the database as busy with labels or an import, so that maintenance waits."""
    with suppress(OSError):
        _BUSY_MARKER_PATH.touch()


def is_busy(within_seconds: float = IDLE_SECONDS) -> bool:
    """Return whether any process called `defer_maintenance` in the last `within_seconds`."""
    return (
        _BUSY_MARKER_PATH.exists()
        and abs(time.time() - _BUSY_MARKER_PATH.stat().st_mtime) < within_seconds
    )


def _starts_sqlite_transaction() -> bool:
    default_connection = connections[DEFAULT_DB_ALIAS]
    return default_connection.vendor == "sqlite" and not default_connection.in_atomic_block


@contextmanager
def _skip_fsync() -> Iterator[None]:
    if not _starts_sqlite_transaction():
        yield
        return
    connection.ensure_connection()
    sqlite = connection.connection
    sqlite.execute("PRAGMA synchronous=NORMAL")
    try:
        yield
    finally:
        if connection.connection is sqlite:  # a new connection starts with the settings' FULL
            sqlite.execute("PRAGMA synchronous=FULL")


def replace_nul(text: str) -> str:
    """Return `text` with each NUL replaced by U+FFFD, since PostgreSQL can't store a NUL."""
    return text.replace("\0", "\N{REPLACEMENT CHARACTER}")


def insert_rows(
    model: type[models.Model],
    rows: Sequence[dict[str, Any]],
    *,
    ignore_conflicts: bool = False,
    using: str = DEFAULT_DB_ALIAS,
    returning: Sequence[str] = (),
) -> list[Any]:
    """Insert `rows`, and return a tuple of the `returning` columns for each, in arbitrary order.

    Several times faster than bulk_create. Keys are column names, and values must be types that the
    database driver accepts.
    """
    if not rows:
        return []
    quote = connection.ops.quote_name
    columns = ", ".join(map(quote, rows[0]))
    placeholders = f"({', '.join(['%s'] * len(rows[0]))})"
    prefix = f"INSERT INTO {quote(model._meta.db_table)} ({columns}) VALUES"
    conflict = "ON CONFLICT DO NOTHING" if ignore_conflicts else ""
    output = f"RETURNING {', '.join(map(quote, returning))}" if returning else ""
    returned_rows = []
    with connections[using].cursor() as cursor:
        # One statement for many rows: executemany would reacquire the GIL after each row.
        for batch in batched(rows, MAX_PARAMETERS // len(rows[0])):
            values = [value for row in batch for value in row.values()]
            cursor.execute(
                f"{prefix} {', '.join([placeholders] * len(batch))} {conflict} {output}", values
            )
            if returning:
                returned_rows += cursor.fetchall()
    return returned_rows


def read_batches(rows: models.QuerySet[Any], *columns: str) -> Iterator[list[tuple[Any, ...]]]:
    """Yield `columns` of `rows` by keyset pagination.

    Unlike `iterator()`, this bounds memory on PostgreSQL, where server-side cursors are disabled.
    """
    ordered_rows = rows.order_by("pk").values_list(*columns, "pk")
    batch = list(ordered_rows[:READ_BATCH_SIZE])
    while batch:
        yield [row[:-1] for row in batch]
        batch = list(ordered_rows.filter(pk__gt=batch[-1][-1])[:READ_BATCH_SIZE])


def filter_after[T: models.QuerySet[Any, Any]](rows: T, last_id: int, field: str = "pk") -> T:
    """Return the `rows` whose `field` is above `last_id`, at a cost that ignores the other rows.

    The upper bound makes SQLite search the range, rather than scan an index of another condition.
    """
    return rows.filter(**{f"{field}__gt": last_id, f"{field}__lt": 2**62}) if last_id else rows


class _JsonArray(models.Aggregate):
    output_field = models.TextField()

    def as_sqlite(self, *args: Any, **extra: Any) -> Any:
        return self.as_sql(*args, function="json_group_array", **extra)

    def as_postgresql(self, *args: Any, **extra: Any) -> Any:
        return self.as_sql(*args, template="json_agg(%(expressions)s)::text", **extra)


def read_columns(rows: models.QuerySet[Any], *columns: Any) -> list[list[Any]]:
    """Return one list for each numeric or text column; several times faster than fetching rows.

    All lists have the same, arbitrary, row order.
    """
    arrays = rows.aggregate(**{f"c{i}": _JsonArray(column) for i, column in enumerate(columns)})
    return [msgspec.json.decode(text or "[]") for text in arrays.values()]
