"""Send a job's requests to a judge, and record what they cost."""

from collections.abc import Callable, Iterable
from threading import Event

from annotator.jobs.models import Job
from annotator.scoring.judge_requests import JudgeRequest
from annotator.scoring.model_calls import CallResult, CircuitBreaker, run_calls
from annotator.scoring.models import Charge, EvaluatorVersion
from annotator.scoring.paid_answers import AnswerStore
from evaluation.evaluators.combining.cascade import AUDIT_ERROR, build_cascade_verdict
from evaluation.evaluators.judge.judging import judge_episode
from evaluation.evaluators.specs import JudgeSpec
from evaluation.llm.billing import BillCallback, Budget
from evaluation.llm.client import get_client
from evaluation.verdict import Outcome, Verdict

JudgeResults = list[tuple[JudgeRequest, CallResult[Verdict]]]


def send_requests(
    job: Job,
    spec: JudgeSpec,
    requests: Iterable[JudgeRequest],
    store_results: Callable[[JudgeResults], None],
    budget: Budget | None = None,
) -> None:
    """Send `requests` to the judge, and pass the results to `store_results` as they arrive."""
    client = get_client(spec.provider)

    def call_judge(request: JudgeRequest, stop: Event, on_bill: BillCallback) -> Verdict:
        if request.known_verdict:
            return request.known_verdict
        routing = request.routing
        verdict = judge_episode(
            spec,
            request.episode,
            request.domain,
            referral=routing.referral if routing else "",
            redaction=request.redaction,
            client=client,
            stop=stop,
            on_bill=on_bill,
        )
        return build_cascade_verdict(routing, verdict) if routing else verdict

    run_calls(
        job,
        client,
        requests,
        estimate_usd=lambda request: request.estimate_cost(spec).cost_usd,
        call=call_judge,
        store_results=store_results,
        budget=budget,
    )


def record_charges(
    job: Job, name: str, version: EvaluatorVersion | None, results: JudgeResults
) -> set[int]:
    """Record the cost of `results`, and return the ids of their episodes that still exist."""
    episodes = job.project.episodes.filter(pk__in=[request.episode_id for request, _ in results])
    existing_ids = set(episodes.values_list("pk", flat=True))
    Charge.objects.bulk_create(
        result.build_charge(
            job,
            name,
            version=version,
            episode_id=request.episode_id if request.episode_id in existing_ids else None,
        )
        for request, result in results
        if result.bill
    )
    return existing_ids


def record_trial_results(job: Job, store: AnswerStore, results: JudgeResults) -> None:
    """Record the charges of `results` of `generate_trial_requests`, and keep the new answers."""
    existing_ids = record_charges(job, store.spec.name, None, results)
    for request, result in results:
        if result.value and result.bill and request.episode_id in existing_ids:
            store.save_answer(request.episode_id, request.repeat, request.digest, result.value)


def update_breaker(breaker: CircuitBreaker, results: JudgeResults) -> None:
    for request, (verdict, bill, _) in results:
        breaker.record_response(bill, verdict.finding if verdict else "")
        if request.known_verdict or not verdict or "attempts" not in verdict.details:
            continue  # no call was made, or it was interrupted
        if verdict.outcome is Outcome.ERROR or verdict.finding == AUDIT_ERROR:
            breaker.record_error(verdict.details.get("audit_reason", verdict.reason))
        else:
            breaker.has_successful_call = True
