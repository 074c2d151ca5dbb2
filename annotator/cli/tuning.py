"""The commands `evaluator align` and `evaluator score`."""

from typing import Annotated

import typer

from annotator.cli.context import DEFAULT_PROJECT, open_project, print_message
from annotator.cli.options import AssumeYes, ProjectName
lazy from annotator.cli.waiting import confirm_spending, run_paid_job
lazy from annotator.scoring.paid_jobs import validate_budget
lazy from annotator.scoring.versions import find_version
lazy from annotator.tuning.differences import compare_specs, format_differences
lazy from annotator.tuning.forecast import forecast_experiment
lazy from annotator.tuning.page_context import query_experiments
lazy from annotator.tuning.planning import (
    ExperimentPlan,
    get_judge_spec,
    plan_experiment,
    start_experiment,
)
lazy from annotator.tuning.results import format_result, load_result

commands = typer.Typer()

StudyName = Annotated[str, typer.Option("--study", metavar="NAME", help="Whose labels.")]
AxisKey = Annotated[
    str, typer.Option("--axis", metavar="KEY", help="For a judge with no axis. Default: task.")
]
BudgetUsd = Annotated[float | None, typer.Option("--budget", min=0, metavar="USD")]
EstimateOnly = Annotated[bool, typer.Option("--estimate", help="Only say what it would cost.")]


@commands.command()
def align(
    name: str,
    study: StudyName = "",
    axis: AxisKey = "",
    budget: BudgetUsd = None,
    estimate: EstimateOnly = False,
    assume_yes: AssumeYes = False,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Draft guidelines for a judge from its disagreements, and test them on holdout labels."""
    db_project = open_project(project)

    plan = plan_experiment(find_version(db_project, name), study, axis)
    _run_plan(plan, budget, estimate=estimate, assume_yes=assume_yes)


@commands.command()
def score(
    name: Annotated[str, typer.Argument(metavar="NAME@VERSION")],
    study: StudyName = "",
    axis: AxisKey = "",
    holdout: Annotated[
        bool, typer.Option("--holdout", help="Test it on the holdout, which counts as a look.")
    ] = False,
    budget: BudgetUsd = None,
    estimate: EstimateOnly = False,
    assume_yes: AssumeYes = False,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Compare a judge's draft with its current version, on all tuning labels."""
    db_project = open_project(project)

    split = "holdout" if holdout else "tuning"
    plan = plan_experiment(find_version(db_project, name), study, axis, split)
    _run_plan(plan, budget, estimate=estimate, assume_yes=assume_yes)


def _run_plan(
    plan: ExperimentPlan, budget: float | None, *, estimate: bool, assume_yes: bool
) -> None:
    version, forecast = plan.draft or plan.baseline, forecast_experiment(plan)
    if estimate:
        typer.echo(forecast)
        return
    validate_budget(spec := get_judge_spec(version), budget)
    print_message(str(forecast))
    if forecast.cost_usd != 0:  # None is an unknown price
        confirm_spending(budget, assume_yes=assume_yes)
    job = run_paid_job(
        spec.provider,
        lambda: start_experiment(
            version,
            None,
            study_name=plan.study.name,
            axis=plan.axis,
            split=plan.split if plan.draft else "",
            budget_usd=budget,
        ),
    )
    experiment = query_experiments().get(job=job)
    if experiment.draft and (result := load_result(experiment)):
        differences = compare_specs(experiment.baseline, experiment.draft)
        typer.echo(
            f"{result.headline}\n{format_result(result)}\n\n{format_differences(differences)}"
        )
        print_message(
            f"To make it current: dissensus evaluator promote {experiment.draft.pinned_name}"
        )
