"""Pages that list, create, show and change studies."""

from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.http import require_POST

from annotator.core.database import replace_nul
from annotator.labeling import participants, studies
from annotator.labeling.answers import select_default_study
from annotator.labeling.calibration import is_finished_calibration
from annotator.labeling.forms import SampleForm, StudyForm
from annotator.labeling.models import Assignment, Study
from annotator.labeling.participant_context import list_participations
from annotator.labeling.plan import DESIGNS
from annotator.labeling.progress import compute_progress
from annotator.labeling.studies import get_study_or_404
from annotator.projects.access import MemberRequest, project_page, require_role
from annotator.projects.models import Project, Role
from annotator.raters.sampling import plan_sample
from annotator.raters.selection import select_episodes
from annotator.reports.studies import (
    list_runs_without_pack,
    load_answers,
    summarise_study,
)
from evaluation.errors import InputError

DEFAULT_SAMPLE_OPTIONS = {"where": "", "size": "120", "design": "random", "kind": Study.Kind.MAIN}
MAX_SKIPS_SHOWN = 50


@project_page(Role.REVIEWER)
def list_studies(request: MemberRequest, project: Project) -> HttpResponse:
    queryset = project.studies.select_related("rubric").order_by("-pk")
    rows = [(study, compute_progress(study, load_answers(study))) for study in queryset]
    default = select_default_study(study for study, progress in rows if progress.labels)
    return render(request, "labeling/studies.html", {"rows": rows, "default_study": default})


@project_page(Role.REVIEWER)
def draw_study(request: MemberRequest, project: Project) -> HttpResponse:
    """Preview the sample on GET, and create the study on POST."""
    posted = request.POST if request.method == "POST" else None
    sample_form = SampleForm(DEFAULT_SAMPLE_OPTIONS | (posted or request.GET).dict())
    form = StudyForm(project, posted)
    plan = error_message = None
    try:
        if sample_form.is_valid():
            options = dict(sample_form.cleaned_data)
            is_held_aside = options.pop("is_held_aside")
            plan = plan_sample(project, is_holdout=is_held_aside, **options)
        if plan and form.is_valid():
            study = studies.create_study(
                project,
                plan,
                kind=options["kind"],
                round_size=options["size"],
                is_held_aside=is_held_aside,
                by=request.user,
                **form.cleaned_data,
            )
            return redirect("study", project.name, study.name)
    except InputError as error:
        if plan:
            form.add_error(error.field if error.field in form.fields else None, str(error))
        else:
            error_message = str(error)
    context: dict[str, object] = {
        "sample": sample_form,
        "form": form,
        "plan": plan,
        "problem": error_message,
    }
    context["unbound"] = (
        list_runs_without_pack(project, sample_form.cleaned_data["where"]) if plan else []
    )
    template_name = "sample_preview" if "HX-Request" in request.headers else "new_study"
    return render(request, f"labeling/{template_name}.html", context)


@project_page(Role.REVIEWER)
def show_study(request: MemberRequest, project: Project, study: str) -> HttpResponse:
    study_row = get_study_or_404(project, study)
    summary = summarise_study(study_row)
    unlabelled = Assignment.objects.filter(participant__study=study_row, latest=None)
    uncounted = unlabelled.filter(Q(skip_reason__gt="") | Q(labels__isnull=False)).distinct()
    if study_row.kind == Study.Kind.IMPORTED:  # its labels were withdrawn, not late
        uncounted = uncounted.none()
    names = [annotator.name for annotator in summary.annotators]
    non_participants = project.members.exclude(user__username__in=names).order_by("user__username")
    context = {
        "study": study_row,
        "summary": summary,
        "progress": summary.progress,
        "design": DESIGNS.get(study_row.design, "Declared a random sample"),
        "titles": {axis["key"]: axis["title"] for axis in study_row.rubric.axes},
        "set_aside": uncounted.select_related("item__episode", "participant")
        .prefetch_related("labels")
        .order_by("-pk")[:MAX_SKIPS_SHOWN],
        "others": non_participants.values_list("user__username", flat=True),
        "takes_part": any(
            entry.study == study_row.pk for entry in list_participations(request.member)
        ),
        "calibrated": is_finished_calibration(study_row.pk, study_row.kind),
    }
    return render(request, "labeling/study.html", context)


@project_page(Role.REVIEWER)
@require_POST
def change_study(request: MemberRequest, project: Project, study: str) -> HttpResponse:
    study_row, by = get_study_or_404(project, study), request.user
    action, name, reason, where = (
        replace_nul(request.POST.get(key, "")) for key in ("action", "name", "reason", "where")
    )
    if action not in ("add", "hold"):
        require_role(request.member, Role.OWNER)
    try:
        match action:
            case "add":
                participants.add_participant(study_row, name, by=by)
            case "exclude":
                participants.exclude_participant(study_row, name, reason, by=by)
            case "hold" | "release":
                studies.set_holdout(study_row, action == "hold", by=by)
            case "declare":
                studies.declare_random_sample(
                    study_row, where, select_episodes(project, where).ids, by=by
                )
            case "delete":
                studies.delete_study(study_row, by=by)
                return redirect("studies", project.name)
    except InputError as error:
        messages.error(request, str(error))
    return redirect("study", project.name, study)
