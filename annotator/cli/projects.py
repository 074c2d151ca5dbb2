"""The `project set` command."""

from typing import Annotated, Literal

import typer

from annotator.cli.context import DEFAULT_PROJECT, open_project
from annotator.cli.options import ProjectName
lazy from annotator.projects.redaction import describe_redaction, save_redaction

commands = typer.Typer()
group = typer.Typer(help="Change a project's settings.", no_args_is_help=True)
commands.add_typer(group, name="project")


@group.command("set")
def set_settings(
    redaction: Annotated[
        Literal["off", "secrets", "personal"],
        typer.Option(help="What to hide from annotators and model providers."),
    ],
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Change a project's settings."""
    db_project = open_project(project)

    save_redaction(db_project, db_project.redaction.with_level(redaction), by=None)
    typer.echo(f"Redaction in {project} is {describe_redaction(db_project.redaction)}.")
