"""Score a batch of episodes with the local evaluators."""

from collections.abc import Callable
from itertools import batched
from typing import NamedTuple

from annotator.core.database import maintenance_transaction
from annotator.episodes.loading import load_packed
from annotator.projects.models import Project
from annotator.schemas.versions import apply_saved_tools
from annotator.scoring.members import find_underived_episodes, list_hybrids
from annotator.scoring.models import EvaluatorVersion, Verdict
from annotator.scoring.rerouting import reroute_outdated
from annotator.scoring.verdicts import NewVerdict, derive_hybrids, store_verdicts
from annotator.scoring.versions import list_local_versions
from evaluation.isolation import ScoringRequest, score_isolated

EPISODES_PER_WRITE = 50


class _PendingEpisode(NamedTuple):
    episode_id: int
    pack_id: int | None
    versions: list[EvaluatorVersion]


def score_batch(project: Project, ids: list[int], on_progress: Callable[[int], None]) -> None:
    _run_local_evaluators(project, ids, on_progress)
    if hybrids := list_hybrids(project.pk):
        for batch in batched(ids, EPISODES_PER_WRITE):
            episodes = project.episodes.filter(pk__in=batch)
            if pending_ids := {
                pk for hybrid in hybrids for pk in find_underived_episodes(hybrid, episodes)
            }:
                with maintenance_transaction():
                    derive_hybrids(hybrids, pending_ids)
    reroute_outdated(project, ids)


def _run_local_evaluators(
    project: Project, ids: list[int], on_progress: Callable[[int], None]
) -> None:
    pending = _find_pending(project, ids)
    packed = apply_saved_tools(project, load_packed([item.episode_id for item in pending]))
    pending = [item for item in pending if item.episode_id in packed]
    domains: dict[int | None, str] = dict(project.packs.values_list("pk", "resolved"))
    work = [
        ScoringRequest(
            packed[pk], domains.get(pack_id), [version.evaluator.kind for version in versions]
        )
        for pk, pack_id, versions in pending
    ]
    done_count = 0
    for scored in batched(zip(pending, score_isolated(work), strict=True), EPISODES_PER_WRITE):
        done_count += len(scored)
        with maintenance_transaction():
            on_progress(done_count)
            # An episode may have been erased, or its pack edited, while it was being scored.
            pack_ids = _get_pack_ids(project, [item.episode_id for item, _ in scored])
            store_verdicts(
                [
                    NewVerdict(version.pk, item.episode_id, verdict)
                    for item, verdicts in scored
                    if (item.episode_id, item.pack_id) in pack_ids.items()
                    for version, verdict in zip(item.versions, verdicts, strict=True)
                ]
            )


def _find_pending(project: Project, ids: list[int]) -> list[_PendingEpisode]:
    versions = list_local_versions(project)
    stored = set(Verdict.objects.filter(episode__in=ids).values_list("episode", "version"))
    pending = [
        _PendingEpisode(
            pk, pack_id, [version for version in versions if (pk, version.pk) not in stored]
        )
        for pk, pack_id in _get_pack_ids(project, ids).items()
    ]
    return [item for item in pending if item.versions]


def _get_pack_ids(project: Project, ids: list[int]) -> dict[int, int | None]:
    return dict(project.episodes.filter(pk__in=ids).values_list("pk", "run__pack"))
