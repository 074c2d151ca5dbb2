"""Timing helpers, which print one table row per measurement."""

import os
import statistics
import subprocess
import time
from collections.abc import Callable
from pathlib import Path
from resource import RUSAGE_SELF, getrusage

from tests.fixtures.installation import COMMAND, Installation


def measure_seconds(step: Callable[[], object]) -> float:
    started = time.perf_counter()
    step()
    return time.perf_counter() - started


def print_timing(label: str, *times: float, note: str = "") -> None:
    print(
        f"{label[:76]:76}", *(f"{1000 * duration:9,.0f} ms" for duration in times), note, flush=True
    )


def time_cold_and_warm(label: str, step: Callable[[], object]) -> None:
    first = measure_seconds(step)
    print_timing(
        label, first, statistics.median(measure_seconds(step) for _ in range(3 if first < 3 else 1))
    )


def time_command(installation: Installation, *arguments: object) -> None:
    """Print a command's duration and peak memory. Discard its output."""
    started = time.perf_counter()
    process = subprocess.Popen(
        [*COMMAND, *map(str, arguments)],
        env=installation.env,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
    )
    messages = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    assert status == 0, messages.decode()
    words = " ".join(str(argument) for argument in arguments if not isinstance(argument, Path))
    # A child starts with this process's own peak.
    floor = "at most " if usage.ru_maxrss <= getrusage(RUSAGE_SELF).ru_maxrss else ""
    peak = f"{floor}{usage.ru_maxrss // 1000} MB"
    print_timing(f"dissensus {words}", time.perf_counter() - started, note=peak)
