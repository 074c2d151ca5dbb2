"""Template context for every page of a project: its member and its navigation."""

from functools import lru_cache
from typing import Any, NamedTuple

from django.http import HttpRequest
from django.urls import reverse

from annotator.projects.models import Member, Role


class NavigationItem(NamedTuple):
    group: str  # a step of the evaluation loop; empty for an item outside it
    url_name: str
    title: str
    role: Role = Role.REVIEWER


class NavigationLink(NamedTuple):
    group: str
    url: str
    title: str


NAVIGATION = [
    NavigationItem("", "overview", "Overview"),
    NavigationItem("Import", "data", "Data"),
    NavigationItem("Import", "packs", "Domains"),
    NavigationItem("Evaluate", "evaluators", "Evaluators"),
    NavigationItem("Evaluate", "gates", "Gates"),
    NavigationItem("Annotate", "studies", "Studies"),
    NavigationItem("Annotate", "label-home", "Label", Role.ANNOTATOR),
    NavigationItem("Review", "episodes", "Episodes"),
    NavigationItem("Review", "runs", "Runs"),
    NavigationItem("Review", "monitor", "Monitor"),
    NavigationItem("", "settings", "Settings", Role.ANNOTATOR),
]


def get_navigation(request: HttpRequest) -> dict[str, Any]:
    member = getattr(request, "member", None)
    if member is None:
        return {}
    links = _build_links(member.project.name, member.role)
    section_url = max(
        (link.url for link in links if request.path.startswith(link.url)), key=len, default=None
    )
    return {
        "member": member,
        "project": member.project,
        "navigation": links,
        "section": section_url,
    }


@lru_cache(maxsize=256)
def _build_links(project_name: str, member_role: str) -> list[NavigationLink]:
    return [
        NavigationLink(item.group, reverse(item.url_name, args=[project_name]), item.title)
        for item in NAVIGATION
        if Member(role=member_role).is_at_least(item.role)
    ]
