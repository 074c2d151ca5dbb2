"""Template context for notices.html: a missing worker, schema drift or an open alert."""

from typing import Any, NamedTuple

from django.db.models import Exists, OuterRef
from django.http import HttpRequest

from annotator.jobs.models import Worker
from annotator.monitoring.models import Alert
from annotator.projects.models import Project
from annotator.schemas.models import Drift


class Notices(NamedTuple):
    """The flags for the notices at the top of a reviewer's page."""

    no_worker: bool
    drift: bool
    alert: bool


# Built once, since its subqueries take longer to build than to run.
_NOTICE_FLAGS = Project.objects.values_list(
    ~Exists(Worker.objects.filter_alive()),
    Exists(Drift.objects.filter(project=OuterRef("pk"), acknowledged_at=None)),
    Exists(Alert.objects.open().filter(project=OuterRef("pk"))),
)


def get_notices(request: HttpRequest) -> dict[str, Any]:
    """Return `notices` as a callable, so that only a page that shows them runs the query."""
    member = getattr(request, "member", None)
    if member is None:
        return {}
    return {"notices": lambda: Notices(*_NOTICE_FLAGS.get(pk=member.project_id))}
