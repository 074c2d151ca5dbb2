"""The entry point of a worker process. A child worker starts here, and so skips Typer."""

import os
import signal
import sys
import threading
from collections.abc import Sequence
from typing import NoReturn

from annotator.cli.context import DEFAULT_PROJECT, exit_on_expected_error, open_project
from annotator.cli.processes import exit_with_parent
lazy from annotator.jobs.models import Queue
lazy from annotator.jobs.worker import WorkerProcess


def run_worker(queues: Sequence[str]) -> NoReturn:
    """Serve `queues` (all, if empty) until SIGINT or SIGTERM. Django must be set up."""
    os.nice(5)  # lower priority than web processes; scoring processes are lower still
    stop_event = threading.Event()
    for signal_number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(signal_number, lambda *_: stop_event.set())
    process = WorkerProcess([Queue(name) for name in queues or Queue.values])
    process.start(on_exit=stop_event.set)
    stop_event.wait()
    try:
        process.shut_down()
    finally:
        os._exit(0)  # jobs are idempotent, so don't wait for their threads


if __name__ == "__main__":
    exit_with_parent(int(sys.argv[1]))
    with exit_on_expected_error():
        open_project(DEFAULT_PROJECT)
        run_worker(sys.argv[2:])
