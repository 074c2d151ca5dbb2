"""Send the requests of a paid job whose replies are not verdicts."""

from collections.abc import Callable, Iterable
from threading import Event
from typing import NamedTuple

from annotator.core.database import write_transaction
from annotator.core.formatting import format_quantity
from annotator.jobs.models import Job
from annotator.scoring.model_calls import CallResult, CircuitBreaker, run_calls
from annotator.scoring.paid_jobs import enforce_budget, get_model_settings, save_progress
from annotator.scoring.spending import sum_charges
from evaluation.llm.billing import BillCallback
from evaluation.llm.chat import Json, Reply
from evaluation.llm.client import get_client
from evaluation.llm.json_reply import InvalidReplyError


class CompletionRequest(NamedTuple):
    """One call.

    Attributes:
        body: The request, already redacted.
        output_tokens: The expected length of the reply, for the budget's reservation.
        store_reply: Takes the reply's text, in the transaction that records its charge. It may
            advance `job.done`. It raises InvalidReplyError, before any write, to reject the reply.
    """

    body: Json
    output_tokens: int
    store_reply: Callable[[str], None]


def send_completions(
    job: Job,
    requests: Iterable[CompletionRequest],
    *,
    charge_name: str,
    unit: str = "episode",
    has_successful_call: bool = False,
) -> list[str]:
    """Send `requests` concurrently within the budget of `job`, and return the errors of any calls.

    The Cost page lists the charges under `charge_name`, and `unit` is what `job.done` counts.
    Raises JobStoppedError if the job is paused, cancelled or out of budget, and ProviderError if
    every call fails, unless `has_successful_call`. A resumed job runs its handler again, which must
    skip what it has stored.
    """
    settings, errors = get_model_settings(job), []
    client = get_client(settings.provider)
    breaker = CircuitBreaker(
        settings.provider, has_successful_call, "Fix the cause, then resume the job."
    )

    def call_model(request: CompletionRequest, stop: Event, on_bill: BillCallback) -> Reply:
        return client.complete(request.body, prices=settings.prices, stop=stop, on_bill=on_bill)

    def store_results(results: list[tuple[CompletionRequest, CallResult[Reply]]]) -> None:
        for request, result in results:
            reply = result.value
            breaker.record_response(result.bill, reply.fault if reply else "")
            with write_transaction():
                if result.bill:
                    result.build_charge(job, charge_name).save()
                if reply and (error := _store_reply(request, reply)):
                    breaker.record_error(error)
                    errors.append(error)
                elif reply:
                    breaker.has_successful_call = True
                save_progress(job, budget)

    with enforce_budget(job, lambda: format_quantity(job.done, unit)) as budget:
        run_calls(
            job,
            client,
            breaker.guard_requests(requests),
            estimate_usd=lambda request: settings.estimate_cost_usd(
                request.body, request.output_tokens
            ),
            call=call_model,
            store_results=store_results,
            budget=budget,
        )
    breaker.check_final_state(sum_charges(job.charges.all()))
    return errors


def _store_reply(request: CompletionRequest, reply: Reply) -> str:
    """Pass `reply` to the request's callback. Return the error, or "" if it was stored."""
    if reply.fault:
        return reply.problem or reply.fault
    try:
        request.store_reply(reply.text)
    except InvalidReplyError as error:
        return str(error)
    return ""
