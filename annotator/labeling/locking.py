"""Serialise changes to one study's assignments and labels."""

from collections.abc import Iterator
from contextlib import contextmanager

from django.db import connection

from annotator.core.cache import invalidate_cache
from annotator.core.database import defer_maintenance, write_transaction
from annotator.labeling import sql
from annotator.labeling.models import Study


@contextmanager
def lock_study(study_id: int) -> Iterator[None]:
    """Run the block in a write transaction that locks the study's row.

    Read what the change depends on inside the block. SQLite has one writer, so it needs no row
    lock.
    """
    defer_maintenance()
    with write_transaction():
        if connection.vendor != "sqlite":
            sql.run_query(sql.LOCK_STUDY, id=study_id)
        yield


@contextmanager
def edit_study(study: Study) -> Iterator[None]:
    """Run the block under `lock_study`, and invalidate the values that depend on `study`."""
    with lock_study(study.pk):
        yield
        invalidate_cache(study)
