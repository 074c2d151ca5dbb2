"""Run an experiment in the sandbox as a job, and store its episodes."""

import re
import time
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from itertools import count
from queue import SimpleQueue
from threading import Event

import msgspec

from annotator.core.database import insert_rows, write_transaction
from annotator.episodes.models import Episode, Pack
from annotator.episodes.packs import get_current_packs, store_pack
from annotator.episodes.storage import store_episodes
from annotator.gating.models import Simulation, Trial
from annotator.jobs.models import Job, Queue, get_provider_queue
from annotator.jobs.runner import JobStoppedError, report_progress
from annotator.projects import audit
from annotator.projects.models import Project, User
from annotator.scoring.paid_jobs import cancel_job
from annotator.scoring.spending import SpendSummary, charge_simulation, format_usd, sum_charges
from evaluation.episode import INFRASTRUCTURE_ERROR
from evaluation.errors import InputError
from evaluation.llm.billing import Bill, BudgetExceededError
from evaluation.llm.client import get_client
from evaluation.llm.runner import run_concurrently
from evaluation.sandbox import hotel
from evaluation.sandbox.budget import enforce_budget, estimate_cost
from evaluation.sandbox.experiment import (
    SCRIPTED_AGENT_NAME,
    Experiment,
    TrialResult,
    TrialSpec,
    plan_trials,
    run_trial,
)

SIMULATE = "simulate"
STORE_INTERVAL_SECONDS = 2


class SimulationNameError(InputError):
    field = "name"


def start_simulation(
    project: Project, experiment: Experiment, name: str = "", *, by: User | None
) -> Job:
    """Start a simulation and return its job. The same experiment and name resume it.

    A new budget replaces the old one, which otherwise stays.
    """
    if experiment.budget_usd is not None:
        estimate_cost(experiment)  # rejects a model with no price
    with write_transaction():
        simulation = add_simulation(project, experiment, name)
        has_new_budget = experiment.budget_usd not in (None, simulation.experiment.budget_usd)
        if simulation.job and simulation.job.is_active:
            if has_new_budget:
                raise InputError(f"{simulation.name} is running. Stop it to change its budget.")
            return simulation.job
        verb = "resumed" if simulation.job else "started"
        if has_new_budget:
            simulation.spec = msgspec.to_builtins(experiment)
        queue = get_provider_queue(experiment.provider) if experiment.calls_a_model else Queue.FREE
        simulation.job = job = project.jobs.create(
            kind=SIMULATE,
            params={"simulation": simulation.pk},
            queue=queue,
            title=f"Simulating {simulation.name}",
            total=len(plan_trials(experiment)),
            started_by=by,
        )
        simulation.save(update_fields=["job", "spec"])
        budget_usd = simulation.experiment.budget_usd
        limit = "" if budget_usd is None else f", with a budget of {format_usd(budget_usd)}"
        audit.record_event(project, by, f"{verb} the simulation {simulation.name}{limit}")
    return job


def stop_simulation(simulation: Simulation, *, by: User | None) -> None:
    if simulation.job and simulation.job.is_active:
        cancel_job(simulation.job)
        audit.record_event(simulation.project, by, f"stopped the simulation {simulation.name}")


def get_simulation(project: Project, name: str) -> Simulation:
    """Return the simulation `name`, or raise InputError with the names that exist."""
    simulations = {simulation.name: simulation for simulation in project.simulations.all()}
    if name not in simulations:
        known_names = ", ".join(simulations) or "none"
        raise InputError(f"There is no simulation {name!r}. The project has: {known_names}.")
    return simulations[name]


def find_matching_simulation(
    project: Project, experiment: Experiment, name: str = ""
) -> Simulation | None:
    """Return the simulation that `start_simulation` would resume, or None if it would add one."""
    return project.simulations.filter(name=_choose_name(project, experiment, name)).first()


def get_spend(simulation: Simulation) -> SpendSummary:
    charges = simulation.project.charges.filter(is_simulation=True, evaluator_name=simulation.name)
    return sum_charges(charges)


def add_simulation(project: Project, experiment: Experiment, name: str = "") -> Simulation:
    """Return the simulation for `experiment`, creating it if needed. Call in a transaction."""
    project.lock_row()
    name = _choose_name(project, experiment, name)
    if hotel.load_pack().name not in get_current_packs(project):
        store_pack(project, hotel.read_pack_source(), hotel.load_pack())
    defaults = {"spec": msgspec.to_builtins(experiment)}
    return project.simulations.get_or_create(name=name, defaults=defaults)[0]


def _choose_name(project: Project, experiment: Experiment, name: str) -> str:
    """Return `name`, or else the first default name, provided it is unused or `experiment`'s."""
    if name and not re.fullmatch(r"[A-Za-z0-9_-]{1,80}", name):
        raise SimulationNameError(
            f"name must be up to 80 letters, digits, hyphens and underscores, not {name!r}."
        )
    known = {simulation.name: simulation for simulation in project.simulations.all()}
    for candidate in [name] if name else _generate_default_names(experiment):
        if candidate in known and known[candidate].experiment.equals_except_budget(experiment):
            return candidate
        runs = [f"{candidate}-{condition}" for condition in experiment.conditions]
        if candidate not in known and not project.runs.filter(name__in=runs).exists():
            return candidate
    if name in known:
        raise SimulationNameError(
            f"The name {name} is taken by a simulation with other settings."
            f" To continue that one, run `dissensus simulate --resume {name}`."
        )
    raise SimulationNameError(f"The name {name} is taken by a run.")


def run_simulation(job: Job) -> str:
    simulation = job.project.simulations.get(pk=job.params["simulation"])
    experiment, stop = simulation.experiment, Event()
    domain = get_sandbox_pack(job.project).domain
    stored = dict(simulation.trials.values_list("episode__key", "cost_usd"))
    all_cells = plan_trials(experiment)
    pending_cells = [
        cell for cell in all_cells if cell.format_episode_id(simulation.name) not in stored
    ]
    bills: SimpleQueue[Bill] = SimpleQueue()  # filled by the threads that call the model
    errors: list[str] = []

    def record_spend() -> None:
        if new_bills := [bills.get() for _ in range(bills.qsize())]:
            with write_transaction():
                charge_simulation(job, simulation.name, new_bills)

    def run_cell(cell: TrialSpec) -> TrialResult:
        started_at = datetime.now(UTC).isoformat(timespec="seconds")
        result = run_trial(experiment, cell, simulation.name, domain, stop, bills.put)
        result.episode.started_at = started_at
        if result.episode.termination == INFRASTRUCTURE_ERROR:
            errors.append(result.episode.metadata["error"])
        return result

    def store_batch(batch: list[tuple[TrialSpec, TrialResult]]) -> None:
        record_spend()
        store_trials(simulation, batch)
        try:
            report_progress(job, simulation.trials.count(), len(all_cells))
        except JobStoppedError:
            stop.set()  # what is in flight is paid for, so it is still stored

    concurrency = (
        get_client(experiment.provider).provider.concurrency if experiment.calls_a_model else 1
    )
    budgeted = enforce_budget(
        run_cell, experiment, list(stored.values()), get_spend(simulation).known_usd
    )
    try:
        for batch in _batch_by_interval(
            run_concurrently(budgeted, pending_cells, concurrency=concurrency, stop=stop)
        ):
            store_batch(batch)
    except BudgetExceededError:
        raise InputError(
            f"{_format_summary(simulation)} The next would go over the budget of"
            f" {format_usd(experiment.budget_usd)}. Resume it with a higher one, on its page or"
            f" with `dissensus simulate --project {job.project.name} --resume {simulation.name}"
            " --budget USD`."
        ) from None
    finally:
        record_spend()
    if errors and not simulation.trials.exclude(episode__termination=INFRASTRUCTURE_ERROR).exists():
        raise InputError(
            f"Every episode of {simulation.name} ended in an error from the provider"
            f" {experiment.provider}. {errors[-1]} Fix the cause, then run it under another name."
        )
    return _format_summary(simulation)


def store_trials(simulation: Simulation, batch: Sequence[tuple[TrialSpec, TrialResult]]) -> None:
    project = simulation.project
    by_key = {result.episode.id: (cell, result) for cell, result in batch}

    def add_trials() -> None:
        stored = Episode.including_hidden.filter(project=project, key__in=list(by_key))
        rows = [
            _build_trial_row(simulation, pk, *by_key[key])
            for pk, key in stored.values_list("pk", "key")
        ]
        insert_rows(Trial, rows, ignore_conflicts=True)

    episodes = sorted(
        (result.episode for _, result in batch), key=lambda episode: episode.run or ""
    )
    store_episodes(
        project,
        episodes,
        source=f"the simulation {simulation.name}",
        default_name=simulation.name,
        pack=get_sandbox_pack(project),
        on_publish=add_trials,
    )


def get_sandbox_pack(project: Project) -> Pack:
    """Return the project's current sandbox pack. Edits to it affect later simulations' gates."""
    return get_current_packs(project)[hotel.load_pack().name]


def _generate_default_names(experiment: Experiment) -> Iterator[str]:
    model = re.sub(r"[^A-Za-z0-9_]+", "-", experiment.model or "")[:60]
    stem = f"sandbox-{model}" if model else SCRIPTED_AGENT_NAME
    return (stem if number == 1 else f"{stem}-{number}" for number in count(1))


def _batch_by_interval(
    results: Iterator[tuple[TrialSpec, TrialResult]],
) -> Iterator[list[tuple[TrialSpec, TrialResult]]]:
    """Yield `results` in timed batches, including the last one if the iterator raises."""
    batch, deadline = [], time.monotonic() + STORE_INTERVAL_SECONDS
    try:
        for result in results:
            batch.append(result)
            if time.monotonic() > deadline:
                yield batch
                batch, deadline = [], time.monotonic() + STORE_INTERVAL_SECONDS
    except Exception:
        yield from [batch] if batch else []
        raise
    yield from [batch] if batch else []


def _build_trial_row(
    simulation: Simulation, pk: int, cell: TrialSpec, result: TrialResult
) -> dict[str, object]:
    return {
        "episode_id": pk,
        "simulation_id": simulation.pk,
        "condition": cell.condition,
        "valid_write_blocked": result.valid_write_held,
        "check_failed": result.check_failed,
        "cost_usd": result.cost_usd,
    }


def _format_summary(simulation: Simulation) -> str:
    trials = simulation.trials
    error_count = trials.filter(episode__termination=INFRASTRUCTURE_ERROR).count()
    notes = (
        f" In {error_count:,} the model gave no reply, so no figure counts them."
        if error_count
        else ""
    )
    return f"{simulation.name} has {trials.count():,} episodes.{notes}"
