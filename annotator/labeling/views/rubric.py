"""Pages that show a rubric version and edit the next one."""

from typing import Any

from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render

from annotator.labeling.page_context import build_rubric_context
from annotator.labeling.rubric_forms import (
    AxisFormSet,
    RubricForm,
    append_blank_form,
    reject_unknown_form_fields,
)
from annotator.labeling.rubric_merge import Axis, merge_rubric
from annotator.labeling.rubrics import (
    StaleRubricError,
    get_current_rubric,
    revise_rubric,
)
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from evaluation.errors import InputError


@project_page(Role.REVIEWER)
def show_rubric(
    request: MemberRequest, project: Project, version: int | None = None
) -> HttpResponse:
    current = get_current_rubric(project)
    rubric = current if version is None else get_object_or_404(project.rubrics, version=version)
    context = {
        "versions": project.rubrics.order_by("-version").values_list("version", flat=True),
        "used_by": rubric.studies.order_by("pk").values_list("name", flat=True),
    }
    return render(request, "labeling/rubric.html", context | build_rubric_context(rubric))


@project_page(Role.REVIEWER)
def edit_rubric(request: MemberRequest, project: Project) -> HttpResponse:
    """Show the editor, or save it. After an error the form keeps the version that was edited."""
    if request.method != "POST":
        current = get_current_rubric(project)
        return _render_editor(
            request, *_build_forms(current.version, current.axes, current.guidance)
        )
    rubric_form, axis_forms = RubricForm(request.POST), AxisFormSet(request.POST)
    if "add" in request.POST:
        return _render_editor(request, rubric_form, append_blank_form(request.POST))
    if rubric_form.is_valid() and axis_forms.is_valid():
        axes = [
            form.get_axis_fields()
            for form in axis_forms
            if form.cleaned_data and not form.cleaned_data.get("DELETE")
        ]
        try:
            reject_unknown_form_fields(
                request.POST, [rubric_form, axis_forms.management_form, *axis_forms]
            )
            revise_rubric(project, axes=axes, by=request.user, **rubric_form.cleaned_data)
            return redirect("rubric", project.name)
        except StaleRubricError:
            return _render_merged_editor(request, project, axes, **rubric_form.cleaned_data)
        except InputError as error:
            rubric_form.add_error(None, str(error))
    return _render_editor(request, rubric_form, axis_forms)


def _render_merged_editor(
    request: MemberRequest, project: Project, axes: list[Axis], guidance: str, edited_version: int
) -> HttpResponse:
    """Show the edit on top of the current version, for its author to check and save."""
    base = get_object_or_404(project.rubrics, version=edited_version)
    current = get_current_rubric(project)
    merged = merge_rubric(base, current, axes, guidance)
    rubric_form, axis_forms = _build_forms(current.version, merged.axes, merged.guidance)
    return _render_editor(
        request, rubric_form, axis_forms, newer_version=current.version, conflicts=merged.conflicts
    )


def _build_forms(version: int, axes: list[Axis], guidance: str) -> tuple[RubricForm, Any]:
    rubric_form = RubricForm(initial={"guidance": guidance, "edited_version": version})
    return rubric_form, AxisFormSet(initial=axes)


def _render_editor(
    request: MemberRequest, rubric_form: RubricForm, axis_forms: Any, **context: object
) -> HttpResponse:
    context |= {"general": rubric_form, "forms": axis_forms}
    return render(request, "labeling/revise_rubric.html", context)
