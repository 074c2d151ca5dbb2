"""What the pages of a judge, its versions and its experiments show."""

from typing import Any

from django.db.models import Count, QuerySet

from annotator.labeling.answers import find_default_study
from annotator.labeling.models import Study
from annotator.labeling.rubrics import get_current_rubric
from annotator.scoring.models import Evaluator, EvaluatorVersion
from annotator.scoring.spending import sum_spend_by_job
from annotator.tuning.differences import compare_specs
from annotator.tuning.models import Experiment
from annotator.tuning.results import find_looks, load_result
from evaluation.tuning.splits import Split

RECENT_EXPERIMENT_COUNT = 5


def query_experiments() -> QuerySet[Experiment]:
    related = ("study", "job", "baseline__evaluator__project", "draft__evaluator")
    return Experiment.objects.select_related(*related).order_by("-pk")


def build_start_context(version: EvaluatorVersion) -> dict[str, Any]:
    """Return the choices of the form that aligns or scores `version`."""
    project = version.evaluator.project
    studies = list(project.studies.filter(is_holdout=False).order_by("-pk"))
    default = find_default_study(project) if len(studies) > 1 else None
    has_axis = version.spec.get("axis") or not studies
    return {
        "studies": sorted(
            studies, key=lambda study: (study != default, study.kind == Study.Kind.CALIBRATION)
        ),
        "axes": [] if has_axis else get_current_rubric(project).axis_keys,
    }


def build_judge_context(evaluator: Evaluator, current: EvaluatorVersion) -> dict[str, Any]:
    experiments = query_experiments().filter(baseline__evaluator=evaluator)
    return build_start_context(current) | {"experiments": experiments[:RECENT_EXPERIMENT_COUNT]}


def build_version_context(version: EvaluatorVersion) -> dict[str, Any]:
    """Return the version with its newest result, compared with the current or previous version."""
    evaluator = version.evaluator
    current = evaluator.get_current_version()
    experiments = list(query_experiments().filter(draft=version))
    finished = [entry for entry in experiments if entry.compared_at]
    shown = min(finished, key=lambda entry: entry.split != Split.HOLDOUT, default=None)
    base = current
    if version == current:
        earlier = evaluator.versions.filter(pk__lt=version.pk, is_draft=False).order_by("pk")
        base = shown.baseline if shown else earlier.last() or version
    return (build_start_context(version) if version.is_draft else {}) | {
        "evaluator": evaluator,
        "version": version,
        "current": current,
        "base": base,
        "differences": compare_specs(base, version),
        "result": shown and load_result(shown),
        "experiments": experiments,
    }


def build_experiment_context(experiment: Experiment) -> dict[str, Any]:
    job, draft = experiment.job, experiment.draft
    holdout_ids = experiment.rows.filter(split=Split.HOLDOUT).values_list("episode", flat=True)
    counts = experiment.rows.values_list("split").annotate(
        Count("pk"), Count("task", distinct=True)
    )
    return {
        "experiment": experiment,
        "evaluator": experiment.baseline.evaluator,
        "version": draft,
        "base": experiment.baseline,
        "current": experiment.baseline.evaluator.get_current_version(),
        "jobs": [(job, sum_spend_by_job([job.pk]).get(job.pk))] if job else [],
        "result": load_result(experiment),
        "differences": draft and compare_specs(experiment.baseline, draft),
        "split_counts": sorted(counts, key=lambda row: list(Split).index(row[0])),
        "looks": find_looks(holdout_ids),
    }
