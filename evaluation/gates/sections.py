"""The sections of a request about one write, for a model checker or a per-write judge."""

from collections.abc import Iterable

from evaluation.evaluators.judge.transcript import format_data_section, format_text_section
from evaluation.gates.digests import DigestLine, Evidence, get_policy_text


def format_policy_section(evidence: Evidence) -> str:
    policy = evidence.redactor.redact_value(get_policy_text(evidence.so_far))
    return format_text_section("policy", policy)


def format_digest_section(lines: Iterable[DigestLine]) -> str:
    rows = ({"from": line.source, "text": line.text} for line in lines)
    return format_data_section("evidence", rows)


def format_call_sections(evidence: Evidence) -> list[str]:
    """Return the proposed call, without its result, and the current time if it is known."""
    tool = evidence.call.tool
    arguments = evidence.redactor.redact_value(evidence.call.arguments, tool)
    sections = [format_data_section("proposed_call", [{"call": tool, "arguments": arguments}])]
    if now := evidence.domain.get_current_time(evidence.so_far):
        sections.append(format_text_section("now", now.isoformat()))
    return sections
