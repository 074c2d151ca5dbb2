"""The redaction settings page, with its preview."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render

from annotator.episodes.forms import PreviewSourceForm, RedactionForm
from annotator.episodes.redaction_preview import build_preview
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.projects.redaction import save_redaction
from evaluation.errors import InputError


@project_page(Role.OWNER)
def edit_redaction(request: MemberRequest, project: Project) -> HttpResponse:
    form, redaction = RedactionForm.from_redaction(project.redaction), project.redaction
    previous = request.POST.get("previous", project.redaction_json)
    if request.method == "POST":
        form = RedactionForm(request.POST)
        redaction = form.build_redaction() if form.is_valid() else redaction
    if "save" in request.POST and form.is_valid():
        try:
            save_redaction(project, redaction, by=request.user, previous_json=previous)
            messages.success(request, "Saved. It applies to stored episodes too.")
            return redirect("redaction", project.name)
        except InputError as error:
            form.add_error(None, str(error))
            previous = project.redaction_json
    source_form = PreviewSourceForm(project, request.POST)
    source = source_form.load_source() if source_form.is_valid() and not form.errors else None
    context = {
        "form": form,
        "source_form": source_form,
        "previous": previous,
        "is_unsaved": redaction != project.redaction,
        "preview": source and build_preview(source, redaction),
    }
    return render(request, "episodes/redaction.html", context)
