"""Deliver alerts to the operator's webhook in order, retrying while it is unavailable.

Its URL is a secret. It is read only here, and no error text is stored, since that may contain it.
"""

import html
import logging
import os
import re
from datetime import timedelta
from typing import Any

from django.conf import settings
from django.db.models import QuerySet
from django.db.models.functions import Now
from django.urls import reverse
from django.utils import timezone
lazy import httpx2

from annotator.monitoring.models import Delivery, Monitor
from annotator.monitoring.series import Period
from annotator.projects.models import Project

logger = logging.getLogger(__name__)

URL_VARIABLE = "DISSENSUS_WEBHOOK_URL"
TIMEOUT_SECONDS = 5
INITIAL_BACKOFF, MAX_BACKOFF = timedelta(seconds=5), timedelta(minutes=15)
RETENTION = timedelta(days=3)


def is_configured() -> bool:
    return bool(os.environ.get(URL_VARIABLE, "").strip())


def queue_message(monitor: Monitor, event: str, summary: str, period: Period) -> None:
    """Queue a delivery, even if this process has no webhook: another worker may have one.

    The payload omits the filter, since its search terms are transcript text.
    """
    project, rate = monitor.project, period.rate
    url = settings.PUBLIC_URL + reverse("saved-monitor", args=[project.name, monitor.pk])
    headline = f"Alert {event} in {project.name}: {monitor.name}. {summary}"
    payload = {
        "text": f"{_escape_chat_markup(headline)} {url}",
        "mrkdwn": False,
        "unfurl_links": False,
        "event": event,
        "at": timezone.now().isoformat(timespec="seconds"),
        "project": project.name,
        "monitor": monitor.name,
        "measure": monitor.measure.title,
        "threshold": monitor.threshold,
        "rate": rate.value,
        "low": rate.low,
        "high": rate.high,
        "episodes": period.episodes.n,
        "first_day": period.first_day,
        "last_day": period.last_day,
        "url": url,
    }
    project.deliveries.filter(created_at__lt=Now() - RETENTION).delete()
    project.deliveries.create(monitor=monitor, payload=payload)


def get_pending_deliveries() -> QuerySet[Delivery]:
    return Delivery.objects.filter(created_at__gte=Now() - RETENTION).order_by("pk")


def deliver_alerts(project: Project) -> None:
    pending = get_pending_deliveries().filter(project=project)
    for delivery in pending if is_configured() else []:
        if failure := _post_payload({"id": str(delivery.key), **delivery.payload}):
            logger.warning("The webhook didn't take an alert, which will be resent: %s", failure)
            backoff = min(INITIAL_BACKOFF * 2 ** min(delivery.attempts, 10), MAX_BACKOFF)
            pending.update(due_at=Now() + backoff)
            pending.filter(pk=delivery.pk).update(attempts=delivery.attempts + 1, failure=failure)
            return
        delivery.delete()


def _post_payload(payload: dict[str, Any]) -> str | None:
    """Post `payload`, and return the error message or None. The response body is never read."""
    url = os.environ[URL_VARIABLE].strip()
    try:
        with httpx2.stream(
            "POST", url, json=payload, timeout=TIMEOUT_SECONDS, follow_redirects=False
        ) as response:
            note = ", and no redirect is followed" if response.is_redirect else ""
            return None if response.is_success else f"It answered {response.status_code}{note}."
    except httpx2.InvalidURL, httpx2.UnsupportedProtocol, ValueError:
        return f"{URL_VARIABLE} is not an http or https address."
    except httpx2.HTTPError as error:
        return f"It couldn't be reached ({type(error).__name__})."


def _escape_chat_markup(text: str) -> str:
    """Escape `text` for chat receivers, which render <…> and [..](…) as links, and @name as a
    mention.
    """
    unlinked = re.sub(r"(?<!\w)@|\](?=\()|:(?=//)", "\\g<0>\N{ZERO WIDTH SPACE}", text)
    return html.escape(unlinked, quote=False)
