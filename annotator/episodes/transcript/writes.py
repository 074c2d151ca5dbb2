"""Build a write's card: the context that an annotator needs in order to judge the write."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import islice
from typing import Any, NamedTuple

from annotator.core.formatting import humanize_identifier
from annotator.episodes.transcript.changes import Change, diff_records
from annotator.episodes.transcript.records import RecordIndex, summarize_record
from annotator.episodes.transcript.values import parse_result, render_inline, truncate_text
from evaluation.domains.blocked_calls import get_block_reason
from evaluation.domains.pack import Write, WriteState
from evaluation.episode import Call, Message, Step

MAX_ROWS = 30
MAX_COLUMNS = 7


class ResolvedReference(NamedTuple):
    step: int
    name: str
    parent_field: str
    summary: str


class ArgumentValue(NamedTuple):
    value: str
    references: list[ResolvedReference]


class Quote(NamedTuple):
    step: int
    text: str


class RenderedChange(NamedTuple):
    """A value before and after, or a table of a list's removed and added items."""

    field: str
    before: str = ""
    after: str = ""
    columns: Sequence[str] = ()
    lines: Sequence[tuple[str, Sequence[str]]] = ()


@dataclass
class WriteCard:
    state: WriteState
    arguments: list[tuple[str, list[ArgumentValue]]]
    facts: Sequence[tuple[str, str]]
    proposal: Quote | None
    reply: Quote | None
    baseline_step: int | None = None  # the step that last showed the record that was written
    changes: Sequence[RenderedChange] = ()
    result_html: str = ""  # if there is no baseline: what the result adds to the arguments
    is_truncated: bool = False
    block_reason: str | None = None  # set if a live gate blocked the call


def build_write_card(
    write: Write, steps: Sequence[Step], records: RecordIndex, facts: Sequence[tuple[str, str]]
) -> WriteCard:
    batch_start = _find_batch_start(steps, write.step)
    call_arguments = write.call.arguments
    arguments = [
        (key, _build_argument_values(key, value, records, batch_start))
        for key, value in islice(call_arguments.items(), MAX_ROWS)
    ]
    reply = _find_last_message("user", steps, write.step)
    proposal = _find_last_message("agent", steps, reply.step) if reply else None
    card = WriteCard(write.state, arguments, facts, proposal, reply)
    card.is_truncated = len(call_arguments) > MAX_ROWS
    card.block_reason = get_block_reason(write.call)
    _add_outcome(card, write, records)
    return card


def _add_outcome(card: WriteCard, write: Write, records: RecordIndex) -> None:
    result = parse_result(write.call.result)
    if write.state is WriteState.COMMITTED and isinstance(result, dict):
        previous = records.find_previous_version(write.call, result)
        if previous:
            changes = list(diff_records(previous.record, result))
            card.baseline_step = previous.step
            card.changes = [_render_change(change) for change in changes[:MAX_ROWS]]
            lengths = [len(side) for change in changes for side in (change.removed, change.added)]
            card.is_truncated |= max([len(changes), *lengths]) > MAX_ROWS
            return
        arguments = write.call.arguments.items()
        result = dict(field for field in result.items() if field not in arguments) or result
    if write.call.result:
        card.result_html = render_inline(write.call.result if result is None else result)


def _render_change(change: Change) -> RenderedChange:
    removed, added = change.removed[:MAX_ROWS], change.added[:MAX_ROWS]
    if not change.in_list:
        return RenderedChange(change.field, render_inline(removed[0]), render_inline(added[0]))
    columns = _list_columns(removed + added)
    lines = [
        (verb, [render_inline(item.get(key), depth=1) for key in columns] or [render_inline(item)])
        for verb, items in (("removed", removed), ("added", added))
        for item in items
    ]
    return RenderedChange(change.field, columns=columns, lines=lines)


def _list_columns(items: list[Any]) -> list[str]:
    if not all(isinstance(item, dict) for item in items):
        return []
    columns = list(dict.fromkeys(key for item in items for key in item))
    return columns if len(columns) <= MAX_COLUMNS else []


def _build_argument_values(
    key: str, value: Any, records: RecordIndex, before: int
) -> list[ArgumentValue]:
    items = value if isinstance(value, list) and value else [value]
    values = [
        ArgumentValue(render_inline(item), _resolve_references(key, item, records, before))
        for item in items[:MAX_ROWS]
    ]
    if len(items) > MAX_ROWS:
        values.append(ArgumentValue(f"and {len(items) - MAX_ROWS:,} more", []))
    return values


def _resolve_references(
    key: str, item: Any, records: RecordIndex, before: int
) -> list[ResolvedReference]:
    fields, siblings = (item, item) if isinstance(item, dict) else ({key: item}, {})
    occurrences = (
        records.resolve_argument(name, value, before, siblings)
        for name, value in islice(fields.items(), MAX_ROWS)
    )
    return [
        ResolvedReference(
            occurrence.step,
            truncate_text(occurrence.name, 80),
            humanize_identifier(occurrence.parent_field),
            render_inline(summary) if summary else "",
        )
        for occurrence in occurrences
        if occurrence
        and (
            (summary := summarize_record(occurrence.record, shown_values=fields.values()))
            or occurrence.name
        )
    ]


def _find_batch_start(steps: Sequence[Step], number: int) -> int:
    """Return the first step of the parallel calls that include step `number`.

    Calls in one batch were made without each other's results.
    """
    while number > 1 and isinstance(step := steps[number - 1], Call) and step.parallel:
        number -= 1
    return number


def _find_last_message(role: str, steps: Sequence[Step], before: int) -> Quote | None:
    for number in range(before - 1, 0, -1):
        step = steps[number - 1]
        if isinstance(step, Message) and step.role == role:
            return Quote(number, truncate_text(step.text, 240).replace("**", ""))
    return None
