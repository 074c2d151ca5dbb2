"""Make a job's model calls concurrently, within a budget, until the job is stopped."""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from threading import Event, Thread
from typing import Any, NamedTuple

from django.db import DatabaseError, connection

from annotator.core.formatting import format_quantity
from annotator.jobs.models import Job, State
from annotator.jobs.runner import JobStoppedError
from annotator.scoring.models import Charge
from annotator.scoring.spending import SpendSummary
from evaluation.llm.billing import Bill, BillCallback, Budget
from evaluation.llm.client import Client
from evaluation.llm.errors import ErrorKind, ProviderError
from evaluation.llm.runner import run_in_groups

STOP_POLL_SECONDS = 0.25
MAX_CONSECUTIVE_REJECTIONS = 20
REJECTION_FINDINGS = (ErrorKind.REJECTED.value, ErrorKind.RATE_LIMITED.value)


class CallResult[T](NamedTuple):
    value: T | None  # None: the call was interrupted between attempts
    bill: Bill | None = None
    budgeted_usd: float = 0

    def build_charge(self, job: Job, name: str, **fields: Any) -> Charge:
        """Return the unsaved charge for `bill`, which the Cost page lists under `name`."""
        assert self.bill
        return Charge(
            project=job.project,
            evaluator_name=name,
            job=job,
            cost_usd=self.bill.usage.cost_usd,
            unmetered_count=self.bill.unmetered_count,
            budgeted_usd=self.budgeted_usd,
            **fields,
        )


def run_calls[Request, T](
    job: Job,
    client: Client,
    requests: Iterable[Request],
    *,
    estimate_usd: Callable[[Request], float | None],
    call: Callable[[Request, Event, BillCallback], T],
    store_results: Callable[[list[tuple[Request, CallResult[T]]]], None],
    budget: Budget | None = None,
) -> None:
    """Run `call` on each of `requests`, and pass the results to `store_results` as they arrive.

    Only `estimate_usd` and `call` run on other threads. Calls in flight are billed, so they are
    stored even after a pause or a cancellation. So is the bill of a call that is interrupted after
    a timed-out attempt.
    """
    stop = Event()
    interrupted: list[tuple[Request, CallResult[T]]] = []

    def send_request(request: Request) -> CallResult[T]:
        reserved_usd = (estimate_usd(request) or 0) if budget else 0
        result: CallResult[T] = CallResult(None)

        def record_bill(bill: Bill) -> None:
            nonlocal result
            result = CallResult(None, bill, bill.get_budgeted_usd(reserved_usd))

        with (budget or Budget(math.inf)).reserve(reserved_usd) as reservation:
            try:
                value = call(request, stop, record_bill)
            except Exception:
                if result.bill:
                    interrupted.append((request, result))
                raise
            finally:
                reservation.cost_usd = result.budgeted_usd
        return result._replace(value=value)

    # The client enforces the provider's limit. The extra threads prepare the next requests, so
    # that no slot is idle while a result is being stored.
    thread_count = 2 * client.provider.concurrency
    groups = run_in_groups(send_request, requests, concurrency=thread_count, stop=stop)
    with _poll_job_state(job, stop):
        try:
            for results in groups:
                store_results(results)
                if not stop.is_set() and _is_stopped(job):
                    stop.set()
        finally:
            if interrupted:
                store_results(interrupted)
        if stop.is_set():
            raise JobStoppedError


def _is_stopped(job: Job) -> bool:
    return Job.objects.filter(pk=job.pk).exclude(lease=job.lease, state=State.RUNNING).exists()


@contextmanager
def _poll_job_state(job: Job, stop: Event) -> Iterator[None]:
    """Set `stop` once the job stops or its lease is lost, even while every call is backing off."""

    def poll_until_stopped() -> None:
        while not stop.wait(STOP_POLL_SECONDS):
            with suppress(DatabaseError):
                if _is_stopped(job):
                    stop.set()
        connection.close()

    thread = Thread(target=poll_until_stopped, daemon=True)
    thread.start()
    try:
        yield
    finally:
        stop.set()
        thread.join()


@dataclass
class CircuitBreaker:
    """Fails a job whose provider keeps rejecting calls, or whose calls all end in an error."""

    provider: str
    has_successful_call: bool
    advice: str  # the last sentence of its errors
    rejection_count: int = 0  # since the last billed call
    error_count: int = 0
    last_reason: str = ""

    def record_response(self, bill: Bill | None, finding: str) -> None:
        if bill:
            self.rejection_count = 0
        elif finding in REJECTION_FINDINGS:
            self.rejection_count += 1

    def record_error(self, reason: str) -> None:
        self.error_count += 1
        self.last_reason = reason

    def guard_requests[Request](self, requests: Iterable[Request]) -> Iterator[Request]:
        """Yield `requests`, and raise ProviderError at MAX_CONSECUTIVE_REJECTIONS."""
        for request in requests:
            if self.rejection_count >= MAX_CONSECUTIVE_REJECTIONS:
                raise self._build_error(
                    f"The provider {self.provider} rejected"
                    f" {format_quantity(self.rejection_count, 'call')} with no success in between."
                )
            yield request

    def check_final_state(self, spend: SpendSummary) -> None:
        """Raise ProviderError if calls were made and none succeeded."""
        if self.error_count and not self.has_successful_call:
            raise self._build_error(
                f"Every call to the provider {self.provider} ended in an error"
                f" ({format_quantity(self.error_count, 'call')}). Spent: {spend}."
            )

    def _build_error(self, summary: str) -> ProviderError:
        return ProviderError(f"{summary} {self.last_reason} {self.advice}")
