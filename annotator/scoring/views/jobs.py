"""Views that start, poll and control the jobs of judges, cascades and routers."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse, HttpResponseRedirect
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST
from django_htmx.http import HttpResponseClientRefresh

from annotator.jobs.models import Job
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.raters.selection import select_episodes
from annotator.reports.tuning import build_router_examples
from annotator.scoring import judging, paid_jobs
from annotator.scoring.forms import StartForm
from annotator.scoring.models import EvaluatorVersion
from annotator.scoring.spending import format_suggested_budget, sum_spend_by_job
from annotator.scoring.training import start_training
from evaluation.errors import InputError


@project_page(Role.REVIEWER)
def show_progress(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    job = get_object_or_404(project.jobs.defer("params"), pk=pk)
    if not job.is_active:
        return HttpResponseClientRefresh()  # every figure on the page has changed
    context = {"job": job, "spent": sum_spend_by_job([pk]).get(pk)}
    return render(request, "scoring/job_progress.html", context)


@project_page(Role.REVIEWER)
def show_forecast(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    form, context = StartForm(request.GET), dict[str, Any]()
    try:
        params = form.get_valid_data()
        planner = judging.create_planner(
            _get_version_or_404(project, pk), retry_errors=params["retry_errors"]
        )
        forecast = planner.forecast_cost(select_episodes(project, params["where"]).ids.tolist())
        context = {"forecast": forecast, "asked": params, "version": planner.version}
        context["budget"] = format_suggested_budget(forecast.cost_usd)
        paid_jobs.require_provider_worker(planner.judge.provider)
    except InputError as error:
        context["error"] = error
    return render(request, "scoring/cost_estimate.html", context)


@require_POST
@project_page(Role.OWNER)
def start_job(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    version = _get_version_or_404(project, pk)
    try:
        params = StartForm(request.POST).get_valid_data()
        planner = judging.create_planner(version, retry_errors=params["retry_errors"])
        paid_jobs.require_provider_worker(planner.judge.provider)
        ids = select_episodes(project, params["where"]).ids.tolist()
        judging.start_judging(planner, request.user, ids, params["budget_usd"])
    except InputError as error:
        messages.error(request, str(error))
    return _redirect_to_evaluator(version)


@require_POST
@project_page(Role.OWNER)
def control_job(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    job: Job = get_object_or_404(project.jobs, pk=pk, kind=judging.JUDGING)
    try:
        budget = StartForm(request.POST).get_valid_data()["budget_usd"]
        paid_jobs.control_job(job, request.user, request.POST.get("action", ""), budget)
    except InputError as error:
        messages.error(request, str(error))
    return _redirect_to_evaluator(job.judging.version)


@require_POST
@project_page(Role.OWNER)
def train_router(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    version, params = _get_version_or_404(project, pk), request.POST
    try:
        selection = select_episodes(project, params.get("where", ""), params.get("study"))
        start_training(
            version, request.user, *build_router_examples(selection, params.get("reference", ""))
        )
    except InputError as error:
        messages.error(request, str(error))
    return _redirect_to_evaluator(version)


def _get_version_or_404(project: Project, pk: int) -> EvaluatorVersion:
    return get_object_or_404(EvaluatorVersion, evaluator__project=project, pk=pk)


def _redirect_to_evaluator(version: EvaluatorVersion) -> HttpResponseRedirect:
    return redirect("evaluator", version.evaluator.project.name, version.evaluator_id)
