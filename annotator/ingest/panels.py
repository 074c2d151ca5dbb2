"""The contents of the receiver's panel on the Data page, and of a judge's panel on its page."""

from typing import Any

from django.conf import settings
from django.db.models import Count, Max, Q

from annotator.ingest.forms import LiveJudgeForm
from annotator.ingest.live_judging import sum_spent_today
from annotator.ingest.models import LiveJudge, ReceiverState
from annotator.ingest.receiving import DEFAULT_PROJECT, PROJECT_HEADER
from annotator.projects.models import Project
from annotator.scoring.models import Evaluator


def build_receiver_context(project: Project, secret: str = "") -> dict[str, Any]:
    """Return the variables to paste, with the token `secret` if given, and the receiver's state."""
    headers = f"Authorization=Bearer%20{secret or 'TOKEN'}"
    if project.name != DEFAULT_PROJECT:
        headers += f",{PROJECT_HEADER}={project.name}"
    totals = project.fragments.aggregate(
        last_received_at=Max("received_at"),
        waiting_count=Count("trace_id", distinct=True, filter=Q(error="")),
        failed_count=Count("trace_id", distinct=True, filter=~Q(error="")),
        last_error=Max("error"),
    )
    times = ReceiverState.objects.filter(project=project).values_list("last_received_at", flat=True)
    return totals | {
        "last_received_at": max(filter(None, [totals["last_received_at"], *times]), default=None),
        "has_token": bool(secret),
        "variables": (
            f"export OTEL_EXPORTER_OTLP_ENDPOINT={settings.PUBLIC_URL}\n"
            f'export OTEL_EXPORTER_OTLP_HEADERS="{headers}"'
        ),
    }


def build_live_judge_context(
    evaluator: Evaluator, form: LiveJudgeForm | None = None
) -> dict[str, Any]:
    """Return the live judging settings of `evaluator`, and `form` or a new form that has them."""
    live_judge = LiveJudge.objects.select_related("job").filter(evaluator=evaluator).first()
    initial: dict[str, Any] = {"percent": 10}
    if live_judge:
        initial = {
            "where": live_judge.where,
            "percent": f"{live_judge.fraction * 100:g}",
            "daily_budget_usd": f"{live_judge.daily_budget_usd:.12g}",
        }
    return {
        "evaluator": evaluator,
        "live_judge": live_judge,
        "percent": initial["percent"],
        "spent_usd": sum_spent_today(evaluator) if live_judge else 0,
        "form": form or LiveJudgeForm(initial=initial, auto_id="live-%s"),
    }
