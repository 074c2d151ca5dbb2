"""Make the installation's owners own its demo projects, whichever is created first."""

from typing import Any

from django.db.models import Q

from annotator.projects.models import Member, Project, Role, User
lazy from annotator.demo.studies import enrol_in_open_study

FIRST_PROJECT = "default"


def add_installation_owners(project: Project) -> None:
    owns_first = Q(memberships__project__name=FIRST_PROJECT, memberships__role=Role.OWNER)
    for user in User.objects.filter(Q(is_superuser=True) | owns_first).distinct():
        add_owner(project, user)


def add_owner(project: Project, user: User) -> None:
    project.members.get_or_create(user=user, defaults={"role": Role.OWNER})


def grant_demo_access(instance: Member, raw: bool = False, **_: Any) -> None:
    """Enrol a saved member of a demo in its open study, or add an owner to every demo."""
    if raw:
        return
    if instance.project.is_demo:
        enrol_in_open_study(instance)
    elif instance.project.name == FIRST_PROJECT and instance.is_owner:
        for project in Project.objects.filter(is_demo=True):
            add_owner(project, instance.user)
