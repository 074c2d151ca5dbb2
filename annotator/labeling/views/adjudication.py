"""The list of conflicts and the adjudication page. Neither shows an evaluator's verdict."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotator.core.pages import paginate_items
from annotator.labeling.adjudication import adjudicate_item, list_adjudication_queue
from annotator.labeling.label_history import list_axes_to_adjudicate, load_label_histories
from annotator.labeling.models import Adjudication, Item, Study
from annotator.labeling.page_context import (
    build_comparison_context,
    build_decision_questions,
    build_difference_rows,
)
from annotator.labeling.question_fields import read_posted_answers
from annotator.labeling.studies import get_study_or_404
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.reports.studies import load_answers
from evaluation.errors import InputError


@project_page(Role.REVIEWER)
def list_conflicts(request: MemberRequest, project: Project, study: str) -> HttpResponse:
    study_row = get_study_or_404(project, study)
    open_ids = list_adjudication_queue(load_answers(study_row))
    adjudications = Adjudication.objects.filter(item__study=study_row, is_current=True)
    resolved_ids = list(adjudications.order_by("-pk").values_list("item", flat=True))
    shows_resolved = "settled" in request.GET
    page = paginate_items(request, resolved_ids if shows_resolved else open_ids)
    ids = list(page)
    decisions = {decision.item_id: decision for decision in adjudications.filter(item__in=ids)}
    referred = dict(study_row.items.filter(pk__in=ids).values_list("pk", "referred_axes"))
    rows = [
        row | {"key": pk, "decision": decisions.get(pk), "referred_axes": referred.get(pk)}
        for pk, row in build_difference_rows(study_row, ids).items()
    ]
    context = {"name": study, "axes": study_row.rubric.typed_axes, "rows": rows, "page": page}
    tabs = {"waiting": open_ids, "settled": resolved_ids, "shows_settled": shows_resolved}
    return render(request, "labeling/conflicts.html", context | tabs)


@project_page(Role.REVIEWER)
def adjudicate_conflict(
    request: MemberRequest, project: Project, study: str, item: int
) -> HttpResponse:
    study_row = get_study_or_404(project, study)
    item_row = get_object_or_404(study_row.items, pk=item)
    decisions = list(item_row.adjudications.order_by("-pk"))
    current = next((decision for decision in decisions if decision.is_current), None)
    answers, reason = (current.answers, current.reason) if current else ({}, "")
    error_message = None
    if request.method == "POST":
        answers = read_posted_answers(request.POST, study_row.rubric.typed_axes)
        reason = request.POST.get("reason", "")
        read_ids = {name: _parse_posted_ids(request, name) for name in ("labels", "decisions")}
        try:
            adjudicate_item(item_row, answers=answers, reason=reason, by=request.user, **read_ids)
            return _redirect_to_next_conflict(request, study_row, item_row)
        except InputError as error:
            error_message = str(error)
    histories = load_label_histories([item])[item]
    context = build_comparison_context(item_row, histories, is_redacted=False)
    keys = list_axes_to_adjudicate(histories, study_row.rubric, item_row.referred_axes)
    open_ids = list_adjudication_queue(load_answers(study_row))
    context |= {
        "questions": build_decision_questions(study_row.rubric, histories, keys, answers),
        "referred_axes": item_row.referred_axes,
        "reason": reason,
        "problem": error_message,
        "decisions": decisions,
        "waiting": len(open_ids),
        "following": _find_next_conflict(open_ids, item_row),
    }
    return render(request, "labeling/adjudicate.html", context)


def _parse_posted_ids(request: MemberRequest, name: str) -> list[int]:
    return [int(pk) for pk in request.POST.getlist(name) if pk.isdecimal() and len(pk) < 20]


def _find_next_conflict(open_ids: list[int], item: Item) -> int | None:
    others = [pk for pk in open_ids if pk != item.pk]
    return min(others, key=lambda pk: (pk < item.pk, pk), default=None)


def _redirect_to_next_conflict(request: MemberRequest, study: Study, item: Item) -> HttpResponse:
    if next_id := _find_next_conflict(list_adjudication_queue(load_answers(study)), item):
        return redirect("adjudicate", study.project.name, study.name, next_id)
    messages.success(request, "Every conflict is settled.")
    return redirect("study", study.project.name, study.name)
