"""Parses the scores that a source recorded. Only an unambiguous score gets an outcome."""

import re
from collections.abc import Iterable
from typing import Any

from evaluation.episode import Episode, Score
from evaluation.readers.json_values import as_text
from evaluation.verdict import Outcome, parse_outcome

# For these, 1 or "yes" may well be the bad result.
_NEGATIVE_METRIC = re.compile(
    "toxic|hallucinat|harm|bias|violat|error|fail|refus|risk|unsafe|leak|pii|inject|jailbreak",
    re.IGNORECASE,
)


def parse_score(evaluator: str, value: Any, reason: Any = None, *, graded: bool = False) -> Score:
    """Return a Score for `value`. If `graded`, it is on a scale, so 0 and 1 give no outcome."""
    is_number = isinstance(value, int | float) and abs(value) < 1e300
    score_value = float(value) if is_number else as_text(value) or None
    outcome = None if graded or score_value is None else parse_outcome(str(score_value))
    if _NEGATIVE_METRIC.search(evaluator) and score_value not in (Outcome.PASS, Outcome.FAIL):
        outcome = None
    return Score(evaluator, outcome, as_text(reason), score_value)


def parse_scores(evaluator: str, value: Any, reason: Any = None) -> list[Score]:
    """Return one score for `value`, or one per field if it is an object."""
    if not isinstance(value, dict):
        return [parse_score(evaluator, value, reason)]
    return [parse_score(f"{evaluator}.{part}", child, reason) for part, child in value.items()]


def clear_graded_outcomes(episodes: Iterable[Episode]) -> list[Episode]:
    """Clear the outcomes of graded evaluators: if one gives 0.4 anywhere, its 0 is not a fail."""
    episode_list = list(episodes)
    scores = [*episode.scores for episode in episode_list]
    drop_outcomes(scores, find_graded_evaluators(scores))
    return episode_list


def find_graded_evaluators(scores: list[Score]) -> set[str]:
    return {s.evaluator for s in scores if isinstance(s.value, float) and s.value not in (0, 1)}


def drop_outcomes(scores: list[Score], graded: set[str]) -> None:
    for score in scores:
        if score.evaluator in graded and isinstance(score.value, float):
            score.outcome = None
