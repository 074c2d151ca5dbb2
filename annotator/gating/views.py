"""The gate pages: the replay of recorded writes, and simulations."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotator.gating.forms import ResumeForm, SimulationForm
from annotator.gating.models import Simulation
from annotator.gating.simulations import get_spend, start_simulation, stop_simulation
from annotator.jobs.dispatch import list_live_providers
from annotator.jobs.models import State
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.raters.selection import select_episodes
from annotator.raters.syntax import FilterError
from annotator.reports.replays import summarise_replays
from annotator.reports.simulations import compare_simulation
from annotator.scoring.paid_jobs import require_provider_worker
from annotator.scoring.spending import format_usd
from evaluation.errors import InputError
from evaluation.gates.replay import REPLAY_CAVEAT
from evaluation.sandbox.experiment import parse_experiment, plan_trials
from evaluation.sandbox.tasks import list_tasks


@project_page(Role.REVIEWER)
def show_replay(request: MemberRequest, project: Project) -> HttpResponse:
    where, study = request.GET.get("where", ""), request.GET.get("study")
    try:
        context = summarise_replays(select_episodes(project, where, study))
    except FilterError as error:
        return render(request, "gating/replay.html", {"where": where, "error": error}, status=400)
    return render(
        request, "gating/replay.html", context | {"where": where, "caveat": REPLAY_CAVEAT}
    )


@project_page(Role.REVIEWER, write_role=Role.OWNER)
def show_simulation(
    request: MemberRequest, project: Project, name: str | None = None
) -> HttpResponse:
    form = SimulationForm(request.POST if request.method == "POST" else None, list_live_providers())
    if form.is_valid():
        try:
            job = start_simulation(project, form.experiment, by=request.user)
            return redirect("simulation", project.name, project.simulations.get(job=job).name)
        except InputError as error:
            form.add_error(None, str(error))
    simulations = project.simulations.select_related("job").order_by("-pk")
    simulation = get_object_or_404(simulations, name=name) if name else simulations.first()
    context = {"form": form, "task_count": len(list_tasks()), "simulations": simulations}
    context |= _build_simulation_context(simulation) if simulation else {}
    return render(request, "gating/simulations.html", context, status=400 if form.errors else 200)


@require_POST
@project_page(Role.OWNER)
def change_simulation(request: MemberRequest, project: Project, name: str) -> HttpResponse:
    simulation = get_object_or_404(project.simulations, name=name)
    if "resume" in request.POST:
        try:
            _resume_simulation(request, simulation)
        except InputError as error:
            messages.error(request, str(error))
    else:
        stop_simulation(simulation, by=request.user)
    return redirect("simulation", project.name, name)


def _resume_simulation(request: MemberRequest, simulation: Simulation) -> None:
    form = ResumeForm(request.POST)
    if not form.is_valid():
        raise InputError(f"The budget is not valid. {form.errors['budget_usd'][0]}")
    experiment = parse_experiment(simulation.spec | form.cleaned_data)
    if experiment.calls_a_model:
        require_provider_worker(experiment.provider)
    start_simulation(simulation.project, experiment, simulation.name, by=request.user)


def _build_simulation_context(simulation: Simulation) -> dict[str, Any]:
    experiment, job = simulation.experiment, simulation.job
    is_running = bool(job and job.is_active)
    comparison = compare_simulation(simulation)
    return {
        "simulation": simulation,
        "experiment": experiment,
        "job": job if job and job.state != State.DONE else None,
        "is_waiting": is_running or comparison.is_scoring,
        "can_resume": not is_running and simulation.trials.count() < len(plan_trials(experiment)),
        "resume_form": ResumeForm(
            auto_id="resume_%s", initial={"budget_usd": experiment.budget_usd}
        ),
        "spend": get_spend(simulation) if experiment.calls_a_model else None,
        "budget": None if experiment.budget_usd is None else format_usd(experiment.budget_usd),
        "comparison": comparison,
    }
