"""Precompute and store the replay of every episode with a write, so that pages don't wait."""

import threading
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from functools import cache
from itertools import batched
from typing import Any, NamedTuple

import msgspec
from django.db.models import F, QuerySet

from annotator.core.cache import invalidate_cache
from annotator.core.database import filter_after, insert_rows, maintenance_transaction
from annotator.episodes.loading import load_packed
from annotator.episodes.models import Episode, Pack
from annotator.gating.models import Replay, ReplayProgress
from annotator.jobs.models import Watermark
from annotator.projects.models import Project
from annotator.scoring.models import Verdict
from evaluation.domains.pack import WriteState
from evaluation.errors import InputError
from evaluation.gates.isolated import ReplayInput, replay_in_warm_pool, replay_isolated
from evaluation.gates.replay import ReplayedWrite
from evaluation.gates.tags import count_tags
from evaluation.stats.codes import ERROR

BATCH_SIZE = 100  # for one transaction
EPISODES_PER_PROCESS = 2000
MAX_ON_DEMAND = 200  # pending episodes that a reader replays itself

# Leaves the warm pool's other process to live gate checks.
_on_demand_lock = threading.Lock()


class ReplayPendingError(InputError):
    """A filter needs the replay of more episodes than a reader replays on demand."""


class _EpisodeRow(NamedTuple):
    pk: int
    key: str
    pack_id: int


def get_current_replays(project: Project) -> QuerySet[Replay]:
    return Replay.objects.filter(episode__project=project, pack=F("episode__run__pack"))


def find_pending_replays(project: Project) -> list[int]:
    packs = project.packs.filter(runs__isnull=False).distinct().in_bulk()

    @cache
    def has_write(pack: int, tools: str) -> bool:
        return pack not in packs or any(map(packs[pack].domain.is_writing_tool, tools.split("\n")))

    progress = ReplayProgress.objects.filter(
        project=project, project_generation=F("project__generation")
    )
    last_id = progress.values_list("last_episode", flat=True).first() or 0
    rows = filter_after(project.episodes.filter(run__pack__isnull=False), last_id)
    fields = rows.values_list("pk", "run__pack", "replay__pack", "tools")
    return sorted(
        pk
        for pk, pack, replayed_pack, tools in fields
        if replayed_pack != pack and has_write(pack, tools)
    )


def load_replay_tags(project: Project, after: int = 0) -> tuple[dict[int, str], int]:
    """Return the tags, as JSON, of replayed episodes above `after`, and how many are pending.

    Under steady traffic the newest episodes are always pending. Up to MAX_ON_DEMAND of them are
    replayed here, without being stored, so that a filter's result is complete.
    """
    pending_ids = [] if is_replay_complete(project) else find_pending_replays(project)
    pending_ids = [pk for pk in pending_ids if pk > after]
    tags = dict(filter_after(get_current_replays(project), after).values_list("pk", "tags"))
    if 0 < len(pending_ids) <= MAX_ON_DEMAND:
        with _on_demand_lock, suppress(InputError):  # after a timeout they are left to the worker
            inputs = dict(_load_replay_inputs(pending_ids))
            replayed = zip(inputs, replay_in_warm_pool(list(inputs.values())), strict=True)
            return tags | {row.pk: _encode_tags(count_tags(writes)) for row, writes in replayed}, 0
    return tags, len(pending_ids)


def replay_episode(episode_id: int) -> list[ReplayedWrite]:
    """Replay one episode without storing it. Raises InputError on a timeout or a crash."""
    inputs = [item for _, item in _load_replay_inputs([episode_id])]
    with _on_demand_lock:
        return next(iter(replay_in_warm_pool(inputs)), [])


def replay_pending(
    project: Project,
    progress: Callable[[int, int], None],
    limit: int | None = None,
    watermark: Watermark | None = None,
) -> None:
    """Replay and store the pending episodes up to `watermark`, by default all.

    Call it after they are scored: the contract verdict tells on which episodes the rules time out.
    """
    watermark = watermark or Watermark.from_last_episode(project)
    generation = Project.objects.values_list("generation", flat=True).get(pk=project.pk)
    replay_progress, _ = ReplayProgress.objects.get_or_create(project=project)
    progress_row = ReplayProgress.objects.filter(project=project)
    pending_ids = [pk for pk in find_pending_replays(project) if pk <= watermark.last_episode]
    for index, batch in enumerate(batched(_replay_episodes(pending_ids[:limit]), BATCH_SIZE)):
        ids = [row.pk for row, _ in batch]
        rows = [
            {"episode_id": row.pk, "pack_id": row.pack_id, "tags": _encode_tags(count_tags(writes))}
            for row, writes in batch
        ]
        with maintenance_transaction():
            progress(index * BATCH_SIZE, len(pending_ids))
            invalidate_cache(replay_progress)
            remaining = set(project.episodes.filter(pk__in=ids).values_list("pk", flat=True))
            Replay.objects.filter(pk__in=ids).delete()
            insert_rows(Replay, [row for row in rows if row["episode_id"] in remaining])
    if limit is None or len(pending_ids) <= limit:
        progress_row.update(
            processed_version=watermark.episodes_version,
            project_generation=generation,
            last_episode=watermark.last_episode,
        )


def is_replay_complete(project: Project) -> bool:
    complete = ReplayProgress.objects.filter(processed_version=F("project__cache_version"))
    return complete.filter(project=project).exists()


def generate_replay_records(ids: Iterable[int]) -> Iterator[dict[str, Any]]:
    """Replay the episodes `ids`, and yield one record for each write call."""
    for row, writes in _replay_episodes(ids):
        for (step, call, state), kind, decision, _ in writes:
            yield {
                "episode": row.key,
                "step": step,
                "tool": call.tool,
                "arguments": call.arguments,
                "committed": state is WriteState.COMMITTED,
                "decision": decision.answer,
                "rule": decision.rule or None,
                "reason": decision.reason,
                "kind": kind,
            }


def _replay_episodes(ids: Iterable[int]) -> Iterator[tuple[_EpisodeRow, list[ReplayedWrite]]]:
    for chunk in batched(ids, EPISODES_PER_PROCESS):
        inputs = {
            row: item
            for batch in batched(chunk, BATCH_SIZE)
            for row, item in _load_replay_inputs(batch)
        }
        yield from zip(inputs, replay_isolated(list(inputs.values())), strict=True)


def _load_replay_inputs(ids: Sequence[int]) -> list[tuple[_EpisodeRow, ReplayInput]]:
    bound = Episode.objects.filter(pk__in=ids, run__pack__isnull=False).order_by("pk")
    rows = list(map(_EpisodeRow._make, bound.values_list("pk", "key", "run__pack")))
    packs = Pack.objects.filter(pk__in={row.pack_id for row in rows})
    domains, packed = dict(packs.values_list("pk", "resolved")), load_packed(ids)
    errors = Verdict.objects.filter(version__evaluator__kind="contract", code=ERROR)
    timed_out = set(errors.filter(episode__in=ids).values_list("episode", flat=True))
    return [
        (row, ReplayInput(packed[row.pk], domains[row.pack_id], row.pk in timed_out))
        for row in rows
        if row.pk in packed
    ]


def _encode_tags(tags: Counter[str]) -> str:
    return msgspec.json.encode(dict(tags), order="sorted").decode()
