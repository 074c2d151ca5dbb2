"""Check a monitor's latest days against its threshold."""

import logging
from collections.abc import Sequence
from datetime import timedelta
from enum import StrEnum
from typing import NamedTuple

from django.db import DatabaseError, InterfaceError
from django.db.models.functions import Now
from django.utils import timezone

from annotator.core.formatting import format_quantity
from annotator.gating.replays import ReplayPendingError
from annotator.monitoring.inputs import compute_input_version, find_judge_backlogs
from annotator.monitoring.models import Monitor
from annotator.monitoring.series import DailySeries, Period
from annotator.projects.models import Project
from annotator.reports.common.formatting import format_estimate
from annotator.reports.common.sampling import BASIS_NOTES
from evaluation.errors import InputError

logger = logging.getLogger(__name__)

# A monitor is not shown as fine on data that is further behind than this.
MAX_LAG = timedelta(minutes=5)


class MonitorStatus(StrEnum):
    CROSSED = "crossed"  # the whole interval is past the threshold
    NEAR = "near"  # the rate is past it, but its interval isn't
    FINE = "fine"
    WAITING = "waiting"
    BROKEN = "broken"


class CheckResult(NamedTuple):
    status: MonitorStatus
    summary: str
    period: Period | None = None


def check_monitor(monitor: Monitor, last_episode: int) -> CheckResult:
    """Return the result of `monitor` on the complete episodes up to `last_episode`."""
    try:
        return _check_series(monitor, _resolve_series(monitor), last_episode)
    except InputError as error:
        return build_error_result(error)
    except DatabaseError, InterfaceError:
        raise
    except Exception:  # the project's other monitors must still be checked
        logger.exception("The check of monitor %s crashed", monitor.pk)
        return CheckResult(
            MonitorStatus.BROKEN, "The check crashed. The worker's log has the details."
        )


def override_outdated_statuses(project: Project, monitors: Sequence[Monitor]) -> None:
    """Correct `status` and `summary` in memory, where a page can tell before the next check."""
    input_version = compute_input_version(project) if monitors else None
    for monitor in monitors:
        is_recent = monitor.checked_at and timezone.now() - monitor.checked_at < MAX_LAG
        if monitor.status == MonitorStatus.FINE and not is_recent:
            monitor.status = MonitorStatus.WAITING
            monitor.summary = f"Its check is overdue. The last one said: {monitor.summary}"
        if monitor.checked_version != input_version or not is_recent:
            try:
                _resolve_series(monitor)
            except InputError as error:
                monitor.status, monitor.summary, _ = build_error_result(error)


def _resolve_series(monitor: Monitor) -> DailySeries:
    """Return the monitor's series. Raises InputError if its filter, rater or study is unknown."""
    series = DailySeries(monitor.project, monitor.measure)
    for rater in monitor.measure.raters:
        if not series.table.find_version(rater) and series.table.study is None:
            raise InputError(f"The rater {rater} needs a study with labels, and there is none.")
    return series


def build_error_result(error: InputError) -> CheckResult:
    """Return the result of a monitor whose series raised `error`."""
    is_temporary = isinstance(error.__cause__, ReplayPendingError)
    return CheckResult(MonitorStatus.WAITING if is_temporary else MonitorStatus.BROKEN, str(error))


def _check_series(monitor: Monitor, series: DailySeries, last_episode: int) -> CheckResult:
    if series.basis and not series.basis.supports_rates:
        return CheckResult(MonitorStatus.WAITING, BASIS_NOTES[series.basis])
    backlogs = list(find_judge_backlogs(series))
    complete = series.table.ids <= last_episode
    for backlog in backlogs:
        complete &= ~backlog.pending
    period = series.get_latest_period(monitor.minimum, complete)
    notes = []
    for backlog in (backlog for backlog in backlogs if backlog.relevant.any()):
        count = format_quantity(int(backlog.relevant.sum()))
        notes.append(f"A job of {backlog.judge_name} has yet to judge {count}.")
        # A judge that works through past days must not raise and clear their alerts.
        if period is None or series.get_last_day(backlog.relevant) > period.last_day:
            return CheckResult(MonitorStatus.WAITING, notes[-1])
    if period is None:
        requirement = f"It needs {format_quantity(monitor.minimum)} of more than one task"
        episode_count = series.count_weighted(series.rows[complete[series.rows]])
        return CheckResult(MonitorStatus.WAITING, f"{requirement}, and has {episode_count:,}.")
    status = _compute_status(monitor, period)
    unscored = monitor.project.episodes.filter(pk__gt=last_episode)
    if (
        status is MonitorStatus.FINE
        and unscored.filter(origin__created_at__lt=Now() - MAX_LAG).exists()
    ):
        return CheckResult(
            MonitorStatus.WAITING, f"Scoring is {format_quantity(unscored.count())} behind."
        )
    return CheckResult(status, " ".join([_format_summary(monitor, period, status), *notes]), period)


def _compute_status(monitor: Monitor, period: Period) -> MonitorStatus:
    def is_past_threshold(value: float | None) -> bool:
        difference = 0 if value is None else round(value - monitor.threshold, 9)
        return difference > 0 if monitor.measure.counts_failures else difference < 0

    if is_past_threshold(period.rate.low) and is_past_threshold(period.rate.high):
        return MonitorStatus.CROSSED
    return MonitorStatus.NEAR if is_past_threshold(period.rate.value) else MonitorStatus.FINE


def _format_summary(monitor: Monitor, period: Period, status: MonitorStatus) -> str:
    measure = monitor.measure
    qualifier = {
        MonitorStatus.CROSSED: "clearly",
        MonitorStatus.NEAR: "possibly",
        MonitorStatus.FINE: "not",
    }[status]
    return (
        f"{measure.title}: {format_estimate(period.rate)} in {format_quantity(period.episodes.n)}"
        f" {period.dates}, {qualifier} {measure.alert_direction} {monitor.threshold_text}."
    )
