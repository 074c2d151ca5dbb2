"""The `domain` commands."""

from pathlib import Path
from typing import Annotated

import typer

from annotator.cli.context import DEFAULT_PROJECT, find_run, open_project, print_message
from annotator.cli.options import AssumeYes, ProjectName
from evaluation.errors import InputError
lazy from annotator.cli.waiting import (
    confirm_spending,
    run_paid_job,
    wait_for_local_verdicts,
    wait_if_rescoring,
)
lazy from annotator.domains.coverage import describe_unmatched
lazy from annotator.domains.drafting.planning import plan_draft, start_drafting
lazy from annotator.domains.drafting.reviewing import format_drafted_pack
lazy from annotator.domains.saving import choose_pack, draft_pack, format_save_message, save_pack
lazy from annotator.domains.starter import propose_starter
lazy from annotator.episodes.packs import find_pack, get_current_packs
lazy from annotator.raters.table import RaterTable
lazy from annotator.scoring.paid_jobs import validate_budget
lazy from evaluation.domains.drafting.policy import MAX_POLICY_CHARACTERS
lazy from evaluation.domains.source import MAX_CHARACTERS
lazy from evaluation.llm.model_settings import parse_model_settings

Price = Annotated[
    float | None, typer.Option(metavar="USD", help="Per million tokens. Default: the list price.")
]

commands = typer.Typer()
group = typer.Typer(help="Start and add domain packs, and bind runs to them.", no_args_is_help=True)
commands.add_typer(group, name="domain")


@group.command()
def start(
    run: Annotated[str, typer.Argument(help="A run that no pack fits.")],
    name: Annotated[str, typer.Option(help="The pack's. Default: the run's domain or name.")] = "",
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Print a first pack, from the tools that a run uses and their results."""
    db_project = open_project(project)

    run_row = find_run(db_project, run)
    if run_row.pack:
        raise InputError(f"The run {run_row.name} has the {run_row.pack.name} pack already.")
    draft = propose_starter(RaterTable(db_project), run_row)
    typer.echo(draft.build_default_text(name), nl=False)
    if guesses := [proposal.tool for proposal in draft.proposals if proposal.basis == "guess"]:
        print_message(
            f"Listed as writing, though their names don't tell: {', '.join(map(repr, guesses))}."
        )
    print_message("Check which tools write, then run: dissensus domain add PACK.yaml")


@group.command("draft")
def draft_rules(
    run: Annotated[str, typer.Argument(help="Its pack, or else a first pack, gets the rules.")],
    model: Annotated[str, typer.Option("--model", metavar="MODEL", help="Such as gpt-4.1.")],
    budget: Annotated[float | None, typer.Option(min=0, metavar="USD")] = None,
    policy: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Default: the run's most common policy.")
    ] = None,
    name: Annotated[str, typer.Option(help="A first pack's, as for `domain start`.")] = "",
    provider: Annotated[str, typer.Option(metavar="NAME")] = "openai",
    input_price: Price = None,
    output_price: Price = None,
    estimate: Annotated[
        bool, typer.Option("--estimate", help="Only say what it would cost.")
    ] = False,
    assume_yes: AssumeYes = False,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Print a pack with rules that a model drafts from the run's policy. It saves no pack."""
    db_project = open_project(project)

    settings = parse_model_settings(model, provider, input_price, output_price)
    validate_budget(settings, budget)
    policy_text = _read_text(policy, MAX_POLICY_CHARACTERS) if policy else ""
    run_row = find_run(db_project, run)
    plan = plan_draft(run_row, settings, policy_text, name)
    if estimate:
        typer.echo(str(plan))
        return
    print_message(str(plan))
    confirm_spending(budget, assume_yes=assume_yes)
    wait_for_local_verdicts(db_project)
    try:
        job = run_paid_job(provider, lambda: start_drafting(plan, None, budget))
    except InputError as error:
        if run_row.rule_drafts.filter(job__state="paused").exists():
            raise InputError(f"{error} Run the command again to continue the draft.") from error
        raise
    typer.echo(format_drafted_pack(run_row.rule_drafts.get(job=job)), nl=False)
    print_message("Delete any rule that you reject, then run: dissensus domain add PACK.yaml")


def _read_text(path: Path, max_length: int) -> str:
    """Return the text of `path`, up to one character more than `max_length`."""
    try:
        with path.open(encoding="utf-8-sig") as file:
            text = file.read(max_length + 1)
    except UnicodeDecodeError as error:
        raise InputError(f"{path} is not UTF-8 text.") from error
    if not text.strip():
        raise InputError(f"{path} is empty.")
    return text


@group.command("add")
def add_pack(
    path: Annotated[Path, typer.Argument(metavar="PACK.yaml")],
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Add a pack, or a new version of one, and score again what that affects."""
    text = _read_text(path, MAX_CHARACTERS)
    db_project = open_project(project, create=True)

    draft = draft_pack(db_project, text)
    print_message(format_save_message(draft, save_pack(draft, None)))
    for line in describe_unmatched(draft):
        print_message(line)
    wait_if_rescoring(db_project)


@group.command("list")
def list_packs(project: ProjectName = DEFAULT_PROJECT) -> None:
    """Print each pack with its version and its runs, then the runs with no pack."""
    db_project = open_project(project)

    runs = list(db_project.runs.order_by("name").values_list("name", "pack__name"))
    titles = {
        name: f"{name}@{pack.version}" for name, pack in get_current_packs(db_project).items()
    }
    for name, title in [*titles.items(), (None, "(no pack)")]:
        if (run_names := [run for run, pack in runs if pack == name]) or name:
            typer.echo("\t".join([title, *run_names]))


@group.command()
def show(name: str, project: ProjectName = DEFAULT_PROJECT) -> None:
    """Print a pack's YAML."""
    db_project = open_project(project)

    typer.echo(find_pack(db_project, name).source, nl=False)


@group.command()
def bind(
    run: str,
    pack: Annotated[str, typer.Argument(help="A pack's name, or '' for none.")],
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Change a run's pack, and score it again."""
    db_project = open_project(project)

    pack_row = find_pack(db_project, pack) if pack else None
    print_message(choose_pack(find_run(db_project, run), pack_row, None))
    wait_if_rescoring(db_project)
