"""Build the Monitor page: its menus from the query string, its chart, and its status."""

from typing import Any

from django.db.models import Exists, OuterRef
from django.http import QueryDict

from annotator.monitoring import webhook
from annotator.monitoring.charts import build_daily_chart
from annotator.monitoring.checks import override_outdated_statuses
from annotator.monitoring.filters import resolve_tool
from annotator.monitoring.models import ANY_TOOL, Alert, MonitorMeasure
from annotator.monitoring.schema_failures import list_checked_tools
from annotator.monitoring.series import DailySeries
from annotator.projects.models import Project
from annotator.raters.selection import Selection
from annotator.raters.table import ANNOTATOR, HUMAN
from annotator.reports.common.formatting import format_estimate
from annotator.reports.common.menus import Menu, build_menu
from annotator.reports.common.references import list_labelled_axes
from annotator.reports.common.sampling import BASIS_NOTES, load_sampling
from annotator.reports.common.scope import Scope
from annotator.reports.runs.corrected import load_rate_estimator
from annotator.schemas.drift import get_open_drifts
from evaluation.stats.codes import get_decided_mask

MAX_DRIFTS = 5

MeasureMenus = tuple[MonitorMeasure | None, list[Menu]]  # None if there is nothing to measure


def select_agreement_measure(selection: Selection, query: QueryDict) -> MeasureMenus:
    table = selection.table
    answers = table.answers
    annotators = [
        f"{ANNOTATOR}.{name}.{axis}"
        for name in (answers.annotators if answers else [])
        for axis in (answers.axes if answers else [])
    ]
    earlier = [
        version.pinned_name
        for version in table.versions
        if version not in table.evaluators.values()
    ]
    requested = [name for name in (query.get("first"), query.get("second")) if name]
    names = dict.fromkeys([*table.rater_names, *earlier, *annotators, *requested])
    rated = {name: get_decided_mask(table.get_column(name)) & selection.mask for name in names}
    raters = [name for name in names if name in requested or rated[name].any()]
    if len(raters) < 2:
        return None, _list_study_menus(selection)

    # Evaluators that call a model are the likeliest to drift.
    specs = {name: version.typed_spec for name, version in table.evaluators.items()}
    judges = (name for name in raters if name in specs and specs[name].is_model_based)
    first = build_menu(query, "first", "Between", raters, next(judges, ""))
    others = [name for name in raters if name != first.selected]
    best = max(others, key=lambda name: int((rated[name] & rated[first.selected]).sum()))
    second = build_menu(query, "second", "and", others, best)
    measure = MonitorMeasure(
        first.selected, second.selected, "", selection.where, query.get("study", "")
    )
    return measure, [first, second, *_list_study_menus(selection, query.get("study", ""))]


def select_failure_measure(selection: Selection, query: QueryDict) -> MeasureMenus:
    scope, study = Scope(selection, links=False), query.get("study", "")
    estimator = load_rate_estimator(load_sampling(scope))
    axes = list_labelled_axes(selection.table) if estimator else []
    titles = {f"{HUMAN}.{axis}": f"People, on {axis} (the true rate)" for axis in axes}
    titles |= {name: name for name in scope.evaluators}
    if requested := query.get("rater"):
        titles.setdefault(requested, requested)  # the series says what is wrong with it
    if not titles:
        return None, _list_study_menus(selection)
    rater = build_menu(query, "rater", "According to", titles)._replace(options=titles)
    measure = MonitorMeasure(rater=rater.selected, where=selection.where, study=study)
    return measure, [rater, *_list_study_menus(selection, study)]


def select_schema_measure(selection: Selection, query: QueryDict) -> MeasureMenus:
    if name := query.get("tool"):
        resolve_tool(selection.table, name)  # raises InputError for an unknown tool
    if not (tools := list_checked_tools(selection.table, selection.mask)):
        return None, []
    tool = build_menu(query, "tool", "Tool", [ANY_TOOL, *tools])
    tool = tool._replace(options={**tool.options, ANY_TOOL: "Any"})
    return MonitorMeasure(
        tool=tool.selected, where=selection.where, study=query.get("study", "")
    ), [tool]


def _list_study_menus(selection: Selection, selected: str = "") -> list[Menu]:
    names = selection.table.project.studies.values_list("name", flat=True)
    options = {"": "Default (most completed episodes)", **{name: name for name in names}}
    return [Menu("study", "Labels", options, selected)] if len(names) > 1 else []


def build_status_context(project: Project) -> dict[str, Any]:
    """Return whether scoring is pending, and the state of webhook deliveries."""
    failing = webhook.get_pending_deliveries().filter(project=project).exclude(failure="")
    return {
        "is_scoring": project.is_scoring_pending,
        "has_webhook": webhook.is_configured(),
        "undelivered": failing.first(),
    }


def build_monitors_context(project: Project) -> dict[str, Any]:
    """Return the saved monitors, alerting ones first, and the open schema drifts."""
    alerting = Exists(Alert.objects.filter(monitor=OuterRef("pk"), cleared_at=None))
    monitors = list(
        project.monitors.annotate(is_alerting=alerting).order_by("-is_alerting", "name")
    )
    override_outdated_statuses(project, monitors)
    return {
        "monitors": monitors,
        "drifts": get_open_drifts(project)[:MAX_DRIFTS],
        "drift_count": get_open_drifts(project).count(),
    }


def build_series_context(series: DailySeries, threshold: float | None = None) -> dict[str, Any]:
    study = series.table.study if series.basis else None
    return {
        "measure": series.measure,
        "chart": build_daily_chart(series, threshold),
        "days": [(day, format_estimate(day.rate)) for day in reversed(series.days)],
        "outcomes": series.outcome_labels,
        "description": series.description,
        "basis": f"Labels: {study.name}. {BASIS_NOTES[series.basis]}"
        if study and series.basis
        else "",
    }
