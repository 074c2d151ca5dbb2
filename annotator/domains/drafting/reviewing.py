"""Show what each drafted rule flags and who agrees, and add accepted rules to the run's pack."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from annotator.core.formatting import format_quantity
from annotator.domains.models import RuleDraft
from annotator.domains.saving import draft_pack, format_save_message, save_pack
from annotator.episodes.models import Episode
from annotator.projects.models import User
from annotator.raters.holdout import find_holdout
from annotator.raters.table import HUMAN, RaterTable
from evaluation.domains.drafting.rules import DraftedRule, add_rules
from evaluation.domains.editing import format_comment
from evaluation.errors import InputError
from evaluation.stats.codes import FAIL, MISSING, PASS, Column, Mask

MAX_LISTED_EPISODES = 10


class Agreement(NamedTuple):
    """Of the flagged episodes that a reference passed or failed, how many it failed."""

    reference: str
    failed_count: int
    decided_count: int

    def __str__(self) -> str:
        return f"{self.reference} failed {self.failed_count:,} of {self.decided_count:,}"


@dataclass(frozen=True)
class RuleReview:
    rule: DraftedRule
    is_accepted: bool
    flagged_count: int
    listed_episodes: list[Episode]
    agreements: list[Agreement]

    @property
    def rule_as_yaml(self) -> str:
        return add_rules("name: draft\n", [self.rule]).partition("\n")[2].strip()

    @property
    def summary(self) -> str:
        replay = self.rule.replay
        if not replay.call_count:
            return f"It applied to no call in {format_quantity(replay.episode_count)}."
        text = f"It flags {self.flagged_count:,} of {format_quantity(replay.episode_count)}"
        if replay.unknown_count:
            text += f", and is unknown for {replay.unknown_count:,} of {replay.call_count:,} calls"
        agreements = ", and ".join(map(str, self.agreements))
        return f"{text}. Of the flagged, {agreements}." if agreements else f"{text}."


class DraftReview(NamedTuple):
    valid: list[RuleReview]
    invalid: list[DraftedRule]
    uncovered: list[str]  # sentences that no valid rule and no rule of the pack quotes


def review_draft(draft: RuleDraft) -> DraftReview:
    project, state, domain = draft.run.project, draft.state, draft.run.domain
    table = RaterTable(project)
    references, is_usable = _load_references(table), ~find_holdout(table)
    quotes = {rule.id: rule.quote for rule in domain.rules} if domain else {}
    valid = [rule for rule in state.rules if rule.is_valid]
    masks = [table.build_mask(rule.replay.flagged_ids) & is_usable for rule in valid]
    listed_ids = [table.ids[mask][:MAX_LISTED_EPISODES].tolist() for mask in masks]
    rows = project.episodes.in_bulk({*ids for ids in listed_ids})
    reviews = [
        RuleReview(
            rule,
            quotes.get(rule.id) == rule.quote,
            int(mask.sum()),
            [rows[pk] for pk in ids if pk in rows],
            _count_agreements(references, mask),
        )
        for rule, mask, ids in zip(valid, masks, listed_ids, strict=True)
    ]
    earlier_quotes = " ".join(quotes.get(rule_id, "") for rule_id in state.reserved_ids)
    uncovered = [text for text in state.list_uncovered(valid) if text not in earlier_quotes]
    return DraftReview(reviews, [rule for rule in state.rules if rule.errors], uncovered)


def format_drafted_pack(draft: RuleDraft) -> str:
    """Return the pack with every valid rule, and the review as comments."""
    review = review_draft(draft)
    comments = ["\n".join([item.summary, *item.rule.warnings]) for item in review.valid]
    text = add_rules(draft.pack_text, [item.rule for item in review.valid], comments)
    for heading, lines in (
        ("Left out, with errors:", [f"{rule.id}: {rule.errors[0]}" for rule in review.invalid]),
        ("No rule covers these sentences of the policy:", review.uncovered),
    ):
        if lines:
            text += "\n" + format_comment("\n  ".join([heading, *lines]))
    return text


def accept_rule(draft: RuleDraft, rule_id: str, by: User | None) -> str:
    """Save a version of the run's pack, or its first pack, with one rule. Return a message."""
    run = draft.run
    rule = next((rule for rule in draft.state.rules if rule.id == rule_id and rule.is_valid), None)
    if rule is None:
        raise InputError(f"rule is {rule_id[:60]!r}, which is not a valid rule of this draft.")
    if run.pack and any(existing.id == rule_id for existing in run.pack.domain.rules):
        raise InputError(f"The {run.pack.name} pack has a rule {rule_id} already.")
    text = add_rules(run.pack.source if run.pack else draft.pack_text, [rule])
    pack_draft = draft_pack(run.project, text, for_runs=[] if run.pack else [run])
    if pack_draft.current.get(pack_draft.name) != run.pack:
        raise InputError(
            f"The run {run.name} doesn't have the newest version of the {pack_draft.name} pack."
            " Give it that pack, or try again."
        )
    return f"Accepted {rule_id}. {format_save_message(pack_draft, save_pack(pack_draft, by))}"


def _load_references(table: RaterTable) -> dict[str, Column]:
    """Return the verdicts of people (a failure on any axis) and of gold, by display name."""
    # `write-diff` needs a pack. Until there is one, the source's own score stands in.
    gold = table.get_column("write-diff")
    references = {"gold": np.where(np.isin(gold, [PASS, FAIL]), gold, table.get_column("native"))}
    if axes := [name for name in table.rater_names if name.startswith(f"{HUMAN}.")]:
        columns = np.array([table.get_column(axis) for axis in axes])
        conditions = [(columns == code).any(axis=0) for code in (FAIL, PASS)]
        references = {"people": np.select(conditions, [FAIL, PASS], MISSING)} | references
    return references


def _count_agreements(references: dict[str, Column], flagged: Mask) -> list[Agreement]:
    agreements = (
        Agreement(
            name,
            int((column[flagged] == FAIL).sum()),
            int(np.isin(column[flagged], [PASS, FAIL]).sum()),
        )
        for name, column in references.items()
    )
    return [agreement for agreement in agreements if agreement.decided_count]
