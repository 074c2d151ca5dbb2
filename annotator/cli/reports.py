"""The `report` command."""

from enum import StrEnum
from typing import Annotated

import typer

from annotator.cli.context import DEFAULT_PROJECT, open_project, print_message
from annotator.cli.options import ProjectName, Where
lazy from annotator.cli.waiting import wait_for_local_verdicts
lazy from annotator.raters.selection import select_episodes
lazy from annotator.reports.formats.rendering import render_report
lazy from annotator.reports.next_steps import iter_setup_steps

commands = typer.Typer()


class Format(StrEnum):
    TEXT = "text"
    JSON = "json"
    HTML = "html"


@commands.command()
def report(
    where: Where = "",
    study: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help="Whose labels. Default: the study with the most completed episodes.",
        ),
    ] = "",
    reference: Annotated[
        str,
        typer.Option(
            metavar="RATER", help="Whom to measure against: human, annotator.NAME or an evaluator."
        ),
    ] = "",
    format_name: Annotated[Format, typer.Option("--format")] = Format.TEXT,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Print how each evaluator and each run does."""
    db_project = open_project(project)

    wait_for_local_verdicts(db_project)
    selection = select_episodes(db_project, where, study)
    # As bytes, since the HTML says that it is UTF-8 whatever the terminal's encoding.
    typer.echo(render_report(selection, reference, format_name).encode())
    if format_name is Format.TEXT and (steps := list(iter_setup_steps(selection.table))):
        print_message("\nNext steps:")
        for step in steps:
            print_message(
                f"- {step.title}: dissensus {step.command}" if step.command else f"- {step.title}"
            )
