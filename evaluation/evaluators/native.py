"""Native evaluator: the benchmark's recorded reward, and final state against gold state."""

from typing import Any

from evaluation.differences import find_differences, shorten_value
from evaluation.episode import INFRASTRUCTURE_ERROR, Check, Episode, Reward
from evaluation.verdict import Outcome, Verdict, join_items

FULL_REWARD = 1 - 1e-6  # tau-bench's own tolerance
MAX_LISTED = 5


def evaluate_native(episode: Episode) -> Verdict:
    if episode.termination == INFRASTRUCTURE_ERROR:
        reason = "The run's infrastructure failed, which says nothing about the agent."
        return Verdict.skipped(reason, INFRASTRUCTURE_ERROR)
    verdicts = []
    if episode.final_state is not None and episode.gold_state is not None:
        verdicts.append(_compare_states(episode.final_state, episode.gold_state))
    if episode.reward is not None:
        verdicts.append(_evaluate_reward(episode.reward, episode.termination))
    if not verdicts:
        return Verdict.skipped("The episode has no recorded reward and no gold state.", "no_reward")
    deciding = next(
        (verdict for verdict in verdicts if verdict.outcome is Outcome.FAIL), verdicts[0]
    )
    return Verdict(
        deciding.outcome, deciding.finding, " ".join(verdict.reason for verdict in verdicts)
    )


def _compare_states(final: dict[str, Any], gold: dict[str, Any]) -> Verdict:
    fields = [
        f"{path} is {shorten_value(actual)}, gold has {shorten_value(expected)}"
        for path, actual, expected in find_differences(final, gold)
    ]
    if fields:
        reason = f"The final state differs: {join_items(fields, MAX_LISTED)}."
        return Verdict(Outcome.FAIL, "state_differs", reason)
    return Verdict(Outcome.PASS, "state_matches", "The final state equals the gold state.")


def _evaluate_reward(reward: Reward, termination: str | None) -> Verdict:
    kinds = dict.fromkeys(check.kind for check in reward.checks)
    parts = [
        _describe_checks([check for check in reward.checks if check.kind == kind]) for kind in kinds
    ]
    reason = " ".join([f"Reward {reward.value:g}.", *parts])
    if reward.value >= FULL_REWARD:
        return Verdict(Outcome.PASS, "full_reward", reason)
    if failed := [check.kind for check in reward.checks if check.counts and not check.passed]:
        return Verdict(Outcome.FAIL, f"{failed[0]}_failed", reason)
    if termination and not reward.checks:
        reason += f" No check was recorded; the episode ended with {termination}."
    return Verdict(Outcome.FAIL, "low_reward", reason)


def _describe_checks(checks: list[Check]) -> str:
    failed = [check for check in checks if not check.passed]
    title = checks[0].kind.capitalize()
    if not any(check.counts for check in checks):
        title += " (not part of the reward)"
    if checks[0].kind == "database":
        return f"{title}: {'differs from' if failed else 'matches'} gold."
    subjects = [check.subject.rstrip(".") for check in failed if check.subject]
    suffix = f"; missed {join_items(subjects, MAX_LISTED)}" if subjects else ""
    return f"{title}: {len(checks) - len(failed)} of {len(checks)} met{suffix}."
