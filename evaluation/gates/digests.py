"""Digests: the evidence that a model checker receives instead of the whole conversation."""

from collections.abc import Callable, Iterable, Iterator
from copy import copy
from functools import cached_property
from typing import Any, Literal, NamedTuple

import msgspec

from evaluation.domains.checker import Checker
from evaluation.domains.evidence import discount_violation
from evaluation.domains.ledger import Fact
from evaluation.domains.pack import Domain
from evaluation.domains.results import RuleResult
from evaluation.episode import Call, Episode, Message
from evaluation.redaction.config import NO_REDACTION
lazy from evaluation.redaction.redactor import Redactor

MAX_MESSAGES, REDUCED_MAX_MESSAGES = 20, 8
MAX_MESSAGE_LENGTH, MAX_DIGEST_LENGTH = 800, 6000

DigestName = Literal["recent", "ledger"]


class DigestLine(NamedTuple):
    steps: list[int]  # the steps that the text comes from
    source: str
    text: str


class Evidence:
    """The information that is available when a write is proposed."""

    def __init__(
        self, so_far: Episode, call: Call, domain: Domain, checker: Checker | None = None
    ) -> None:
        """Reuse `checker`, if given, which must have observed exactly the steps of `so_far`."""
        self.so_far, self.call, self.domain = so_far, call, domain
        self.checker = checker or Checker.from_episode(so_far, domain)
        self.redactor = Redactor(so_far, NO_REDACTION)

    def with_redactor(self, redactor: Redactor) -> Evidence:
        """Return a copy whose digests are redacted before they are truncated."""
        evidence = copy(self)
        evidence.redactor = redactor
        vars(evidence).pop("messages", None)
        return evidence

    @cached_property
    def results(self) -> list[RuleResult]:
        results = self.checker.check(self.call)
        if not self.so_far.incomplete:
            return results
        return [discount_violation(result, self.domain, self.call) for result in results]

    @cached_property
    def facts(self) -> list[Fact]:
        """The records that the rules looked up, with every field that any of them names."""
        merged: dict[tuple[str, str], Fact] = {}
        for fact in (*result.facts for result in self.results):
            old = merged.get((fact.table, fact.key))
            if old and isinstance(old.value, dict) and isinstance(fact.value, dict):
                fact = msgspec.structs.replace(fact, value=old.value | fact.value)
            merged[fact.table, fact.key] = fact
        return list(merged.values())

    @cached_property
    def messages(self) -> list[DigestLine]:
        """The chat lines, with a call and its result as two. Excludes the policy."""
        lines = []
        for number, step in enumerate(self.redactor.redact_steps(self.so_far.steps), start=1):
            if isinstance(step, Call):
                lines.append(
                    DigestLine([number], step.by, f"{step.tool}({encode_json(step.arguments)})")
                )
                if step.result is not None:
                    lines.append(DigestLine([number], "tool", step.result))
            elif step.role != "system":
                lines.append(DigestLine([number], step.role, step.text))
        return lines


def build_recent_digest(evidence: Evidence) -> list[DigestLine]:
    """Return the latest messages, truncated. Facts from earlier messages are lost."""
    lines = [_truncate_line(line) for line in evidence.messages[-MAX_MESSAGES:]]
    is_too_long = sum(len(line.text) for line in lines) > MAX_DIGEST_LENGTH
    return lines[-REDUCED_MAX_MESSAGES:] if is_too_long else lines


def build_ledger_digest(evidence: Evidence) -> list[DigestLine]:
    """Return the rules' facts in full, then user messages, earlier writes and the recent digest."""
    recent_lines = build_recent_digest(evidence)
    earlier = evidence.messages[: len(evidence.messages) - len(recent_lines)]
    write_steps = {write.step for write in evidence.domain.get_writes(evidence.so_far)}
    kept = [
        _truncate_line(line)
        for line in earlier
        if line.source == "user" or line.steps[0] in write_steps
    ]
    return [*list_ledger_lines(evidence), *kept, *recent_lines]


def list_ledger_lines(evidence: Evidence) -> list[DigestLine]:
    """Return the rules' facts in full, then other records up to a limit, then the state."""
    state = evidence.checker.state(evidence.call)
    return [
        *(_format_fact(fact, evidence.redactor) for fact in evidence.facts),
        *_limit_total_length(_format_other_records(evidence)),
        *([DigestLine([], "ledger", f"state = {state}")] if state else []),
    ]


DIGESTS: dict[DigestName, Callable[[Evidence], list[DigestLine]]] = {
    "recent": build_recent_digest,
    "ledger": build_ledger_digest,
}


def get_policy_text(so_far: Episode) -> str:
    prompts = [s.text for s in so_far.steps if isinstance(s, Message) and s.role == "system"]
    return "\n\n".join(dict.fromkeys(filter(None, [so_far.policy, *prompts])))


def encode_json(value: Any) -> str:
    return msgspec.json.encode(value, enc_hook=str).decode()


def _truncate_line(line: DigestLine) -> DigestLine:
    return line._replace(text=line.text[:MAX_MESSAGE_LENGTH])


def _format_fact(fact: Fact, redactor: Redactor) -> DigestLine:
    key, value = redactor.redact_value(fact.key), redactor.redact_value(fact.value, fact.table)
    text = "(no tool result has given this)" if value is None else encode_json(value)
    return DigestLine(fact.steps, "ledger", f"{fact.table}[{key}] = {text}")


def _format_other_records(evidence: Evidence) -> Iterator[DigestLine]:
    """Return the ledger records that no rule looked up, those that the call names first.

    The policy may need more facts than the pack's rules do.
    """
    shown = {(fact.table, fact.key): fact.value for fact in evidence.facts}
    arguments = encode_json(evidence.call.arguments)
    records = [
        Fact(table, key, value)
        for table, rows in evidence.checker.ledger(evidence.call).items()
        for key, value in rows.items()
        if shown.get((table, key)) != value
    ]
    records.sort(key=lambda fact: fact.key not in arguments)
    return (_format_fact(fact, evidence.redactor) for fact in records)


def _limit_total_length(lines: Iterable[DigestLine]) -> Iterator[DigestLine]:
    remaining = MAX_DIGEST_LENGTH
    for line in lines:
        if (remaining := remaining - len(line.text)) < 0:
            return
        yield line
