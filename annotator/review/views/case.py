"""The case page, and the actions on it: recording a diagnosis, and referring a label."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotator.episodes.models import Episode
from annotator.labeling.adjudication import refer_item, withdraw_referral
from annotator.labeling.models import Item
from annotator.modes.catalog import ModeCatalog
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.review.case_context import build_case_context
from annotator.review.diagnoses import delete_diagnosis, query_diagnoses, record_diagnosis
from annotator.review.forms import DiagnosisForm, describe_errors
from annotator.review.list_query import build_list_url, load_case_list
from evaluation.errors import InputError


@never_cache  # so that Back shows the review that was just recorded
@project_page(Role.REVIEWER)
def show_case(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    """Show an episode. A POST records a diagnosis and, with `advance`, opens the next episode."""
    row = get_object_or_404(project.episodes.select_related("run__pack"), pk=pk)
    if request.method != "POST":
        return _render_case(request, row)
    form = DiagnosisForm(project.evaluators.all(), request.POST)
    if not form.is_valid():
        values = {name: request.POST.get(name, "") for name in form.fields}
        return _render_case(request, row, error_message=describe_errors(form), **values)
    diagnosis = record_diagnosis(row, by=request.user, **form.cleaned_data)
    confirmation = f"Recorded that {diagnosis.blamed} was wrong: {diagnosis.cause}."
    if request.headers.get("HX-Request"):
        return _render_case(request, row, confirmation=confirmation)
    next_id = None
    if "advance" in request.POST:
        next_id = load_case_list(project, request.GET).find_position(pk).next
    messages.success(request, confirmation + (" This is the next episode." if next_id else ""))
    return redirect(reverse("case", args=[project.name, next_id or pk], query=request.GET))


@project_page(Role.REVIEWER)
@require_POST
def withdraw_diagnosis(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    diagnosis = get_object_or_404(query_diagnoses(project), pk=pk)
    delete_diagnosis(diagnosis, by=request.user)
    return redirect(reverse("case", args=[project.name, diagnosis.episode_id], query=request.GET))


@project_page(Role.REVIEWER)
@require_POST
def refer_label(request: MemberRequest, project: Project, item: int) -> HttpResponse:
    """Send the posted `axis` of a study's item to adjudication, or `withdraw` it from there."""
    items = Item.objects.filter(study__project=project).select_related("study__rubric")
    item_row, axis = get_object_or_404(items, pk=item), request.POST.get("axis", "")
    is_referred, error_message = "withdraw" not in request.POST, ""
    try:
        (refer_item if is_referred else withdraw_referral)(item_row, axis, by=request.user)
    except InputError as error:
        error_message = str(error)
    context = {
        "item_id": item,
        "axis": axis,
        "study": item_row.study,
        "is_referred": is_referred,
        "error_message": error_message,
    }
    return render(request, "review/referral.html", context)


def _render_case(request: MemberRequest, row: Episode, **overrides: Any) -> HttpResponse:
    episode_list = load_case_list(row.project, request.GET)
    position = episode_list.find_position(row.pk)
    context = build_case_context(row, episode_list) | {
        "position": position,
        "modes": ModeCatalog(episode_list.selection.table).list_episode_modes(row.pk),
        "list_url": build_list_url(row.project, request.GET, row.pk, position),
    }
    return render(request, "review/case.html", context | overrides)
