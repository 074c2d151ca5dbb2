"""Generate a starter pack for a new domain from the tools that its episodes use."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from functools import cache
from itertools import pairwise
from typing import Literal, NamedTuple

lazy import yaml

from evaluation.domains.loading import parse_pack, read_generic_source
from evaluation.domains.pack import Domain
from evaluation.domains.sections import Rule
from evaluation.episode import Episode, Tool
lazy from evaluation.domains.editing import dump_yaml
lazy from evaluation.domains.inference.sections import infer_sections

__all__ = ["ToolProposal", "propose_tools", "starter_pack"]

_READ_VERB = re.compile(
    "get|list|search|find|fetch|read|look|lookup|query|check|view|show|describe|retrieve|count"
    "|calculate|calculator|compute|convert|estimate|validate|verify|think|browse|inspect|preview"
    "|compare|summari[sz]e|translate|is|has|can|grep|glob|ls|handoff"
)
_WRITE_VERB = re.compile(
    "add|append|apply|approve|archive|assign|book|buy|cancel|change|charge|checkout|close|commit"
    "|confirm|create|delete|deploy|disable|drop|edit|enable|exchange|execute|grant|insert|issue"
    "|checkin|finish|make|mark|merge|modify|move|pay|place|post|publish|purchase|push|put|refund|register|reject"
    "|remove|rename|reschedule|reserve|reset|resume|return|revoke|run|save|schedule|select|send"
    "|set|submit|suspend|toggle|transfer|update|upload|upsert|write"
)
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")
_SECTION_COMMENTS = {
    "drop": "Few writes in these conversations follow a yes, and no policy asks for one.",
    "clock": "The policy states the current time.",
    "ledger": "The records that writes refer to.",
    "facts": "Shown beside each write.",
}
_LEDGER_EXAMPLE = "# ledger:\n#   - {into: orders, from: [get_order], key: it.order_id}\n"
_NEXT_STEPS = """
# `generic` brings rules that fit any domain. Add your own like this:
#
{ledger}# rules:
#   - id: only_pending
#     tools: [cancel_order]
#     require: orders[args.order_id].status == 'pending'
#     message: Only a pending order can be cancelled.
"""


class ToolProposal(NamedTuple):
    tool: str
    writes: bool
    basis: Literal["hint", "name", "guess"]  # hint: the tool's own `readOnlyHint`
    calls: int


def propose_tools(episodes: Iterable[Episode]) -> list[ToolProposal]:
    """Classify every tool that the agent called or was offered as writing or reading."""
    calls: Counter[str] = Counter()
    definitions: list[Tool] = []
    for episode in episodes:
        calls.update(call.tool for _, call in episode.agent_calls())
        definitions += episode.tools
    return propose_from_counts(calls, definitions)


def propose_from_counts(
    calls: Mapping[str, int], definitions: Iterable[Tool] = ()
) -> list[ToolProposal]:
    hints: dict[str, bool | None] = dict.fromkeys(calls)
    for tool in definitions:
        if tool.read_only is not None or tool.name not in hints:
            hints[tool.name] = tool.read_only
    return [_classify_tool(name, hints[name], calls.get(name, 0)) for name in sorted(hints)]


def starter_pack(
    name: str,
    writing: Iterable[str],
    reading: Iterable[str] = (),
    aliases: Iterable[str] = (),
    episodes: Sequence[Episode] = (),
) -> str:
    """Return the YAML of a pack that extends the generic rules.

    Its ledger, facts and clock are inferred from `episodes`.
    """
    writes = set(writing)
    pack = {
        "name": name,
        "extends": "generic",
        "aliases": sorted(set(aliases) - {name}),
        "writing_tools": sorted(writes),
        "reading_tools": sorted(set(reading) - writes),
    }
    text = yaml.safe_dump(pack, sort_keys=False, allow_unicode=True)
    sections = infer_sections(episodes, parse_pack(text)) if episodes else {}
    for key, value in sections.items():
        text += f"\n# {_SECTION_COMMENTS[key]}\n{dump_yaml({key: value}, is_compact=True)}"
    return text + _NEXT_STEPS.format(ledger="" if "ledger" in sections else _LEDGER_EXAMPLE)


def remove_rule_example(text: str) -> str:
    """Return the pack `text` without a starter pack's comment on how to add a first rule."""
    for ledger in ("", _LEDGER_EXAMPLE):
        text = text.replace(_NEXT_STEPS.format(ledger=ledger), "")
    return text


def build_child_pack(parent: str) -> str:
    """Return the YAML of an empty pack that extends `parent`, for a changed policy."""
    head = yaml.safe_dump({"name": f"{parent}-2", "extends": parent}, sort_keys=False)
    return (
        f"{head}\n# A rule here replaces the inherited one of the same id.\nrules: []\ndrop: []\n"
    )


def has_only_generic_rules(pack: Domain) -> bool:
    """Return whether `pack` has no state machine and no rule beyond the generic ones."""
    return not pack.states and not list_specific_rules(pack)


def list_specific_rules(pack: Domain) -> list[Rule]:
    """Return the rules of `pack` that are not generic."""
    return [rule for rule in pack.rules if rule.id not in _load_generic_rule_ids()]


@cache
def _load_generic_rule_ids() -> set[str]:
    return {rule["id"] for rule in yaml.safe_load(read_generic_source())["rules"]}


def _classify_tool(name: str, read_only: bool | None, calls: int) -> ToolProposal:
    if read_only is not None:
        return ToolProposal(name, not read_only, "hint", calls)
    words = [word.lower() for word in _WORD.findall(name)]
    is_handoff = {"human", "agent", "agents"} & set(words) and words[:2] == ["transfer", "to"]
    if is_handoff or words in (["done"], ["finish"]):
        return ToolProposal(name, False, "name", calls)
    words = re.sub(r"\bcheck (in|out)\b(?! stock)", r"check\1", " ".join(words)).split()
    # The first verb decides (`get_refund`), unless another is joined to it (`get_or_create`).
    verbs = [word for word in words if _READ_VERB.fullmatch(word) or _WRITE_VERB.fullmatch(word)]
    if not verbs:  # a write taken for a read would go unchecked, which is the worse mistake
        return ToolProposal(name, True, "guess", calls)
    joined = [word for conjunction, word in pairwise(words) if conjunction in ("and", "or")]
    return ToolProposal(name, any(map(_WRITE_VERB.fullmatch, [verbs[0], *joined])), "name", calls)
