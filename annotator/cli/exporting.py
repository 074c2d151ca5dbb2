"""The `export`, `release`, `erase`, `rename-run` and `episode-schema` commands."""

import json
import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Literal

import typer

from annotator.cli.context import DEFAULT_PROJECT, find_run, open_project, print_message
from annotator.cli.options import ProjectName, Where
from evaluation.errors import InputError
lazy from annotator.cli.waiting import wait_for_local_verdicts
lazy from annotator.episodes import runs
lazy from annotator.scoring.pending import is_rescoring
lazy from annotator.transfer import erase as erasing
lazy from annotator.transfer import exporting
lazy from annotator.transfer.erase_plan import ListedEpisode, plan_erasure
lazy from annotator.transfer.release.creating import create_release
lazy from evaluation.readers import json_schema

commands = typer.Typer()

Level = Literal["off", "secrets", "personal"]


class ExportKind(StrEnum):
    EPISODES = "episodes"
    VERDICTS = "verdicts"
    LABELS = "labels"
    HUMAN_VERDICTS = "human-verdicts"
    WIDE = "wide"


class Format(StrEnum):
    CSV = "csv"
    JSONL = "jsonl"
    XLSX = "xlsx"


@commands.command()
def export(
    kind: Annotated[
        ExportKind, typer.Argument(help="`wide` has every evaluator beside the people.")
    ],
    where: Where = "",
    file_format: Annotated[Format, typer.Option("--format")] = Format.CSV,
    study: Annotated[str, typer.Option(metavar="NAME", help="Whose labels.")] = "",
    redaction: Annotated[Level, typer.Option(help="What to replace with placeholders.")] = "off",
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Write episodes, verdicts or labels to standard output."""
    if file_format is Format.XLSX and sys.stdout.isatty():
        raise InputError(f"A workbook is not text. Send it to a file: > {kind}.xlsx")
    db_project = open_project(project)

    # Episodes have failure modes, which come from verdicts. A changed pack changes write counts.
    reads_verdicts = kind in (ExportKind.EPISODES, ExportKind.VERDICTS, ExportKind.WIDE)
    if where or reads_verdicts or is_rescoring(db_project):
        wait_for_local_verdicts(db_project)
    download = exporting.create_export(
        db_project,
        None,
        kind=kind.value,
        file_format=file_format.value,
        where=where,
        study=study,
        redaction=redaction,
    )
    sys.stdout.buffer.writelines(download.chunks)
    sys.stdout.buffer.flush()


@commands.command()
def release(
    path: Annotated[Path, typer.Argument(help="A new folder, or a name that ends in .zip.")],
    where: Where = "",
    study: Annotated[str, typer.Option(metavar="NAME", help="Only this one.")] = "",
    real_names: Annotated[bool, typer.Option("--real-names", help="No pseudonyms.")] = False,
    redaction: Annotated[
        Level | None, typer.Option(help="Default: personal in a project set to it, else off.")
    ] = None,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Write a frozen, checksummed bundle of episodes, verdicts and labels."""
    db_project = open_project(project)

    wait_for_local_verdicts(db_project)
    checksum = create_release(
        db_project, None, path, where=where, study=study, real_names=real_names, redaction=redaction
    )
    typer.echo(f"{path}: written. The SHA-256 of its SHA256SUMS is {checksum}.")


@commands.command()
def erase(
    where: Annotated[str, typer.Option(metavar="FILTER", help="Such as a name, or 'episode:ID'.")],
    yes: Annotated[bool, typer.Option("--yes", "-y", help="Don't ask.")] = False,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """List episodes, then delete them with their verdicts and labels, from backups too."""
    db_project = open_project(project)

    wait_for_local_verdicts(db_project)
    erasing.finish_erasure(db_project)
    erasure = plan_erasure(db_project, where)
    for warning in erasure.warnings:
        print_message(warning)
    if not erasure.episodes:
        typer.echo("The filter selects no episode, so nothing was erased.")
        return
    for episode in erasure.episodes:
        print_message(_format_listed_episode(episode))
    print_message(f"This erases {erasure}, for good.")
    if erasure.backup_names:
        print_message(f"It rewrites these backups: {', '.join(erasure.backup_names)}")
    if not yes:
        try:
            typer.confirm("Go on?", err=True, abort=True)
        except typer.Abort:
            raise InputError(
                "Nothing was erased. To go on without being asked, add --yes."
            ) from None
    for warning in erasing.apply_erasure(db_project, None, erasure):
        print_message(warning)
    typer.echo(f"Erased {erasure}.")


def _format_listed_episode(episode: ListedEpisode) -> str:
    """Return one line, with control characters replaced so that they can't alter the terminal."""
    tags = ", earlier form" * episode.is_earlier_form + ", waiting" * episode.is_waiting
    tags += ", in backups only" * episode.is_backup_only
    excerpts = [f"{field}: {''.join(excerpt)}" for field, excerpt in episode.mentions]
    text = " | ".join(excerpts) or episode.first_message
    line = f"{episode.identity.key} (run {episode.run}{tags})  {text}"
    return "".join(character if character.isprintable() else " " for character in line)


@commands.command("rename-run")
def rename_run(old: str, new: str, project: ProjectName = DEFAULT_PROJECT) -> None:
    """Give a run another name."""
    db_project = open_project(project)

    run = find_run(db_project, old)
    runs.rename_run(run, new)
    typer.echo(f"The run is now named {run.name}.")


@commands.command()
def episode_schema(project: ProjectName = DEFAULT_PROJECT) -> None:
    """Print the JSON Schema of one line of Dissensus's own episode format."""
    typer.echo(json.dumps(json_schema(), indent=2))
