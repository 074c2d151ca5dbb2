"""Run slow calls concurrently, without losing any completed result."""

from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import islice
from threading import Event

from evaluation.llm.errors import StoppedError


def run_concurrently[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], *, concurrency: int, stop: Event
) -> Iterator[tuple[Item, Result]]:
    """Yield each item with its result as it completes. Only `work` runs on other threads.

    To pause, cancel or enforce a budget, set `stop` and keep iterating: nothing new starts, and the
    calls in flight, which are billed, are still yielded. Pass the same event to `work`, so that it
    interrupts a back-off. If `work` raises, the run stops likewise and then raises that error. An
    item that was never yielded is still pending.
    """
    for group in run_in_groups(work, items, concurrency=concurrency, stop=stop):
        yield from group


def run_in_groups[Item, Result](
    work: Callable[[Item], Result], items: Iterable[Item], *, concurrency: int, stop: Event
) -> Iterator[list[tuple[Item, Result]]]:
    """Run as `run_concurrently` does, but yield completed results in lists, for batch storage."""
    pending = iter(items)
    running: dict[Future[Result], Item] = {}
    errors: list[BaseException] = []
    with ThreadPoolExecutor(concurrency, thread_name_prefix="model-call") as pool:
        while True:
            try:
                for item in islice(pending, 0 if stop.is_set() else concurrency - len(running)):
                    running[pool.submit(work, item)] = item
            except Exception as source_error:
                errors.append(source_error)
                stop.set()
            if not running:
                break
            group = []
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                item = running.pop(future)
                if (error := future.exception()) is None:
                    group.append((item, future.result()))
                elif not isinstance(error, StoppedError):
                    errors.append(error)
                    stop.set()
            if group:
                yield group
    if errors:
        raise errors[0]
