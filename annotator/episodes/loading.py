"""Load complete episodes from the database."""

from collections.abc import Iterable, Iterator, Sequence
from itertools import batched

from annotator.episodes.models import AgentContext, Episode, Run, Transcript
from evaluation import episode as core
from evaluation.packing import PackedEpisode

LOAD_BATCH_SIZE = 500


def load_episode(row: Episode) -> core.Episode:
    return load_packed([row.pk])[row.pk].unpack_episode()


def load_episodes(ids: Iterable[int]) -> Iterator[tuple[Episode, core.Episode]]:
    """Yield (row, episode) in the order of `ids`, loading in batches with each run and pack."""
    runs: dict[int, Run] = {}
    for batch in batched(map(int, ids), LOAD_BATCH_SIZE):
        rows = Episode.objects.in_bulk(batch)
        new_runs = {row.run_id for row in rows.values()} - runs.keys()
        runs |= Run.objects.prefetch_related("pack").in_bulk(new_runs)
        packed = load_packed(batch)
        for pk in batch:
            if pk in rows and pk in packed:
                rows[pk].run = runs[rows[pk].run_id]
                yield rows[pk], packed[pk].unpack_episode()


def load_packed(ids: Sequence[int]) -> dict[int, PackedEpisode]:
    rows = Transcript.objects.filter(pk__in=ids).values_list("pk", "content", "agent_context")
    context_rows = AgentContext.objects.filter(pk__in={context_id for _, _, context_id in rows})
    contexts = {pk: bytes(content) for pk, content in context_rows.values_list("pk", "content")}
    return {
        pk: PackedEpisode(bytes(content), contexts[context_id]) for pk, content, context_id in rows
    }
