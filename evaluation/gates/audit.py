"""Find the facts that the rules need but a digest omits. No model is called.

A fact is a field of a record that a rule looked up and a tool result had given. A digest has it if
the lines for those results still contain the field's name and every value in it.
"""

from collections.abc import Iterator
from typing import Any

from evaluation.domains.ledger import Fact
from evaluation.gates.digests import DIGESTS, DigestLine, Evidence, encode_json


def audit_digests(evidence: Evidence) -> dict[str, list[str]] | None:
    """Return the missing facts (`orders.status`) by digest, or None if the rules need no known
    fact.
    """
    facts = [fact for fact in evidence.facts if fact.steps]
    if not facts:
        return None
    return {
        name: find_missing_facts(digest(evidence), facts, evidence.messages)
        for name, digest in DIGESTS.items()
    }


def find_missing_facts(
    digest: list[DigestLine], facts: list[Fact], messages: list[DigestLine]
) -> list[str]:
    names = set()
    for fact in facts:
        digest_text, full_text = _get_source_text(fact, digest), _get_source_text(fact, messages)
        for name, value in _get_fields(fact):
            if digest_text and encode_json(value).strip("{}") in digest_text:  # the complete value
                continue
            # A value that the pack computed appears in no result, so it is not required.
            omitted = (
                token not in digest_text and token in full_text for token in _iterate_tokens(value)
            )
            if not digest_text or any(omitted):
                names.add(name)
    return sorted(names)


def _get_source_text(fact: Fact, lines: list[DigestLine]) -> str:
    steps = set(fact.steps)
    return "\n".join(line.text for line in lines if not steps.isdisjoint(line.steps))


def _get_fields(fact: Fact) -> list[tuple[str, Any]]:
    if not isinstance(fact.value, dict):
        return [(fact.table, fact.value)]
    return [(f"{fact.table}.{name}", {name: value}) for name, value in fact.value.items()]


def _iterate_tokens(value: Any) -> Iterator[str]:
    if isinstance(value, dict):
        value = [*value, *value.values()]
    if isinstance(value, list):
        for item in value:
            yield from _iterate_tokens(item)
    else:
        yield encode_json(value).strip('"')
