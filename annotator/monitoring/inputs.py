"""A monitor's inputs: their version, and the episodes that a judge has yet to finish."""

from collections import defaultdict
from collections.abc import Iterator
from typing import NamedTuple

from annotator.core.cache import Dependency, derive_version
from annotator.episodes.summary import compute_digest
from annotator.jobs.models import Job, State
from annotator.monitoring.series import DailySeries
from annotator.projects.models import Project
from annotator.raters.table import RaterTable
from annotator.scoring.judge_requests import RequestPlanner
from annotator.scoring.models import EvaluatorVersion, Judging
from evaluation.evaluators.registry import get_local_evaluators
from evaluation.evaluators.specs import list_kinds
from evaluation.stats.codes import Mask, get_decided_mask

UNFINISHED = (State.QUEUED, State.RUNNING, State.PAUSED, State.FAILED)


class JudgeBacklog(NamedTuple):
    """The episodes that a judge's unfinished jobs have yet to answer."""

    judge_name: str
    pending: Mask
    relevant: Mask  # the pending episodes that the series would count once they are answered


def compute_input_version(project: Project) -> str:
    """Return a digest that changes with the project's episodes, verdicts, labels and suites."""
    scoring_request, *progress = (
        Project.objects.filter(pk=project.pk)
        .values_list("scoring_request", "watermark__episodes_version", "replay__processed_version")
        .get()
    )
    jobs = Job.objects.filter(project=project, state__in=UNFINISHED, judging__isnull=False)
    # During a scoring round its verdicts change constantly, but count only when the round ends.
    derived_kinds = list_kinds(lambda spec: spec.is_derived)
    ignored_kinds = [*derived_kinds, *(get_local_evaluators() if scoring_request else [])]
    versions = EvaluatorVersion.objects.filter(evaluator__project=project)
    dependencies: list[Dependency] = [
        jobs,
        versions.exclude(evaluator__kind__in=ignored_kinds),
        project.studies.all(),
        project.suites.all(),
    ]
    version = derive_version(dependencies, (scoring_request, *progress))
    return compute_digest(repr(version).encode())


def find_judge_backlogs(series: DailySeries) -> Iterator[JudgeBacklog]:
    """Yield a backlog for each judge or cascade that `series` reads and has an unfinished job."""
    table = series.table
    raters = series.measure.raters
    names = [*raters, *_get_filter_raters(series)]
    versions = [version for name in names for version in _expand_members(table, name)]
    judgings = Judging.objects.filter(version__in=versions, job__state__in=UNFINISHED)
    requested_ids: dict[EvaluatorVersion, set[int]] = defaultdict(set)
    for judging in judgings.select_related("version__evaluator"):
        requested_ids[judging.version].update(judging.episodes)
    for version, episode_ids in requested_ids.items():
        pending = table.build_mask(RequestPlanner(version).find_pending(episode_ids)[0])
        relevant = pending & series.scope.mask
        for name in raters:
            if version not in _expand_members(table, name):
                relevant &= get_decided_mask(table.get_column(name))
        yield JudgeBacklog(version.pinned_name, pending, relevant)


def _expand_members(table: RaterTable, name: str) -> Iterator[EvaluatorVersion]:
    """Yield the evaluator version `name`, if there is one, and its members recursively."""
    if version := table.find_version(name):
        yield version
        for member in version.members:
            yield from _expand_members(table, member)


def _get_filter_raters(series: DailySeries) -> Iterator[str]:
    """Yield the names in the series' filter that may refer to an evaluator."""
    for term in series.scope.selection.terms:
        if term.key in ("agree", "differ"):
            yield from (name for pair in term.values for name in pair.split("~"))
        elif term.key == "is" and "disputed" in term.values:
            yield from series.table.evaluators
        elif term.key:
            yield term.key
