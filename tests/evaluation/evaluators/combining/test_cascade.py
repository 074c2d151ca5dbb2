import pytest

from evaluation.evaluators.combining.cascade import build_cascade_verdict, route_episode
from evaluation.evaluators.combining.hybrid import build_hybrid_verdict
from evaluation.evaluators.specs import CascadeSpec, RouterSpec
from evaluation.verdict import Outcome, Usage, Verdict

JUDGE_VERDICT = Verdict(
    Outcome.FAIL, reason="Rude.", details={"reply": "raw"}, usage=Usage(cost_usd=0.01)
)


def build_first_stage(outcomes, names=("contract", "schema")):
    pairs = zip(names, outcomes.split(), strict=True)
    return {name: Verdict(Outcome(outcome), reason=f"Why {name}.") for name, outcome in pairs}


def build_spec(**fields):
    return CascadeSpec(**{"name": "cascade", "judge": "judge", "audit_share": 0, **fields})


@pytest.mark.parametrize(
    ("outcomes", "expected"),
    [
        ("pass pass", "pass"),
        ("pass skipped", "pass"),
        ("pass fail", "fail"),
        ("error fail", "fail"),
        ("pass unsure", "unsure"),
        ("pass error", "error"),
        ("skipped skipped", "skipped"),
    ],
)
def test_a_hybrid_fails_with_any_member_and_passes_with_all_that_apply(outcomes, expected):
    assert build_hybrid_verdict(build_first_stage(outcomes)).outcome == expected


def test_a_hybrid_points_at_what_its_failing_members_found():
    failed = Verdict(Outcome.FAIL, "too_late", "Booked long ago.", [4])
    verdict = build_hybrid_verdict({"judge": Verdict(Outcome.PASS, steps=[1]), "contract": failed})
    assert (verdict.finding, verdict.steps) == ("too_late", [4])
    assert verdict.reason == "contract (fail): Booked long ago."


@pytest.mark.parametrize(
    ("outcomes", "expected"), [("pass skipped", "pass"), ("unsure fail", "fail")]
)
def test_a_decided_first_stage_is_not_escalated(outcomes, expected):
    routing = route_episode(build_spec(), "e", build_first_stage(outcomes))
    assert not routing.needs_judge
    assert (build_cascade_verdict(routing).outcome, build_cascade_verdict(routing).usage) == (
        expected,
        None,
    )


@pytest.mark.parametrize("outcomes", ["unsure pass", "pass error", "skipped pass"])
def test_anything_else_goes_to_the_judge_with_the_reason(outcomes):
    routing = route_episode(build_spec(), "e", build_first_stage(outcomes))
    assert "Why contract." in routing.referral
    verdict = build_cascade_verdict(routing, JUDGE_VERDICT)
    assert (verdict.outcome, verdict.usage) == ("fail", JUDGE_VERDICT.usage)
    assert (verdict.details["route"], verdict.details["reply"]) == ("escalated", "raw")


def test_the_judge_is_not_told_what_gold_says():
    names = ["native@1", "someone-elses", "boundary"]
    routing = route_episode(
        build_spec(first_stage=names), "e", build_first_stage("pass unsure pass", names)
    )
    assert (routing.needs_judge, routing.referral) == (True, "")


def test_an_audit_is_paid_for_and_recorded_but_changes_no_verdict():
    routing = route_episode(build_spec(audit_share=1), "e", build_first_stage("pass pass"))
    verdict = build_cascade_verdict(routing, JUDGE_VERDICT)
    assert (verdict.outcome, verdict.details["audit"], verdict.usage) == (
        "pass",
        "fail",
        JUDGE_VERDICT.usage,
    )
    assert routing.referral == ""
    assert not route_episode(
        build_spec(audit_share=1), "e", build_first_stage("fail pass")
    ).needs_judge


def test_the_audit_samples_its_fraction_by_seed():
    def sample_audits(seed):
        audited, passed = build_spec(audit_share=0.1, seed=seed), build_first_stage("pass pass")
        return [
            number
            for number in range(2000)
            if route_episode(audited, str(number), passed).needs_judge
        ]

    assert 160 < len(sample_audits(1)) < 240
    assert sample_audits(1) == sample_audits(1) != sample_audits(2)


@pytest.mark.parametrize("outcomes", ["pass pass", "fail pass"])
def test_a_router_escalates_only_under_its_threshold(outcomes):
    routed = build_spec(router=RouterSpec())
    assert route_episode(routed, "e", build_first_stage(outcomes), confidence=0.59).needs_judge
    assert not route_episode(routed, "e", build_first_stage(outcomes), confidence=0.6).needs_judge
