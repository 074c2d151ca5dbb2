"""Erase episodes from the backups in the data directory.

A backup keeps its schema, so that the version that wrote it can still restore it. It is therefore
read and modified through the historical models of its applied migrations.
"""

import shutil
from collections.abc import Callable, Collection, Iterator
from compression.zstd import ZstdError
from contextlib import contextmanager, suppress
from functools import cache, lru_cache
from itertools import batched
from pathlib import Path
from typing import Any, NamedTuple
from uuid import uuid4

from django.apps.registry import Apps
from django.db import DatabaseError, connection, transaction
from django.db.migrations import RenameField, RenameModel
from django.db.migrations.loader import MigrationLoader
from django.db.migrations.recorder import MigrationRecorder
from django.db.models import QuerySet

from annotator.core.snapshots import connect_to_backup, create_draft, list_backups
from annotator.modes.erasing import clear_proposal_texts, delete_unassigned_proposals
from annotator.search.engines import get_engine
from annotator.transfer.erase_tuning import erase_tuning_text

BATCH_SIZE = 500
WAITING = "waiting"  # the digest of a received trace that is not an episode yet


class EpisodeIdentity(NamedTuple):
    """Identifies an episode of a project across databases, where primary keys may differ."""

    key: str
    digest: str


class UnreadableBackupError(Exception):
    pass


@contextmanager
def open_backup(path: Path) -> Iterator[Apps]:
    """Send this thread's queries to the backup at `path`, and yield its models."""
    try:
        with connect_to_backup(path):
            yield _build_registry(frozenset(MigrationRecorder(connection).applied_migrations()))
    except (DatabaseError, LookupError, ZstdError) as error:
        raise UnreadableBackupError(f"The backup {path} can't be read: {error}.") from error


@lru_cache(maxsize=4)
def _build_registry(applied_migrations: frozenset[tuple[str, str]]) -> Apps:
    loader = MigrationLoader(None)
    if not applied_migrations or applied_migrations - set(loader.disk_migrations):
        raise LookupError("it is not a backup of this or an earlier version of Dissensus")
    return loader.project_state(sorted(applied_migrations)).apps


def find_project_pk(registry: Apps, project_name: str) -> int | None:
    projects = get_rows(registry, "projects.Project").filter(name=project_name)
    return projects.values_list("pk", flat=True).first()


def load_identities(registry: Apps, project_pk: int | None) -> dict[int, EpisodeIdentity]:
    """Return the identity of each episode of the project by pk, including unpublished ones."""
    episodes = get_rows(registry, "episodes.Episode").filter(project=project_pk)
    rows = episodes.values_list("pk", "key", "digest")
    return {pk: EpisodeIdentity(key, digest) for pk, key, digest in rows}


def get_fragment_rows(registry: Apps, project_pk: int | None) -> QuerySet[Any] | None:
    """Return the project's received trace fragments, or None for a backup that predates them."""
    try:
        return get_rows(registry, "ingest.TraceFragment").filter(project=project_pk)
    except LookupError:
        return None


def find_fragment_ids(
    registry: Apps, project_pk: int | None, identities: Collection[EpisodeIdentity]
) -> list[int]:
    """Return the primary keys of the fragments of the waiting traces among `identities`."""
    rows = get_fragment_rows(registry, project_pk)
    pairs = () if rows is None else rows.values_list("pk", "trace_id")
    return [pk for pk, trace_id in pairs if EpisodeIdentity(trace_id, WAITING) in identities]


def delete_fragments(registry: Apps, ids: Collection[int]) -> None:
    for batch in batched(ids, BATCH_SIZE):
        get_rows(registry, "ingest.TraceFragment").filter(pk__in=batch).delete()


def erase_from_backups(
    project_name: str, identities: Collection[EpisodeIdentity], has_phrase: Callable[[str], bool]
) -> list[str]:
    """Rewrite each backup that holds any of the episodes. Return a warning for each failure."""
    warnings = []
    for path in list_backups():
        try:
            _rewrite_backup(path, project_name, identities, has_phrase)
        except (UnreadableBackupError, OSError) as error:
            reason = error.__cause__ or error
            warnings.append(f"Nothing was erased from {path}: {reason}. Delete that backup.")
    return warnings


def _rewrite_backup(
    path: Path,
    project_name: str,
    identities: Collection[EpisodeIdentity],
    has_phrase: Callable[[str], bool],
) -> None:
    """Atomically replace the backup with a copy that lacks the episodes and their dependents."""
    with open_backup(path) as registry:
        project_pk = find_project_pk(registry, project_name)
        stored = load_identities(registry, project_pk)
        fragment_ids = find_fragment_ids(registry, project_pk, identities)
    ids = [pk for pk, identity in stored.items() if identity in identities]
    if not (ids or fragment_ids):
        return
    with create_draft(path) as draft:
        shutil.copyfile(path, draft)
        with open_backup(draft) as registry, connection.cursor() as cursor:
            with transaction.atomic():
                for batch in batched(ids, BATCH_SIZE):
                    erase_tuning_text(registry, project_pk, batch)
                    _delete_rule_drafts(registry, batch)
                    get_rows(registry, "episodes.Episode").filter(pk__in=batch).delete()
                delete_fragments(registry, fragment_ids)
                _delete_orphans(registry, project_pk)
                with suppress(LookupError):  # a backup that predates the model
                    sources = get_rows(registry, "modes.ModeSource").filter(project=project_pk)
                    delete_unassigned_proposals(sources)
                    clear_proposal_texts(sources, has_phrase)
                _reset_derived_data(registry, project_pk)
            cursor.execute("VACUUM")  # drops the deleted bytes from free pages
        shutil.copystat(path, draft)  # retention scripts go by the modification time


def _delete_rule_drafts(registry: Apps, episode_ids: Collection[int]) -> None:
    with suppress(LookupError):  # a backup that predates the model
        get_rows(registry, "domains.RuleDraft").filter(source_episodes__in=episode_ids).delete()


def _delete_orphans(registry: Apps, project_pk: int | None) -> None:
    episodes = get_rows(registry, "episodes.Episode")
    transcripts = get_rows(registry, "episodes.Transcript")
    references = {
        "episodes.Run": episodes.values("run"),
        "episodes.Import": episodes.values("origin"),
        "episodes.AgentContext": transcripts.values(
            resolve_field_name(transcripts, "agent_context")
        ),
    }
    for model, in_use in references.items():
        get_rows(registry, model).filter(project=project_pk).exclude(pk__in=in_use).delete()
    with suppress(LookupError):  # a backup that predates the model
        get_rows(registry, "episodes.SpanBatch").filter(project=project_pk, episode=None).delete()


def _reset_derived_data(registry: Apps, project_pk: int | None) -> None:
    """Drop the search index and drift state, which a worker rebuilds after a restore."""
    get_engine().clear_index()
    get_rows(registry, "search.IndexProgress").delete()
    get_rows(registry, "schemas.DriftScanState").filter(project=project_pk).delete()
    # A running process may have cached the erased episodes under the old cache versions.
    project = get_rows(registry, "projects.Project").filter(pk=project_pk)
    _renew_uuid(project, "scoring_request")
    _renew_uuid(project, "cache_version")
    for model in ("labeling.Study", "scoring.EvaluatorVersion", "gating.ReplayProgress"):
        _renew_uuid(get_rows(registry, model), "cache_version")


def _renew_uuid(rows: QuerySet[Any], field_name: str) -> None:
    rows.update(**{resolve_field_name(rows, field_name): uuid4()})


def get_rows(registry: Apps, model_label: str) -> QuerySet[Any]:
    """Return all rows of the model `model_label`, which `registry` may have under its old name."""
    try:
        model = registry.get_model(model_label)
    except LookupError:
        model = registry.get_model(_load_previous_names().get(model_label.lower(), model_label))
    rows: QuerySet[Any] = model._base_manager.all()
    return rows


def resolve_field_name(rows: QuerySet[Any], field_name: str) -> str:
    """Return the name that the field `field_name` has in the possibly older schema of `rows`."""
    options = rows.model._meta
    if any(field.name == field_name for field in options.concrete_fields):
        return field_name
    return _load_previous_names()[f"{options.label_lower}.{field_name}"]


@cache
def _load_previous_names() -> dict[str, str]:
    """Map each renamed "app.model" to its old label, and each "app.model.field" to its old name."""
    previous_names = {}
    for (app_label, _), migration in MigrationLoader(None).disk_migrations.items():
        for operation in migration.operations:
            # A SeparateDatabaseAndState operation nests its renames in `state_operations`.
            for change in getattr(operation, "state_operations", [operation]):
                if isinstance(change, RenameModel):
                    new_label = f"{app_label}.{change.new_name.lower()}"
                    previous_names[new_label] = f"{app_label}.{change.old_name}"
                elif isinstance(change, RenameField):
                    new_label = f"{app_label}.{change.model_name.lower()}.{change.new_name}"
                    previous_names[new_label] = change.old_name
    return previous_names
