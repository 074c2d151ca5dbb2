"""The `user add` and `user token` commands."""

from typing import Annotated, Literal

import typer

from annotator.cli.context import DEFAULT_PROJECT, open_project, print_message
from annotator.cli.options import ProjectName
lazy from annotator.projects.invitations import create_invitation
lazy from annotator.projects.members import add_member, find_member
lazy from annotator.projects.models import Role, TokenScope
lazy from annotator.projects.tokens import issue_member_token

commands = typer.Typer()
group = typer.Typer(help="Add people and issue API tokens.", no_args_is_help=True)
commands.add_typer(group, name="user")


@group.command()
def add(
    name: str,
    role: Annotated[Literal["annotator", "reviewer", "owner"], typer.Option()],
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Add a member, and print a link that sets their password. Run it again to reset one."""
    db_project = open_project(project, create=True)

    member = add_member(db_project, name, Role(role))
    print_message(f"{member.user.username} has the {role} role.")
    print_message("This link sets their password, once, while `dissensus serve` runs:")
    typer.echo(create_invitation(db_project, Role(role), user=member.user))


@group.command()
def token(
    name: str,
    scope: Annotated[
        Literal["full", "ingest"], typer.Option(help="An ingest token can only send traces.")
    ] = "full",
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Print a new API token for a member."""
    db_project = open_project(project)

    member = find_member(db_project, name)
    typer.echo(issue_member_token(member, "from the command line", TokenScope(scope)))
