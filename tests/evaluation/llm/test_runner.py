from itertools import count
from threading import Barrier, Event

import pytest

from evaluation.llm.errors import ProviderError, StoppedError
from evaluation.llm.runner import run_concurrently


def test_a_slow_item_blocks_no_other():
    release = Event()

    def process_item(item):
        return release.wait(10) if item == 0 else True

    order = []
    for item, finished in run_concurrently(process_item, range(6), concurrency=2, stop=Event()):
        assert finished
        order.append(item)
        if len(order) == 5:
            release.set()
    assert order == [1, 2, 3, 4, 5, 0]


def test_stopping_starts_nothing_new_and_yields_the_calls_in_flight():
    stop, barrier = Event(), Barrier(4, timeout=10)
    done = []
    for item, _ in run_concurrently(lambda _: barrier.wait(), count(), concurrency=4, stop=stop):
        stop.set()
        done.append(item)
    assert sorted(done) == [0, 1, 2, 3]


def test_an_error_is_raised_after_the_billed_results_and_stopped_items_stay_pending():
    stop = Event()

    def process_item(item):
        if item == 0:
            raise ProviderError("No quota.")
        assert stop.wait(10)
        if item == 1:
            raise StoppedError
        return "paid"

    results = run_concurrently(process_item, count(), concurrency=3, stop=stop)
    assert next(results) == (2, "paid")
    with pytest.raises(ProviderError, match="No quota"):
        next(results)


def test_a_failing_source_of_items_loses_no_result():
    def generate_items():
        yield 1
        raise OSError("The database went away.")

    results = run_concurrently(str, generate_items(), concurrency=3, stop=Event())
    assert next(results) == (1, "1")
    with pytest.raises(OSError, match="went away"):
        next(results)
