"""Create, update and delete monitors."""

from django.db import IntegrityError

from annotator.core.database import write_transaction
from annotator.monitoring.models import Monitor, MonitorMeasure
from annotator.monitoring.series import DailySeries
from annotator.projects import audit
from annotator.projects.models import Project, User
from evaluation.errors import InputError

MAX_MONITORS = 100


def create_monitor(
    project: Project,
    actor: User | None,
    measure: MonitorMeasure,
    *,
    name: str,
    threshold: float,
    minimum: int,
) -> Monitor:
    DailySeries(project, measure)  # raises InputError for an invalid filter or rater
    if project.monitors.count() >= MAX_MONITORS:
        raise InputError(f"A project has at most {MAX_MONITORS} monitors. Delete one first.")
    monitor = Monitor(project=project, watches=measure._asdict())
    update_monitor(monitor, actor, name=name, threshold=threshold, minimum=minimum)
    return monitor


def update_monitor(
    monitor: Monitor,
    actor: User | None,
    *,
    name: str,
    threshold: float,
    minimum: int,
    where: str | None = None,
) -> None:
    """Save the monitor's settings and make it due. `where=None` keeps its filter."""
    monitor.name, monitor.threshold, monitor.minimum = name, threshold, minimum
    monitor.checked_version, monitor.status, monitor.summary = "", "pending", ""
    edited_fields = ["name", "threshold", "minimum", "checked_version", "status", "summary"]
    # `watches` is saved only if it was edited, since the rename of a run also updates it.
    if where is not None and where != monitor.measure.where:
        measure = monitor.measure._replace(where=where)
        DailySeries(monitor.project, measure)  # raises InputError if the filter doesn't resolve
        monitor.watches = measure._asdict()
        edited_fields.append("watches")
    try:
        with write_transaction():
            monitor.save(update_fields=edited_fields if monitor.pk else None)
            audit.record_event(
                monitor.project, actor, f"set the monitor {name} to {monitor.threshold_text}"
            )
    except IntegrityError:
        raise InputError(f"There is a monitor named {name} already.") from None


def delete_monitor(monitor: Monitor, actor: User | None) -> None:
    with write_transaction():
        audit.record_event(monitor.project, actor, f"deleted the monitor {monitor.name}")
        monitor.delete()
