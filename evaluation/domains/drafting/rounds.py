"""The state of a draft, which a caller advances round by round and may store in between.

state = start_draft(sentences)
while not state.is_finished:
    for request in list(state.pending):
        state.store_reply(request, send(state.build_body(request, model, context)))
    state.finish_round(check_rules(inputs, state.rules).rules)
"""

import re
from collections.abc import Iterable, Sequence
from itertools import batched, count
from typing import Any

from msgspec import Struct

from evaluation.domains.drafting import prompts
from evaluation.domains.drafting.checking import build_example_clock
from evaluation.domains.drafting.policy import MAX_SENTENCES, group_sentences, is_heading
from evaluation.domains.drafting.rules import DraftedRule
from evaluation.domains.pack import Domain
from evaluation.episode import Episode
from evaluation.llm.chat import Json
from evaluation.llm.json_reply import decode_reply

MAX_REPAIR_ROUNDS = 2
MAX_RULES = 100
RULES_PER_REPAIR = 5
TOKENS_PER_RULE = 450  # with its two examples
SENTENCES_PER_RULE = 5


class Request(Struct, frozen=True):
    """Asks for the rules of a range of sentences, or else for repairs of `rule_ids`."""

    first: int = 0
    last: int = 0
    rule_ids: tuple[str, ...] = ()

    @property
    def output_tokens(self) -> int:
        rule_count = len(self.rule_ids) or (self.last - self.first) // SENTENCES_PER_RULE + 1
        return TOKENS_PER_RULE * rule_count


class _Reply(Struct):
    rules: list[dict[str, Any]]  # typed one by one, so that one mistake doesn't lose the others


class DraftState(Struct):
    sentences: list[str]
    reserved_ids: list[str]  # the pack's own rules, which a drafted one must not replace
    pending: list[Request]
    rules: list[DraftedRule] = []
    repair_round: int = 0
    is_finished: bool = False

    def build_body(self, request: Request, model: str, context: str) -> Json:
        if request.rule_ids:
            rules = [rule for rule in self.rules if rule.id in request.rule_ids]
            return prompts.build_repair_request(model, context, rules)
        is_retry = self.repair_round > 0
        return prompts.build_draft_request(model, context, request.first, request.last, is_retry)

    def store_reply(self, request: Request, text: str) -> None:
        """Add or replace the rules in `text`. Raises InvalidReplyError, with no change."""
        replies = decode_reply(_remove_nul(text), _Reply).rules
        self.pending.remove(request)
        for fields in replies:
            if not request.rule_ids:
                if len(self.rules) < MAX_RULES:
                    self.rules.append(DraftedRule(self._choose_id(fields.get("id")), fields))
            elif (rule_id := fields.get("id")) in request.rule_ids:
                self.rules = [
                    DraftedRule(rule_id, fields) if rule.id == rule_id else rule
                    for rule in self.rules
                ]

    def finish_round(self, checked_rules: Sequence[DraftedRule]) -> None:
        """Store `checked_rules`, and plan the next round's requests if another is allowed.

        A range with no usable reply is asked again. A warning gets one repair, since it may be
        harmless.
        """
        self.rules = sorted(checked_rules, key=lambda rule: (_get_first_sentence(rule), rule.id))
        self.pending = [request for request in self.pending if not request.rule_ids]
        rule_ids = [r.id for r in self.rules if r.errors or (r.warnings and not self.repair_round)]
        if self.repair_round < MAX_REPAIR_ROUNDS and (rule_ids or self.pending):
            self.pending += (Request(rule_ids=ids) for ids in batched(rule_ids, RULES_PER_REPAIR))
            self.repair_round += 1
        else:
            self.is_finished = True

    def list_uncovered(self, rules: Iterable[DraftedRule]) -> list[str]:
        """Return the sentences, other than headings, that none of the valid `rules` cites."""
        cited = {*rule.parse_proposal().sentences for rule in rules}
        return [
            sentence
            for number, sentence in enumerate(self.sentences, start=1)
            if number not in cited and not is_heading(sentence)
        ]

    def _choose_id(self, proposed_id: Any) -> str:
        stem = re.sub(r"[^A-Za-z0-9_-]+", "_", str(proposed_id or ""))
        stem = re.sub(r"^[^A-Za-z]+", "", stem)[:55] or "rule"
        taken_ids = {*self.reserved_ids, *(rule.id for rule in self.rules)}
        candidates = (f"{stem}_{number}" if number > 1 else stem for number in count(1))
        return next(rule_id for rule_id in candidates if rule_id not in taken_ids)


def start_draft(sentences: list[str], domain: Domain) -> DraftState:
    requests = [Request(first, last) for first, last in group_sentences(sentences)]
    return DraftState(sentences, [rule.id for rule in domain.rules], requests)


def build_context(sentences: list[str], tools: list[Json], domain: Domain) -> str:
    """Return the data that every request of a draft has. `tools` is from `collect_samples`."""
    clock = build_example_clock(domain, sentences)
    example = Episode("", [], policy=clock.get("policy"), started_at=clock.get("now"))
    now = domain.get_current_time(example)
    return prompts.format_context(sentences, tools, domain, now.isoformat() if now else "unknown")


def _remove_nul(text: str) -> str:
    """Return `text` without NUL characters, raw or escaped, which no database stores."""
    return text.replace("\0", "").replace(r"\u0000", r"\ufffd")


def _get_first_sentence(rule: DraftedRule) -> int:
    return min(rule.parse_proposal().sentences) if rule.is_valid else MAX_SENTENCES + 1
