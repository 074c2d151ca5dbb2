from django.urls import path, re_path

from annotator.reports import views
from annotator.reports.api import CompareEvaluators, CompareRuns, WholeReport

global_routes = [path("assets/plotly-<str:version>.min.js", views.serve_plotly, name="plotly")]
pages = [
    path("", views.show_overview, name="overview"),
    path("statistics/", views.show_statistics, name="statistics"),
    path("pairwise/", views.show_pairwise, name="pairwise"),
    path("slices/", views.show_slices, name="slices"),
    path("compare/", views.compare_evaluators, name="compare-evaluators"),
    re_path(r"^report\.(?P<format_name>html|json)$", views.download_report, name="report"),
    path("runs/", views.show_runs, name="runs"),
    path("trend/", views.show_trend, name="trend"),
    path("runs/compare/", views.compare_runs, name="compare-runs"),
]
api = [
    path("report/", WholeReport.as_view(), name="api-report"),
    path("report/runs/", CompareRuns.as_view(), name="api-compare-runs"),
    path("report/evaluators/", CompareEvaluators.as_view(), name="api-compare-evaluators"),
]
