"""The results of a pack's writing tools, and the correction of their states."""

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotator.domains.write_results import correct_result_state, group_write_results
from annotator.episodes.packs import find_pack, get_current_packs
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.raters.table import RaterTable
from annotator.scoring.pending import is_rescoring
from evaluation.domains.write_states import WriteState
from evaluation.errors import InputError


@project_page(Role.REVIEWER)
def show_write_results(request: MemberRequest, project: Project) -> HttpResponse:
    table = RaterTable(project)
    bound_names = {run.pack.name for run in table.facts.run.values if run.pack}
    packs = {name: pack for name, pack in get_current_packs(project).items() if name in bound_names}
    pack = packs.get(request.GET.get("pack", "")) or next(iter(packs.values()), None)
    context = {
        "names": list(packs),
        "pack": pack,
        "tools": group_write_results(table, pack) if pack else [],
        "states": list(WriteState),
        "is_rescoring": is_rescoring(project),
    }
    return render(request, "domains/write_results.html", context)


@require_POST
@project_page(Role.OWNER)
def set_result_state(request: MemberRequest, project: Project) -> HttpResponse:
    name, tool, shape, state = (
        request.POST.get(field, "") for field in ("pack", "tool", "shape", "state")
    )
    try:
        pack = find_pack(project, name)
        messages.success(request, correct_result_state(pack, tool, shape, state, request.user))
    except InputError as error:
        messages.error(request, str(error))
    return redirect(reverse("write-results", args=[project.name], query={"pack": name[:100]}))
