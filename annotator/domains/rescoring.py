"""Recompute a run's write counts and local verdicts after its pack or schemas change.

The change is one short transaction that inserts a rescore request. The rescoring is pending for as
long as that row exists, so a crash loses nothing.
"""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import batched, groupby

from annotator.core.database import bulk_transaction, write_transaction
from annotator.episodes.loading import load_episodes
from annotator.episodes.models import Episode, Pack, Run
from annotator.episodes.packs import get_current_packs
from annotator.episodes.staging import stage_import
from annotator.episodes.summary import count_writes
from annotator.projects.models import Project
from annotator.schemas.drift import reset_drift_scan
from annotator.scoring.models import RescoreRequest, Verdict
from annotator.scoring.pending import SCORE, has_newer_pack
from annotator.scoring.verdicts import remove_verdicts
from annotator.scoring.versions import list_local_versions
from evaluation.domains.changes import affects_write_counts, get_affected_kinds
from evaluation.evaluators.registry import BUILTIN

RESCORE = "rescore"
BATCH_SIZE = 200

ProgressCallback = Callable[[int, int], None]
_Counts = tuple[tuple[str, int | None], ...]


@contextmanager
def pack_transaction(project: Project) -> Iterator[None]:
    """Open the transaction that serialises changes to packs, bindings and schemas."""
    with write_transaction():
        project.lock_row()
        yield


def bind_runs(project: Project, bindings: Mapping[Run, Pack | None]) -> None:
    """Set each run's pack and request its rescoring. Call inside `pack_transaction`."""
    runs_by_change: dict[tuple[Pack | None, Pack | None], list[Run]] = defaultdict(list)
    for run, pack in bindings.items():
        runs_by_change[run.pack, pack].append(run)
    for (old, new), runs in runs_by_change.items():
        project.runs.filter(pk__in=[run.pk for run in runs]).update(pack=new)
        domains = old.domain if old else None, new.domain if new else None
        request_rescore(
            project, runs, get_affected_kinds(*domains), recount=affects_write_counts(*domains)
        )


def request_rescore(
    project: Project, runs: Iterable[Run], kinds: list[str], *, recount: bool = False
) -> None:
    """Request rescoring of `runs` by the evaluator `kinds`. Call inside `pack_transaction`."""
    if RescoreRequest.objects.bulk_create(
        RescoreRequest(run=run, kinds=kinds, needs_recount=recount) for run in runs
    ):
        # A running batch loses its job and stores nothing. Its episodes become pending again.
        project.jobs.filter(kind=SCORE).delete()
        project.invalidate_episodes()
        if "schema" in kinds:
            reset_drift_scan(project)


def process_rescore_requests(project: Project, progress: ProgressCallback) -> None:
    # An import that began before the change counts writes by the old pack, so it must end first.
    with stage_import(project, "re-scoring"), pack_transaction(project):
        bind_to_newest(project)
        rows = list(RescoreRequest.objects.filter(run__project=project).order_by("pk"))
    for _, group in groupby(rows, key=lambda row: (row.kinds, row.needs_recount)):
        _invalidate_results(project, list(group), progress)


def bind_to_newest(project: Project) -> list[Run]:
    """Bind runs to the newest version of their pack, and return those that changed.

    Call inside `pack_transaction`. A running import may still add a run with the previous version.
    """
    packs = get_current_packs(project)
    runs = list(project.runs.filter(has_newer_pack()).prefetch_related("pack").order_by("name"))
    bind_runs(project, {run: packs[run.domain_name] for run in runs})
    return runs


def _invalidate_results(
    project: Project, rows: list[RescoreRequest], progress: ProgressCallback
) -> None:
    # The inputs of an evaluator that isn't built in are unknown, so it is always affected.
    unaffected = BUILTIN.keys() - set(rows[0].kinds)
    versions = [
        version
        for version in list_local_versions(project)
        if version.evaluator.kind not in unaffected
    ]
    recount = rows[0].needs_recount
    episodes = project.episodes.filter(run__in=[row.run_id for row in rows])
    ids = sorted(episodes.values_list("pk", flat=True)) if versions or recount else []
    for index, batch in enumerate(batched(ids, BATCH_SIZE)):
        counts = _find_changed_counts(batch) if recount else {}
        with bulk_transaction():
            progress(index * BATCH_SIZE, len(ids))
            remove_verdicts(Verdict.objects.filter(version__in=versions, episode__in=batch))
            for values, changed in counts.items():
                Episode.including_hidden.filter(pk__in=changed).update(**dict(values))
    with pack_transaction(project):
        progress(len(ids), len(ids))
        RescoreRequest.objects.filter(pk__in=[row.pk for row in rows]).delete()
        project.invalidate_episodes()


def _find_changed_counts(ids: Sequence[int]) -> dict[_Counts, list[int]]:
    changed: dict[_Counts, list[int]] = {}
    for row, episode in load_episodes(ids):
        counts = tuple(count_writes(episode, row.run.domain).items())
        if any(getattr(row, name) != count for name, count in counts):
            changed.setdefault(counts, []).append(row.pk)
    return changed
