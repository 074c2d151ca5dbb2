"""The `backup` and `restore` commands."""

from pathlib import Path
from typing import Annotated

import typer

from annotator.cli.context import DEFAULT_PROJECT, open_project, print_message
from annotator.cli.options import ProjectName
lazy from annotator.core.snapshots import build_snapshot_path
lazy from annotator.transfer import backups
lazy from annotator.transfer.backups import create_backup

commands = typer.Typer()


@commands.command()
def backup(
    path: Annotated[Path | None, typer.Argument(help="Default: in the data folder.")] = None,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Write every project to one file, and print its path. The server may keep running."""
    open_project(project)

    path = path or build_snapshot_path("backup")
    create_backup(path)
    typer.echo(path)


@commands.command()
def restore(
    path: Path,
    replace: Annotated[bool, typer.Option("--replace", help="Even if there is data.")] = False,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Make this installation what a backup holds, on SQLite or PostgreSQL."""
    open_project(project)

    if snapshot_path := backups.restore_backup(path, replace=replace):
        print_message(f"What was here before is in {snapshot_path}")
    print_message("Restored. Everyone has to sign in again.")
