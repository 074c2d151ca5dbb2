from django.db.models import QuerySet

from annotator.episodes.staging import delete_abandoned_imports, find_abandoned_imports
from annotator.jobs.registry import JobKind, Planner
from annotator.projects.models import Project


def find_projects_with_abandoned_imports() -> QuerySet[Project]:
    return Project.objects.filter(pk__in=find_abandoned_imports().values("project"))


JOB_KINDS = [
    JobKind(
        "delete-abandoned-imports",
        lambda job: delete_abandoned_imports(),
        Planner(find_projects_with_abandoned_imports),
    )
]
