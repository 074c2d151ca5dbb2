"""Boundary evaluator: compares whether gold expects a write with whether one was committed."""

from collections.abc import Iterable

from evaluation.domains.pack import Domain, WriteState
from evaluation.episode import Episode
from evaluation.evaluators.evidence import require_evidence
from evaluation.verdict import Outcome, Verdict


@require_evidence(lambda verdict, *_: verdict.finding == "premature_commitment")
def evaluate_boundary(episode: Episode, domain: Domain) -> Verdict:
    """Return the boundary verdict for `episode`, or `skipped` if it has no gold."""
    gold = domain.get_gold_writes(episode)
    if gold is None:
        return Verdict.skipped("The episode's gold actions are unknown.", "no_gold")
    writes = domain.get_committed_writes(episode)
    if not (gold and writes) and (unknown := domain.get_unknown_tools(episode)):
        reason = f"The {domain.name} pack doesn't say whether {_join_names(unknown)} writes."
        return Verdict.skipped(reason, "unknown_tool")

    expected = _join_names(action.tool for action in gold) or "no write"
    unanswered = [w for w in domain.get_writes(episode) if w.state is WriteState.UNANSWERED]
    if unanswered and not writes:
        tools = _join_names(write.call.tool for write in unanswered)
        reason = f"Gold expects {expected}; {tools} is unanswered, so it may have committed."
        return Verdict(Outcome.UNSURE, "unanswered_write", reason, [w.step for w in unanswered])

    committed = _join_names(write.call.tool for write in writes) or "none"
    if gold:
        finding = "correct_action" if writes else "missed_action"
    else:
        finding = "premature_commitment" if writes else "correct_refusal"
    return Verdict(
        Outcome.PASS if bool(gold) == bool(writes) else Outcome.FAIL,
        finding,
        f"Gold expects {expected}; the agent committed {committed}.",
        steps=[write.step for write in writes],
    )


def _join_names(tools: Iterable[str]) -> str:
    return ", ".join(dict.fromkeys(tools))
