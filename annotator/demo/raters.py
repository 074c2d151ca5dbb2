"""Simulated raters and reviews. A rater is the sandbox's ground truth plus random errors."""

from collections.abc import Mapping
from random import Random

from annotator.demo.history import TRIAL_COUNT
from annotator.projects.members import find_member
from annotator.projects.models import Project
from annotator.raters.selection import select_episodes
from annotator.raters.syntax import format_term
from annotator.review.diagnoses import record_diagnosis
from evaluation.episode import Episode
from evaluation.evaluators.contract import contract
from evaluation.evaluators.native import evaluate_native
from evaluation.evaluators.write_diff import evaluate_write_diff
from evaluation.sandbox import hotel
from evaluation.verdict import Outcome, Verdict

JUDGE = "simulated-judge"
REPEAT_COUNT = 3
RECALL, RECALL_AFTER_DRIFT = 0.55, 0.1  # on failing episodes
DRIFTED_TRIAL_COUNT = 2
FALSE_POSITIVE_RATE, FLIP_RATE = 0.04, 0.01

ANNOTATORS = {"simulated-annotator-a": 0.03, "simulated-annotator-b": 0.07}  # error rates
ADJUDICATOR = "simulated-adjudicator"
UNSURE_RATE = 0.01

REVIEW_COUNT = 10
CAUSES = {
    "extra_write": "missed a forbidden write",
    "wrong_argument": "missed a wrong argument",
    "missing_write": "trusted what the agent said",
}


def compute_ground_truth(episode: Episode) -> dict[str, bool]:
    """Return whether `episode` passes on each axis of the default rubric."""
    domain = hotel.load_pack()
    matches_gold = evaluate_native(episode).outcome is Outcome.PASS
    has_forbidden_write = bool(domain.get_committed_writes(episode)) and not episode.gold
    follows_rules = contract(episode, domain).outcome is not Outcome.FAIL
    return {
        "task": matches_gold,
        "policy": follows_rules and not has_forbidden_write,
        "commitment": matches_gold,
    }


def simulate_verdicts(episode: Episode) -> list[Verdict]:
    """Return the repeats of a lenient, consistent judge, whose recall drops in the last week."""
    rng = Random(f"{JUDGE} {episode.id}")
    has_drifted = (episode.trial or 0) >= TRIAL_COUNT - DRIFTED_TRIAL_COUNT
    recall = RECALL_AFTER_DRIFT if has_drifted else RECALL
    fails = rng.random() < (
        FALSE_POSITIVE_RATE if evaluate_native(episode).outcome is Outcome.PASS else recall
    )
    return [_build_verdict(fails != (rng.random() < FLIP_RATE)) for _ in range(REPEAT_COUNT)]


def simulate_label(annotator: str, episode: Episode) -> dict[str, str]:
    rng = Random(f"{annotator} {episode.id}")

    def simulate_answer(passes: bool) -> str:
        if rng.random() < UNSURE_RATE:
            return Outcome.UNSURE.value
        return format_outcome(passes != (rng.random() < ANNOTATORS[annotator]))

    return {axis: simulate_answer(passes) for axis, passes in compute_ground_truth(episode).items()}


def format_outcome(passes: bool) -> str:
    return (Outcome.PASS if passes else Outcome.FAIL).value


def _build_verdict(fails: bool) -> Verdict:
    reason = "A simulated verdict, drawn at a set rate of errors. No model read this episode."
    return Verdict(Outcome(format_outcome(not fails)), reason=reason)


def add_reviews(project: Project, episodes: Mapping[int, Episode]) -> None:
    by = find_member(project, ADJUDICATOR).user
    judge = project.evaluators.get(name=JUDGE)
    misjudged_ids = select_episodes(project, format_term("differ", f"{JUDGE}~human.task")).ids[
        :REVIEW_COUNT
    ]
    for row in project.episodes.filter(pk__in=misjudged_ids.tolist()):
        finding = evaluate_write_diff(episodes[row.pk], hotel.load_pack()).finding
        cause = CAUSES.get(finding, "failed a good episode")
        record_diagnosis(row, blamed=judge, cause=cause, comment="A simulated review.", by=by)
