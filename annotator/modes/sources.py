"""The sources that need no model, with their default names and descriptions."""

import re
from collections.abc import Iterator

import numpy as np

from annotator.modes.models import ModeSource
from annotator.modes.occurrences import Kind, Occurrence
from annotator.raters.choices import OptionColumn, list_option_columns
from annotator.raters.table import RaterTable
from evaluation.domains.states import FINAL_STATE, TRANSITION
from evaluation.stats.codes import FAIL, PASS, Mask

# An option of an unconditional question is a mode if this fraction of its decided episodes fails.
MIN_FAILING_FRACTION = 0.9

DESCRIPTIONS: dict[tuple[str, str], str] = {
    (Kind.WRITE, "wrong_argument"): "A write has other arguments than gold's.",
    (Kind.WRITE, "missing_write"): "A write that gold expects was not committed.",
    (Kind.WRITE, "extra_write"): "A write was committed that gold doesn't have.",
    (Kind.WRITE, "repeated_write"): "A write was committed again.",
    (Kind.WRITE, "wrong_order"): "Writes were committed in another order than gold's.",
    (Kind.FINDING, "communication_failed"): "The agent didn't tell the user what it had to.",
    (Kind.FINDING, "assertions_failed"): "An assertion of the benchmark's task doesn't hold.",
    (Kind.FINDING, "malformed_arguments"): "A call's arguments are not a JSON object.",
    (Kind.FINDING, "missing_field"): "A call lacks a field that its tool's schema requires.",
    (Kind.FINDING, "wrong_type"): "A value has another type than its tool's schema gives.",
    (Kind.FINDING, "invalid_value"): "A value is not allowed by its tool's schema.",
    (Kind.FINDING, "extra_field"): "A call has a field that its tool's schema doesn't allow.",
    (Kind.RULE, TRANSITION): "A write made a change of state that the pack doesn't allow.",
    (Kind.RULE, FINAL_STATE): "A record ended in a state that the pack doesn't allow.",
}


def build_source(kind: str, identifier: str, description: str = "", name: str = "") -> ModeSource:
    """Return an unsaved source, which by default is named by its identifier."""
    if kind == Kind.MARKED:
        name = f"faulty {identifier}"
        description = f"Annotators marked a call to {identifier}, and no other mode explains it."
    name = name or identifier
    return ModeSource(
        kind=kind, identifier=identifier, original_name=name, name=name, description=description
    )


def iter_declared_sources(table: RaterTable) -> Iterator[ModeSource]:
    """Yield the built-in sources and the rules of the runs' packs, even if they never occur."""
    for (kind, identifier), description in DESCRIPTIONS.items():
        yield build_source(kind, identifier, description)
    domains = {run.pack_id: run.domain for run in table.facts.run.values if run.domain}
    messages = {rule.id: rule.message for domain in domains.values() for rule in domain.rules}
    for rule_id, message in messages.items():
        yield build_source(Kind.RULE, rule_id, _remove_expressions(message))


def _remove_expressions(message: str) -> str:
    """Return a rule's `message` with an ellipsis for each {expression}, nested ones included."""
    while (shortened := re.sub(r"\{[^{}]*\}", "…", message)) != message:
        message = shortened
    return message.replace("….", "…")


def iter_choice_sources(table: RaterTable) -> Iterator[tuple[ModeSource, OptionColumn | None]]:
    """Yield each option of a choice axis, with its column if it describes a failure."""
    columns = list_option_columns(table)
    if not columns:
        return
    is_failed = match_human_failures(table)
    is_decided = is_failed | match_human_passes(table)
    for column in columns:
        axis, is_chosen = column.axis, column.fractions > 0
        failed_count, decided_count = is_failed[is_chosen].sum(), is_decided[is_chosen].sum()
        is_failure = axis.after_no or failed_count >= MIN_FAILING_FRACTION * decided_count > 0
        description = f"Annotators' answer to: {axis.question}"
        source = build_source(
            Kind.CHOICE, f"{axis.key}:{column.option}", description, column.option
        )
        yield source, column if is_failure else None


def iter_choice_occurrences(
    table: RaterTable, source: ModeSource, column: OptionColumn, marked_tools: dict[int, list[str]]
) -> Iterator[tuple[Occurrence, int]]:
    rows = np.flatnonzero(column.fractions)
    for pk, fraction in zip(table.ids[rows].tolist(), column.fractions[rows].tolist(), strict=True):
        for tool in marked_tools.get(pk, [""]):
            yield Occurrence(source.kind, source.identifier, tool, fraction), pk


def match_human_passes(table: RaterTable) -> Mask:
    """Return the episodes whose human verdict is `pass` on every axis that they have labels on."""
    if (answers := table.answers) is None:
        return table.build_mask([])
    axes = answers.axes.values()
    passes = np.array([axis.human == PASS for axis in axes])
    is_unanswered = np.array([~axis.labels.any(axis=0) for axis in axes])
    is_passed = passes.any(axis=0) & (passes | is_unanswered).all(axis=0)
    return table.build_mask(answers.episodes[is_passed])


def match_human_failures(table: RaterTable) -> Mask:
    """Return the episodes whose human verdict is `fail` on any axis."""
    if (answers := table.answers) is None:
        return table.build_mask([])
    is_failed = np.any([axis.human == FAIL for axis in answers.axes.values()], axis=0)
    return table.build_mask(answers.episodes[is_failed])
