"""The `check` command and the `suite` commands."""

from pathlib import Path
from typing import Annotated

import typer

from annotator.cli.context import DEFAULT_PROJECT, open_project, print_message
from annotator.cli.options import ProjectName, Where
from evaluation.errors import InputError
lazy from annotator.cli.waiting import wait_for_local_verdicts
lazy from annotator.monitoring.models import Suite, Thresholds
lazy from annotator.monitoring.percentages import parse_fraction
lazy from annotator.monitoring.suites.cases import delete_suite, find_suite
lazy from annotator.monitoring.suites.checking import check_suite
lazy from annotator.monitoring.suites.files import MAX_BYTES, export_suite, import_suite
lazy from annotator.monitoring.suites.freezing import accept_baseline, freeze_suite
lazy from annotator.monitoring.suites.results import render_junit, render_text
lazy from annotator.projects import audit

commands = typer.Typer()
group = typer.Typer(help="Freeze reviewed episodes to check evaluators on.", no_args_is_help=True)
commands.add_typer(group, name="suite")

SuiteName = Annotated[str, typer.Argument(metavar="SUITE")]
Evaluators = Annotated[
    list[str] | None,
    typer.Option("--evaluator", metavar="NAME", help="One to hold to the suite. Repeat for more."),
]


@commands.command()
def check(
    name: SuiteName,
    junit: Annotated[
        Path | None, typer.Option(metavar="PATH", dir_okay=False, help="Also write JUnit XML.")
    ] = None,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Score a suite with the current evaluators; exit 1 below its thresholds. It spends nothing."""
    suite = _open_suite(project, name)

    wait_for_local_verdicts(suite.project)
    check_result = check_suite(suite)
    typer.echo(render_text(check_result).encode())
    if junit:
        junit.parent.mkdir(parents=True, exist_ok=True)
        junit.write_bytes(render_junit(check_result))
    raise typer.Exit(0 if check_result.passed else 1)


@group.command()
def create(
    name: SuiteName,
    where: Where = "",
    study: Annotated[
        str,
        typer.Option(metavar="NAME", help="Default: the study with the most completed episodes."),
    ] = "",
    axis: Annotated[
        str, typer.Option(metavar="NAME", help="Default: the first with human verdicts.")
    ] = "",
    evaluators: Evaluators = None,
    min_accuracy: Annotated[
        str | None, typer.Option(metavar="SHARE", help="Of the episodes, such as 0.9 or 90%.")
    ] = None,
    min_recall: Annotated[
        str | None, typer.Option(metavar="SHARE", help="Of the failures that people found.")
    ] = None,
    max_regressions: Annotated[
        int | None, typer.Option(min=0, metavar="N", help="With no threshold given, 0.")
    ] = None,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Freeze the episodes that have a human verdict, with the evaluators' verdicts as baseline."""
    accuracy = _parse_fraction_option("--min-accuracy", min_accuracy)
    recall = _parse_fraction_option("--min-recall", min_recall)
    db_project = open_project(project)

    wait_for_local_verdicts(db_project)
    suite, note = freeze_suite(
        db_project,
        None,
        name=name,
        where=where,
        study=study,
        axis=axis,
        evaluators=evaluators or (),
        thresholds=Thresholds(accuracy, recall, max_regressions),
    )
    print_message(note)
    for result in check_suite(suite).results:
        for unmet in (criterion for criterion in result.criteria if not criterion.is_met):
            print_message(f"{result.version} doesn't pass yet. {unmet.text}")


@group.command("list")
def list_suites(project: ProjectName = DEFAULT_PROJECT) -> None:
    """Print each suite's name, episodes, axis and baseline."""
    for suite in open_project(project).suites.order_by("name"):
        typer.echo(f"{suite.name}\t{suite.cases.count()}\t{suite.axis}\t{','.join(suite.versions)}")


@group.command()
def accept(
    name: SuiteName, evaluators: Evaluators = None, project: ProjectName = DEFAULT_PROJECT
) -> None:
    """Take the evaluators' current verdicts as the baseline. The human verdicts stay."""
    suite = _open_suite(project, name)

    wait_for_local_verdicts(suite.project)
    accept_baseline(suite, None, evaluators or ())
    print_message(f"The baseline is now {', '.join(suite.versions)}.")


@group.command()
def export(name: SuiteName, project: ProjectName = DEFAULT_PROJECT) -> None:
    """Print a suite's verdicts and thresholds as JSON. Export its episodes beside it."""
    suite = _open_suite(project, name)

    audit.record_event(suite.project, None, f"exported the suite {name}")
    typer.echo(export_suite(suite))


@group.command("import")
def import_file(path: Path, project: ProjectName = DEFAULT_PROJECT) -> None:
    """Add an exported suite. Import its episodes first."""
    db_project = open_project(project)

    with path.open("rb") as file:
        content = file.read(MAX_BYTES + 1)
    try:
        typer.echo(import_suite(db_project, None, content).name)
    except InputError as error:
        raise InputError(f"{path}: {error}") from error


@group.command()
def delete(name: SuiteName, project: ProjectName = DEFAULT_PROJECT) -> None:
    """Delete a suite. Its episodes and their labels stay."""
    suite = _open_suite(project, name)

    delete_suite(suite, None)


def _parse_fraction_option(option: str, text: str | None) -> float | None:
    try:
        return None if text is None else parse_fraction(text)
    except InputError as error:
        raise InputError(f"{option}: {error}") from None


def _open_suite(project: str, name: str) -> Suite:
    db_project = open_project(project)

    return find_suite(db_project, name)
