"""The cost of one call, summed over its attempts, and the budget that concurrent calls share."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from threading import Condition
from typing import NamedTuple

from evaluation.errors import InputError
from evaluation.llm.endpoint import RequestAttempt
from evaluation.llm.errors import ErrorKind
from evaluation.llm.prices import Prices, compute_cost_usd
from evaluation.verdict import Usage


class Bill(NamedTuple):
    usage: Usage
    unmetered_count: int  # attempts that may have been billed but reported no usage

    def get_budgeted_usd(self, estimate_usd: float) -> float:
        """Return the cost, counting each attempt of unknown cost at `estimate_usd`."""
        if self.usage.cost_usd is None:
            return max(self.unmetered_count, 1) * estimate_usd
        return self.usage.cost_usd + self.unmetered_count * estimate_usd


BillCallback = Callable[[Bill], None]


def sum_bills(bills: Sequence[Bill]) -> Bill:
    """Return the total of one or more `bills`. A quantity that none of them reports stays None."""
    totals = {}
    for name in ("input_tokens", "output_tokens", "cost_usd", "latency_ms"):
        values = [value for bill in bills if (value := getattr(bill.usage, name)) is not None]
        totals[name] = sum(values) if values else None
    usage = Usage(bills[-1].usage.model, **totals)
    return Bill(usage, sum(bill.unmetered_count for bill in bills))


def compute_bill(
    attempts: Sequence[RequestAttempt],
    model: str,
    min_input_tokens: int,
    prices: Prices | None,
    base_url: str,
) -> Bill | None:
    """Return the bill for `attempts`, or None if none of them can have been billed."""
    billed_attempts = [
        attempt
        for attempt in attempts
        if attempt.error_kind in (None, ErrorKind.TIMED_OUT, ErrorKind.BROKEN_REPLY)
        or (attempt.completion and attempt.completion.usage)
    ]
    if not billed_attempts:
        return None
    completions = [attempt.completion for attempt in billed_attempts if attempt.completion]
    response_model = (completions[-1].model if completions else None) or model
    usage = Usage(response_model, latency_ms=attempts[-1].latency_ms)
    token_counts = [
        counts
        for completion in completions
        if completion.usage and (counts := completion.usage.count_tokens(min_input_tokens))
    ]
    if token_counts:
        usage.input_tokens = sum(counts.input_tokens for counts in token_counts)
        usage.output_tokens = sum(counts.output_tokens for counts in token_counts)
        for name in (response_model, model):  # either may be a deployment's own name
            costs = [
                compute_cost_usd(name, *counts, prices=prices, base_url=base_url)
                for counts in token_counts
            ]
            if None not in costs:
                usage.cost_usd = sum(filter(None, costs), 0.0)
                break
    return Bill(usage, len(billed_attempts) - len(token_counts))


class BudgetExceededError(InputError):
    """The next call would exceed the budget."""


@dataclass
class Reservation:
    cost_usd: float  # the estimate, until the caller sets the actual cost


class Budget:
    """A spending limit. Each call reserves its estimate, since its cost is known only afterwards.

    The first call runs alone. Later estimates are scaled by the largest ratio of cost to estimate
    so far, which accounts for a reasoning model's hidden tokens.
    """

    def __init__(self, limit_usd: float, spent_usd: float = 0, scale: float | None = None) -> None:
        """Create a budget. A resumed job passes its previous `spent_usd` and `scale`."""
        self._remaining_usd = limit_usd - spent_usd
        self._in_flight: list[float] = []
        self.scale = scale
        self._condition = Condition()

    @contextmanager
    def reserve(self, estimate_usd: float) -> Iterator[Reservation]:
        """Reserve `estimate_usd` for the block, then charge the reservation's `cost_usd`.

        Blocks while calls in flight may yet release enough, and raises BudgetExceededError if the
        estimate doesn't fit without them. An estimate of 0 reserves and charges nothing.
        """
        reservation = Reservation(estimate_usd)
        if not estimate_usd:
            yield reservation
            return
        with self._condition:
            self._condition.wait_for(
                lambda: (
                    not self._in_flight
                    or (self.scale is not None and self._can_afford(estimate_usd))
                )
            )
            if not self._can_afford(estimate_usd):
                raise BudgetExceededError("The next call would go over the budget.")
            self._in_flight.append(estimate_usd)
        try:
            yield reservation
        finally:
            with self._condition:
                self._in_flight.remove(estimate_usd)
                self._remaining_usd -= reservation.cost_usd
                if reservation.cost_usd:
                    self.scale = max(self.scale or 1, reservation.cost_usd / estimate_usd)
                self._condition.notify_all()

    def _can_afford(self, estimate_usd: float) -> bool:
        return (sum(self._in_flight) + estimate_usd) * (self.scale or 1) <= self._remaining_usd
