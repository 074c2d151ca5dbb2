"""The tabs of the Episodes page: the list, suspect labels and blind spots."""

from collections.abc import Callable
from typing import Any

from django.contrib import messages
from django.core.paginator import Page
from django.http import HttpResponse, JsonResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRefresh

from annotator.core.formatting import format_quantity
from annotator.core.pages import paginate_items
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.raters.facts import Integers
from annotator.raters.suggestions import suggest_terms
from annotator.raters.syntax import FilterError, format_term, join_filters
from annotator.raters.table import RaterTable
from annotator.raters.visibility import get_hidden_simulated
from annotator.review import causes, diagnoses
from annotator.review.forms import BulkCauseForm, RenameCauseForm, describe_errors
from annotator.review.list_query import EpisodeList, list_filter_shortcuts, load_episode_list
from annotator.review.listing import load_episode_table
from annotator.review.suspect_queue import build_queue_context, list_decided_axes
from evaluation.errors import InputError


@project_page(Role.REVIEWER)
def list_episodes(request: MemberRequest, project: Project) -> HttpResponse:
    def build_context(episode_list: EpisodeList) -> dict[str, Any]:
        selection = episode_list.selection
        page, ids = _paginate_ids(request, episode_list)
        episode_table = load_episode_table(selection.table, ids, episode_list.layout)
        hidden = get_hidden_simulated(selection.table)
        return {
            "page": page,
            "layout": episode_list.layout,
            "episode_table": episode_table,
            "rows": episode_table.rows,
            "filter_shortcuts": list_filter_shortcuts(episode_list),
            "simulated_count": 0 if selection.mask[hidden].any() else int(hidden.sum()),
        }

    return _render_filtered_page(request, project, "review/episodes.html", build_context)


@project_page(Role.REVIEWER)
def list_suspect_labels(request: MemberRequest, project: Project) -> HttpResponse:
    def build_context(episode_list: EpisodeList) -> dict[str, Any]:
        if not (axes := list_decided_axes(episode_list.selection.table)):
            return {"count": 0}
        requested_axis = request.GET.get("axis", "")
        axis = next(key for key in (requested_axis, *episode_list.focus.axes, *axes) if key in axes)
        queue = load_episode_list(project, request.GET, axis)
        page, ids = _paginate_ids(request, queue)
        return {
            **_describe_selection(request, queue),
            **build_queue_context(queue.selection.table, axis, ids),
            "page": page,
            "axes": axes,
            "axis": axis,
            "unavailable_axis": requested_axis if requested_axis != axis else "",
        }

    return _render_filtered_page(request, project, "review/suspect_labels.html", build_context)


@project_page(Role.REVIEWER)
def show_blind_spots(request: MemberRequest, project: Project) -> HttpResponse:
    """Show the causes by blamed party. A POST renames or merges a cause."""
    form, rename_error = RenameCauseForm(request.POST), None
    if request.method == "POST":
        try:
            return _rename_cause(request, project, form)
        except InputError as error:
            rename_error = error

    def build_context(episode_list: EpisodeList) -> dict[str, Any]:
        spots = diagnoses.find_blind_spots(episode_list.selection)
        return {
            "spots": spots,
            "most": max((spot.episodes for spot in spots), default=0),
            "causes": sorted(causes.list_used_causes(project)),
            "rename_error": rename_error,
            "confirms_merge": isinstance(rename_error, causes.CauseExistsError),
        }

    return _render_filtered_page(request, project, "review/blind_spots.html", build_context)


def _rename_cause(request: MemberRequest, project: Project, form: RenameCauseForm) -> HttpResponse:
    if not form.is_valid():
        raise InputError(describe_errors(form))
    old_name, new_name, merge = (form.cleaned_data[key] for key in ("cause", "new_name", "merge"))
    result = causes.rename_cause(project, old_name, new_name, merge=merge, by=request.user)
    template = "Merged “{}” into “{}”." if result.is_merge else "Renamed “{}” to “{}”."
    filters = f" Updated {format_quantity(result.filter_count, 'saved filter')}."
    messages.success(
        request, template.format(old_name, result.cause) + (filters if result.filter_count else "")
    )
    query = request.GET.copy()
    if where := query.get("where"):
        query["where"] = causes.rename_cause_in_filter(where, old_name, result.cause)
    return redirect(reverse("blind-spots", args=[project.name], query=query))


@project_page(Role.REVIEWER)
def set_causes(request: MemberRequest, project: Project) -> HttpResponse:
    """Render the fields of the list's bulk form. A POST adds or removes a cause."""
    try:
        selection = load_episode_list(project, request.GET).selection
    except FilterError as error:
        return render(request, "review/bulk_fields.html", {"error_message": str(error)})
    form = BulkCauseForm(selection, request.POST)
    if request.method == "POST" and form.is_valid():
        ids = form.cleaned_data["episode_ids"]
        fields = {key: form.cleaned_data[key] for key in ("blamed", "cause")}
        cause = diagnoses.normalize_cause(fields["cause"])
        if "remove" in request.POST:
            count = diagnoses.delete_diagnoses(project, ids, by=request.user, **fields)
            messages.success(request, f"Removed your “{cause}” from {format_quantity(count)}.")
        else:
            diagnoses.record_diagnoses(project, ids, by=request.user, **fields)
            messages.success(request, f"Set “{cause}” on {format_quantity(len(ids))}.")
        if request.headers.get("HX-Request"):
            return HttpResponseClientRefresh()  # keeps the scroll position
        return redirect(reverse("episodes", args=[project.name], query=request.GET))
    context = {
        "parties": form.list_options(),
        "causes": causes.list_known_causes(project),
        "blamed": request.POST.get("blamed") or form.find_named_value(),
        "cause": request.POST.get("cause", ""),
        "error_message": describe_errors(form) if request.method == "POST" else "",
    }
    return render(request, "review/bulk_fields.html", context)


@project_page(Role.REVIEWER)
def suggest_filter_terms(request: MemberRequest, project: Project) -> HttpResponse:
    terms = suggest_terms(RaterTable(project), request.GET.get("typed", ""))
    return JsonResponse({"suggestions": terms})


def _paginate_ids(request: MemberRequest, episode_list: EpisodeList) -> tuple[Page[int], Integers]:
    page = paginate_items(request, range(len(episode_list.selection)))
    return page, episode_list.sort_ids()[max(page.start_index() - 1, 0) : page.end_index()]


def _render_filtered_page(
    request: MemberRequest,
    project: Project,
    template: str,
    build_context: Callable[[EpisodeList], dict[str, Any]],
) -> HttpResponse:
    context: dict[str, Any] = {"where": request.GET.get("where", "")}
    try:
        episode_list = load_episode_list(project, request.GET)
        context |= _describe_selection(request, episode_list) | build_context(episode_list)
    except FilterError as error:
        return render(request, template, context | {"error": error}, status=400)
    context["study_names"] = list(project.studies.order_by("pk").values_list("name", flat=True))
    return render(request, template, context)


def _describe_selection(request: MemberRequest, episode_list: EpisodeList) -> dict[str, Any]:
    selection = episode_list.selection
    study, whole_filter = selection.table.study, selection.where
    names_study = any(
        term.key in ("labels", "study") and not term.negated for term in selection.terms
    )
    if study and request.GET.get("study") and not names_study:
        # Exports and new studies take the filter alone.
        whole_filter = join_filters(whole_filter, format_term("labels", study.name))
    return {
        "count": len(selection),
        "total": len(selection.table),
        "study": study,
        "filter_names_study": names_study,
        "whole_filter": whole_filter,
    }
