"""The OTLP endpoints, and the actions of the receiver's and the live judge's panels."""

from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import get_object_or_404, render
from django.views.decorators.cache import never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.decorators.http import require_GET, require_POST

from annotator.ingest.decoding import Signal
from annotator.ingest.forms import LiveJudgeForm
from annotator.ingest.live_judging import start_live_judge, stop_live_judge
from annotator.ingest.panels import build_live_judge_context, build_receiver_context
from annotator.ingest.receiving import receive_export
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.models import Project, Role, TokenScope
from annotator.projects.tokens import INGEST_ROLE, issue_token
from evaluation.errors import InputError


@login_not_required
@csrf_exempt  # only a bearer token authenticates it, never a cookie
@require_POST
def receive_telemetry(request: HttpRequest, signal: Signal) -> HttpResponse:
    return receive_export(request, signal)


@project_page(INGEST_ROLE)
@require_GET
def show_receiver_status(request: MemberRequest, project: Project) -> HttpResponse:
    return render(request, "ingest/receiver_status.html", build_receiver_context(project))


@project_page(INGEST_ROLE)
@require_POST
@never_cache
def create_ingest_token(request: MemberRequest, project: Project) -> HttpResponse:
    name = f"traces for {project.name}"
    secret = issue_token(request.user, name, scope=TokenScope.INGEST, by=request.user)
    return render(request, "ingest/receiver.html", build_receiver_context(project, secret))


@project_page(Role.OWNER)
@require_POST
def change_live_judge(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    evaluator = get_object_or_404(project.evaluators, pk=pk)
    form = LiveJudgeForm(request.POST, auto_id="live-%s")
    is_stopping = "stop" in request.POST
    if is_stopping:
        stop_live_judge(evaluator, request.user)
    elif form.is_valid():
        where, percent, daily_budget_usd = form.cleaned_data.values()
        try:
            start_live_judge(evaluator, request.user, where, percent / 100, daily_budget_usd)
        except InputError as error:
            form.add_error(None, str(error))
    context = build_live_judge_context(evaluator, None if is_stopping or form.is_valid() else form)
    return render(request, "ingest/live_judge.html", context)
