"""The page of one evaluator: its metrics, versions and jobs."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render

from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.reports.evaluators.cascades import build_cascade_report
from annotator.reports.evaluators.comparison import EvaluatorComparison
from annotator.reports.evaluators.costs import get_spending
from annotator.reports.evaluators.summary import (
    count_blind_spots,
    format_spec,
    list_recent_jobs,
    summarise_evaluator,
)
from annotator.scoring.forms import SPEC_FORMS, BreakEvenForm, StartForm
from annotator.scoring.questions import has_outdated_question
from annotator.tuning.page_context import build_judge_context
from evaluation.errors import InputError


@project_page(Role.REVIEWER)
def show_evaluator(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    evaluator = get_object_or_404(project.evaluators, pk=pk)
    version, query, error = evaluator.get_current_version(), request.GET, None
    try:
        measure = EvaluatorComparison(project, query, version)
    except InputError as input_error:
        measure, error = EvaluatorComparison(project, {}, version), input_error
    scope, versions = measure.scope, measure.compare_versions(version)
    context: dict[str, Any] = {
        "evaluator": evaluator,
        "version": version,
        "is_editable": evaluator.kind in SPEC_FORMS,
        "has_outdated_question": has_outdated_question(project, version.typed_spec),
        "row": summarise_evaluator(scope, version, get_spending(scope.table)),
        "episodes": len(scope.selection),
        "start_form": StartForm(initial={"where": scope.selection.where}, auto_id="start-%s"),
        "where": query.get("where", ""),
        "error": error,
        "measure": measure,
        "versions": versions,
        "specs": [(row.version, format_spec(row.version)) for row in versions if row.version.spec],
        "parts": measure.compare_members(version) if version.members else [],
        "blind_spots": count_blind_spots(scope, version),
        "jobs": list_recent_jobs(project, evaluator),
    }
    if version.typed_spec.is_judge:
        context |= build_judge_context(evaluator, version)
    if version.typed_spec.has_routes:
        form = BreakEvenForm(query if "set_up_usd" in query else None)
        break_even_inputs = form.cleaned_data if form.is_valid() else None
        context |= build_cascade_report(scope, version, break_even_inputs)
        context["break_even_form"] = form
    return render(request, "scoring/evaluator.html", context, status=400 if error else 200)
