"""The `evaluate` command and the `evaluator` commands."""

from pathlib import Path
from typing import Annotated

import typer

from annotator.cli import tuning
from annotator.cli.context import DEFAULT_PROJECT, open_project, print_message
from annotator.cli.options import AssumeYes, ProjectName, Where
from evaluation.errors import InputError
lazy from annotator.cli.waiting import (
    confirm_spending,
    run_paid_job,
    wait_for_job,
    wait_for_local_verdicts,
)
lazy from annotator.raters.selection import select_episodes
lazy from annotator.reports.tuning import build_router_examples
lazy from annotator.scoring.judge_requests import RequestPlanner
lazy from annotator.scoring.judging import create_planner, start_judging
lazy from annotator.scoring.members import describe_missing_verdicts
lazy from annotator.scoring.paid_jobs import get_budgeted_usd, validate_budget
lazy from annotator.scoring.pending import retry_local_errors
lazy from annotator.scoring.registration import add_evaluator
lazy from annotator.scoring.training import start_training
lazy from annotator.scoring.versions import (
    describe_promotion,
    find_version,
    get_current_versions,
    get_version_status,
    list_local_versions,
    list_versions,
    promote_version,
)
lazy from annotator.transfer.evaluator_names import is_reserved_name
lazy from evaluation.evaluators.spec_yaml import MAX_SPEC_CHARACTERS, read_yaml

commands = typer.Typer()
group = typer.Typer(help="Define judges, hybrids and cascades.", no_args_is_help=True)
commands.add_typer(group, name="evaluator")
group.add_typer(tuning.commands)


@group.command()
def add(
    path: Annotated[Path, typer.Argument(metavar="SPEC.yaml")],
    is_draft: Annotated[
        bool, typer.Option("--draft", help="Add a judge's version without making it current.")
    ] = False,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Add an evaluator, or a new version of one, and print its name. It spends nothing."""
    with path.open("rb") as file:
        text = file.read(MAX_SPEC_CHARACTERS + 1)
    db_project = open_project(project, create=True)

    try:
        version, is_new = add_evaluator(
            db_project, None, read_yaml(text), is_reserved=is_reserved_name, is_draft=is_draft
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    if version.is_draft:
        print_message(f"It is a draft: dissensus evaluator score {version.pinned_name}")
    elif not is_new:
        print_message("This spec is the current version already.")
    elif version.evaluator.costs_money:
        print_message(f"It runs only when started: dissensus evaluate {version.evaluator.name}")
    typer.echo(version.pinned_name)


@group.command("list")
def list_evaluators(
    show_all: Annotated[
        bool, typer.Option("--all", help="Every version, as current, draft or earlier.")
    ] = False,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Print each evaluator's current version and its kind."""
    db_project = open_project(project)

    current = get_current_versions(db_project)
    for version in list_versions(db_project) if show_all else current.values():
        status = get_version_status(version, current)
        typer.echo(f"{version.pinned_name}\t{version.evaluator.kind}" + f"\t{status}" * show_all)


@group.command()
def promote(
    name: Annotated[str, typer.Argument(metavar="NAME@VERSION")],
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Make a draft or an earlier version current. It spends nothing."""
    db_project = open_project(project)

    version = find_version(db_project, name)
    if not promote_version(version, None) and "@" not in name:
        raise InputError(f"{name} means {version.pinned_name}, which is current. Name a version.")
    print_message(describe_promotion(version))


@group.command()
def train(
    name: str,
    reference: Annotated[str, typer.Option(metavar="RATER", help="Such as human.task or native.")],
    where: Where = "",
    study: Annotated[str, typer.Option(metavar="NAME", help="Whose labels.")] = "",
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Train a cascade's router. It spends nothing."""
    db_project = open_project(project)

    version = find_version(db_project, name)
    wait_for_local_verdicts(db_project)
    job = start_training(
        version, None, *build_router_examples(select_episodes(db_project, where, study), reference)
    )
    wait_for_job(job)
    print_message(job.message)


@commands.command()
def evaluate(
    names: Annotated[list[str] | None, typer.Argument(metavar="NAME")] = None,
    where: Where = "",
    budget: Annotated[
        float | None, typer.Option(min=0, metavar="USD", help="For all the judges named.")
    ] = None,
    retry_errors: Annotated[
        bool, typer.Option("--retry-errors", help="Ask again where the verdict is an error.")
    ] = False,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Only say what it would cost.")
    ] = False,
    assume_yes: AssumeYes = False,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Compute missing verdicts, and wait. With no name, run those that cost no money."""
    db_project = open_project(project)

    versions = list(dict.fromkeys(find_version(db_project, name) for name in names or []))
    wait_for_local_verdicts(db_project)
    if not (versions or where or retry_errors):
        print_message(
            "The free evaluators are up to date. To see what they found: dissensus report"
        )
        return

    ids = select_episodes(db_project, where).ids.tolist()
    if retry_errors and not estimate:
        retry_local_errors(db_project, versions or list_local_versions(db_project), ids)
        wait_for_local_verdicts(db_project)
    # Oldest first, which puts a judge before a cascade whose first stage it is in.
    paid_versions = sorted(
        (version for version in versions if version.evaluator.costs_money), key=lambda v: v.pk
    )
    planned = [create_planner(version, retry_errors=retry_errors) for version in paid_versions]
    if estimate:
        for questions in planned:
            typer.echo(f"{questions.version.pinned_name}: {questions.forecast_cost(ids)}")
    else:
        _run_judges(planned, ids, budget, assume_yes=assume_yes)
    for note in describe_missing_verdicts(versions, ids):
        print_message(note)


def _run_judges(
    planned: list[RequestPlanner], ids: list[int], budget: float | None, *, assume_yes: bool
) -> None:
    for questions in planned:
        validate_budget(questions.judge, budget)
    for questions in planned:
        forecast = questions.forecast_cost(ids)
        print_message(f"{questions.version.pinned_name}: {forecast}")
        if forecast.cost_usd != 0:  # None is an unknown price
            confirm_spending(budget, assume_yes=assume_yes)
        spent = _run_judge(questions, ids, budget) if forecast.episodes else 0
        budget = None if budget is None else max(budget - spent, 0)


def _run_judge(questions: RequestPlanner, ids: list[int], budget: float | None) -> float:
    """Run one judging job, and return the amount in USD that counts against `budget`."""
    provider = questions.judge.provider
    return get_budgeted_usd(
        run_paid_job(provider, lambda: start_judging(questions, None, ids, budget))
    )
