"""The `gate replay` command."""

import sys
from collections.abc import Iterable
from enum import StrEnum
from typing import Annotated

import typer
lazy import msgspec

from annotator.cli.context import DEFAULT_PROJECT, open_project, print_message, print_table
from annotator.cli.options import ProjectName, Where
from evaluation.gates.digests import DIGESTS
lazy from annotator.cli.waiting import create_progress_bar, wait_for_local_verdicts
lazy from annotator.gating.replays import generate_replay_records, replay_pending
lazy from annotator.projects.models import Project
lazy from annotator.raters.columns import load_replays
lazy from annotator.raters.selection import select_episodes
lazy from annotator.raters.syntax import parse_terms
lazy from annotator.reports.replays import KIND_LABELS
lazy from evaluation.gates.replay import REPLAY_CAVEAT, WriteKind
lazy from evaluation.gates.tags import AUDITED_TAG, OUTCOMES, TagCount, TagCounts

commands = typer.Typer()
group = typer.Typer(help="Checks before each write.", no_args_is_help=True)
commands.add_typer(group, name="gate")


class Format(StrEnum):
    TEXT = "text"
    JSONL = "jsonl"


@group.command()
def replay(
    where: Where = "",
    file_format: Annotated[Format, typer.Option("--format")] = Format.TEXT,
    project: ProjectName = DEFAULT_PROJECT,
) -> None:
    """Show what the packs' rules would have said before each recorded write."""
    db_project = open_project(project)

    wait_for_local_verdicts(db_project)
    if file_format is Format.TEXT or any(
        term.key in ("gate", "digest") for term in parse_terms(where)
    ):
        _replay_pending(db_project)
    selection = select_episodes(db_project, where)
    unbound = selection.mask & selection.table.facts.run.match_predicate(
        lambda run: run.pack is None
    )
    if count := int(unbound.sum()):
        print_message(f"{count:,} episodes have no domain pack, so their writes are unknown.")
    if file_format is Format.JSONL:
        print_message(REPLAY_CAVEAT)
        lines = generate_replay_records(selection.ids.tolist())
        sys.stdout.buffer.writelines(msgspec.json.encode(line) + b"\n" for line in lines)
    else:
        typer.echo(f"{len(selection):,} episodes. {REPLAY_CAVEAT}")
        _print_counts(load_replays(selection.table).count_tags(selection.mask))


def _replay_pending(project: Project) -> None:
    with create_progress_bar() as bar:
        task = bar.add_task("", total=None)
        replay_pending(project, lambda done, total: bar.update(task, completed=done, total=total))


def _print_counts(tally: TagCounts) -> None:
    def format_cells(counts: Iterable[TagCount]) -> list[str]:
        return [f"{c.writes:,} ({c.episodes:,})" if c.writes else "0" for c in counts]

    by_kind = [
        [kind, *format_cells([total, *counts])] for kind, total, counts in tally.group_by_kind()
    ]
    print_table(["Writes (episodes)", "all", *OUTCOMES], by_kind)
    if tally[f"gate:{WriteKind.UNKNOWN}"].writes:
        label = KIND_LABELS[WriteKind.UNKNOWN]
        typer.echo(f"{WriteKind.UNKNOWN}: {label.title.lower()}. {label.description}.")
    by_rule = [
        [rule, outcome, *format_cells(counts)] for rule, outcome, counts in tally.group_by_rule()
    ]
    print_table(["Rule", "decision", *WriteKind], by_rule)
    if audited := tally[AUDITED_TAG].writes:
        facts = [
            ("any fact", [tally[f"digest:{name}"] for name in DIGESTS]),
            *tally.group_by_fact(),
        ]
        rows = [[fact, *format_cells(counts)] for fact, counts in facts]
        print_table([f"Missing from the digest, of {audited:,} writes", *DIGESTS], rows)
