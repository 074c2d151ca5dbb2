"""The `dissensus` command.

Command modules import Django and NumPy lazily, so that `--help` is instant. Such a name loads at
its first use, which must come after `open_project` if its module has models.
"""

import typer

from annotator.cli import (
    backups,
    domains,
    evaluators,
    exporting,
    gates,
    importing,
    projects,
    reports,
    schemas,
    serving,
    simulating,
    studies,
    suites,
    users,
)
from annotator.cli.context import exit_on_expected_error

app = typer.Typer(
    help="Shows when the evaluators of a tool-using AI agent are wrong.",
    add_completion=False,
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
MODULES = [
    serving,
    importing,
    evaluators,
    domains,
    schemas,
    users,
    projects,
    studies,
    reports,
    suites,
    exporting,
    gates,
    simulating,
    backups,
]
for module in MODULES:
    app.add_typer(module.commands)


def main() -> None:
    with exit_on_expected_error():
        app(prog_name="dissensus")
