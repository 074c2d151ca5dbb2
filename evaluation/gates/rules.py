"""A pack's rules as a checker. They run through the code of the contract evaluator."""

from evaluation.domains.checker import check_write
from evaluation.domains.pack import Domain
from evaluation.domains.results import RuleResult, get_unsatisfied
from evaluation.episode import Call, Episode
from evaluation.gates.decision import Answer, Decision
from evaluation.verdict import Outcome

MAX_REASONS = 3


def by_rules(so_far: Episode, call: Call, domain: Domain) -> Decision:
    return decide_from_results(check_write(so_far, call, domain))


def decide_from_results(results: list[RuleResult]) -> Decision:
    unsatisfied = get_unsatisfied(results)
    if not unsatisfied:
        return Decision(
            Answer.ALLOW, "No rule is broken." if results else "No rule applies to this call."
        )
    outcome = unsatisfied[0].outcome
    worst = sorted(
        (result for result in unsatisfied if result.outcome is outcome), key=lambda r: r.soft
    )
    return Decision(
        Answer.BLOCK if outcome is Outcome.FAIL else Answer.UNSURE,
        " ".join(result.message for result in worst[:MAX_REASONS]),
        [result.rule for result in worst],
        soft=worst[0].soft,
    )
