from collections.abc import Iterable

from django.db.models.functions import Now

from annotator.jobs.registry import JobKind, Planner
from annotator.monitoring import webhook
from annotator.monitoring.alerts import check_monitors, has_due_monitors
from annotator.monitoring.models import Monitor
from annotator.projects.models import Project


def find_projects_with_due_monitors() -> Iterable[Project]:
    projects = Project.objects.filter(pk__in=Monitor.objects.values("project"))
    return filter(has_due_monitors, projects)


def find_projects_with_due_deliveries() -> Iterable[Project]:
    due = webhook.get_pending_deliveries().filter(due_at__lte=Now())
    return Project.objects.filter(pk__in=due.values("project")) if webhook.is_configured() else []


JOB_KINDS = [
    JobKind(
        "check-monitors",
        lambda job: check_monitors(job.project),
        Planner(find_projects_with_due_monitors, poll_seconds=2),
    ),
    JobKind(
        "deliver-alerts",
        lambda job: webhook.deliver_alerts(job.project),
        Planner(find_projects_with_due_deliveries),
    ),
]
