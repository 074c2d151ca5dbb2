"""The `schema` commands."""

import os
from pathlib import Path
from typing import Annotated

import typer

from annotator.cli.context import DEFAULT_PROJECT, find_run, open_project, print_message
from annotator.cli.options import ProjectName
from evaluation.errors import InputError
lazy from annotator.cli.waiting import wait_if_rescoring
lazy from annotator.domains.tool_lists import save_tools
lazy from annotator.episodes.models import Pack, Run
lazy from annotator.episodes.packs import find_pack
lazy from annotator.schemas.drift import get_open_drifts, scan_new_episodes
lazy from evaluation.schemas.listing import read_tools_file
lazy from evaluation.schemas.live import fetch_tools

commands = typer.Typer()
group = typer.Typer(help="Save tool schemas, and list drift.", no_args_is_help=True)
commands.add_typer(group, name="schema")

PackOption = Annotated[str, typer.Option("--domain", metavar="NAME", help="For this pack's runs.")]
RunOption = Annotated[str, typer.Option("--run", metavar="NAME", help="For this run alone.")]
Since = Annotated[
    str, typer.Option(metavar="TIME", help="When they came into force. Default: now.")
]


@group.command("add")
def add_schemas(
    path: Annotated[Path, typer.Argument(metavar="TOOLS.json", help="An MCP tools/list reply.")],
    domain: PackOption = "",
    run: RunOption = "",
    since: Since = "",
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Save the schemas in a file, and score again what they affect."""
    target = _find_target(project, domain, run)

    with path.open("rb") as file:
        tools = read_tools_file(file)
    print_message(save_tools(target, tools, since=since, source=path.name, by=None))
    wait_if_rescoring(target.project)


@group.command()
def fetch(
    server: Annotated[
        str, typer.Argument(envvar="DISSENSUS_MCP_SERVER", help="Its URL, or its command.")
    ],
    domain: PackOption = "",
    run: RunOption = "",
    since: Since = "",
    passed: Annotated[
        list[str] | None,
        typer.Option("--env", metavar="NAME", help="A variable that the command may see."),
    ] = None,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Save a live MCP server's schemas. DISSENSUS_MCP_TOKEN is sent to a URL as a bearer token."""
    if unset := [name for name in passed or [] if name not in os.environ]:
        raise InputError(f"The variable {unset[0]} is not set.")
    target = _find_target(project, domain, run)

    token = os.environ.get("DISSENSUS_MCP_TOKEN", "").strip()
    tools = fetch_tools(
        server,
        headers={"Authorization": f"Bearer {token}"} if token else {},
        env={name: os.environ[name] for name in passed or []},
    )
    # The source omits the server's address, which may contain a secret.
    print_message(save_tools(target, tools, since=since, source="a live MCP server", by=None))
    wait_if_rescoring(target.project)


@group.command()
def drift(project: ProjectName = DEFAULT_PROJECT) -> None:
    """Print the drifts that no owner has acknowledged. Exits with 1 if there is one."""
    db_project = open_project(project)

    scan_new_episodes(db_project)
    drifts = list(get_open_drifts(db_project))
    for drift_row in drifts:
        typer.echo(f"{drift_row.tool}\t{drift_row.episode.key}\t{'; '.join(drift_row.differences)}")
    if drifts:
        raise typer.Exit(1)
    print_message("No tool's results have changed shape.")


def _find_target(project: str, domain: str, run: str) -> Pack | Run:
    if bool(domain) == bool(run):
        raise typer.BadParameter("Give either --domain or --run.")
    db_project = open_project(project)

    return find_pack(db_project, domain) if domain else find_run(db_project, run)
