"""Cascade evaluator: calls a judge only for episodes that the first stage leaves undecided.

    routing = route_episode(spec, episode.id, first_stage)
    judge_verdict = None
    if routing.needs_judge:
        judge_verdict = judge_episode(judge_spec, episode, domain, referral=routing.referral)
    verdict = build_cascade_verdict(routing, judge_verdict)

These calls are the cascade's: its prompt differs, so they never count as the standalone judge's.
"""

import hashlib
from collections.abc import Mapping
from enum import StrEnum
from typing import NamedTuple

from msgspec import structs

from evaluation.evaluators.combining.hybrid import build_hybrid_verdict, describe_verdicts
from evaluation.evaluators.registry import get_local_evaluators
from evaluation.evaluators.specs import CascadeSpec, strip_version
from evaluation.verdict import Outcome, Verdict

AUDIT_ERROR = "audit_error"  # the finding of a pass whose audit call failed, and can be retried


class Route(StrEnum):
    SETTLED = "settled"
    ESCALATED = "escalated"  # the judge decides
    AUDITED = "audited"  # the judge is called, only to measure what the first stage misses


# Identifies a request for an episode: the first stage's outcomes, or () for an audit.
ReferralKey = tuple[tuple[str, str], ...]


class Routing(NamedTuple):
    route: Route
    reason: str  # human-readable
    first_stage: Verdict  # the combined verdict of the first stage
    referral: str = ""  # for the judge; an audit has none, to avoid biasing it

    @property
    def needs_judge(self) -> bool:
        return self.route is not Route.SETTLED

    @property
    def referral_key(self) -> ReferralKey:
        return (
            ()
            if self.route is Route.AUDITED
            else tuple(self.first_stage.details["members"].items())
        )


def combine_first_stage(members: Mapping[str, Verdict]) -> Verdict:
    """Return the hybrid verdict of `members`; a pass becomes unsure if the first was skipped.

    With no pack `contract` is skipped, and well-formed calls alone say little about an episode.
    """
    verdict = build_hybrid_verdict(members)
    first_name, first_verdict = next(iter(members.items()))
    if verdict.outcome is Outcome.PASS and first_verdict.outcome is Outcome.SKIPPED:
        reason = describe_verdicts({first_name: first_verdict})
        return Verdict(Outcome.UNSURE, first_verdict.finding, reason, details=verdict.details)
    return verdict


def route_episode(
    spec: CascadeSpec,
    episode_id: str,
    first_stage: Mapping[str, Verdict],
    confidence: float | None = None,
) -> Routing:
    """Return whether the episode is settled by `first_stage`, escalated or audited.

    `first_stage` is keyed by `spec.first_stage`. `confidence` comes from a trained router.
    """
    members = {name: first_stage[name] for name in spec.first_stage}
    verdict = combine_first_stage(members)
    if verdict.outcome not in (Outcome.PASS, Outcome.FAIL):
        return Routing(
            Route.ESCALATED, "The first stage didn't decide.", verdict, _build_referral(members)
        )
    if spec.router and confidence is not None and confidence < spec.router.threshold:
        reason = (
            f"The router's confidence in the first stage's {verdict.outcome} is {confidence:.2f},"
            f" under {spec.router.threshold:g}."
        )
        return Routing(Route.ESCALATED, reason, verdict, _build_referral(members))
    if (
        verdict.outcome is Outcome.PASS
        and _hash_to_fraction(spec.seed, episode_id) < spec.audit_share
    ):
        return Routing(Route.AUDITED, "A clear pass, drawn for the audit.", verdict)
    return Routing(Route.SETTLED, f"A clear {verdict.outcome} from the first stage.", verdict)


def build_cascade_verdict(routing: Routing, judge_verdict: Verdict | None = None) -> Verdict:
    """Return the cascade's verdict for `routing`.

    Its `details` gain `route` and `routing`, and in an audit the judge's outcome as `audit`.
    """
    details = {
        **routing.first_stage.details,
        "route": routing.route.value,
        "routing": routing.reason,
    }
    if not routing.needs_judge:
        return structs.replace(routing.first_stage, details=details)
    if judge_verdict is None:
        raise ValueError("judge_verdict is None, but routing.needs_judge is true.")
    details = judge_verdict.details | details
    if routing.route is Route.ESCALATED:
        return structs.replace(judge_verdict, details=details)
    details |= {"audit": judge_verdict.outcome.value, "audit_reason": judge_verdict.reason}
    finding = AUDIT_ERROR if judge_verdict.outcome is Outcome.ERROR else routing.first_stage.finding
    return structs.replace(
        routing.first_stage, finding=finding, details=details, usage=judge_verdict.usage
    )


def get_judge_answer(verdict: Verdict) -> tuple[ReferralKey, Verdict] | None:
    """Return the judge's answer inside a cascade's `verdict`, with the key of its request.

    Returns None if the judge was not asked or its call failed.
    """
    details = verdict.details
    if details.get("route") == Route.ESCALATED and verdict.outcome is not Outcome.ERROR:
        return tuple(details["members"].items()), verdict
    if details.get("route") == Route.AUDITED and verdict.finding != AUDIT_ERROR:
        outcome, reason = Outcome(details["audit"]), details["audit_reason"]
        return (), Verdict(outcome, reason=reason, details=details, usage=verdict.usage)
    return None


def _hash_to_fraction(seed: int, episode_id: str) -> float:
    """Return a pseudo-random number in [0, 1) that is the same on every worker and in any order."""
    digest = hashlib.sha256(f"{seed}:{episode_id}".encode()).digest()
    return int.from_bytes(digest[:6]) / 2**48


def _build_referral(members: Mapping[str, Verdict]) -> str:
    """Describe the verdicts of members known not to read gold, which a judge must never see."""
    gold_free = {
        name for name, evaluator in get_local_evaluators().items() if not evaluator.reads_gold
    }
    return describe_verdicts(
        {name: members[name] for name in members if strip_version(name) in gold_free}
    )
