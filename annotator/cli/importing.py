"""The `import` commands, for episodes, verdicts, labels and releases."""

import gc
from collections.abc import Callable, Iterable
from contextlib import suppress
from enum import StrEnum
from functools import wraps
from inspect import Signature, signature
from pathlib import Path
from typing import Annotated, Any

import typer

from annotator.cli.context import DEFAULT_PROJECT, open_project, print_message
from annotator.cli.options import ProjectName
from annotator.transfer.options import ImportOptions, parse_mapping
from evaluation.errors import InputError
from evaluation.tables.cells import OutcomeMapping
lazy from annotator.cli.waiting import create_progress_bar
lazy from annotator.core.formatting import format_quantity
lazy from annotator.transfer.import_episodes import import_files, run_to_completion
lazy from annotator.transfer.import_labels import import_labels, list_annotators
lazy from annotator.transfer.import_verdicts import import_verdicts, list_evaluators
lazy from annotator.transfer.release.restoring import restore_release
lazy from evaluation.readers import episode_sources

commands = typer.Typer()
group = typer.Typer(help="Bring in episodes, verdicts or labels.", no_args_is_help=True)
commands.add_typer(group, name="import")


class Direction(StrEnum):
    HIGHER = "higher"
    LOWER = "lower"


TablePaths = Annotated[
    list[Path], typer.Argument(metavar="PATH...", help="CSV, TSV, JSON Lines or xlsx.")
]
ValueMappings = Annotated[
    list[str] | None,
    typer.Option("--map", metavar="THEIRS=OURS", help="Such as 'partially satisfied=fail'."),
]
Threshold = Annotated[float | None, typer.Option(help="The score that just passes.")]
DirectionOption = Annotated[Direction | None, typer.Option(help="Which scores are better.")]


def _build_scale(
    mappings: list[str] | None, threshold: float | None, direction: Direction | None
) -> OutcomeMapping:
    return OutcomeMapping(parse_mapping(mappings or []), threshold, direction or "")


def _parse_table_options(
    words: ValueMappings = None,
    threshold: Threshold = None,
    direction: DirectionOption = None,
    column: Annotated[
        list[str] | None, typer.Option(metavar="THEIRS=OURS", help="Such as 'Reviewer=annotator'.")
    ] = None,
    key: Annotated[
        str, typer.Option(metavar="NAME", help="Find episodes by this metadata key, not by id.")
    ] = "",
    skip_unknown: Annotated[
        bool, typer.Option("--skip-unknown", help="Leave out rows whose episode isn't here.")
    ] = False,
    encoding: Annotated[str, typer.Option(metavar="NAME", help="Such as cp1251.")] = "",
    preview: Annotated[
        bool, typer.Option("--preview", help="Say what would stay and change, and store nothing.")
    ] = False,
) -> ImportOptions:
    scale = _build_scale(words, threshold, direction)
    return ImportOptions(
        scale, parse_mapping(column or []), key, skip_unknown, encoding, preview=preview
    )


def _with_table_options(command: Callable[..., None]) -> Callable[..., None]:
    """Replace the first parameter of `command` with those of `_parse_table_options`.

    Typer reads the options from the signature.
    """
    shared_parameters = signature(_parse_table_options).parameters
    _, *command_parameters = signature(command).parameters.values()

    @wraps(command)
    def run_command(**arguments: Any) -> None:
        options = _parse_table_options(**{name: arguments.pop(name) for name in shared_parameters})
        command(options, **arguments)

    run_command.__signature__ = Signature([*command_parameters, *shared_parameters.values()])  # type: ignore[attr-defined]
    return run_command


@group.command()
def episodes(
    paths: Annotated[list[Path], typer.Argument(metavar="PATH...", help="Files or folders.")],
    run: Annotated[str, typer.Option(metavar="NAME", help="Put them all in this run.")] = "",
    domain: Annotated[str, typer.Option(metavar="NAME", help="Bind the run to this pack.")] = "",
    words: ValueMappings = None,
    threshold: Threshold = None,
    direction: DirectionOption = None,
    evaluator: Annotated[
        str, typer.Option(metavar="NAME", help="Whose recorded scores the threshold is for.")
    ] = "",
    task_key: Annotated[
        str, typer.Option(metavar="KEY", help="Take the task id from this metadata key.")
    ] = "",
    score_key: Annotated[
        list[str] | None,
        typer.Option(metavar="KEY", help="Take this metadata key as a recorded score."),
    ] = None,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Import episodes. Each file goes in whole or not at all."""
    options = ImportOptions(
        _build_scale(words, threshold, direction),
        rater=evaluator,
        run=run,
        domain=domain,
        task_key=task_key,
        score_keys=score_key or [],
    )
    db_project = open_project(project, create=True)

    gc.freeze()  # objects loaded so far are permanent, so the collector can skip them
    sources_by_path = [(path, episode_sources(path)) for path in paths]
    unbound = db_project.runs.filter(pack=None)
    unbound_before, rejected_count = unbound.count(), 0
    with create_progress_bar() as bar:
        task = bar.add_task("", total=sum(len(sources) for _, sources in sources_by_path))

        def report_result(source: Path, error: InputError | None) -> None:
            bar.advance(task)
            if error:
                print_message(f"{source}: {error}")

        for path, sources in sources_by_path:
            totals = import_files(db_project, sources, options, report_result)
            rejected_count += len(sources) - totals.file_count
            if len(sources) > 1 or totals.file_count:
                label = _describe_sources(path, sources, totals.file_count)
                typer.echo(f"{label}: {totals.build_summary().format_message()}")
    if unbound.count() > unbound_before:
        print_message("With no pack, no write is checked. To make one: dissensus domain start RUN")
    if rejected_count:
        raise typer.Exit(1)


def _describe_sources(path: Path, sources: list[Path], imported_count: int) -> str:
    if len(sources) == 1:
        return str(sources[0])
    counts = format_quantity(len(sources), "file")
    if rejected_count := len(sources) - imported_count:
        counts += f", {rejected_count:,} rejected"
    return f"{path} ({counts})"


@group.command()
@_with_table_options
def verdicts(
    options: ImportOptions,
    paths: TablePaths,
    evaluator: Annotated[str, typer.Option(metavar="NAME", help="If no column says.")] = "",
    new_version: Annotated[
        bool,
        typer.Option("--new-version", help="Store the file as a new version of its evaluator."),
    ] = False,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Import verdicts, from a table with the columns episode, evaluator and verdict."""
    options.rater, options.new_version = evaluator, new_version
    db_project = open_project(project)

    if new_version and len(paths) > 1:
        _check_raters_disjoint(
            "--new-version", paths, lambda path: list_evaluators(db_project, path, options)
        )
    _import_each(paths, lambda path: import_verdicts(db_project, path, options).format_report())


@group.command()
@_with_table_options
def labels(
    options: ImportOptions,
    paths: TablePaths,
    annotator: Annotated[str, typer.Option(metavar="NAME", help="If no column says.")] = "",
    study: Annotated[
        str, typer.Option(metavar="NAME", help="Default: the study column, else `imported`.")
    ] = "",
    replace: Annotated[
        bool,
        typer.Option("--replace", help="The file is each annotator's whole set in the study."),
    ] = False,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Import labels, from a table with the columns episode, annotator and one or more axes."""
    options.rater, options.study, options.replace = annotator, study, replace
    db_project = open_project(project)

    if replace and len(paths) > 1:
        _check_raters_disjoint(
            "--replace", paths, lambda path: list_annotators(db_project, path, options)
        )
    _import_each(paths, lambda path: import_labels(db_project, path, options).format_report())


@group.command()
def release(
    path: Annotated[Path, typer.Argument(help="A folder or zip file that `release` wrote.")],
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Restore a release, with its studies and weights, in a project that has no episodes."""
    db_project = open_project(project, create=True)

    _import_each([path], lambda path: run_to_completion(restore_release(db_project, None, path)))


def _check_raters_disjoint(
    flag: str, paths: Iterable[Path], list_raters: Callable[[Path], list[str]]
) -> None:
    """Reject two files of one rater: with `flag`, the second would withdraw the first's rows."""
    first_paths: dict[str, Path] = {}
    for path in paths:
        raters = []
        with suppress(InputError):  # the import of `path` reports it
            raters = list_raters(path)
        for rater in raters:
            if (first_path := first_paths.setdefault(rater, path)) != path:
                raise InputError(
                    f"{flag} takes a file as a whole set, but {first_path} and {path} both have"
                    f" rows of {rater}. Join them into one file. Nothing was stored."
                )


def _import_each(paths: Iterable[Path], import_path: Callable[[Path], str]) -> None:
    """Import each of `paths`, continuing after a rejected file. Exit with 1 if any is rejected."""
    rejected_count = 0
    for path in paths:
        try:
            typer.echo(f"{path}: {import_path(path)}")
        except InputError as error:
            print_message(f"{path}: {error}")
            rejected_count += 1
    if rejected_count:
        raise typer.Exit(1)
