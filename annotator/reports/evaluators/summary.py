"""An evaluator's verdict counts, spend, recent jobs and spec."""

from typing import NamedTuple

import numpy as np
import yaml
from django.db.models import Q

from annotator.core.cache import get_or_compute
from annotator.jobs.models import Job, State
from annotator.projects.models import Project
from annotator.raters.selection import select_episodes
from annotator.raters.syntax import format_term, join_filters
from annotator.reports.common.scope import OUTCOME_NAMES, EpisodeCount, Scope
from annotator.scoring.judging import JUDGING
from annotator.scoring.models import Evaluator, EvaluatorVersion
from annotator.scoring.spending import SpendSummary, sum_spend_by_job
from annotator.scoring.training import TRAINING
from evaluation.evaluators.judge.state import BLIND_SPOT
from evaluation.stats.codes import ERROR

RECENT_JOB_COUNT = 3


class EvaluatorSummary(NamedTuple):
    version: EvaluatorVersion
    summary: str
    counts: dict[str, EpisodeCount]  # by outcome, and "none"
    rated: int
    spent: SpendSummary | None
    failed_repeat_count: int  # in episodes whose other repeats gave a verdict


def summarise_evaluator(
    scope: Scope, version: EvaluatorVersion, spent: dict[str, SpendSummary]
) -> EvaluatorSummary:
    name = scope.get_filter_key(scope.get_short_name(version.pinned_name))
    column = scope.get_column(name)
    counts = {
        outcome: scope.count(column == code, format_term(name, outcome))
        for code, outcome in OUTCOME_NAMES.items()
    }
    rated_count = len(column) - counts["none"].n
    own_spend = spent.get(version.evaluator.name)
    return EvaluatorSummary(
        version,
        version.typed_spec.summary,
        counts,
        rated_count,
        own_spend,
        _count_failed_repeats(scope, version),
    )


def _count_failed_repeats(scope: Scope, version: EvaluatorVersion) -> int:
    """Return the number of error verdicts in `scope` that another repeat's answer outranks."""
    table = scope.table
    if not version.typed_spec.is_model_based:
        return 0
    errors = version.verdicts.filter(code=ERROR).values_list("episode", flat=True)
    episode_ids = get_or_compute(
        ("errors", version.pk), lambda: np.fromiter(errors, np.int64), depends_on=[version]
    )
    has_answer = scope.mask & (table.get_column(version.pinned_name) != ERROR)
    return int(has_answer[table.locate_ids(episode_ids)[0]].sum())


def format_spec(version: EvaluatorVersion) -> str:
    fields = {key: value for key, value in version.spec.items() if value is not None}
    return yaml.safe_dump(fields, allow_unicode=True, sort_keys=False, default_flow_style=None)


def count_blind_spots(scope: Scope, version: EvaluatorVersion) -> EpisodeCount | None:
    """Return the count of unreviewed blind spots, or None if no state-aware judge is involved."""
    judge = scope.get_version(version.typed_spec.judge_name or version.pinned_name)
    if not judge.typed_spec.is_state_aware:
        return None
    queue = join_filters(
        format_term(version.evaluator.name, BLIND_SPOT), format_term("is", "reviewed", negated=True)
    )
    return scope.count(select_episodes(scope.project, queue).mask & scope.mask, queue)


def list_recent_jobs(
    project: Project, evaluator: Evaluator | None = None
) -> list[tuple[Job, SpendSummary | None]]:
    """Return the unfinished and the newest judging and training jobs, each with its spend."""
    jobs = project.jobs.filter(kind__in=[JUDGING, TRAINING])
    if evaluator:
        versions = list(evaluator.versions.values_list("pk", flat=True))
        jobs = jobs.filter(Q(judging__version__in=versions) | Q(params__version__in=versions))
    latest = jobs.order_by("-pk").values("pk")[:RECENT_JOB_COUNT]
    shown = jobs.filter(Q(pk__in=latest) | Q(state__in=[State.QUEUED, State.RUNNING, State.PAUSED]))
    recent_jobs = list(
        shown.select_related("judging").defer("params", "judging__episodes").order_by("-pk")
    )
    spent = sum_spend_by_job([job.pk for job in recent_jobs])
    return [(job, spent.get(job.pk)) for job in recent_jobs]
