"""Set up Django and apply pending migrations, before any command runs."""

import gc
import os
import time
from collections.abc import Iterator
from contextlib import closing, contextmanager
from typing import NamedTuple

import django
from django.conf import settings
from django.core.management import call_command
from django.db import DEFAULT_DB_ALIAS, connection, connections
from django.db.migrations.executor import MigrationExecutor
from filelock import FileLock

from annotator.core.snapshots import build_snapshot_path, snapshot_sqlite
from evaluation.errors import InputError

MIGRATION_LOCK_ID = 0xD155E25  # any number that nothing else in the database locks
LOCK_POLL_SECONDS = 0.1


class MigrationCounts(NamedTuple):
    applied: int
    pending: int


def set_up_django() -> None:
    os.environ.setdefault("DJANGO_SETTINGS_MODULE", "annotator.settings")
    # Episodes and columns have no reference cycles, so frequent garbage collection only costs time.
    gc.set_threshold(20_000)
    django.setup()
    gc.freeze()  # modules and models are never garbage, so collections and the exit skip them


def migrate_if_needed() -> None:
    if connection.vendor == "sqlite":
        with FileLock(settings.DATA_DIR / "migrate.lock"):
            _apply_pending_migrations()
    elif count_migrations().pending:
        with _lock_postgresql_migrations():
            _apply_pending_migrations()


def count_migrations() -> MigrationCounts:
    """Count applied and pending migrations. Raises InputError if an applied one is unknown."""
    executor = MigrationExecutor(connections[DEFAULT_DB_ALIAS])
    loader = executor.loader
    if set(loader.applied_migrations) - set(loader.disk_migrations):
        raise InputError("This data was written by a later version of Dissensus. Upgrade first.")
    plan = executor.migration_plan(loader.graph.leaf_nodes())
    return MigrationCounts(len(loader.applied_migrations), len(plan))


def _apply_pending_migrations() -> None:
    applied, pending = count_migrations()
    if pending and applied and connection.vendor == "sqlite":
        snapshot_sqlite(build_snapshot_path("before-upgrade"))
    if pending:
        call_command("migrate", verbosity=0, skip_checks=True)


@contextmanager
def _lock_postgresql_migrations() -> Iterator[None]:
    """Hold a transaction-level advisory lock on a second connection.

    A session-level lock would leak under transaction pooling. Waiters poll, because blocked ones
    could occupy every pooled connection while the holder needs one for the migrations.
    """
    lock_connection = connections.create_connection(DEFAULT_DB_ALIAS)
    with closing(lock_connection):
        lock_connection.set_autocommit(False)
        with lock_connection.cursor() as cursor:
            while True:
                cursor.execute("SELECT pg_try_advisory_xact_lock(%s)", [MIGRATION_LOCK_ID])
                if cursor.fetchone()[0]:
                    break
                lock_connection.rollback()
                time.sleep(LOCK_POLL_SECONDS)
            cursor.execute("SET LOCAL idle_in_transaction_session_timeout = 0")
        try:
            yield
        finally:
            lock_connection.rollback()
