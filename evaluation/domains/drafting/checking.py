"""Compile drafted rules, run their examples, and replay them on recorded episodes.

A model wrote the expressions, so a server runs `check_rules` in a subprocess.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from time import monotonic
from typing import NamedTuple

import msgspec
from msgspec.structs import replace

from evaluation.domains.checker import check_episode
from evaluation.domains.drafting.rules import DraftedRule, Proposal, Replay, add_rules
from evaluation.domains.drafting.samples import create_sample_redactor
from evaluation.domains.examples import Example
from evaluation.domains.loading import parse_pack
from evaluation.domains.pack import Domain, decode_domain
from evaluation.domains.patterns import find_captures
from evaluation.domains.results import RuleResult, Status
from evaluation.domains.scope import TooCostlyError
from evaluation.domains.sections import LedgerEntry
from evaluation.domains.source import PackError
from evaluation.episode import Episode
from evaluation.packing import PackedEpisode
from evaluation.redaction import Redaction

EXAMPLE_TIME = "2030-01-15T12:00:00+00:00"  # for a pack with no clock
REPLAY_SECONDS = 30
MAX_ERRORS = 5
MAX_MESSAGE_LENGTH = 400
# A rule that is unknown or violated more often is more likely to be wrong than the agent is.
MAX_UNKNOWN_FRACTION = 0.25
MAX_VIOLATED_FRACTION = 0.5
MIN_CALLS_FOR_WARNING = 5


class CheckInput(NamedTuple):
    pack_text: str
    known_packs: dict[str, str]  # Domains as JSON, by name, for `extends`
    sentences: list[str]
    episodes: dict[int, PackedEpisode]  # in random order
    redaction: Redaction

    def decode_known_packs(self) -> dict[str, Domain]:
        return {name: decode_domain(document) for name, document in self.known_packs.items()}


class CheckResult(NamedTuple):
    rules: list[DraftedRule]
    quoted_episode_ids: set[int]  # those whose values an error or a warning may have


class _Observation(NamedTuple):
    episode_id: int
    result: RuleResult


def build_example_clock(domain: Domain, sentences: Sequence[str]) -> dict[str, str]:
    """Return the field that gives an example its time: the policy's own sentence, or `now`."""
    if not domain.clock:
        return {"now": EXAMPLE_TIME}
    return {"policy": next((s for s in sentences if find_captures(s, domain.clock, 1)), "")}


def check_rules(inputs: CheckInput, rules: Sequence[DraftedRule]) -> CheckResult:
    """Return `rules`, with the errors, warnings, examples and replay of each unchecked one."""
    base = parse_pack(inputs.pack_text, inputs.decode_known_packs())
    tables = _group_entries([*r.parse_proposal().ledger for r in rules if r.is_valid])
    checked, domains = {rule.id: rule for rule in rules}, {}
    for rule in (rule for rule in rules if not rule.is_checked):
        checked[rule.id] = rule = DraftedRule(rule.id, rule.fields, is_checked=True)
        try:
            proposal = rule.parse_proposal()
            rule.errors = list(_validate_proposal(proposal, base, tables, len(inputs.sentences)))
            if not rule.errors:
                domains[rule.id] = _compile_and_test(rule, proposal, base, inputs.sentences)
                tables |= _group_entries(proposal.ledger)
        except PackError as error:
            messages = dict.fromkeys(problem.message for problem in error.problems)
            rule.errors = list(messages)[:MAX_ERRORS]
        except (msgspec.ValidationError, TooCostlyError) as error:
            rule.errors = [str(error)]
    quoted_ids: set[int] = set()
    for rule_id, observations in _replay_rules(inputs, domains, checked).items():
        quoted_ids |= _summarize_replay(checked[rule_id], observations, inputs)
    return CheckResult(list(checked.values()), quoted_ids)


def _group_entries(entries: Sequence[LedgerEntry]) -> dict[str, list[LedgerEntry]]:
    tables: dict[str, list[LedgerEntry]] = {}
    for entry in entries:
        if entry not in tables.setdefault(entry.into, []):
            tables[entry.into].append(entry)
    return tables


def _validate_proposal(
    proposal: Proposal, base: Domain, tables: Mapping[str, list[LedgerEntry]], sentence_count: int
) -> Iterator[str]:
    if not proposal.sentences or not all(1 <= n <= sentence_count for n in proposal.sentences):
        yield f"`sentences` is {proposal.sentences}, but the policy has 1 to {sentence_count}."
    existing_tables = _group_entries(base.ledger) | dict(tables)
    for name, entries in _group_entries(proposal.ledger).items():
        if existing_tables.get(name, entries) != entries:
            yield f"There is another table `{name}`. Give this rule's table a new name."


def _compile_and_test(
    rule: DraftedRule, proposal: Proposal, base: Domain, sentences: Sequence[str]
) -> Domain:
    """Set the quote and examples of `rule`, and return `base` with it as the only rule.

    Raises PackError if it doesn't compile or an example fails.
    """
    rule.quote = " ".join(sentences[number - 1] for number in sorted(set(proposal.sentences)))
    base_tables = {entry.into for entry in base.ledger}
    ledger = [entry for entry in proposal.ledger if entry.into not in base_tables]
    rule.fields = rule.fields | {"ledger": msgspec.to_builtins(ledger) or None}
    head, known = "name: draft\nextends: base\n", {"base": replace(base, rules=[], states=None)}
    domain = parse_pack(add_rules(head, [rule]), known)
    clock = build_example_clock(base, sentences)
    passing = Example(f"{rule.id} is kept", proposal.passing, {rule.id: "satisfied"}, **clock)
    if not check_episode(passing.to_episode(), domain):  # `when` may be what lets it pass
        passing.expect = {rule.id: "skipped"}
    failing = Example(f"{rule.id} is broken", proposal.failing, {rule.id: "violated"}, **clock)
    rule.examples = [passing, failing]
    return parse_pack(add_rules(head, [rule]), known)


def _replay_rules(
    inputs: CheckInput, domains: Mapping[str, Domain], rules: Mapping[str, DraftedRule]
) -> dict[str, list[_Observation]]:
    """Return the results of each rule on as many episodes as REPLAY_SECONDS allows."""
    observations: dict[str, list[_Observation]] = {rule_id: [] for rule_id in domains}
    deadline = monotonic() + REPLAY_SECONDS
    for episode_id, packed in inputs.episodes.items() if domains else ():
        episode = packed.unpack_episode()
        for rule_id in list(observations):
            try:
                results = check_episode(episode, domains[rule_id])
            except TooCostlyError as error:
                rules[rule_id].errors = [str(error)]
                del observations[rule_id]
                continue
            rules[rule_id].replay.episode_count += 1
            observations[rule_id] += (
                _Observation(episode_id, r) for r in results if r.rule == rule_id and not r.stopped
            )
        if monotonic() > deadline:
            break
    return observations


def _summarize_replay(
    rule: DraftedRule, observations: list[_Observation], inputs: CheckInput
) -> set[int]:
    """Set the replay of `rule` and what it shows to be wrong. Return the episodes quoted."""
    by_status = defaultdict(list)
    for observation in observations:
        by_status[observation.result.status].append(observation)
    unknown, violated = by_status[Status.UNKNOWN], by_status[Status.VIOLATED]
    call_count, flagged_ids = len(observations), sorted({item.episode_id for item in violated})
    rule.replay = Replay(
        rule.replay.episode_count, call_count, len(unknown), len(violated), flagged_ids
    )
    quoted_ids = set()
    for items, max_fraction in ((unknown, MAX_UNKNOWN_FRACTION), (violated, MAX_VIOLATED_FRACTION)):
        is_error = items is unknown and 0 < len(items) == call_count
        is_frequent = call_count >= MIN_CALLS_FOR_WARNING and len(items) > max_fraction * call_count
        if is_error or is_frequent:
            episode_id, result = items[0]
            example = _redact_message(inputs.episodes[episode_id].unpack_episode(), result, inputs)
            (rule.errors if is_error else rule.warnings).append(
                f"It is {result.status} for {len(items):,} of {call_count:,} recorded calls."
                f" For example: {example}"
            )
            quoted_ids.add(episode_id)
    return quoted_ids


def _redact_message(episode: Episode, result: RuleResult, inputs: CheckInput) -> str:
    redactor = create_sample_redactor(episode, inputs.redaction)
    return redactor.redact_value(result.message)[:MAX_MESSAGE_LENGTH]
