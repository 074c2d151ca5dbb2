"""Views for each run's pack, and for tasks with suspect gold."""

from typing import NamedTuple

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.http import require_POST

from annotator.core.pages import paginate_items, redirect_to_page
from annotator.domains.gold import find_suspect_gold
from annotator.domains.saving import choose_pack
from annotator.domains.tool_usage import find_unknown_tools
from annotator.episodes.models import Run
from annotator.episodes.packs import find_pack, get_current_packs
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.raters.syntax import format_term
from annotator.raters.table import RaterTable
from annotator.schemas.drift import get_open_drifts
from annotator.scoring.pending import is_rescoring
from evaluation.errors import InputError

MAX_LISTED_TASKS = 300


class RunRow(NamedTuple):
    run: Run
    episodes: int
    where: str
    unknown: list[str]


@project_page(Role.REVIEWER)
def list_packs(request: MemberRequest, project: Project) -> HttpResponse:
    table = RaterTable(project)
    unknown = find_unknown_tools(table)
    runs = [
        RunRow(run, count, format_term("run", run.name), unknown.get(run, []))
        for run, count in table.facts.run.count_values().items()
    ]
    runs.sort(key=lambda row: (row.run.pack is not None, not row.unknown, row.run.name))
    bound = [row.run.pack.name for row in runs if row.run.pack]
    current = get_current_packs(project)
    context = {
        "packs": [
            (pack, bound.count(name), format_term("domain", name)) for name, pack in current.items()
        ],
        "names": list(current),
        "runs": paginate_items(request, runs),
        "drifts": get_open_drifts(project),
        "is_rescoring": is_rescoring(project),
    }
    return render(request, "domains/packs.html", context)


@require_POST
@project_page(Role.OWNER)
def set_run_pack(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    run, name = get_object_or_404(project.runs, pk=pk), request.POST.get("pack", "")
    try:
        pack = find_pack(project, name) if name else None
    except InputError as error:
        messages.error(request, str(error))
    else:
        messages.success(request, choose_pack(run, pack, request.user))
    return redirect_to_page(request, "packs", project.name)


@project_page(Role.REVIEWER)
def show_suspect_gold(request: MemberRequest, project: Project) -> HttpResponse:
    is_scoring = project.is_scoring_pending
    table = RaterTable(project)
    suspect_gold = find_suspect_gold(table)
    episode_ids = [task.episode for tasks in suspect_gold for task in tasks[:MAX_LISTED_TASKS]]
    keys = dict(project.episodes.filter(pk__in=episode_ids).values_list("pk", "key"))
    context = {
        name: {
            "total": len(tasks),
            "rows": [
                (t, format_term("same-task", keys.get(t.episode))) for t in tasks[:MAX_LISTED_TASKS]
            ],
        }
        for name, tasks in suspect_gold._asdict().items()
    }
    return render(request, "domains/gold.html", context | {"is_scoring": is_scoring})
