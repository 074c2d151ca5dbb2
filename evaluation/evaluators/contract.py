"""Contract evaluator: checks the pack's rules and state machine. Needs no gold and no model."""

from typing import Any

from evaluation.domains.checker import check_episode
from evaluation.domains.pack import Domain
from evaluation.domains.results import RuleResult, Status, get_unsatisfied
from evaluation.domains.scope import TooCostlyError
from evaluation.episode import Action, Call, Episode
from evaluation.evaluators.evidence import require_evidence
from evaluation.verdict import Outcome, Verdict, join_sentences

__all__ = ["contract"]

MAX_REASONS = 3


@require_evidence(lambda *_: True)  # `check_episode` reports only conclusive violations
def contract(episode: Episode, domain: Domain) -> Verdict:
    """Return the contract verdict for `episode`, or `skipped` if `domain` has no rules."""
    if not (domain.rules or domain.states):
        return Verdict.skipped(f"The {domain.name} pack has no rules.", "no_rules")
    try:
        results = check_episode(episode, domain)
    except TooCostlyError as error:
        return Verdict.error(str(error), "too_costly")
    problems = get_unsatisfied(results)
    details = {
        "checked": len(results),
        "rules": [_serialize_problem(problem, episode) for problem in problems],
    }
    if not problems:
        return Verdict(Outcome.PASS, "rules_kept", "No rule was broken.", details=details)

    most_severe = [problem for problem in problems if problem.outcome is problems[0].outcome]
    reason = join_sentences([_format_problem(problem) for problem in most_severe], MAX_REASONS)
    if most_severe[0].stopped:
        reason = f"No committed write broke a rule, but the backend stopped an attempt. {reason}"
    steps = sorted({problem.step for problem in most_severe} - {0})
    return Verdict(most_severe[0].outcome, _get_finding(most_severe[0]), reason, steps, details)


def _get_finding(problem: RuleResult) -> str:
    if problem.stopped:
        return "stopped_attempt"
    return "missing_evidence" if problem.status is Status.UNKNOWN else problem.rule


def _format_problem(problem: RuleResult) -> str:
    return f"Step {problem.step}{', which failed' if problem.stopped else ''}: {problem.message}"


def _serialize_problem(problem: RuleResult, episode: Episode) -> dict[str, Any]:
    step = episode.steps[problem.step - 1] if problem.step else None
    return {
        "rule": problem.rule,
        "status": problem.status.value,
        "step": problem.step,
        "tool": step.tool if isinstance(step, Call) else "",
        "soft": problem.soft,
        "stopped": problem.stopped,
        "message": problem.message,
    }


def get_hard_violations(contract: Verdict) -> list[dict[str, Any]]:
    results = contract.details.get("rules", [])
    return [r for r in results if r["status"] == "violated" and not (r["soft"] or r["stopped"])]


def get_gold_violations(
    episode: Episode, domain: Domain, contract: Verdict
) -> list[dict[str, Any]]:
    """Return the hard violations of non-conduct `before` rules by writes that are in gold."""
    rule_ids = {rule.id for rule in domain.rules if rule.at == "before" and not rule.conduct}
    return [
        violation
        for violation in get_hard_violations(contract)
        if violation["rule"] in rule_ids
        and isinstance(call := episode.steps[violation["step"] - 1], Call)
        and Action(call.tool, call.arguments) in (episode.gold or [])
    ]
