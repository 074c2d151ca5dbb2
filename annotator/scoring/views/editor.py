"""Evaluator editor: edit a spec, show the exact request, and preview it on a few episodes."""

from typing import Any, cast

from django.contrib import messages
from django.http import Http404, HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotator.core.database import replace_nul
from annotator.jobs.models import Job
from annotator.labeling.rubrics import get_current_rubric
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.raters.selection import select_episodes
from annotator.reports.evaluators.previews import build_previews, load_previews
from annotator.reports.tuning import select_preview_episodes
from annotator.scoring.forms import SPEC_FORMS, JudgeForm, PreviewForm, SpecForm
from annotator.scoring.models import PREVIEW, Evaluator, EvaluatorVersion
from annotator.scoring.previews import start_preview
from annotator.scoring.questions import pin_question
from annotator.scoring.registration import add_evaluator
from annotator.scoring.versions import list_versions
from annotator.transfer.evaluator_names import is_reserved_name
from evaluation.errors import InputError
from evaluation.evaluators.judge.presets import PRESETS
from evaluation.evaluators.specs import JudgeSpec, parse_spec


@project_page(Role.OWNER)
def create_evaluator(request: MemberRequest, project: Project, kind: str) -> HttpResponse:
    return _handle_editor(request, project, kind, None)


@project_page(Role.OWNER)
def edit_evaluator(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    evaluator = get_object_or_404(project.evaluators, pk=pk)
    return _handle_editor(request, project, evaluator.kind, evaluator)


@project_page(Role.OWNER)
def show_preview(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    job = get_object_or_404(project.jobs, pk=pk, kind=PREVIEW)
    if job.is_active:
        return HttpResponse(status=204)  # htmx leaves the page as it is, and polls again
    return _render_preview(request, job)


def _handle_editor(
    request: MemberRequest, project: Project, kind: str, evaluator: Evaluator | None
) -> HttpResponse:
    if kind not in SPEC_FORMS:
        raise Http404
    base = _get_base_version(evaluator, request.GET.get("version")) if evaluator else None
    member_names = base.typed_spec.member_names if base else []
    versions = [
        entry
        for entry in list_versions(project)
        if not entry.is_draft or entry.pinned_name in member_names
    ]
    form = SPEC_FORMS[kind](request.POST or None, base.spec if base else {}, versions)
    if isinstance(form, JudgeForm):
        form.set_axis_choices(get_current_rubric(project).verdict_axes)
        if request.POST.get("action") in ("preview", "try"):
            return _handle_preview(request, project, form)
    if form.is_valid():
        try:
            return _save_spec(request, project, form, base)
        except InputError as error:
            form.add_input_error(error)
    context: dict[str, Any] = {"form": form, "kind": kind, "evaluator": evaluator, "base": base}
    if isinstance(form, JudgeForm):
        context |= {"presets": PRESETS, "try_form": PreviewForm()}
    return render(request, "scoring/editor.html", context, status=400 if form.errors else 200)


def _get_base_version(evaluator: Evaluator, name: str | None) -> EvaluatorVersion:
    if name is None:
        return evaluator.get_current_version()
    return get_object_or_404(evaluator.versions, name=replace_nul(name))


def _save_spec(
    request: MemberRequest, project: Project, form: SpecForm, base: EvaluatorVersion | None
) -> HttpResponse:
    fields = form.get_spec_fields()
    if base is None and project.evaluators.filter(name=fields["name"]).exists():
        raise InputError(f"There is already an evaluator named {fields['name']}.")
    is_draft = request.POST.get("action") == "draft"
    version, is_added = add_evaluator(
        project, request.user, fields, is_reserved=is_reserved_name, is_draft=is_draft, base=base
    )
    messages.success(request, f"Saved as {version.pinned_name}." if is_added else "No change.")
    if version.is_draft:
        return redirect("evaluator-version", project.name, version.pk)
    return redirect("evaluator", project.name, version.evaluator_id)


def _handle_preview(request: MemberRequest, project: Project, form: JudgeForm) -> HttpResponse:
    preview_form = PreviewForm(request.POST)
    errors = [
        f"{field.label}: {message}" for field in (*form, *preview_form) for message in field.errors
    ]
    try:
        if errors:
            raise InputError(" ".join(errors))
        spec = pin_question(project, cast(JudgeSpec, parse_spec(form.get_spec_fields())))
        selection = select_episodes(project, preview_form.cleaned_data["where"])
        ids = select_preview_episodes(selection, preview_form.cleaned_data["count"])
        if request.POST["action"] == "try":
            return _render_preview(request, start_preview(project, request.user, spec, ids))
    except InputError as error:
        return render(request, "scoring/preview.html", {"error": error})
    previews = build_previews(selection.table, spec, dict.fromkeys(ids))
    return render(request, "scoring/preview.html", {"shown": previews})


def _render_preview(request: MemberRequest, job: Job) -> HttpResponse:
    previews = load_previews(job)
    return render(request, "scoring/preview.html", {"job": job, "shown": previews})
