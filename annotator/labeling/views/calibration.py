"""A finished calibration round's differences: the only pages with other annotators' labels."""

from uuid import UUID

from django.db.models import QuerySet
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, render

from annotator.labeling.calibration import is_finished_calibration
from annotator.labeling.label_history import load_label_histories
from annotator.labeling.models import Assignment, Study
from annotator.labeling.page_context import build_comparison_context, build_redacted_differences
from annotator.labeling.participant_context import get_participant_or_404
from annotator.labeling.studies import get_study_or_404
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Member, Project, Role


@project_page(Role.ANNOTATOR)
def list_differences(request: MemberRequest, project: Project, study: str) -> HttpResponse:
    study_row, assignments = _get_finished_round_or_404(request.member, study)
    keys = dict(assignments.order_by("item__position").values_list("item", "key"))
    rows = build_redacted_differences(study_row, list(keys))
    context = {
        "name": study,
        "axes": study_row.rubric.typed_axes,
        "rows": [row | {"key": keys[pk]} for pk, row in rows.items() if row["differing"]],
        "total": sum(len(row["opinions"]) > 1 for row in rows.values()),
    }
    return render(request, "labeling/differences.html", context)


@project_page(Role.ANNOTATOR)
def show_difference(
    request: MemberRequest, project: Project, study: str, key: UUID
) -> HttpResponse:
    _, assignments = _get_finished_round_or_404(request.member, study)
    item = get_object_or_404(assignments, key=key).item
    context = build_comparison_context(
        item, load_label_histories([item.pk])[item.pk], is_redacted=True
    )
    return render(request, "labeling/difference.html", context)


def _get_finished_round_or_404(member: Member, name: str) -> tuple[Study, QuerySet[Assignment]]:
    """Return the finished round, and the assignments whose episodes `member` may open.

    A reviewer need not be a participant.
    """
    assignments = Assignment.objects.all()
    if not member.can_view_verdicts:
        assignments = assignments.filter(
            participant=get_participant_or_404(member, name).participant
        )
    study = get_study_or_404(member.project, name)
    if not is_finished_calibration(study.pk, study.kind):
        raise Http404
    return study, assignments.filter(participant__study=study)
