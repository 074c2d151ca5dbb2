"""Report the ledger entries and rules of a draft that match nothing in its runs."""

import random
from collections.abc import Collection, Sequence
from itertools import batched

from annotator.core.formatting import format_quantity
from annotator.domains.preview import MAX_BYTES, MAX_SAMPLE_SIZE, TIMEOUT_SECONDS
from annotator.domains.saving import PackDraft
from annotator.episodes.loading import LOAD_BATCH_SIZE, load_packed
from annotator.episodes.models import Run
from annotator.projects.models import Project
from evaluation.domains.coverage import find_unmatched_until
from evaluation.domains.starter import list_specific_rules
from evaluation.errors import InputError
from evaluation.isolation import run_isolated
from evaluation.packing import PackedEpisode


def describe_unmatched(draft: PackDraft) -> list[str]:
    """Return a heading and a sentence for each unmatched entry or rule; empty if there is none."""
    pack = draft.pack
    episodes = _load_sample(draft) if pack.domain.ledger or list_specific_rules(pack.domain) else []
    if not episodes:
        return []
    try:
        unmatched = run_isolated(find_unmatched_until, episodes, pack.resolved, TIMEOUT_SECONDS)
    except InputError as error:
        return [f"The pack could not be tried on its episodes. {error}"]
    heading = f"Never matched in {format_quantity(unmatched.episode_count, 'episode')}:"
    return [heading, *unmatched.descriptions] if unmatched.descriptions else []


def load_random_sample(
    project: Project, runs: Sequence[Run], excluded_ids: Collection[int] = ()
) -> dict[int, PackedEpisode]:
    """Return current episodes of `runs` by id, in random order and within the preview's limits."""
    current = project.episodes.filter(run__in=runs, superseded_by=None)
    ids = sorted(set(current.values_list("pk", flat=True)).difference(excluded_ids))
    sample = random.Random(0).sample(ids, min(len(ids), MAX_SAMPLE_SIZE))
    episodes: dict[int, PackedEpisode] = {}
    for batch in batched(sample, LOAD_BATCH_SIZE):
        packed = load_packed(batch)
        episodes |= {pk: packed[pk] for pk in batch if pk in packed}
        if sum(len(episode.content) for episode in episodes.values()) > MAX_BYTES:
            break
    return episodes


def _load_sample(draft: PackDraft) -> list[PackedEpisode]:
    runs = [*draft.project.runs.filter(pack__name=draft.name), *draft.runs_to_bind]
    return list(load_random_sample(draft.project, runs).values())
