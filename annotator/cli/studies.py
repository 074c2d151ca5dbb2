"""The `study create` and `study extend` commands."""

from typing import Annotated, Literal

import typer
lazy from django.conf import settings

from annotator.cli.context import DEFAULT_PROJECT, open_project, print_message
from annotator.cli.options import ProjectName, Where
lazy from annotator.cli.waiting import wait_for_local_verdicts
lazy from annotator.labeling.answers import find_study
lazy from annotator.labeling.models import Study
lazy from annotator.labeling.plan import Plan
lazy from annotator.labeling.studies import create_study
lazy from annotator.projects.models import Project
lazy from annotator.raters.extending import extend_study
lazy from annotator.raters.sampling import plan_sample, resolve_size

commands = typer.Typer()
group = typer.Typer(help="Draw episodes for people to label.", no_args_is_help=True)
commands.add_typer(group, name="study")

Design = Literal["random", "adaptive", "run", "domain", "verdicts", "disagreement", "picked"]


@group.command()
def create(
    name: str,
    annotators: Annotated[str, typer.Option(metavar="A,B", help="Members who will label.")],
    size: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="How many episodes a round draws.")
    ] = None,
    where: Where = "",
    every: Annotated[
        Literal["day", "week"] | None, typer.Option(help="Draw further rounds on this schedule.")
    ] = None,
    margin: Annotated[
        float | None,
        typer.Option(metavar="POINTS", help="Continue until the pass rate is known to ± this."),
    ] = None,
    seed: Annotated[
        int | None, typer.Option(min=0, max=2**63 - 1, metavar="S", help="Repeats a draw.")
    ] = None,
    design: Annotated[Design, typer.Option(help="How to stratify the frame.")] = "random",
    labels: Annotated[
        int | None, typer.Option(min=1, metavar="N", help="For each episode. Default: two.")
    ] = None,
    majority: Annotated[
        bool, typer.Option("--majority", help="With 3+ labels, a strict majority is the verdict.")
    ] = False,
    calibration: Annotated[
        bool, typer.Option("--calibration", help="All label everything, then see the differences.")
    ] = False,
    show_scenario: Annotated[
        bool, typer.Option("--show-scenario", help="Show the simulated user's instructions.")
    ] = False,
    held_aside: Annotated[
        bool, typer.Option("--held-aside", help="Keep its tasks out of previews and training.")
    ] = False,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Draw a sample, and print the address at which its annotators label."""
    if size is None and margin is None:
        raise typer.BadParameter("give it, or give --margin.", param_hint="--size")
    db_project = open_project(project)
    _wait_for_verdicts(db_project, where, design)
    kind = Study.Kind.CALIBRATION if calibration else Study.Kind.MAIN
    plan = plan_sample(
        db_project,
        where,
        size=resolve_size(size, margin),
        design=design,
        kind=kind,
        is_holdout=held_aside,
    )
    study = create_study(
        db_project,
        plan,
        name=name,
        annotators=[username.strip() for username in annotators.split(",") if username.strip()],
        by=None,
        kind=kind,
        labels_per_episode=labels,
        seed=seed,
        shows_scenario=show_scenario,
        is_held_aside=held_aside,
        settles_by_majority=majority,
        every=every or "",
        round_size=size,
        margin=margin,
    )
    _print_exclusions(plan)
    print_message(
        f"Drew {plan.size:,} of {plan.frame_size:,} episodes with the seed {study.seed}."
        f" Labels for each: {study.labels_per_episode}."
    )
    if every:
        print_message(f"A worker draws up to {size:,} more every {every}.")
    if margin:
        print_message(f"It continues until the pass rate is known to ±{margin:g} points.")
    _print_label_url(study)


@group.command()
def extend(
    name: str,
    size: Annotated[int, typer.Option(min=1, metavar="N", help="How many episodes to draw.")],
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Draw a further round, from episodes that match by now and from the earlier frame."""
    db_project = open_project(project)
    study = find_study(db_project, name)
    _wait_for_verdicts(db_project, study.where, study.design)
    plan = extend_study(study, size, by=None)
    _print_exclusions(plan)
    print_message(f"Drew round {plan.round_number}: {plan.describe_round()}.")
    _print_label_url(study)


def _wait_for_verdicts(project: Project, where: str, design: str) -> None:
    if where or design in ("adaptive", "verdicts", "disagreement"):
        wait_for_local_verdicts(project)


def _print_exclusions(plan: Plan) -> None:
    for reason, count in plan.left_out.items():
        print_message(f"Left out of the frame: {count:,} {reason}.")


def _print_label_url(study: Study) -> None:
    print_message("Its annotators label at this address, while `dissensus serve` runs:")
    typer.echo(f"{settings.PUBLIC_URL}/p/{study.project.name}/label/{study.name}/")
