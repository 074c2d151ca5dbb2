"""Create a project, with the built-in packs and evaluators."""

from django.core.exceptions import ValidationError
from django.db import transaction

from annotator.episodes.packs import add_builtin_packs
from annotator.projects.models import Project, Role, User
from annotator.scoring.versions import add_version
from evaluation.errors import InputError
from evaluation.evaluators.registry import BUILTIN


@transaction.atomic
def create_project(name: str) -> Project:
    """Create the project `name`, or return it unchanged if it exists."""
    try:
        Project(name=name).clean_fields(exclude=["scoring_request"])
    except ValidationError as error:
        raise InputError(f"{name!r} can't name a project. {' '.join(error.messages)}") from error
    project, is_new = Project.objects.get_or_create(name=name)
    if is_new:
        add_builtin_packs(project)
        for kind in BUILTIN:
            add_version(project, kind, kind, {})
        for user in User.objects.filter(is_superuser=True):
            project.members.create(user=user, role=Role.OWNER)
    return project
