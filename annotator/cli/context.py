"""Lookups and output for commands. Web and worker processes import it, so Typer is lazy."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

lazy import typer
lazy from django.db import InterfaceError, OperationalError

from evaluation.errors import InputError
lazy from annotator.core.startup import migrate_if_needed, set_up_django
lazy from annotator.episodes.models import Run
lazy from annotator.projects.models import Project
lazy from annotator.scoring.new_project import create_project

DEFAULT_PROJECT = "default"


def print_message(message: str) -> None:
    """Print `message` to standard error, so that standard output holds only results."""
    print(message, file=sys.stderr, flush=True)


def print_table(header: Sequence[str], rows: Sequence[Sequence[str]]) -> None:
    if not rows:
        return
    widths = [max(map(len, column)) for column in zip(header, *rows, strict=True)]
    typer.echo()
    for name, *cells in (header, *rows):
        typer.echo(
            "  ".join(
                [name.ljust(max(widths[0], 20)), *map(str.rjust, cells, widths[1:], strict=False)]
            )
        )


def open_project(name: str, *, create: bool = False) -> Project:
    """Set up Django, apply pending migrations and return the project `name`.

    A missing project is created only with `create`, or if it is the default, so that a typo in a
    read-only command is an error and not an empty result.
    """
    set_up_django()
    migrate_if_needed()

    if project := Project.objects.filter(name=name).first():
        return project
    if create or name == DEFAULT_PROJECT:
        return create_project(name)
    raise InputError(f"There is no project named {name}.")


def find_run(project: Project, name: str) -> Run:
    if run := project.runs.filter(name=name).first():
        return run
    raise InputError(f"There is no run named {name}. `dissensus domain list` shows them.")


@contextmanager
def exit_on_expected_error() -> Iterator[None]:
    """Exit with a one-line message on an input, database or OS error. Other errors propagate."""
    try:
        yield
    except Exception as error:
        if (message := _describe_error(error)) is None:
            raise
        sys.exit(message)


def _describe_error(error: Exception) -> str | None:
    """Return one line for an error that a user or operator can fix, or None for a bug."""
    if isinstance(error, InputError):
        return str(error)
    if isinstance(error, InterfaceError | OperationalError):
        return f"The database can't be used: {str(error).splitlines()[0]}"
    if isinstance(error, OSError):
        return f"{error.filename}: {error.strerror}." if error.filename else str(error)
    return None
