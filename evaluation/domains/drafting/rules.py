"""A rule as a model proposes it, what checking it found, and its text in a pack."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from evaluation.domains.editing import append_items
from evaluation.domains.examples import Example, ExampleStep
from evaluation.domains.sections import LedgerEntry, Rule
from evaluation.domains.source import PackSource
from evaluation.domains.starter import remove_rule_example
from evaluation.llm.chat import Json


class Proposal(Struct, kw_only=True, omit_defaults=True):
    """One rule of a reply. It depends on no other, so that it can be accepted alone."""

    id: str
    sentences: list[int]
    tools: list[str] = []
    ledger: list[LedgerEntry] = []
    when: str | None = None
    require: str
    message: str = ""
    soft: bool = False
    conduct: bool = False
    passing: list[ExampleStep]
    failing: list[ExampleStep]

    def build_rule(self, quote: str) -> Rule:
        fields = ("id", "require", "message", "tools", "soft", "conduct")
        values = {name: getattr(self, name) for name in fields}
        return Rule(**values, when=self.when or None, quote=quote)


class Replay(Struct, omit_defaults=True):
    """How a rule did on recorded episodes."""

    episode_count: int = 0
    call_count: int = 0  # the calls that it applied to
    unknown_count: int = 0
    violated_count: int = 0
    flagged_ids: list[int] = []  # the episodes that break it


class DraftedRule(Struct, omit_defaults=True):
    id: str
    fields: Json  # as the model wrote them, so possibly not a valid Proposal
    is_checked: bool = False
    errors: list[str] = []  # why it can't be accepted
    warnings: list[str] = []
    quote: str = ""
    examples: list[Example] = []
    replay: Replay = msgspec.field(default_factory=Replay)

    @property
    def is_valid(self) -> bool:
        return self.is_checked and not self.errors

    def parse_proposal(self) -> Proposal:
        """Return the typed rule. Raises msgspec.ValidationError unless `is_valid`."""
        fields = {key: value for key, value in self.fields.items() if value is not None}
        return msgspec.convert(fields | {"id": self.id}, Proposal, strict=False)


def add_rules(text: str, rules: Sequence[DraftedRule], comments: Sequence[str] = ()) -> str:
    """Return the pack `text` with `rules`, their ledger entries and their examples."""
    proposals = [rule.parse_proposal() for rule in rules]
    existing_entries = PackSource(text).data.get("ledger") or []
    entries: list[Any] = []
    for entry in msgspec.to_builtins([*proposal.ledger for proposal in proposals]):
        if entry not in entries and entry not in existing_entries:
            entries.append(entry)
    pack_rules = [
        msgspec.to_builtins(proposal.build_rule(rule.quote))
        for proposal, rule in zip(proposals, rules, strict=True)
    ]
    text = append_items(remove_rule_example(text) if rules else text, "ledger", entries)
    text = append_items(text, "rules", list(map(_order_keys, pack_rules)), comments)
    return append_items(text, "examples", msgspec.to_builtins([*r.examples for r in rules]))


def _order_keys(rule: Json) -> Json:
    return {key: rule[key] for key in ("id", "quote", "tools", "when") if key in rule} | rule
