"""The evaluator list and the cost page."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import render

from annotator.jobs.dispatch import list_live_providers
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.raters.selection import select_episodes
from annotator.raters.table import RaterTable
from annotator.reports.common.scope import Scope
from annotator.reports.evaluators.charts import build_recall_cost_chart
from annotator.reports.evaluators.comparison import EvaluatorComparison
from annotator.reports.evaluators.costs import get_spending
from annotator.reports.evaluators.summary import list_recent_jobs, summarise_evaluator
from annotator.scoring.spending import sum_spend_by_day
from evaluation.errors import InputError


@project_page(Role.REVIEWER)
def list_evaluators(request: MemberRequest, project: Project) -> HttpResponse:
    scope = Scope(select_episodes(project))
    spend = get_spending(scope.table)
    context = {
        "rows": [
            summarise_evaluator(scope, version, spend)
            for version in scope.table.evaluators.values()
        ],
        "episodes": len(scope.selection),
        "providers": list_live_providers(),
        "jobs": list_recent_jobs(project),
    }
    return render(request, "scoring/evaluators.html", context)


@project_page(Role.REVIEWER)
def show_costs(request: MemberRequest, project: Project) -> HttpResponse:
    context: dict[str, Any] = {
        "where": request.GET.get("where", ""),
        "totals": list(get_spending(RaterTable(project)).items()),
        "days": sorted(sum_spend_by_day(project).items(), key=lambda day: -day[0][0].toordinal()),
    }
    try:
        measure = EvaluatorComparison(project, request.GET, None)
    except InputError as error:
        return render(request, "scoring/costs.html", context | {"error": error}, status=400)
    context |= {"measure": measure, "chart": build_recall_cost_chart(measure.all_results)}
    return render(request, "scoring/costs.html", context)
