"""No evidence, no pass: the verdict of a rule evaluator on an episode that was not fully read."""

from collections.abc import Callable
from functools import wraps

from msgspec import structs

from evaluation.episode import Episode
from evaluation.verdict import Outcome, Verdict, join_sentences

INCOMPLETE = "incomplete"
MAX_REASONS = 3

type Evaluator[Pack] = Callable[[Episode, Pack], Verdict]


def require_evidence[Pack](
    is_conclusive: Callable[[Verdict, Episode, Pack], bool],
) -> Callable[[Evaluator[Pack]], Evaluator[Pack]]:
    """Return a decorator that makes an evaluator `unsure` of an incomplete episode.

    A failure stays if `is_conclusive` says that the unread part can't explain it.
    """

    def decorate(evaluate: Evaluator[Pack]) -> Evaluator[Pack]:
        @wraps(evaluate)
        def evaluate_with_evidence(episode: Episode, domain: Pack) -> Verdict:
            verdict = evaluate(episode, domain)
            if not episode.incomplete or verdict.outcome in (Outcome.SKIPPED, Outcome.ERROR):
                return verdict
            if verdict.outcome is Outcome.FAIL and is_conclusive(verdict, episode, domain):
                return verdict
            reason = describe_incomplete(episode)
            if verdict.reason:
                reason += f" From what was read: {verdict.reason}"
            keeps_finding = verdict.outcome is Outcome.UNSURE
            finding = verdict.finding if keeps_finding else INCOMPLETE
            return structs.replace(verdict, outcome=Outcome.UNSURE, finding=finding, reason=reason)

        return evaluate_with_evidence

    return decorate


def describe_incomplete(episode: Episode) -> str:
    return f"The episode is incomplete. {join_sentences(episode.incomplete, MAX_REASONS)}"
