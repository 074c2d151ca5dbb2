"""Child processes that exit with their parent, even if it is killed."""

import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

STOP_TIMEOUT_SECONDS = 5
POLL_SECONDS = 0.25


@contextmanager
def spawn_worker(*queues: str) -> Iterator[subprocess.Popen[bytes]]:
    """Run a worker process for `queues` (default: all), and terminate it on exit."""
    command = [sys.executable, "-P", "-m", "annotator.cli.worker", str(os.getpid()), *queues]
    # A separate process group doesn't receive the terminal's SIGINT. A separate session would
    # also get its own CPU share from Linux, regardless of its priority.
    child = subprocess.Popen(command, stdin=subprocess.DEVNULL, process_group=0)
    try:
        yield child
    finally:
        child.terminate()
        try:
            child.wait(STOP_TIMEOUT_SECONDS)
        except subprocess.TimeoutExpired:
            child.kill()


@contextmanager
def supervise_worker() -> Iterator[None]:
    """Run a worker process for the duration of the block, restarting it whenever it exits."""
    stop_event = threading.Event()

    def restart_until_stopped() -> None:
        # Waiting first lets the web processes fork and load undisturbed.
        while not stop_event.wait(1):
            with spawn_worker() as child:
                while child.poll() is None and not stop_event.wait(POLL_SECONDS):
                    pass

    supervisor = threading.Thread(target=restart_until_stopped)
    supervisor.start()
    try:
        yield
    finally:
        stop_event.set()
        supervisor.join()


def exit_with_parent(parent_pid: int) -> None:
    """Terminate this process when `parent_pid` exits: a killed parent can't stop its children."""

    def watch_parent() -> None:
        while os.getppid() == parent_pid:
            time.sleep(POLL_SECONDS)
        os.kill(os.getpid(), signal.SIGTERM)
        time.sleep(STOP_TIMEOUT_SECONDS)
        os._exit(1)

    threading.Thread(target=watch_parent, daemon=True).start()
