"""The template context of the case page, and of its Review section."""

from collections import Counter
from typing import Any

from annotator.episodes.loading import load_episode
from annotator.episodes.models import Episode
from annotator.episodes.transcript import render_transcript
from annotator.raters.holdout import list_holdout_studies
from annotator.raters.visibility import find_successor_id
from annotator.review import case
from annotator.review.causes import COMMON_CAUSES, GOLD_CAUSE, assign_shortcuts, list_used_causes
from annotator.review.columns import list_answering_evaluators
from annotator.review.dispute import Dispute, build_step_notes, find_dispute
from annotator.review.forms import get_blamed_value
from annotator.review.gate_decisions import load_gate_replay
from annotator.review.list_query import EpisodeList
from annotator.review.models import Diagnosis
from evaluation.evaluators.write_diff import align_writes
from evaluation.verdict import Outcome

MAX_EXPANDED_RATINGS = 5
PARTY_KEYS = {"e": "Evaluator", "g": "Gold", "a": "Annotator"}
OUTCOME_ORDER = [Outcome.FAIL, Outcome.UNSURE, Outcome.ERROR, Outcome.PASS]


def build_case_context(row: Episode, episode_list: EpisodeList) -> dict[str, Any]:
    table, focus = episode_list.selection.table, episode_list.focus
    episode, domain = load_episode(row), row.run.domain
    applicable = {*list_answering_evaluators(table), *focus.evaluators}
    ratings = [
        rating
        for rating in case.load_ratings(table, row)
        if rating.outcome != Outcome.SKIPPED or rating.name in applicable
    ]
    labels = case.load_study_labels(row)
    dispute = find_dispute(table, row, focus, ratings, labels)
    gate = load_gate_replay(row.pk, focus.gate_terms) if focus.gate_terms and domain else None
    if gate and not focus.evaluators:
        dispute = Dispute(dispute.human, [])
    notes = build_step_notes(dispute, ratings, labels)
    for decision in gate.decisions if gate else []:
        rules = f" ({', '.join(decision.rules)})" if decision.rules else ""
        notes.setdefault(decision.step, []).insert(0, f"gate: {decision.outcome}{rules}")
    steps = (step for step in dispute.steps if 1 <= step <= len(episode.steps))
    trials, trial_count = case.list_other_trials(table, row, episode_list.layout)
    has_gold = any(v is not None for v in (episode.gold, episode.gold_state, episode.reward))
    return {
        "row": row,
        "episode": episode,
        "transcript": render_transcript(episode, domain, notes=notes),
        "first_step": (gate and gate.first_step) or min(steps, default=None),
        "dispute": dispute,
        "gate": gate,
        "alignment": align_writes(episode, domain) if domain else None,
        "other_labels": [e for e in labels if not dispute.human or e is not dispute.human.labels],
        "holdout_studies": list_holdout_studies(table, row.pk),
        "successor_id": row.superseded_by_id and find_successor_id(table, row.pk),
        "layout": episode_list.layout,
        "trials": trials,
        "trial_count": trial_count,
        "trials_filter": case.build_trials_filter(table, row),
        **_group_other_ratings(dispute, ratings),
        **_build_review_context(row, dispute, ratings, has_gold=has_gold, has_labels=bool(labels)),
    }


def _group_other_ratings(dispute: Dispute, ratings: list[case.Rating]) -> dict[str, Any]:
    """Group the ratings outside `dispute`: those with an answer, and the skipped or outdated."""
    shown_names = {rating.name for rating in dispute.ratings}
    others = [rating for rating in ratings if rating.name not in shown_names]
    answering = [
        r for outcome in OUTCOME_ORDER for r in others if r.is_current and r.outcome == outcome
    ]
    return {
        "has_ratings": bool(ratings),
        "other_ratings": answering,
        "outcome_counts": Counter(rating.outcome for rating in answering),
        "expands_ratings": len(answering) <= MAX_EXPANDED_RATINGS,
        "skipped_ratings": [r for r in others if r.is_current and r.outcome == Outcome.SKIPPED],
        "earlier_ratings": [rating for rating in others if not rating.is_current],
    }


def _build_review_context(
    row: Episode, dispute: Dispute, ratings: list[case.Rating], *, has_gold: bool, has_labels: bool
) -> dict[str, Any]:
    """Return the parties that can be blamed, with their shortcut keys, and the causes."""
    shown_names = {rating.name for rating in dispute.ratings}
    parties: dict[str, tuple[str, str]] = {}  # the title and shortcut key, by form value
    for rating in (*dispute.ratings, *ratings):
        evaluator = rating.version.evaluator
        if rating.name in shown_names or rating.outcome != Outcome.SKIPPED:
            key = "e" if rating.name in shown_names else ""
            parties.setdefault(get_blamed_value(evaluator), (evaluator.name, key))
    if has_gold:
        parties[Diagnosis.Party.GOLD] = ("Gold", "g")
    if has_labels:
        parties[Diagnosis.Party.ANNOTATOR] = ("Annotator", "a")
    candidates = dispute.contradicting if dispute.human else dispute.ratings
    used_causes = list_used_causes(row.project)
    causes = [c for c in (*used_causes, *COMMON_CAUSES) if has_gold or c != GOLD_CAUSE]
    return {
        "diagnoses": row.diagnoses.select_related("evaluator").order_by("pk"),
        "parties": parties,
        "party_keys": {key: PARTY_KEYS[key] for _, key in parties.values() if key},
        "blamed": get_blamed_value(candidates[0].version.evaluator) if len(candidates) == 1 else "",
        "causes": list(dict.fromkeys(causes)),
        "shortcuts": {k: c for k, c in assign_shortcuts(used_causes).items() if c in causes},
    }
