"""Runs work in a subprocess, which can use another core and be killed on a timeout."""

import multiprocessing
import os
import resource
import signal
import threading
import traceback
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from typing import Any, NamedTuple

from pebble import ProcessExpired, ProcessPool

from evaluation.domains.pack import decode_domain
from evaluation.errors import InputError
from evaluation.evaluators.registry import score
from evaluation.packing import PackedEpisode
from evaluation.verdict import Verdict

START_METHOD = "spawn"  # a fork server starts processes faster, but stays in memory
CHUNK_SIZE = 25
MAX_REUSE_ITEMS = 100
MAX_IDLE_POOLS = 2
TIMEOUT_SECONDS = 20
WARM_TIMEOUT_SECONDS = 5
BACKGROUND_TIMEOUT_SECONDS = 120
MAX_MEMORY_BYTES = 2**30
PROCESS_ERRORS = (TimeoutError, ProcessExpired, MemoryError)
_PROCESS_SLOTS = threading.Semaphore(2)
_WARM_POOL_LOCK = threading.Lock()
_idle_pools: list[ProcessPool] = []


class ScoringRequest(NamedTuple):
    episode: PackedEpisode
    domain: str | None  # as JSON
    kinds: list[str]


def score_isolated(
    requests: Sequence[ScoringRequest], timeout: float = TIMEOUT_SECONDS
) -> Iterator[list[Verdict]]:
    """Yield each episode's verdicts, in order. A crash or timeout gives one error verdict."""

    def retry_by_kind(
        request: ScoringRequest, run_single: Callable[[ScoringRequest], list[Verdict]]
    ) -> list[Verdict]:
        return [score_kind(request._replace(kinds=[kind]), run_single) for kind in request.kinds]

    def score_kind(
        request: ScoringRequest, run_single: Callable[[ScoringRequest], list[Verdict]]
    ) -> Verdict:
        try:
            return run_single(request)[0]
        except TimeoutError:
            return Verdict.error(f"The evaluator was stopped after {timeout:g} s.", "stalled")
        except ProcessExpired, MemoryError:
            return Verdict.error("The evaluator's process died on this episode.", "crashed")

    return map_isolated(_score_episode, requests, retry_by_kind, timeout)


def map_isolated[Item, T](
    function: Callable[[Item], T],
    items: Sequence[Item],
    retry: Callable[[Item, Callable[[Item], T]], T],
    timeout: float = TIMEOUT_SECONDS,
) -> Iterator[T]:
    """Yield `function(item)` for each of `items`, in order, from a low-priority subprocess.

    If a chunk crashes or times out, `retry` is called with each of its items and a function that
    runs a single item, which raises one of PROCESS_ERRORS on another failure.

    After at most MAX_REUSE_ITEMS items the subprocess is kept for the next call, since starting one
    costs more than they do.
    """
    if not items:
        return

    def run_single(item: Item) -> T:
        result: T = pool.schedule(function, [item], timeout=timeout).result()
        return result

    is_small = len(items) <= MAX_REUSE_ITEMS
    pool = _take_idle_pool() or _create_pool(1, _init_process)
    chunks = [items[start : start + CHUNK_SIZE] for start in range(0, len(items), CHUNK_SIZE)]
    futures: list[Future[list[T]]] = []
    try:
        futures += (
            pool.schedule(_map_chunk, [function, chunk], timeout=timeout) for chunk in chunks
        )
        for chunk, future in zip(chunks, futures, strict=True):
            try:
                yield from future.result()
            except PROCESS_ERRORS:
                yield from (retry(item, run_single) for item in chunk)
    finally:
        is_idle = all(future.done() for future in futures)
        if is_small and is_idle and len(_idle_pools) < MAX_IDLE_POOLS:
            _idle_pools.append(pool)
        else:
            _stop_pool(pool)
        _clear_error_frames(futures)


def stop_idle_pools() -> None:
    """Stop the subprocesses that `map_isolated` has kept."""
    while pool := _take_idle_pool():
        _stop_pool(pool)


def _take_idle_pool() -> ProcessPool | None:
    with suppress(IndexError):
        while not (pool := _idle_pools.pop()).active:
            _stop_pool(pool)
        return pool
    return None


def _stop_pool(pool: ProcessPool) -> None:
    pool.stop()  # type: ignore[no-untyped-call]
    pool.join()


def _clear_error_frames(futures: Sequence[Future[Any]]) -> None:
    """Release the frames of a send that stopping the pool interrupted.

    They hold a view of the pickle buffer in a reference cycle, and CPython prints a BufferError
    when it collects that.
    """
    for future in futures:
        error = future.exception() if future.done() and not future.cancelled() else None
        while error is not None:
            traceback.clear_frames(error.__traceback__)
            error = error.__context__


def run_isolated[T](
    function: Callable[..., T], *arguments: object, timeout: float = TIMEOUT_SECONDS
) -> T:
    """Run user-written logic for a web process, with limits on concurrency, time and memory."""
    if not _PROCESS_SLOTS.acquire(blocking=False):
        raise InputError("Other checks are running. Try again in a moment.")
    try:
        with _create_pool(1, _init_limited_process) as pool:
            return _run_with_timeout(pool, function, arguments, timeout)
    finally:
        _PROCESS_SLOTS.release()


def run_in_warm_pool[T](function: Callable[..., T], *arguments: object) -> T:
    """Run a call of a few milliseconds as `run_isolated` does, but in a reused process."""
    with _WARM_POOL_LOCK:
        pool = _get_warm_pool()
    return _run_with_timeout(pool, function, arguments, WARM_TIMEOUT_SECONDS)


def run_in_background_pool[T](function: Callable[..., T], *arguments: object) -> T:
    """Run CPU-bound work for a web process in a reused, low-priority subprocess.

    Raises the function's exception, or one of PROCESS_ERRORS.
    """
    with _WARM_POOL_LOCK:
        pool = _get_background_pool()
    future = pool.schedule(function, list(arguments), timeout=BACKGROUND_TIMEOUT_SECONDS)
    result: T = future.result(2 * BACKGROUND_TIMEOUT_SECONDS)  # it may be queued
    return result


@cache
def _get_background_pool() -> ProcessPool:
    return _create_pool(2, _init_process)


@cache
def _get_warm_pool() -> ProcessPool:
    return _create_pool(2, _init_limited_process)


def _create_pool(process_count: int, initializer: Callable[[], None]) -> ProcessPool:
    return ProcessPool(
        process_count, initializer=initializer, context=multiprocessing.get_context(START_METHOD)
    )


def _run_with_timeout[T](
    pool: ProcessPool, function: Callable[..., T], arguments: Sequence[object], timeout: float
) -> T:
    future = pool.schedule(function, list(arguments), timeout=timeout)
    try:
        result: T = future.result(timeout + TIMEOUT_SECONDS)  # it may be queued
    except TimeoutError as error:
        future.cancel()  # type: ignore[no-untyped-call]
        raise InputError(f"The check was stopped after {timeout:g} s.") from error
    except PROCESS_ERRORS as error:
        raise InputError("The check crashed or ran out of memory, and was stopped.") from error
    return result


def _init_limited_process() -> None:
    _init_process(niceness=0)  # an interactive request
    with suppress(ValueError):  # macOS has no such limit, and a lower one may be set
        resource.setrlimit(resource.RLIMIT_DATA, (MAX_MEMORY_BYTES, MAX_MEMORY_BYTES))


def _init_process(niceness: int = 5) -> None:
    os.nice(niceness)  # web requests have priority
    signal.signal(signal.SIGTERM, signal.SIG_DFL)  # there is nothing to clean up
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _map_chunk[Item, T](function: Callable[[Item], T], chunk: Sequence[Item]) -> list[T]:
    return [function(item) for item in chunk]


def _score_episode(request: ScoringRequest) -> list[Verdict]:
    episode = request.episode.unpack_episode()
    domain = decode_domain(request.domain) if request.domain else None
    return [score(kind, episode, domain) for kind in request.kinds]
