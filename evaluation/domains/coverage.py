"""Find the ledger entries and rules of a pack that match nothing in a set of episodes."""

from collections.abc import Iterable, Sequence
from itertools import takewhile
from time import monotonic
from typing import NamedTuple

from msgspec import structs

from evaluation.domains.checker import check_episode
from evaluation.domains.ledger import extract_records
from evaluation.domains.pack import Domain, decode_domain
from evaluation.domains.results import Status
from evaluation.domains.scope import EvaluationBudget
from evaluation.domains.sections import LedgerEntry, Rule
from evaluation.domains.starter import list_specific_rules
from evaluation.episode import Episode
from evaluation.packing import PackedEpisode

__all__ = ["Unmatched", "find_unmatched"]


class Unmatched(NamedTuple):
    episode_count: int  # episodes that were read; it stops early once everything has matched
    descriptions: list[str]  # one sentence for each ledger entry or rule


def find_unmatched(episodes: Iterable[Episode], domain: Domain) -> Unmatched:
    """Return the entries that gave no record, and the rules that were never decided.

    The generic rules are left out. Raises TooCostlyError.
    """
    entries, rules = domain.ledger, list_specific_rules(domain)
    successful_tools: set[str] = set()
    unknown_messages: dict[str, str] = {}
    episode_count = 0
    for episode in episodes:
        if not (entries or rules):
            break
        episode_count += 1
        tools = {*entry.tools for entry in entries}
        for _, call in episode.agent_calls():
            if call.tool in tools and domain.is_successful(call):
                successful_tools.add(call.tool)
                budget = EvaluationBudget()
                entries = [
                    entry
                    for entry in entries
                    if not (call.tool in entry.tools and extract_records(entry, call, budget))
                ]
        results = check_episode(episode, structs.replace(domain, rules=rules)) if rules else []
        unknown_messages |= {r.rule: r.message for r in results if r.status is Status.UNKNOWN}
        decided = {result.rule for result in results if result.status is not Status.UNKNOWN}
        rules = [rule for rule in rules if rule.id not in decided]
    descriptions = [_describe_entry(entry, successful_tools) for entry in entries]
    descriptions += [_describe_rule(rule, unknown_messages.get(rule.id)) for rule in rules]
    return Unmatched(episode_count, descriptions if episode_count else [])


def find_unmatched_until(
    episodes: Sequence[PackedEpisode], domain: str, timeout_seconds: float
) -> Unmatched:
    """Call `find_unmatched` with the pack's JSON, omitting episodes left after the timeout."""
    deadline = monotonic() + timeout_seconds
    in_time = takewhile(lambda _: monotonic() < deadline, episodes)
    return find_unmatched((packed.unpack_episode() for packed in in_time), decode_domain(domain))


def _describe_entry(entry: LedgerEntry, successful_tools: set[str]) -> str:
    cause = (
        "no call succeeded"
        if successful_tools.isdisjoint(entry.tools)
        else f"no result has a value for the key {', '.join(entry.get_key_parts())}"
    )
    return (
        f"The ledger entry for {entry.into} from {', '.join(entry.tools)} gave no record: {cause}."
    )


def _describe_rule(rule: Rule, unknown_message: str | None) -> str:
    if unknown_message is None:
        return f"The rule {rule.id} never applied."
    return f"The rule {rule.id} was always unknown. {unknown_message}"
