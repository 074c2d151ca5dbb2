"""Views for saved schemas and drift."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.http import require_POST

from annotator.domains.forms import ToolListForm
from annotator.domains.tool_lists import remove_tools, save_tools
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.schemas import drift
from evaluation.errors import InputError
from evaluation.schemas.listing import read_tools_file

MAX_LISTED_DRIFTS = 50


@project_page(Role.REVIEWER, write_role=Role.OWNER)
def show_schemas(request: MemberRequest, project: Project) -> HttpResponse:
    form_data = (request.POST, request.FILES) if request.method == "POST" else ()
    form = ToolListForm(project, *form_data)
    if form.is_valid():
        file, target, since = (form.cleaned_data[name] for name in ("file", "target", "since"))
        try:
            tools = read_tools_file(file)
            message = save_tools(target, tools, since=since, source=file.name, by=request.user)
        except InputError as error:
            form.add_error(None, str(error))
        else:
            messages.success(request, message)
            return redirect("schemas", project.name)
    saved = project.tool_lists.select_related("run").defer("content")
    acknowledged = project.drifts.exclude(acknowledged_at=None).select_related("episode__run")
    context = {
        "form": form,
        "versions": saved.order_by("pack_name", "run__name", "-since", "-pk"),
        "drifts": acknowledged.order_by("-pk")[:MAX_LISTED_DRIFTS],
    }
    return render(request, "domains/schemas.html", context)


@require_POST
@project_page(Role.OWNER)
def remove_schemas(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    version = get_object_or_404(project.tool_lists, pk=pk)
    remove_tools(version, request.user)
    messages.success(request, f"Removed a version of the schemas for {version.target}.")
    return redirect("schemas", project.name)


@require_POST
@project_page(Role.OWNER)
def acknowledge_drift(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    drift.acknowledge_drift(get_object_or_404(project.drifts, pk=pk), request.user)
    return redirect("packs", project.name)
