"""Store received spans in their run, and bind a run that has no pack yet."""

from collections.abc import Callable, Iterator

from annotator.domains.rescoring import bind_runs, pack_transaction
from annotator.episodes.loading import load_episodes
from annotator.episodes.merging import store_spans
from annotator.episodes.models import Pack, Run
from annotator.episodes.packs import find_matching_pack, get_current_packs
from annotator.projects.models import Project
from annotator.transfer.options import ImportOptions
from annotator.transfer.recorded_scores import ScoreCollector
from evaluation.episode import Episode
from evaluation.readers.spans import Span

SOURCE = "OTLP"
PACK_SAMPLE_SIZE = 100


def store_live_spans(
    project: Project,
    spans: list[Span],
    run_name: str,
    pack_name: str,
    *,
    on_publish: Callable[[], None],
) -> None:
    """Store the conversations of `spans`. `on_publish` runs in the transaction that stores them.

    A run that has a pack keeps it, whatever `pack_name` is, since an owner may have chosen it.
    """
    requested_pack = get_current_packs(project).get(pack_name) if pack_name else None
    run = project.runs.select_related("pack").filter(name=run_name).first()
    scores, episodes = ScoreCollector(project, ImportOptions()), list[Episode]()

    def collect_episodes(assembled: Iterator[Episode]) -> Iterator[Episode]:
        episodes[:] = assembled
        return scores.collect_scores(episodes)

    def publish_scores() -> None:
        scores.store_verdicts()
        on_publish()

    result = store_spans(
        project,
        spans,
        source=SOURCE,
        run_name=run_name,
        pack=run.pack if run else requested_pack,
        transform=collect_episodes,
        on_publish=publish_scores,
    )
    if run and not run.pack and result.added:
        _bind_run(run, requested_pack or _find_newly_matching_pack(run, episodes, result.import_id))


def _find_newly_matching_pack(run: Run, episodes: list[Episode], import_id: int) -> Pack | None:
    """Return the pack that `run` fits only now that it has `episodes`.

    Its first episodes may have called no tool. If they fit a pack, an owner has unbound the run.
    """
    if not find_matching_pack(run.project, episodes):
        return None
    rows = run.episodes.exclude(origin=import_id).exclude(tools="").order_by("pk")
    earlier_ids = rows.values_list("pk", flat=True)[:PACK_SAMPLE_SIZE]
    earlier = [episode for _, episode in load_episodes(earlier_ids)]
    if earlier and find_matching_pack(run.project, earlier):
        return None
    return find_matching_pack(run.project, earlier + episodes)


def _bind_run(run: Run, pack: Pack | None) -> None:
    if pack:
        with pack_transaction(run.project):
            if run.project.runs.filter(pk=run.pk, pack=None).exists():
                bind_runs(run.project, {run: pack})
