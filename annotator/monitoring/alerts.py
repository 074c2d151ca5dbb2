"""Raise an alert when a monitor crosses its threshold, and clear it when the rate recovers."""

from datetime import timedelta

from django.db.models import QuerySet
from django.db.models.functions import Now

from annotator.core.database import replace_nul, write_transaction
from annotator.jobs.planning import find_watermark
from annotator.monitoring.checks import CheckResult, MonitorStatus, check_monitor
from annotator.monitoring.inputs import compute_input_version
from annotator.monitoring.models import Monitor
from annotator.monitoring.webhook import queue_message
from annotator.projects.models import Project
from annotator.scoring.pending import is_scored

# A filter can depend on more than the input version covers, such as the date or a case's cause.
RECHECK_INTERVAL = timedelta(minutes=1)


def has_due_monitors(project: Project) -> bool:
    return _find_due_monitors(project, compute_input_version(project)).exists()


def check_monitors(project: Project) -> None:
    """Check each due monitor on the episodes up to the project's watermark."""
    input_version = compute_input_version(project)
    watermark = find_watermark(project)
    last_episode = watermark.last_episode if watermark else 0
    monitors = _find_due_monitors(project, input_version)
    results = {monitor: check_monitor(monitor, last_episode) for monitor in monitors}
    # Tested after reading, since a pack edit may have begun to delete verdicts meanwhile.
    is_complete = watermark is not None and is_scored(project, last_episode)
    with write_transaction():
        project.lock_row()
        for monitor, result in results.items():
            if is_complete or result.status is MonitorStatus.BROKEN:
                _store_result(monitor, result, input_version)
            else:
                waiting = CheckResult(
                    MonitorStatus.WAITING, "Earlier episodes are being scored again."
                )
                _store_result(monitor, waiting, input_version)


def _find_due_monitors(project: Project, input_version: str) -> QuerySet[Monitor]:
    return project.monitors.exclude(
        checked_version=input_version, checked_at__gt=Now() - RECHECK_INTERVAL
    )


def _store_result(monitor: Monitor, result: CheckResult, input_version: str) -> None:
    """Store `result`, unless `monitor` was edited, deleted or checked since it was loaded."""
    unchanged = Monitor.objects.filter(
        pk=monitor.pk,
        checked_version=monitor.checked_version,
        watches=monitor.watches,
        threshold=monitor.threshold,
        minimum=monitor.minimum,
    )
    if unchanged.update(
        checked_version=input_version,
        checked_at=Now(),
        status=result.status,
        summary=replace_nul(result.summary),
    ):
        _update_alert(monitor, result)


def _update_alert(monitor: Monitor, result: CheckResult) -> None:
    """Raise or clear the monitor's alert. Other statuses leave it as is, to avoid flapping."""
    open_alerts = monitor.alerts.filter(cleared_at=None)
    if result.period is None:
        return
    if result.status is MonitorStatus.CROSSED and not open_alerts.exists():
        monitor.alerts.create(project=monitor.project, summary=result.summary)
        queue_message(monitor, "raised", result.summary, result.period)
    elif result.status is MonitorStatus.FINE and open_alerts.update(cleared_at=Now()):
        queue_message(monitor, "cleared", result.summary, result.period)
