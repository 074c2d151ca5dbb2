"""Build the template row for each step of an episode."""

from collections.abc import Iterator
from dataclasses import dataclass
from html import escape
from typing import Any, cast

from django.utils.safestring import SafeString

from annotator.core.formatting import format_quantity
from annotator.episodes.transcript.markup import render_markdown
from annotator.episodes.transcript.records import RecordIndex, get_record_name, summarize_record
from annotator.episodes.transcript.values import parse_result, to_text, truncate_text
from annotator.episodes.transcript.writes import WriteCard, build_write_card
from evaluation.domains.checker import render_write_facts
from evaluation.domains.pack import Domain
from evaluation.domains.write_states import WriteState, infer_state
from evaluation.episode import Call, Episode, Message
from evaluation.redaction.config import NO_REDACTION
from evaluation.redaction.redactor import Redactor

MAX_MESSAGE_LENGTH = 8_000  # characters; the rest is shown on request
_MAX_LINE_LENGTH = 140


@dataclass
class StepRow:
    number: str
    kind: str  # user, agent, system, read, write, call or user-call
    label: str
    text: str = ""
    tool: str = ""
    preview: str = ""  # the arguments, or the start of a system message
    outcome: str = ""
    error_state: str = ""  # failed or unanswered
    raw_arguments: str = ""  # the browser builds tables from these when the step is opened
    raw_result: str | None = None
    card: WriteCard | None = None


def build_rows(
    episode: Episode, domain: Domain | None, redactor: Redactor | None = None
) -> Iterator[StepRow]:
    """Yield the redacted rows. The pack reads the originals, for write states and facts."""
    redactor = redactor or Redactor(episode, NO_REDACTION)
    steps = redactor.redact_steps(episode.steps)
    writes = {write.step: write for write in domain.get_writes(episode)} if domain else {}
    facts = render_write_facts(episode, domain) if domain and writes else {}
    last_write = max(writes, default=0)
    records = RecordIndex()
    for number, step in enumerate(steps, start=1):
        if isinstance(step, Message):
            yield _build_message_row(number, step)
            continue
        result = parse_result(step.result)
        original = cast(Call, episode.steps[number - 1])
        state = (
            domain.get_write_state(original) if domain else infer_state(original, is_write=False)
        )
        row = _build_call_row(number, step, result, state, domain)
        if number in writes:
            write = writes[number]._replace(call=step)
            write_facts = [(label, redactor.redact_value(text)) for label, text in facts[number]]
            row.card = build_write_card(write, steps, records, write_facts)
        if number < last_write and step.by == "agent" and not row.error_state:
            records.add_result(number, step, result)
        yield row


def _build_message_row(number: int, message: Message) -> StepRow:
    row = StepRow(str(number), message.role, message.role.capitalize())
    if message.role == "system":
        row.preview, row.raw_result = (
            truncate_text(message.text, _MAX_LINE_LENGTH),
            _escape_content(message.text),
        )
    elif len(message.text) > MAX_MESSAGE_LENGTH:
        row.text = render_markdown(truncate_text(message.text, MAX_MESSAGE_LENGTH // 4))
        row.preview = f"The whole message, {len(message.text):,} characters"
        row.raw_result = _escape_content(message.text)
    else:
        row.text = render_markdown(message.text)
    return row


def _build_call_row(
    number: int, call: Call, result: Any, state: WriteState, domain: Domain | None
) -> StepRow:
    kind = _classify_call(call, domain)
    return StepRow(
        str(number),
        kind,
        "User’s call" if kind == "user-call" else kind.capitalize(),
        tool=truncate_text(call.tool, _MAX_LINE_LENGTH),
        preview=truncate_text(", ".join(map(to_text, call.arguments.values())), _MAX_LINE_LENGTH),
        outcome=truncate_text(_summarize_result(call, result), _MAX_LINE_LENGTH),
        error_state="" if state is WriteState.COMMITTED else state.value,
        raw_arguments=_escape_content(to_text(call.arguments)) if call.arguments else "",
        raw_result=None if call.result is None else _escape_content(call.result),
    )


def _classify_call(call: Call, domain: Domain | None) -> str:
    if call.by == "user":
        return "user-call"
    if domain is None or (domain.reading_tools and not domain.is_known_tool(call.tool)):
        return "call"
    return "write" if domain.is_writing_tool(call.tool) else "read"


def _summarize_result(call: Call, result: Any) -> str:
    if result is None:
        return call.result or ""
    if isinstance(result, list):
        return format_quantity(len(result), "result")
    summary = summarize_record(result, shown_values=call.arguments.values()).values()
    parts = [get_record_name(result), *(value for value in summary if isinstance(value, str))]
    return " · ".join(filter(None, parts))


def _escape_content(text: str) -> SafeString:
    """Escape `text` for element content only: escaping quotes would double JSON's size."""
    return SafeString(escape(text, quote=False))
