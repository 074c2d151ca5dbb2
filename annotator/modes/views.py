"""Edit a failure mode, and estimate, start and control the job that proposes modes."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotator.modes import editing, proposing
from annotator.modes.forms import ProposalForm, get_default_model_fields
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.raters.selection import select_episodes
from annotator.scoring import paid_jobs
from annotator.scoring.forms import StartForm
from annotator.scoring.spending import format_suggested_budget
from evaluation.errors import InputError


@require_POST
@project_page(Role.REVIEWER)
def change_mode(request: MemberRequest, project: Project) -> HttpResponse:
    """Apply the change, and return to the mode's page if the query names it, else the ranking."""
    query, action = request.GET.copy(), request.POST.get("action", "")
    try:
        name = editing.change_mode(
            project,
            request.user,
            mode=request.POST.get("mode", ""),
            action=action,
            name=request.POST.get("name", ""),
            description=request.POST.get("description"),
            where=query.get("where", ""),
            study=query.get("study", ""),
        )
        messages.success(request, editing.CONFIRMATIONS[action].format(name))
        if "mode" in query:
            query["mode"] = name
    except InputError as error:
        messages.error(request, str(error))
    return redirect(
        reverse("mode" if "mode" in query else "modes", args=[project.name], query=query)
    )


@project_page(Role.REVIEWER, write_role=Role.OWNER)
def propose_modes(request: MemberRequest, project: Project) -> HttpResponse:
    """Show the estimate for a GET with a model, and start the job for a POST."""
    data = request.POST if request.method == "POST" else request.GET
    initial = get_default_model_fields(project) | request.GET.dict()
    form = ProposalForm(data if "model" in data else None, initial=initial)
    context: dict[str, Any] = {"form": form, "jobs": proposing.list_proposing_jobs(project)}
    try:
        if form.is_valid():
            params, settings = form.cleaned_data, form.get_settings()
            selection = select_episodes(project, params["where"], params["study"])
            options = {"retry_unassigned": params["retry_unassigned"]}
            if request.method == "POST":
                budget_usd = params["budget_usd"]
                proposing.start_proposing(selection, request.user, settings, budget_usd, **options)
                query = {key: params[key] for key in ("where", "study") if params[key]}
                return redirect(reverse("modes", args=[project.name], query=query))
            forecast = proposing.forecast_proposing(selection, settings, **options)
            context |= {"forecast": forecast, "budget": format_suggested_budget(forecast.cost_usd)}
    except InputError as error:
        form.add_error(None, str(error))
    return render(request, "modes/propose.html", context, status=400 if form.errors else 200)


@require_POST
@project_page(Role.OWNER)
def control_job(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    job = get_object_or_404(project.jobs, pk=pk, kind=proposing.PROPOSING)
    try:
        budget_usd = StartForm(request.POST).get_valid_data()["budget_usd"]
        paid_jobs.control_job(job, request.user, request.POST.get("action", ""), budget_usd)
    except InputError as error:
        messages.error(request, str(error))
    return redirect("modes", project.name)
