"""Start a pack from the tools seen, and edit one."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django_htmx.http import HttpResponseClientRedirect

from annotator.domains.coverage import describe_unmatched
from annotator.domains.preview import preview_pack
from annotator.domains.saving import draft_pack, format_save_message, save_pack
from annotator.domains.starter import propose_starter
from annotator.domains.tool_usage import find_tool_examples, find_unknown_tools
from annotator.episodes.models import Pack
from annotator.episodes.packs import get_current_packs
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.raters.syntax import format_term
from annotator.raters.table import RaterTable
from evaluation.domains.source import PackError
from evaluation.domains.starter import build_child_pack, starter_pack
from evaluation.errors import InputError


@project_page(Role.REVIEWER, write_role=Role.OWNER)
def edit_pack(request: MemberRequest, project: Project, pk: int | None = None) -> HttpResponse:
    """Show the editor. A POST returns only the result, so the edited text is never replaced."""
    pack = get_object_or_404(project.packs, pk=pk) if pk else None
    if request.method == "POST":
        try:
            return _handle_action(request, project)
        except PackError as error:
            return _render_result(request, {"problems": error.problems})
        except InputError as error:
            return _render_result(request, {"refusal": str(error)})
    packs = get_current_packs(project)
    parent = request.GET.get("extends", "")
    starter_text = build_child_pack(parent) if parent in packs else starter_pack("my-domain", [])
    context: dict[str, Any] = {"pack": pack, "text": pack.source if pack else starter_text}
    if pack:
        versions = project.packs.filter(name=pack.name).defer("source", "resolved")
        context["versions"], context["newest"] = versions.order_by("-pk"), packs[pack.name]
        context |= _build_runs_context(pack)
    return render(request, "domains/editor.html", context)


def _handle_action(request: MemberRequest, project: Project) -> HttpResponse:
    draft = draft_pack(project, request.POST.get("text", ""))
    action, replaced = request.POST.get("action"), draft.current.get(draft.name)
    if action == "preview":
        context = {"preview": preview_pack(draft), "unmatched": describe_unmatched(draft)}
        return _render_result(request, {"draft": draft, **context})
    if action != "save":
        return _render_result(request, {"draft": draft})
    if replaced and draft.versions and str(replaced.pk) != request.POST.get("replaces"):
        return _render_result(request, {"unseen": replaced})
    messages.success(request, format_save_message(draft, save_pack(draft, request.user)))
    if unmatched := describe_unmatched(draft):
        messages.warning(request, " ".join(unmatched))
    return HttpResponseClientRedirect(reverse("pack", args=[project.name, draft.pack.pk]))


def _render_result(request: MemberRequest, context: dict[str, Any]) -> HttpResponse:
    return render(request, "domains/result.html", context)


def _build_runs_context(pack: Pack) -> dict[str, Any]:
    table = RaterTable(pack.project)
    runs = [run for run in table.facts.run.values if run.pack == pack]
    unknown = find_unknown_tools(table)
    return {
        "unknown": sorted({tool for run in runs for tool in unknown.get(run, [])}),
        "newest_run": max(runs, key=lambda run: run.pk, default=None),
        "examples": list(find_tool_examples(table, runs).items()),
        "failing": f"{format_term('domain', pack.name)} contract:fail,unsure" if runs else "",
    }


@project_page(Role.OWNER)
def start_pack(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    run = get_object_or_404(project.runs, pk=pk)
    if run.pack:
        messages.info(request, f"The run {run.name} has a pack now.")
        return redirect("packs", project.name)
    table = RaterTable(project)
    starter = propose_starter(table, run)
    proposals = starter.proposals
    context: dict[str, Any] = {"name": run.source_domain, "runs": starter.runs}
    if request.method == "POST":
        name, writing = request.POST.get("name", "").strip(), request.POST.getlist("writes")
        try:
            draft = draft_pack(
                project, starter.build_pack_text(name, writing), for_runs=starter.runs
            )
            messages.success(request, format_save_message(draft, save_pack(draft, request.user)))
            return redirect("pack", project.name, draft.pack.pk)
        except InputError as error:
            error_message = (
                error.problems[0].message if isinstance(error, PackError) else str(error)
            )
            proposals = [
                proposal._replace(writes=proposal.tool in writing) for proposal in proposals
            ]
            context |= {"name": name, "refusal": error_message}
    examples = find_tool_examples(table, starter.runs)
    context["proposals"] = [(proposal, examples.get(proposal.tool)) for proposal in proposals]
    return render(request, "domains/new_pack.html", context)
