"""Add episodes to the search index, and remove them."""

from collections.abc import Callable, Iterable, Sequence
from itertools import batched

from django.db.models import F

from annotator.core.database import maintenance_transaction
from annotator.episodes.loading import load_packed
from annotator.episodes.models import Episode
from annotator.jobs.models import Watermark
from annotator.projects.models import Project
from annotator.search.engines import get_engine
from annotator.search.models import IndexProgress
from annotator.search.tokenizer import tokenize_episode

BATCH_SIZE = 30


def extend_index(
    project: Project, progress: Callable[[int], None], watermark: Watermark | None = None
) -> None:
    """Index the episodes up to `watermark`, by default all."""
    watermark = watermark or Watermark.from_last_episode(project)
    last_id = IndexProgress.objects.get_or_create(project=project)[0].last_episode
    progress_rows = IndexProgress.objects.filter(project=project)
    pending = project.episodes.filter(pk__gt=last_id, pk__lte=watermark.last_episode)
    ids = sorted(pending.values_list("pk", flat=True))
    for batch_index, batch in enumerate(batched(ids, BATCH_SIZE)):
        entries = _build_entries(batch)
        with maintenance_transaction():
            progress(batch_index * BATCH_SIZE)
            if not progress_rows.filter(last_episode=last_id).update(last_episode=batch[-1]):
                return  # another worker has the same job
            remaining = Episode.objects.filter(pk__in=list(entries)).values_list("pk", flat=True)
            get_engine().add_entries({pk: entries[pk] for pk in sorted(remaining)})
        last_id = batch[-1]
    progress_rows.update(processed_version=watermark.episodes_version)


def remove_from_index(ids: Iterable[int]) -> None:
    """Remove episodes from the index. Call it in the deleting transaction, before the delete.

    Their words stay on disk until the engine's `purge_deleted`.
    """
    for batch in batched(map(int, ids), BATCH_SIZE):
        indexed = Episode.objects.filter(pk__in=batch, pk__lte=F("project__index__last_episode"))
        get_engine().remove_entries(_build_entries(list(indexed.values_list("pk", flat=True))))


def _build_entries(ids: Sequence[int]) -> dict[int, str]:
    packed = load_packed(ids)
    return {
        pk: get_engine().build_entry(tokenize_episode(packed[pk].unpack_episode()))
        for pk in sorted(packed)
    }
