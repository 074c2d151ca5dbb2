"""Back up and restore a whole installation.

A backup is a SQLite file, whichever database it came from. So one from an older version is
upgraded by the ordinary migrations, and restoring it moves an installation between databases.
"""

import shutil
from pathlib import Path
from tempfile import TemporaryDirectory
from uuid import uuid4

from django.apps import apps
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.core.management.color import no_style
from django.db import DEFAULT_DB_ALIAS, DatabaseError, connection, connections, models, transaction

from annotator.core.cache import AppendableModel
from annotator.core.database import insert_rows, read_batches, write_transaction
from annotator.core.snapshots import (
    DRAFT_PREFIX,
    build_snapshot_path,
    connect_to_backup,
    create_draft,
    get_backup_directory,
    lock_backups,
    snapshot_sqlite,
)
from annotator.core.startup import count_migrations
from annotator.episodes.models import Episode
from annotator.jobs.models import Worker
from annotator.projects.models import User
from annotator.search.engines import get_engine
from annotator.search.models import IndexProgress
from evaluation.errors import InputError

BACKUP_ALIAS = "backup"
EXCLUDED_MODELS = (IndexProgress, Session, Worker)


def create_backup(path: Path) -> None:
    if path.exists():
        raise InputError(f"{path} exists already, and a backup never overwrites a file.")
    if connection.vendor == "sqlite":
        snapshot_sqlite(path)
        return
    with create_draft(path) as draft:
        _migrate_backup(draft)
        with (
            connect_to_backup(draft, BACKUP_ALIAS),
            transaction.atomic(),
            transaction.atomic(BACKUP_ALIAS),
            connection.cursor() as cursor,
        ):
            cursor.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ")
            _copy_tables(DEFAULT_DB_ALIAS, BACKUP_ALIAS)


def restore_backup(path: Path, *, replace: bool) -> Path | None:
    """Replace all data with the backup at `path`. Return the backup of the replaced data."""
    in_use = User.objects.exists() or Episode.objects.exists()
    if in_use and not replace:
        raise InputError("This installation has users or episodes. Pass --replace to replace them.")
    with (
        lock_backups(),
        TemporaryDirectory(dir=get_backup_directory(), prefix=DRAFT_PREFIX) as directory,
    ):
        working_copy = shutil.copyfile(path, Path(directory) / "restore.sqlite3")
        if not _is_valid_backup(working_copy):
            raise InputError(
                f"{path} is not a Dissensus backup, or is damaged. Nothing was changed."
            )
        _migrate_backup(working_copy)
        previous_backup = build_snapshot_path("before-restore") if in_use else None
        if previous_backup:
            create_backup(previous_backup)
        with connect_to_backup(working_copy, BACKUP_ALIAS), write_transaction():
            _flush_database()
            _copy_tables(BACKUP_ALIAS, DEFAULT_DB_ALIAS)
            # A running process must not extend the columns that it cached from later data.
            for model in _list_app_models():
                if issubclass(model, AppendableModel):
                    model._default_manager.update(generation=uuid4())
    return previous_backup


def _migrate_backup(path: Path) -> None:
    with connect_to_backup(path):
        count_migrations()  # rejects a backup from a later version
        call_command("migrate", verbosity=0, skip_checks=True)


def _is_valid_backup(path: Path) -> bool:
    try:
        with connect_to_backup(path), connection.cursor() as cursor:
            is_intact = cursor.execute("PRAGMA quick_check").fetchone() == ("ok",)
            return is_intact and Episode._meta.db_table in connection.introspection.table_names()
    except DatabaseError:
        return False


def _list_app_models() -> list[type[models.Model]]:
    all_models = apps.get_models(include_auto_created=True)
    return [model for model in all_models if model._meta.app_config.name.startswith("annotator.")]


def _flush_database() -> None:
    tables = [Session._meta.db_table, *(model._meta.db_table for model in _list_app_models())]
    connection.ops.execute_sql_flush(connection.ops.sql_flush(no_style(), tables))
    get_engine().clear_index()


def _copy_tables(source: str, target: str) -> None:
    """Copy every table. Both databases check foreign keys at commit, so any order works."""
    copied_models = [model for model in _list_app_models() if model not in EXCLUDED_MODELS]
    destination = connections[target]
    for model in copied_models:
        fields = model._meta.concrete_fields
        rows = model._base_manager.using(source)
        for batch in read_batches(rows, *(field.attname for field in fields)):
            db_rows = [
                {
                    str(field.column): field.get_db_prep_save(value, destination)
                    for field, value in zip(fields, row, strict=True)
                }
                for row in batch
            ]
            insert_rows(model, db_rows, using=target)
    with destination.cursor() as cursor:
        for statement in destination.ops.sequence_reset_sql(no_style(), copied_models):
            cursor.execute(statement)
