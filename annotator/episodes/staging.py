"""Atomic imports that don't hold a long database lock.

An import's rows are written unpublished, in short transactions, and published by one update.
A project has one such import at a time. A small import takes one transaction, and doesn't wait.
"""

import threading
import time
from collections.abc import Collection, Iterator, Mapping
from contextlib import closing, contextmanager, suppress
from itertools import batched

from django.db import DatabaseError, IntegrityError, connection
from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Now

from annotator.core.database import (
    bulk_transaction,
    defer_maintenance,
    replace_nul,
    write_transaction,
)
from annotator.episodes.models import AgentContext, Episode, Import, Transcript
from annotator.jobs.models import LEASE_DURATION
from annotator.projects.models import Project
from evaluation.errors import InputError

IMPORT_LEASE = 2 * LEASE_DURATION
ERASURE_SOURCE = "erasure"


@contextmanager
def stage_import(
    project: Project, source: str, reader_version: int | None = None
) -> Iterator[Import]:
    """Yield a new Import, after waiting for the project's other imports.

    On exit, it is deleted with its rows unless it was published.
    """
    staged = _create_import(project, source, reader_version)
    stop_event = threading.Event()
    threading.Thread(target=_renew_lease_until, args=(stop_event, staged), daemon=True).start()
    try:
        yield staged
    finally:
        stop_event.set()
        if not staged.is_published and Import.objects.filter(pk=staged.pk, is_published=False):
            _delete_import(staged)


def create_inline_import(
    project: Project,
    source: str,
    keys: Collection[str],
    conversations: Collection[str],
    reader_version: int | None,
) -> Import | None:
    """Return a published Import, whose episodes the current transaction must write.

    Returns None if they have to wait: for an erasure, or for a staged import that has one of their
    `keys` or `conversations` and may yet be rolled back.
    """
    project.lock_row()
    if staged := project.imports.filter(is_published=False).first():
        rows = Episode.including_hidden.filter(project=project).values_list("origin", flat=True)
        overlapping = (rows.filter(key__in=keys), rows.filter(conversation__in=conversations))
        if staged.source == ERASURE_SOURCE or any(staged.pk in ids for ids in overlapping):
            return None
    return project.imports.create(
        source=replace_nul(source),
        is_published=True,
        lease_expires_at=Now(),
        reader_version=reader_version,
    )


def _renew_lease_until(stop_event: threading.Event, staged: Import) -> None:
    """Renew the lease until `stop_event`: a large file's next episode can take minutes to read."""
    while not stop_event.wait(IMPORT_LEASE.total_seconds() / 4):
        with suppress(DatabaseError, InputError), closing(connection), write_transaction():
            renew_import_lease(staged)


def renew_import_lease(staged: Import, **changes: bool) -> None:
    """Extend the lease of `staged`. Call it in each transaction that writes to the import."""
    staged.project.lock_row()  # so that a project's episodes commit in primary key order
    if not Import.objects.filter(pk=staged.pk, source=staged.source).update(
        lease_expires_at=Now() + IMPORT_LEASE, **changes
    ):
        raise InputError(
            f"The import of {staged.source} was rolled back: its lease expired after"
            f" {IMPORT_LEASE.total_seconds():g} s. Nothing was stored; try again."
        )


def publish_import(staged: Import, superseded: Mapping[int, int]) -> None:
    """Make the episodes of `staged` visible, and mark `superseded`. Call it in a transaction."""
    if not staged.is_published:
        renew_import_lease(staged, is_published=True)
    mark_superseded(superseded)
    if staged.is_published:  # an inline import, which no other episode has overtaken
        staged.project.record_appended_episodes()
    else:
        staged.project.invalidate_episodes()


def mark_superseded(successors: Mapping[int, int]) -> None:
    for superseded_id, successor_id in successors.items():
        Episode.objects.filter(pk=superseded_id).update(superseded_by=successor_id)


def find_abandoned_imports() -> QuerySet[Import]:
    return Import.objects.filter(is_published=False, lease_expires_at__lt=Now())


def delete_abandoned_imports() -> None:
    abandoned = find_abandoned_imports()
    for staged in abandoned:
        # Clearing the source makes the next lease renewal fail, if the importer is only slow.
        if abandoned.filter(pk=staged.pk).update(source=""):
            _delete_import(staged)


def _create_import(project: Project, source: str, reader_version: int | None) -> Import:
    while True:
        try:
            defer_maintenance()
            with bulk_transaction():
                project.lock_row()
                return project.imports.create(
                    source=replace_nul(source),
                    lease_expires_at=Now() + IMPORT_LEASE,
                    reader_version=reader_version,
                )
        except IntegrityError:
            delete_abandoned_imports()
            time.sleep(0.1)


def _delete_import(staged: Import) -> None:
    hidden = Episode.including_hidden.filter(origin=staged.pk)
    ids = list(hidden.values_list("pk", flat=True))
    for batch in batched(ids, 200):
        with bulk_transaction():
            hidden.filter(pk__in=batch).delete()
    with write_transaction():
        if Import.objects.filter(pk=staged.pk).delete()[0] and ids:
            delete_unused_rows(staged.project)
            staged.project.request_scoring()  # its hidden episodes held the watermark back


def delete_unused_rows(project: Project) -> None:
    """Delete the runs and agent contexts of `project` that no episode refers to."""
    project.lock_row()
    project.runs.exclude(Exists(Episode.including_hidden.filter(run=OuterRef("pk")))).delete()
    contexts = AgentContext.objects.filter(project=project)
    contexts.exclude(Exists(Transcript.objects.filter(agent_context=OuterRef("pk")))).delete()
