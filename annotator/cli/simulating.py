"""The `simulate` and `demo` commands."""

from typing import Annotated, Any

import typer

from annotator.cli.context import DEFAULT_PROJECT, open_project, print_message, print_table
from annotator.cli.options import AssumeYes, ProjectName
from evaluation.errors import InputError
lazy from annotator.cli.waiting import confirm_spending, run_paid_job, wait_for_local_verdicts
lazy from annotator.demo.seeding import seed_demo
lazy from annotator.gating.models import Simulation
lazy from annotator.gating.simulations import (
    find_matching_simulation,
    get_simulation,
    start_simulation,
)
lazy from annotator.reports.simulations import compare_simulation
lazy from annotator.scoring.spending import format_usd
lazy from evaluation.sandbox.budget import estimate_cost
lazy from evaluation.sandbox.experiment import Experiment, parse_experiment, plan_trials
lazy from evaluation.sandbox.scripted import FaultRates

commands = typer.Typer()

RESUME_PARAMETERS = {"resume", "budget", "assume_yes", "project"}


@commands.command()
def simulate(
    context: typer.Context,
    model: Annotated[
        str | None, typer.Option(metavar="NAME", help="The agent. By default, the scripted one.")
    ] = None,
    trials: Annotated[int, typer.Option(help="Of each task, in each condition.")] = 4,
    conditions: Annotated[str, typer.Option(metavar="A,B")] = "none,verify,correct,terminate",
    tasks: Annotated[int | None, typer.Option(help="Only so many, of all kinds.")] = None,
    fault: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME=RATE", help="Of the scripted agent, such as gives_in=0.5."),
    ] = None,
    checker: Annotated[str, typer.Option(metavar="rules|model|rules-first")] = "rules",
    gate_model: Annotated[str | None, typer.Option(metavar="NAME")] = None,
    digest: Annotated[str, typer.Option(metavar="ledger|recent")] = "ledger",
    provider: Annotated[str, typer.Option(metavar="NAME")] = "openai",
    budget: Annotated[
        float | None, typer.Option(min=0, metavar="USD", help="For all of its episodes.")
    ] = None,
    seed: int = 0,
    name: Annotated[str, typer.Option(help="Its runs are named NAME-CONDITION.")] = "",
    resume: Annotated[
        str | None,
        typer.Option(metavar="NAME", help="Run what this simulation lacks, with its own settings."),
    ] = None,
    assume_yes: AssumeYes = False,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Run an agent in the hotel sandbox with and without gates, and compare the conditions."""
    if resume is None:
        agent = {
            "model": model,
            "rates": _parse_fault_rates(fault or []),
            "provider": provider,
            "seed": seed,
        }
        gate = {"checker": checker, "gate_model": gate_model, "digest": digest}
        condition_names = conditions.replace(" ", "").split(",")
        plan = {
            "trials": trials,
            "tasks": tasks,
            "conditions": condition_names,
            "budget_usd": budget,
        }
        experiment = parse_experiment(agent | gate | plan)
        db_project = open_project(project, create=True)
    else:
        _reject_experiment_options(context)
        db_project, name = open_project(project), resume
        experiment = parse_experiment(
            get_simulation(db_project, name).spec | {"budget_usd": budget}
        )

    if experiment.calls_a_model:
        simulation = find_matching_simulation(db_project, experiment, name)
        _confirm_simulation(experiment, simulation, assume_yes=assume_yes)
    job = run_paid_job(
        experiment.provider if experiment.calls_a_model else None,
        lambda: start_simulation(db_project, experiment, name, by=None),
    )
    wait_for_local_verdicts(db_project)
    _print_comparison(db_project.simulations.get(pk=job.params["simulation"]))


@commands.command()
def demo(project: ProjectName = "demo") -> None:
    """Fill a project of its own with simulated episodes, verdicts and labels."""
    open_project(DEFAULT_PROJECT)

    row = seed_demo(project)
    print_message(
        f"The project {project} has {row.episodes.count():,} simulated episodes. To look around,"
        f" run `dissensus serve` and open it. Other commands reach it with --project {project}."
    )


def _reject_experiment_options(context: typer.Context) -> None:
    for name in context.params.keys() - RESUME_PARAMETERS:
        source = context.get_parameter_source(name)
        if source and source.name == "COMMANDLINE":
            option = f"--{name.replace('_', '-')}"
            raise InputError(f"--resume keeps the simulation's settings, so it takes no {option}.")


def _confirm_simulation(
    experiment: Experiment, simulation: Simulation | None, *, assume_yes: bool
) -> None:
    """Print the estimate for the episodes that `simulation` lacks, and confirm the spend."""
    episode_count, budget_usd = len(plan_trials(experiment)), experiment.budget_usd
    if simulation:
        episode_count -= simulation.trials.count()
        if budget_usd is None:
            budget_usd = simulation.experiment.budget_usd
    if not episode_count:
        return
    try:
        cost = f"about {format_usd(estimate_cost(experiment) * episode_count)} if they are short"
    except InputError:
        cost = "at an unknown price"
    print_message(f"Episodes to run: {episode_count:,}, {cost}.")
    confirm_spending(budget_usd, assume_yes=assume_yes)


def _parse_fault_rates(faults: list[str]) -> dict[str, Any]:
    try:
        pairs = (fault.split("=") for fault in faults)
        rates = {name.replace("-", "_"): float(rate) for name, rate in pairs}
    except ValueError:
        raise InputError(
            f"--fault must be NAME=RATE, such as gives_in=0.5, not {', '.join(faults)}."
        ) from None
    if unknown := rates.keys() - set(FaultRates.__struct_fields__):
        known = ", ".join(FaultRates.__struct_fields__)
        raise InputError(f"There is no fault {unknown.pop()}. There are: {known}.")
    return rates


def _print_comparison(simulation: Simulation) -> None:
    agent = simulation.experiment.model or "The agent is simulated, with faults at set rates"
    typer.echo(f"{agent}. Changes are from no gate, paired by task; intervals are 95%.")
    comparison = compare_simulation(simulation)
    for title, rows in comparison.measures.items():
        print_table(
            [title, "mean", "interval", "change", "interval", "Holm's p"],
            [[r.condition, r.mean, r.interval, r.change, r.change_interval, r.p] for r in rows],
        )
    if failed_count := comparison.unchecked.n:
        print_message(
            f"The gate's checker failed in {failed_count:,} episodes: {comparison.unchecked.where}"
        )
