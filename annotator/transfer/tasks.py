from django.db.models import Exists, OuterRef, QuerySet
from django.db.models.functions import Now

from annotator.episodes.models import Import
from annotator.jobs.registry import JobKind, Planner
from annotator.projects.models import Project
from annotator.transfer.erase import find_unfinished_erasures, finish_erasure


def find_projects_with_interrupted_erasure() -> QuerySet[Project]:
    """Exclude erasures that are still running, which hold an import's lease."""
    leased = Import.objects.filter(
        project=OuterRef("pk"), is_published=False, lease_expires_at__gt=Now()
    )
    return find_unfinished_erasures().exclude(Exists(leased))


JOB_KINDS = [
    JobKind(
        "finish-erasure",
        lambda job: finish_erasure(job.project),
        Planner(find_projects_with_interrupted_erasure),
    )
]
