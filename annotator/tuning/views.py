"""Align a judge, score a draft, and show and promote a version."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.scoring.models import EvaluatorVersion
from annotator.scoring.paid_jobs import control_job, require_provider_worker
from annotator.scoring.spending import format_suggested_budget
from annotator.scoring.versions import describe_promotion, promote_version
from annotator.tuning import page_context
from annotator.tuning.forecast import forecast_experiment
from annotator.tuning.forms import ExperimentForm
from annotator.tuning.models import EXPERIMENT
from annotator.tuning.planning import get_judge_spec, plan_experiment, start_experiment
from evaluation.errors import InputError
from evaluation.evaluators.specs import DEFINABLE_KINDS


@project_page(Role.REVIEWER)
def show_version(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    context = page_context.build_version_context(_get_version_or_404(project, pk))
    return render(request, "tuning/version.html", context)


@require_POST
@project_page(Role.OWNER)
def make_version_current(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    version = _get_version_or_404(project, pk)
    promote_version(version, request.user)
    messages.success(request, describe_promotion(version))
    return redirect("evaluator", project.name, version.evaluator_id)


@project_page(Role.REVIEWER)
def show_forecast(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    version, context = _get_version_or_404(project, pk), dict[str, Any]()
    try:
        values = ExperimentForm(request.GET).get_values()
        plan = plan_experiment(version, values["study"], values["axis"], values["split"])
        forecast = forecast_experiment(plan)
        context = {"plan": plan, "forecast": forecast, "version": version}
        context["budget"] = format_suggested_budget(forecast.cost_usd)
        require_provider_worker(get_judge_spec(version).provider)
    except InputError as error:
        context["error"] = error
    return render(request, "tuning/forecast.html", context)


@require_POST
@project_page(Role.OWNER)
def create_experiment(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    version = _get_version_or_404(project, pk)
    try:
        values = ExperimentForm(request.POST).get_values()
        require_provider_worker(get_judge_spec(version).provider)
        job = start_experiment(version, request.user, study_name=values.pop("study"), **values)
    except InputError as error:
        messages.error(request, str(error))
        return redirect("evaluator", project.name, version.evaluator_id)
    return redirect("experiment", project.name, job.experiment.pk)


@project_page(Role.REVIEWER)
def show_experiment(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    experiment = get_object_or_404(page_context.query_experiments(), study__project=project, pk=pk)
    context = page_context.build_experiment_context(experiment)
    return render(request, "tuning/experiment.html", context)


@require_POST
@project_page(Role.OWNER)
def control_experiment(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    job = get_object_or_404(project.jobs, pk=pk, kind=EXPERIMENT, experiment__isnull=False)
    try:
        budget_usd = ExperimentForm(request.POST).get_values()["budget_usd"]
        control_job(job, request.user, request.POST.get("action", ""), budget_usd)
    except InputError as error:
        messages.error(request, str(error))
    return redirect("experiment", project.name, job.experiment.pk)


def _get_version_or_404(project: Project, pk: int) -> EvaluatorVersion:
    versions = EvaluatorVersion.objects.select_related("evaluator__project")
    return get_object_or_404(
        versions, evaluator__project=project, evaluator__kind__in=DEFINABLE_KINDS, pk=pk
    )
