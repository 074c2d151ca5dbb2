"""The pages of monitors and of suites."""

from collections.abc import Callable

from django.contrib import messages
from django.db.models import Count
from django.http import HttpResponse, QueryDict
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotator.monitoring.checks import build_error_result, override_outdated_statuses
from annotator.monitoring.forms import MonitorForm, MonitorSettingsForm, SuiteForm
from annotator.monitoring.monitors import create_monitor, delete_monitor, update_monitor
from annotator.monitoring.page_context import (
    MeasureMenus,
    build_monitors_context,
    build_series_context,
    build_status_context,
    select_agreement_measure,
    select_failure_measure,
    select_schema_measure,
)
from annotator.monitoring.series import DailySeries
from annotator.monitoring.suites.cases import delete_suite, is_suite_scored
from annotator.monitoring.suites.checking import check_suite
from annotator.monitoring.suites.freezing import accept_baseline, freeze_suite
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.raters.selection import Selection, select_episodes
from annotator.raters.syntax import format_term
from annotator.raters.table import RaterTable
from evaluation.errors import InputError

MAX_ALERTS = 20

MAX_REGRESSIONS_SHOWN = 50


@project_page(Role.REVIEWER)
def show_agreement(request: MemberRequest, project: Project) -> HttpResponse:
    return _render_explorer(request, project, "monitoring/agreement.html", select_agreement_measure)


@project_page(Role.REVIEWER)
def show_failures(request: MemberRequest, project: Project) -> HttpResponse:
    return _render_explorer(request, project, "monitoring/failures.html", select_failure_measure)


@project_page(Role.REVIEWER)
def show_schema_failures(request: MemberRequest, project: Project) -> HttpResponse:
    return _render_explorer(request, project, "monitoring/schemas.html", select_schema_measure)


@project_page(Role.REVIEWER)
def show_monitor(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    monitor = get_object_or_404(project.monitors, pk=pk)
    initial = {
        "name": monitor.name,
        "threshold": monitor.threshold_text,
        "minimum": monitor.minimum,
        "where": monitor.measure.where,
    }
    form = MonitorSettingsForm(monitor.measure, request.POST or None, initial=initial)
    if form.is_valid():
        try:
            update_monitor(monitor, request.user, **form.cleaned_data)
            return redirect(request.path)
        except InputError as error:
            form.add_error(error.field or None, str(error))
            monitor.refresh_from_db()
    override_outdated_statuses(project, [monitor])
    context = {
        "monitor": monitor,
        "form": form,
        "is_alerting": monitor.alerts.filter(cleared_at=None).exists(),
        "alerts": monitor.alerts.order_by("-pk")[:MAX_ALERTS],
        **build_status_context(project),
    }
    try:
        context |= build_series_context(DailySeries(project, monitor.measure), monitor.threshold)
    except InputError as error:
        monitor.status, monitor.summary, _ = build_error_result(error)
    return render(
        request, "monitoring/monitor_detail.html", context, status=400 if form.errors else 200
    )


@require_POST
@project_page(Role.REVIEWER)
def remove_monitor(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    delete_monitor(get_object_or_404(project.monitors, pk=pk), request.user)
    messages.success(request, "The monitor is deleted.")
    return redirect("monitor", project.name)


def _render_explorer(
    request: MemberRequest,
    project: Project,
    template: str,
    select_measure: Callable[[Selection, QueryDict], MeasureMenus],
) -> HttpResponse:
    query = request.GET
    context = {
        "where": query.get("where", ""),
        **build_status_context(project),
        **build_monitors_context(project),
    }
    try:
        selection = select_episodes(project, query.get("where", ""), query.get("study"))
        measure, menus = select_measure(selection, query)
        context |= build_series_context(DailySeries(project, measure)) if measure else {}
    except InputError as error:
        return render(request, template, context | {"error": error}, status=400)
    context |= {
        "has_no_episodes": not len(selection.table),
        "choices": menus,
        "chosen_here": [menu.name for menu in menus],
    }
    if measure is None:
        return render(request, template, context)
    form = MonitorForm(measure, request.POST or None, initial={"name": measure.title[:100]})
    if form.is_valid():
        try:
            monitor = create_monitor(project, request.user, measure, **form.cleaned_data)
            return redirect("saved-monitor", project.name, monitor.pk)
        except InputError as error:
            form.add_error(None, str(error))
    return render(request, template, context | {"form": form}, status=400 if form.errors else 200)


@project_page(Role.REVIEWER)
def list_suites(request: MemberRequest, project: Project) -> HttpResponse:
    table = RaterTable(project)
    form = SuiteForm(table, request.POST or None, initial={"where": request.GET.get("where", "")})
    if form.is_valid():
        try:
            suite, note = freeze_suite(project, request.user, **form.get_freeze_arguments())
            messages.success(request, note)
            return redirect("suite", project.name, suite.name)
        except InputError as error:
            form.add_error(error.field or None, str(error))
    suites = project.suites.annotate(episodes=Count("cases")).order_by("name")
    context = {"suites": suites, "form": form, "has_labels": table.study is not None}
    return render(request, "monitoring/suites.html", context, status=400 if form.errors else 200)


@project_page(Role.REVIEWER)
def show_suite(request: MemberRequest, project: Project, name: str) -> HttpResponse:
    suite = get_object_or_404(project.suites, name=name)
    context = {
        "suite": suite,
        "check": check_suite(suite) if is_suite_scored(suite) else None,
        "where": format_term("suite", name),
        "shown": MAX_REGRESSIONS_SHOWN,
    }
    return render(request, "monitoring/suite.html", context)


@require_POST
@project_page(Role.OWNER)
def accept_suite_baseline(request: MemberRequest, project: Project, name: str) -> HttpResponse:
    try:
        accept_baseline(get_object_or_404(project.suites, name=name), request.user)
        messages.success(request, "The current verdicts are now the baseline.")
    except InputError as error:
        messages.error(request, str(error))
    return redirect("suite", project.name, name)


@require_POST
@project_page(Role.OWNER)
def remove_suite(request: MemberRequest, project: Project, name: str) -> HttpResponse:
    delete_suite(get_object_or_404(project.suites, name=name), request.user)
    messages.success(request, f"The suite {name} is deleted.")
    return redirect("suites", project.name)
