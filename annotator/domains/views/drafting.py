"""Start a draft of rules, follow its job, and accept its rules."""

from typing import Any

from django.contrib import messages
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.urls import reverse
from django.views.decorators.http import require_POST

from annotator.domains.forms import DraftForm
from annotator.domains.models import RuleDraft
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role
from annotator.scoring import paid_jobs
from annotator.scoring.forms import StartForm
from annotator.scoring.spending import format_suggested_budget, sum_spend_by_job
from evaluation.errors import InputError
lazy from annotator.domains.drafting.planning import plan_draft, start_drafting
lazy from annotator.domains.drafting.reviewing import accept_rule, review_draft

MAX_LISTED_DRAFTS = 10


@project_page(Role.OWNER)
def start_rule_draft(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    run = get_object_or_404(project.runs, pk=pk)
    form = DraftForm(request.POST if request.method == "POST" else None)
    drafts = run.rule_drafts.select_related("job").defer("pack_text", "content").order_by("-pk")
    context: dict[str, Any] = {"run": run, "form": form, "drafts": drafts[:MAX_LISTED_DRAFTS]}
    if form.is_valid():
        try:
            plan = plan_draft(run, form.get_settings(), form.cleaned_data["policy"])
            context |= {"plan": plan, "budget": format_suggested_budget(plan.cost_with_repairs_usd)}
            paid_jobs.require_provider_worker(plan.settings.provider)
            if request.POST.get("action") == "start":
                job = start_drafting(plan, request.user, form.cleaned_data["budget_usd"])
                return redirect("rule-draft", project.name, job.rule_draft.pk)
        except InputError as error:
            form.add_error(None, str(error))
    return render(request, "domains/new_draft.html", context)


@project_page(Role.REVIEWER, write_role=Role.OWNER)
def show_rule_draft(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    """Show the draft. A POST accepts one rule."""
    drafts = RuleDraft.objects.select_related("job", "run__project", "run__pack")
    draft = get_object_or_404(drafts, run__project=project, pk=pk)
    if request.method == "POST":
        rule_id, fragment = request.POST.get("rule", ""), None
        try:
            messages.success(request, accept_rule(draft, rule_id, request.user))
            fragment = f"rule-{rule_id}"
        except InputError as error:
            messages.error(request, str(error))
        return redirect(reverse("rule-draft", args=[project.name, pk], fragment=fragment))
    jobs = [(draft.job, sum_spend_by_job([draft.job_id]).get(draft.job_id))]
    context = {"draft": draft, "review": review_draft(draft), "jobs": jobs}
    return render(request, "domains/draft.html", context)


@require_POST
@project_page(Role.OWNER)
def control_drafting(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    draft = get_object_or_404(RuleDraft, run__project=project, job=pk)
    form = StartForm(request.POST)
    try:
        if not form.is_valid():
            raise InputError("budget_usd must be an amount of $0 or more.")
        action, budget_usd = request.POST.get("action", ""), form.cleaned_data["budget_usd"]
        paid_jobs.control_job(draft.job, request.user, action, budget_usd)
    except InputError as error:
        messages.error(request, str(error))
    return redirect("rule-draft", project.name, draft.pk)
