"""Annotators' pages, and the JSON endpoints of the label page's script. All are blind."""

from typing import Any
from uuid import UUID

from django.db.models import Count, Q, QuerySet
from django.http import HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from annotator.labeling.blind import render_blind_transcript
from annotator.labeling.calibration import is_finished_calibration
from annotator.labeling.leasing import lease_with_prefetch
from annotator.labeling.models import MAX_MARKED_STEPS, MAX_NOTE_LENGTH, Assignment, Rubric
from annotator.labeling.page_context import build_rubric_context
from annotator.labeling.participant_context import (
    ParticipantContext,
    get_participant_or_404,
    list_participations,
)
from annotator.labeling.slots import count_open_items
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.reports.margins import lease_within_margin


@project_page(Role.ANNOTATOR)
def show_label_home(request: MemberRequest, project: Project) -> HttpResponse:
    studies = [
        {"name": context.name, "kind": context.kind, **_get_progress(context)}
        for context in list_participations(request.member)
    ]
    return render(request, "labeling/home.html", {"studies": studies})


@project_page(Role.ANNOTATOR)
@never_cache
def show_label_page(request: MemberRequest, project: Project, study: str) -> HttpResponse:
    participant_context = get_participant_or_404(request.member, study)
    context = {
        "name": study,
        "kind": participant_context.kind,
        "max_note_length": MAX_NOTE_LENGTH,
        "max_marked_steps": MAX_MARKED_STEPS,
    }
    rubric = Rubric.objects.get(studies=participant_context.study)
    return render(request, "labeling/label.html", context | build_rubric_context(rubric))


@project_page(Role.ANNOTATOR)
@require_POST
def lease_queue(request: MemberRequest, project: Project, study: str) -> JsonResponse:
    """Acquire or renew the leases on the current assignment and the prefetched one."""
    context = get_participant_or_404(request.member, study)
    state = {
        "queue": [lease.key for lease in lease_within_margin(context, lease_with_prefetch)],
        "last": _query_finished(context).values_list("key", flat=True).last(),
        # The page reloads if it was opened by someone else, or with another rubric.
        "user": request.user.username,
        "rubric": Rubric.objects.values_list("version", flat=True).get(studies=context.study),
    }
    return JsonResponse(state | _get_progress(context))


@project_page(Role.ANNOTATOR)
@require_GET
@never_cache
def get_assignment(request: MemberRequest, project: Project, study: str, key: UUID) -> JsonResponse:
    """Return one of the participant's assignments: its rendered transcript and latest label."""
    context = get_participant_or_404(request.member, study)
    rows = _query_assignments(context).select_related(
        "item__study", "item__episode__run__pack", "latest"
    )
    assignment = get_object_or_404(rows, key=key)
    latest = assignment.latest
    content = latest and {"answers": latest.answers, "note": latest.note, "steps": latest.steps}
    earlier = _query_finished(context).filter(pk__lt=assignment.pk)
    return JsonResponse(
        {
            "html": render_blind_transcript(assignment.item, markable=True),
            "label": content,
            "skipped": assignment.skip_reason,
            "before": earlier.values_list("key", flat=True).last(),
        }
    )


def _query_assignments(context: ParticipantContext) -> QuerySet[Assignment]:
    return Assignment.objects.filter(participant=context.participant)


def _query_finished(context: ParticipantContext) -> QuerySet[Assignment]:
    return (
        _query_assignments(context)
        .filter(Q(latest__isnull=False) | ~Q(skip_reason=""))
        .order_by("pk")
    )


def _get_progress(context: ParticipantContext) -> dict[str, Any]:
    counts = _query_assignments(context).aggregate(
        done=Count("latest"), held=Count("lease_expires_at")
    )
    remaining_count = count_open_items(context) + counts["held"]
    return {
        "done": counts["done"],
        "left": remaining_count,
        "total": counts["done"] + remaining_count,
        "compare": is_finished_calibration(context.study, context.kind),
    }
