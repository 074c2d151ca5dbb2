"""Split a study's labels for an experiment, and start it."""

from dataclasses import dataclass
from typing import cast

import numpy as np

from annotator.core.database import write_transaction
from annotator.episodes.models import Episode
from annotator.jobs.models import Job
from annotator.labeling.answers import find_default_study, find_study
from annotator.labeling.models import Study
from annotator.projects.models import Project, User
from annotator.raters.frames import StudyFrame
from annotator.raters.holdout import find_holdout, find_previewed, find_split
from annotator.raters.table import HUMAN, RaterTable
from annotator.scoring.models import EvaluatorVersion, SplitAssignment
from annotator.scoring.paid_jobs import (
    RESUMABLE_STATES,
    cancel_job,
    create_paid_job,
    validate_budget,
)
from annotator.tuning.models import EXPERIMENT, Experiment, ExperimentRow
from evaluation.errors import InputError
from evaluation.evaluators.specs import JudgeSpec
from evaluation.stats.codes import FAIL, PASS, get_decided_mask
from evaluation.tuning.comparison import Labels
from evaluation.tuning.splits import Split, assign_splits, require_enough_labels

DEFAULT_AXIS = "task"


@dataclass(frozen=True)
class ExperimentPlan:
    baseline: EvaluatorVersion
    draft: EvaluatorVersion | None  # None: an alignment, which writes one
    study: Study
    axis: str
    split: Split  # on which the two versions are compared
    labels: Labels
    task_splits: dict[int, Split]

    @property
    def title(self) -> str:
        if self.draft is None:
            return f"Alignment of {self.baseline.pinned_name} with {self.study.name}"
        return (
            f"Scoring of {self.draft.pinned_name} on the {self.split} labels of {self.study.name}"
        )

    def list_episode_ids(self, split: Split) -> list[int]:
        pairs = zip(self.labels.episode_ids.tolist(), self.labels.tasks.tolist(), strict=True)
        return [pk for pk, task in pairs if self.task_splits[task] == split]

    def count_episodes(self) -> dict[str, int]:
        return {split.value: len(self.list_episode_ids(split)) for split in Split}


def get_judge_spec(version: EvaluatorVersion) -> JudgeSpec:
    if not version.typed_spec.is_judge:
        raise InputError(f"{version.evaluator.name} is not a judge that runs here.")
    return cast(JudgeSpec, version.typed_spec)


def plan_experiment(
    version: EvaluatorVersion, study_name: str = "", axis: str = "", split: str = ""
) -> ExperimentPlan:
    """Return the plan to align `version`, or with `split` to score it against the current version.

    It stores nothing. Raises TooFewLabelsError if the plan needs a holdout and has too few labels.
    """
    project, spec = version.evaluator.project, get_judge_spec(version)
    if spec.axis and axis and axis != spec.axis:
        raise InputError(f"axis is {axis}, but {version.pinned_name} is asked about {spec.axis}.")
    axis, study = axis or spec.axis or DEFAULT_AXIS, _find_tunable_study(project, study_name)
    baseline, draft = (_get_baseline(version), version) if split else (version, None)
    table = RaterTable(project, study)
    labels = _load_labels(table, axis)
    failed_tasks, passed_tasks = (
        set(labels.tasks[labels.human == code].tolist()) for code in (FAIL, PASS)
    )
    has_failure = {task: task in failed_tasks for task in failed_tasks | passed_tasks}
    task_splits = assign_splits(has_failure, _load_assigned_splits(table))
    compared_split = Split(split or Split.HOLDOUT)
    if compared_split is Split.HOLDOUT:
        require_enough_labels(
            task_splits, failed_task_count=len(failed_tasks), passed_task_count=len(passed_tasks)
        )
    elif compared_split not in task_splits.values():
        raise InputError(f"{study.name} has no human pass or fail on {axis} in the {split} split.")
    return ExperimentPlan(baseline, draft, study, axis, compared_split, labels, task_splits)


def _find_tunable_study(project: Project, name: str) -> Study:
    study = find_study(project, name) if name else find_default_study(project)
    if study is None:
        raise InputError("No study has labels yet. Draw one and label it, or import labels.")
    if study.is_holdout:
        raise InputError(f"{study.name} is a holdout study, so its labels can't tune a judge.")
    return study


def _get_baseline(draft: EvaluatorVersion) -> EvaluatorVersion:
    if not draft.is_draft:
        raise InputError(f"{draft.pinned_name} is not a draft. Save the change as a draft first.")
    baseline = draft.evaluator.get_current_version()
    if (provider := get_judge_spec(baseline).provider) != get_judge_spec(draft).provider:
        raise InputError(
            f"{baseline.pinned_name} has the provider {provider}, and one job can't call two. Run"
            f" {draft.pinned_name} with `dissensus evaluate`, and compare the versions."
        )
    return baseline


def _load_labels(table: RaterTable, axis: str) -> Labels:
    """Return the human passes and fails that count, except on the tasks of a holdout study."""
    human = table.get_column(f"{HUMAN}.{axis}")
    weights = StudyFrame(table).compute_weights()
    weights = np.ones(len(table)) if weights is None else weights
    is_usable = get_decided_mask(human) & (weights > 0) & ~find_holdout(table)
    return Labels(table.ids, table.facts.task, human, weights).select_rows(is_usable)


def _load_assigned_splits(table: RaterTable) -> dict[int, Split]:
    """Return the split of each task that has one. A new task in a preview is for tuning."""
    masks = [(Split.TUNING, find_previewed(table))]
    # If tasks were merged since, the later split in this order wins.
    masks += [(split, find_split(table, split)) for split in reversed(Split)]
    return {task: split for split, mask in masks for task in table.facts.task[mask].tolist()}


def start_experiment(
    version: EvaluatorVersion,
    user: User | None,
    *,
    study_name: str = "",
    axis: str = "",
    split: str = "",
    budget_usd: float | None = None,
) -> Job:
    """Store the split and queue the job. The arguments are those of `plan_experiment`."""
    project = version.evaluator.project
    with write_transaction():
        project.lock_row()  # so that two experiments can't assign a task differently
        plan = plan_experiment(version, study_name, axis, split)
        active_jobs = Job.objects.filter_active().filter(
            experiment__baseline__evaluator=version.evaluator
        )
        if active := active_jobs.first():
            raise InputError(f"{active.title} is under way. Wait for it, or cancel it.")
        spec = get_judge_spec(version)
        validate_budget(get_judge_spec(plan.baseline), budget_usd)
        job = create_paid_job(
            project, user, spec, kind=EXPERIMENT, title=plan.title, budget_usd=budget_usd
        )
        _cancel_superseded_jobs(plan)
        experiment = Experiment.objects.create(
            study=plan.study,
            axis=plan.axis,
            baseline=plan.baseline,
            draft=plan.draft,
            is_alignment=plan.draft is None,
            split=plan.split,
            job=job,
        )
        _store_rows(experiment, plan)
    return job


def _cancel_superseded_jobs(plan: ExperimentPlan) -> None:
    """Cancel the stopped jobs that `plan` continues. Resumed, they would repeat its requests."""
    experiments = plan.study.experiments.filter(
        baseline=plan.baseline, axis=plan.axis, split=plan.split, is_alignment=plan.draft is None
    )
    if plan.draft:
        experiments = experiments.filter(draft=plan.draft)
    for job in Job.objects.filter(experiment__in=experiments, state__in=RESUMABLE_STATES):
        cancel_job(job)


def _store_rows(experiment: Experiment, plan: ExperimentPlan) -> None:
    labels = plan.labels
    existing_ids = Episode.objects.only("pk").in_bulk(labels.episode_ids.tolist())
    columns = (labels.episode_ids, labels.tasks, labels.human, labels.weights)
    rows = ExperimentRow.objects.bulk_create(
        ExperimentRow(
            experiment=experiment,
            episode_id=pk,
            task=task,
            split=plan.task_splits[task],
            human=human,
            weight=weight,
        )
        for pk, task, human, weight in zip(*(column.tolist() for column in columns), strict=True)
        if pk in existing_ids
    )
    SplitAssignment.objects.bulk_create(
        (SplitAssignment(episode_id=row.episode_id, split=row.split) for row in rows),
        ignore_conflicts=True,
    )
