"""Run jobs and wait for them, starting a worker if none is alive. Needs Django set up."""

import signal
import sys
import time
from collections.abc import Callable
from contextlib import ExitStack
from functools import partial
from threading import Thread

import typer
from rich.console import Console
from rich.progress import MofNCompleteColumn, Progress

from annotator.cli.context import print_message
from annotator.cli.processes import spawn_worker
from annotator.domains.rescoring import RESCORE
from annotator.jobs.dispatch import count_live_slots, list_live_providers
from annotator.jobs.models import Job, Queue, State
from annotator.projects.models import Project
from annotator.scoring.pending import SCORE, is_rescoring, is_scored
from evaluation.errors import InputError
from evaluation.llm.providers import find_provider
lazy from annotator.scoring.paid_jobs import cancel_job

MIN_POLL_SECONDS, MAX_POLL_SECONDS = 0.05, 0.5

Poll = Callable[[], tuple[int, int | None] | None]  # done and total; None once it is finished


def create_progress_bar() -> Progress:
    console = Console(stderr=True)
    columns = (*Progress.get_default_columns()[1:2], MofNCompleteColumn())
    return Progress(*columns, console=console, transient=True, disable=not console.is_terminal)


def wait_for_local_verdicts(project: Project) -> None:
    """Wait until the episodes that exist now have their local verdicts.

    Sets `project.episode_cutoff`, so that the command doesn't read episodes that arrive later.
    """
    cutoff = project.episode_cutoff = project.find_last_episode_id()
    later_episodes = project.episodes.filter(pk__gt=cutoff)
    batches = project.jobs.filter(kind__in=[SCORE, RESCORE])
    earlier_failures = list(batches.filter(state=State.FAILED).values_list("pk", flat=True))
    max_remaining = 0

    def poll_progress() -> tuple[int, int | None] | None:
        nonlocal max_remaining
        if Project.objects.filter(pk=project.pk, scoring_request=None).exists():
            return None
        if later_episodes.exists() and is_scored(project, cutoff):
            return None  # under steady traffic, `scoring_request` is never cleared
        if failed := batches.filter(state=State.FAILED).exclude(pk__in=earlier_failures).first():
            raise InputError(f"Scoring failed. {failed.message}")
        remaining = sum((total or 0) - done for total, done in batches.values_list("total", "done"))
        max_remaining = max(max_remaining, remaining)
        return max_remaining - remaining, max_remaining or None

    _poll_until_done(Queue.FREE, poll_progress)


def wait_for_job(job: Job) -> None:
    def poll_progress() -> tuple[int, int | None] | None:
        job.refresh_from_db(fields=["state", "done", "total", "message"])
        is_finished = (
            not job.is_active and not Job.objects.with_live_lease().filter(pk=job.pk).exists()
        )
        return None if is_finished else (job.done, job.total)

    _poll_until_done(job.queue, poll_progress)
    if job.state != State.DONE:
        raise InputError(job.message or f"The job was {job.state}.")


def cancel_on_interrupt(job: Job) -> None:
    """Cancel `job` on SIGINT. Otherwise it would resume spending when the next worker starts."""
    cancel_callback = partial(cancel_job, job)  # loads it now, not inside a signal handler

    def handle_interrupt(*_: object) -> None:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        print_message(
            "Stopping once the calls in flight are stored. Run the command again to go on."
        )
        Thread(target=cancel_callback).start()  # this thread may be running a query

    signal.signal(signal.SIGINT, handle_interrupt)


def _poll_until_done(queue: str, poll: Poll) -> None:
    with ExitStack() as stack, create_progress_bar() as bar:
        task, child = bar.add_task("", total=None), None
        start_time = time.monotonic()
        while progress := poll():
            bar.update(task, completed=progress[0], total=progress[1])
            if child is None and not count_live_slots()[queue]:
                # It exits with this command, so it leases paid jobs only if started for them.
                queues = [queue] if queue == Queue.FREE else []
                child = stack.enter_context(spawn_worker(*queues))
            if child and child.poll() is not None:
                raise InputError("The worker stopped before the work was done. Try again.")
            elapsed = time.monotonic() - start_time  # back off: polling takes CPU from the job
            time.sleep(min(MIN_POLL_SECONDS + elapsed / 50, MAX_POLL_SECONDS))


def confirm_spending(budget_usd: float | None, *, assume_yes: bool) -> None:
    """Ask for confirmation in a terminal, and raise typer.Abort unless it is given.

    Print the estimate first. `budget_usd`, `assume_yes` or a non-terminal stdin skips the prompt.
    """
    if budget_usd is None and not assume_yes and sys.stdin and sys.stdin.isatty():
        typer.confirm("Start with no budget?", err=True, abort=True)


def run_paid_job(provider: str | None, start: Callable[[], Job]) -> Job:
    if provider and provider not in list_live_providers():
        find_provider(provider)  # the worker that we start has our environment
    job = start()
    cancel_on_interrupt(job)
    wait_for_job(job)
    signal.signal(signal.SIGINT, signal.default_int_handler)
    print_message(job.message)
    return job


def wait_if_rescoring(project: Project) -> None:
    if is_rescoring(project):
        wait_for_local_verdicts(project)
