"""The page that draws a study's next round, and sets its schedule and margin."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from annotator.labeling.forms import RoundForm, ScheduleForm
from annotator.labeling.models import Study
from annotator.labeling.rounds import get_next_round_number
from annotator.labeling.studies import ROUND_SETTINGS, get_study_or_404
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.raters.extending import extend_study, plan_round
from annotator.reports.margins import change_round_settings
from evaluation.errors import InputError

DEFAULT_ROUND_SIZE = 50


@project_page(Role.REVIEWER)
def show_rounds(request: MemberRequest, project: Project, study: str) -> HttpResponse:
    """Preview the next round on GET. On POST, draw it or save the settings."""
    study_row, action = get_study_or_404(project, study), request.POST.get("action")
    settings = {name: getattr(study_row, name) for name in ROUND_SETTINGS}
    schedule_form = ScheduleForm(request.POST if action == "save" else None, initial=settings)
    if schedule_form.is_valid():
        try:
            change_round_settings(study_row, schedule_form.cleaned_data, by=request.user)
            return redirect("study", project.name, study)
        except InputError as error:
            schedule_form.add_error(error.field, str(error))

    defaults = {
        "size": study_row.round_size or DEFAULT_ROUND_SIZE,
        "number": get_next_round_number(study_row),
    }
    round_form = RoundForm(defaults | (request.POST or request.GET).dict())
    if action == "draw" and round_form.is_valid():
        try:
            plan = extend_study(study_row, by=request.user, **round_form.cleaned_data)
            messages.success(request, f"Drew round {plan.round_number}: {plan.describe_round()}.")
        except InputError as error:
            messages.error(request, str(error))
        return redirect("study", project.name, study)

    context = {"study": study_row, "round_form": round_form, "schedule_form": schedule_form}
    template_name = "round_preview" if "HX-Request" in request.headers else "rounds"
    return render(
        request, f"labeling/{template_name}.html", context | _preview_round(study_row, round_form)
    )


def _preview_round(study: Study, form: RoundForm) -> dict[str, object]:
    try:
        return {"plan": plan_round(study, form.cleaned_data["size"])} if form.is_valid() else {}
    except InputError as error:
        return {"problem": str(error)}
