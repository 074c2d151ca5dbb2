"""Delete episodes with their labels, verdicts and notes, as for a customer's erasure request."""

from collections.abc import Sequence
from itertools import batched

from django.apps import apps
from django.db import connection
from django.db.models import QuerySet

from annotator.core.cache import invalidate_cache
from annotator.core.database import bulk_transaction, write_transaction
from annotator.core.snapshots import lock_backups
from annotator.domains.models import RuleDraft
from annotator.episodes.models import Episode
from annotator.episodes.span_batches import get_unassembled_batches
from annotator.episodes.staging import ERASURE_SOURCE, delete_unused_rows, stage_import
from annotator.labeling.models import Study
from annotator.modes.erasing import clear_proposal_texts, delete_unassigned_proposals
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.schemas.drift import reset_drift_scan
from annotator.scoring.models import Verdict
from annotator.scoring.verdicts import remove_verdicts
from annotator.search.engines import get_engine
from annotator.search.index import remove_from_index
from annotator.search.models import IndexProgress
from annotator.transfer.erase_backups import delete_fragments, erase_from_backups, find_fragment_ids
from annotator.transfer.erase_plan import ErasurePlan, plan_erasure
from annotator.transfer.erase_tuning import erase_tuning_text
from annotator.transfer.erase_waiting import find_later_versions
from annotator.transfer.mentions import find_configuration_mentions

__all__ = ["apply_erasure", "find_unfinished_erasures", "finish_erasure", "plan_erasure"]

EPISODES_PER_TRANSACTION = 100
WAL_NOT_CLEARED = (
    "A long read kept SQLite from clearing its log, which holds erased bytes until Dissensus stops"
    " or erases again."
)


def apply_erasure(project: Project, user: User | None, erasure: ErasurePlan) -> list[str]:
    """Delete the listed episodes from the backups and the database. Return warnings.

    Uses many short transactions, so that labelling continues. After an interruption each episode
    is whole or deleted, and the same filter erases the rest: hence the backups come first.
    """
    # The import lease keeps an import from depending on a run or an episode being deleted.
    with stage_import(project, ERASURE_SOURCE), lock_backups():
        with write_transaction():
            # The filter may name the customer, so the record leaves it out.
            audit.record_event(project, user, f"erased {erasure}")
        identities = {row.identity for row in erasure.episodes}
        warnings = erase_from_backups(project.name, identities, erasure.has_phrase)
        changed_judges: list[str] = []
        try:
            with write_transaction():
                delete_fragments(apps, find_fragment_ids(apps, project.pk, identities))
                clear_proposal_texts(project.mode_sources.all(), erasure.has_phrase)
            trace_ids = [row.identity.key for row in erasure.episodes if row.is_waiting]
            later_ids = find_later_versions(project, erasure.ids, trace_ids, erasure.last_episode)
            for batch in batched([*erasure.ids, *later_ids], EPISODES_PER_TRANSACTION):
                with bulk_transaction():
                    changed_judges += erase_tuning_text(apps, project.pk, batch)
                    _delete_episodes(project, batch)
        finally:
            if not _delete_orphans(project):
                warnings.append(WAL_NOT_CLEARED)
    if changed_judges:
        names = ", ".join(dict.fromkeys(changed_judges))
        warnings.append(f"Examples or guidelines from these episodes were removed from: {names}.")
    if locations := find_configuration_mentions(project, erasure.phrases):
        warnings.append(f"The text also occurs outside episodes, in: {', '.join(locations)}.")
    return warnings


def find_unfinished_erasures() -> QuerySet[Project]:
    return Project.objects.filter(has_unfinished_erasure=True)


def finish_erasure(project: Project) -> None:
    """Delete the orphaned data of an interrupted erasure, if `project` has one."""
    if find_unfinished_erasures().contains(project):
        with stage_import(project, ERASURE_SOURCE):
            _delete_orphans(project)


def _delete_orphans(project: Project) -> bool:
    get_engine().purge_deleted()
    with write_transaction():
        # No filter can select spans without an episode, and they may name the same customer.
        get_unassembled_batches(project).delete()
        delete_unused_rows(project)
        delete_unassigned_proposals(project.mode_sources.all())
        _delete_empty_imports(project)
        project.invalidate_episodes()
    is_wal_empty = _truncate_wal()
    Project.objects.filter(pk=project.pk).update(has_unfinished_erasure=False)
    return is_wal_empty


def _delete_episodes(project: Project, ids: Sequence[int]) -> None:
    # The row lock keeps the indexer from adding these episodes' words meanwhile.
    IndexProgress.objects.select_for_update().get_or_create(project=project)
    remove_from_index(ids)
    for study in Study.objects.filter(items__episode__in=ids).distinct().order_by("pk"):
        invalidate_cache(study)
    remove_verdicts(Verdict.objects.filter(episode__in=ids))
    RuleDraft.objects.filter(source_episodes__in=ids).delete()
    Episode.including_hidden.filter(pk__in=ids).only("pk").delete()
    # The drift scan's state holds values from the episodes, so it is rebuilt.
    reset_drift_scan(project)
    project.invalidate_episodes()
    Project.objects.filter(pk=project.pk).update(has_unfinished_erasure=True)


def _delete_empty_imports(project: Project) -> None:
    in_use = project.episodes.values("origin")
    project.imports.filter(is_published=True).exclude(pk__in=in_use).delete()


def _truncate_wal() -> bool:
    """Truncate SQLite's write-ahead log. Return False if a reader prevented it.

    secure_delete has zeroed the pages, but the log holds their earlier copies.
    """
    if connection.vendor != "sqlite" or connection.in_atomic_block:
        return True
    with connection.cursor() as cursor:
        is_busy, *_ = cursor.execute("PRAGMA wal_checkpoint(TRUNCATE)").fetchone()
    return not is_busy
