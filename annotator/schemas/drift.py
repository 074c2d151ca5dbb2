"""Scan imported episodes for drift, and keep each drift open until an owner acknowledges it."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from datetime import datetime
from itertools import batched, groupby
from typing import Any, NamedTuple
from uuid import uuid4

import msgspec
from django.db.models import QuerySet
from django.db.models.functions import Now

from annotator.core.database import replace_nul, write_transaction
from annotator.episodes.loading import LOAD_BATCH_SIZE, load_packed
from annotator.episodes.models import Run
from annotator.episodes.packs import get_current_packs, list_pack_ancestry
from annotator.episodes.summary import compute_digest
from annotator.jobs.models import Watermark
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.schemas.models import Drift, DriftScanState
from annotator.schemas.versions import apply_saved_tools
from evaluation.schemas import drift as detector


class _NewEpisode(NamedTuple):
    pk: int
    run: Run
    history_key: str
    origin: int
    started_at: datetime | None
    imported_at: datetime


class _History(msgspec.Struct):
    """Drift state that ignores episodes from before the newest import began or the last drift."""

    since: datetime | None = None
    origin: int = 0
    state: dict[str, Any] = {}

    def accept_episode(self, episode: _NewEpisode) -> bool:
        if episode.started_at and self.since and episode.started_at < self.since:
            return False
        if episode.origin != self.origin:
            self.origin = episode.origin
            self.advance_cutoff(episode.started_at, episode.imported_at)
        return True

    def advance_cutoff(self, timestamp: datetime | None, limit: datetime) -> None:
        if timestamp and timestamp <= limit:  # one wrong clock must not make all the rest old
            self.since = max(timestamp, self.since or timestamp)


def get_open_drifts(project: Project) -> QuerySet[Drift]:
    """Return the drifts that no owner has acknowledged, oldest first."""
    drifts = project.drifts.filter(acknowledged_at=None)
    return drifts.select_related("episode__run").order_by("pk")


def acknowledge_drift(drift: Drift, by: User | None) -> None:
    with write_transaction():
        if get_open_drifts(drift.project).filter(pk=drift.pk).update(acknowledged_at=Now()):
            audit.record_event(drift.project, by, f"acknowledged drift in {drift.tool}")


def reset_drift_scan(project: Project) -> None:
    """Restart the scan. Call in the transaction that changes episodes' schemas or domain."""
    DriftScanState.objects.filter(project=project).update(
        last_episode=0, histories=b"{}", processed_version=None, lock_version=uuid4()
    )


def scan_new_episodes(
    project: Project,
    progress: Callable[[int], None] = lambda _: None,
    watermark: Watermark | None = None,
) -> None:
    """Scan the episodes up to `watermark`, by default all, for drift."""
    scan_state = DriftScanState.objects.get_or_create(project=project)[0]
    watermark = watermark or Watermark.from_last_episode(project)
    last_id = max(watermark.last_episode, scan_state.last_episode)
    histories = defaultdict(
        _History, msgspec.json.decode(scan_state.histories, type=dict[str, _History])
    )
    drifts: list[Drift] = []
    for index, batch in enumerate(
        batched(_load_new_episodes(project, scan_state.last_episode, last_id), LOAD_BATCH_SIZE)
    ):
        progress(index * LOAD_BATCH_SIZE)
        drifts += _scan_batch(project, batch, histories)
    content = msgspec.json.encode(histories)
    with write_transaction():
        unchanged = DriftScanState.objects.filter(
            project=project, lock_version=scan_state.lock_version
        )
        if unchanged.update(
            last_episode=last_id,
            histories=content,
            processed_version=watermark.episodes_version,
            lock_version=uuid4(),
        ):
            _store_drifts(project, drifts, is_full_scan=not scan_state.last_episode)


def _load_new_episodes(project: Project, after_id: int, last_id: int) -> Iterator[_NewEpisode]:
    """Yield the episodes with ids in (`after_id`, `last_id`], by import and then by start time.

    Episodes with no start time can't be ordered among the others, so they have a separate history.
    """
    episodes = project.episodes.filter(pk__gt=after_id, pk__lte=last_id, superseded_by=None)
    ordered = episodes.order_by("origin", "started_at", "pk")
    rows = list(ordered.values_list("pk", "run", "origin", "started_at", "origin__created_at"))
    runs, packs = project.runs.prefetch_related("pack").in_bulk(), get_current_packs(project)
    # A changed policy extends the old pack and has the same tools, so it shares their history.
    domains = {
        pk: [r.domain_name, *list_pack_ancestry(packs, r.domain_name)][-1] for pk, r in runs.items()
    }
    for pk, run, origin, started_at, imported_at in rows:
        if run in runs:
            history_key = f"{'timed' if started_at else 'untimed'} {domains[run]}"
            yield _NewEpisode(pk, runs[run], history_key, origin, started_at, imported_at)


def _scan_batch(
    project: Project, batch: Sequence[_NewEpisode], histories: dict[str, _History]
) -> Iterator[Drift]:
    packed = apply_saved_tools(project, load_packed([row.pk for row in batch]))
    for (_, run, name), group in groupby(batch, lambda row: (row.origin, row.run, row.history_key)):
        history = histories[name]
        accepted = [row for row in group if row.pk in packed and history.accept_episode(row)]
        episodes = (packed[row.pk].unpack_episode() for row in accepted)
        history.state, drifts = detector.watch_drift(history.state, episodes, run.domain)
        for drift in drifts:
            first = project.episodes.filter(key=drift.episode).first()
            history.advance_cutoff(first.started_at if first else None, accepted[-1].imported_at)
            yield _build_drift_row(
                project, drift, first.pk if first else None, fallback_id=accepted[-1].pk
            )


def _build_drift_row(
    project: Project, drift: detector.Drift, first_id: int | None, fallback_id: int
) -> Drift:
    """Build the row for `drift`, using `fallback_id` if its first episode has been erased."""
    return Drift(
        project=project,
        key=compute_digest(msgspec.json.encode([drift.tool, drift.episode, drift.differences])),
        tool=replace_nul(drift.tool),
        episode_id=first_id or fallback_id,
        step=drift.step if first_id else 0,
        differences=[replace_nul(text) for text in drift.differences],
        breaks_schema=drift.breaks_schema,
    )


def _store_drifts(project: Project, drifts: list[Drift], *, is_full_scan: bool) -> None:
    if is_full_scan:  # a schema saved since may have explained a drift away
        get_open_drifts(project).exclude(key__in=[drift.key for drift in drifts]).delete()
    existing = project.episodes.in_bulk({drift.episode_id for drift in drifts})
    Drift.objects.bulk_create(
        [drift for drift in drifts if drift.episode_id in existing], ignore_conflicts=True
    )
