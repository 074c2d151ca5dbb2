"""The dashboards, their downloads, and the Plotly script."""

from typing import Any

from django.contrib.auth.decorators import login_not_required
from django.http import Http404, HttpRequest, HttpResponse, HttpResponseBadRequest
from django.shortcuts import render
from django.utils.http import content_disposition_header
from django.views.decorators.cache import cache_control
from django.views.decorators.vary import vary_on_headers

from annotator.projects.access import MemberRequest, View, project_page
from annotator.projects.models import Project, Role
from annotator.raters.selection import select_episodes
from annotator.reports import dashboards
from annotator.reports.charts import plotly_script
from annotator.reports.common.menus import list_study_menus, resolve_parameters
from annotator.reports.common.sections import Section, iter_tables
from annotator.reports.contents import summarise_report
from annotator.reports.dashboards import ContentBuilder, DashboardContent
from annotator.reports.formats.csv_table import render_csv
from annotator.reports.formats.rendering import render_report
from annotator.reports.report import Report
from evaluation.errors import InputError

CONTENT_TYPES = {"html": "text/html", "json": "application/json"}

YEAR_SECONDS = 365 * 24 * 3600


def create_dashboard_view(template: str, build_content: ContentBuilder, **kinds: str) -> View:
    """Return a view that renders `build_content`'s result, or one of its tables as CSV.

    `kinds` says what each query parameter names: first="run" rejects an unknown run.
    """

    @project_page(Role.REVIEWER)
    def view(request: MemberRequest, project: Project) -> HttpResponse:
        context: dict[str, Any] = {"where": request.GET.get("where", "")}
        try:
            selection = select_episodes(project, context["where"], request.GET.get("study"))
            report = Report(selection, request.GET.get("reference", ""))
            query = resolve_parameters(selection.table, request.GET, kinds)
            content = build_content(report, query) if report.episodes.n else DashboardContent()
        except InputError as error:
            return render(request, template, context | {"error": error}, status=400)
        if key := request.GET.get("csv"):
            return _download_table(project, content.sections, key)
        return render(request, template, context | _build_context(report, content))

    return view


show_overview = create_dashboard_view(
    "reports/overview.html", dashboards.build_overview, axis="axis"
)
show_statistics = create_dashboard_view(
    "reports/statistics.html", dashboards.build_statistics, axis="axis"
)
show_pairwise = create_dashboard_view("reports/pairwise.html", dashboards.build_pairwise)
show_slices = create_dashboard_view(
    "reports/slices.html",
    dashboards.build_slices,
    evaluator="evaluator",
    axis="axis",
    meta="metadata key",
)
compare_evaluators = create_dashboard_view(
    "reports/compare_evaluators.html",
    dashboards.build_evaluator_comparison,
    first="evaluator",
    second="evaluator",
)
show_runs = create_dashboard_view(
    "reports/runs.html",
    dashboards.build_runs,
    evaluator="evaluator",
    axis="axis",
    meta="metadata key",
)
show_trend = create_dashboard_view(
    "reports/trend.html", dashboards.build_trend, evaluator="evaluator", axis="axis"
)
compare_runs = create_dashboard_view(
    "reports/compare_runs.html",
    dashboards.build_run_comparison,
    first="run",
    second="run",
    evaluator="evaluator",
)


def _build_context(report: Report, content: DashboardContent) -> dict[str, Any]:
    scope = report.scope
    menus = [*content.menus, *list_study_menus(scope)]
    return {
        "report": report,
        "summary": summarise_report(report),
        "has_no_episodes": not len(scope.table),
        "is_scoring": scope.project.is_scoring_pending,
        "choices": [menu for menu in menus if menu.is_shown],
        "chosen_here": [menu.name for menu in menus if menu.is_shown],
        "hidden_tabs": dashboards.list_hidden_tabs(scope.table),
        "findings": content.findings,
        "sections": content.sections,
        **content.extra,
    }


def _download_table(project: Project, sections: list[Section], key: str) -> HttpResponse:
    table = next((table for table in iter_tables(sections) if table.key == key), None)
    if table is None:
        raise Http404
    name = f"simulated-{key}" if project.is_demo else key
    return build_attachment(render_csv(table), f"{name}.csv", "text/csv")


def build_attachment(content: str | bytes, name: str, content_type: str) -> HttpResponse:
    headers = {"Content-Disposition": content_disposition_header(True, name)}
    return HttpResponse(content, f"{content_type}; charset=utf-8", headers=headers)


@project_page(Role.REVIEWER)
def download_report(request: MemberRequest, project: Project, format_name: str) -> HttpResponse:
    query = request.GET
    try:
        selection = select_episodes(project, query.get("where", ""), query.get("study"))
        content = render_report(selection, query.get("reference", ""), format_name)
    except InputError as error:
        return HttpResponseBadRequest(str(error), "text/plain; charset=utf-8")
    return build_attachment(
        content, f"{project.name}-report.{format_name}", CONTENT_TYPES[format_name]
    )


@login_not_required
@cache_control(public=True, max_age=YEAR_SECONDS, immutable=True)
@vary_on_headers("Accept-Encoding")
def serve_plotly(request: HttpRequest, version: str) -> HttpResponse:
    content_type = "text/javascript; charset=utf-8"
    if "gzip" in request.headers.get("Accept-Encoding", ""):
        return HttpResponse(
            plotly_script.read_gzipped_source(), content_type, headers={"Content-Encoding": "gzip"}
        )
    return HttpResponse(plotly_script.read_source(), content_type)
