"""Role-based access control, which every page and API route of a project applies."""

from collections.abc import Callable
from functools import wraps
from typing import Any, cast

from django.core.exceptions import PermissionDenied
from django.http import Http404, HttpRequest, HttpResponseBase
from django.urls import reverse

from annotator.projects.models import Member, Role, User

View = Callable[..., HttpResponseBase]


class MemberRequest(HttpRequest):
    user: User
    member: Member


def get_member_or_404(user: User, project_name: str) -> Member:
    """Return `user`'s membership of the project `project_name`.

    Raises Http404 for a non-member, so that the response doesn't reveal the project.
    """
    try:
        return user.memberships.select_related("project").get(project__name=project_name)
    except Member.DoesNotExist:
        raise Http404("You belong to no project of that name.") from None


def get_start_url(member: Member) -> str:
    page = "overview" if member.can_view_verdicts else "label-home"
    return reverse(page, args=[member.project.name])


def require_role(member: Member, role: Role) -> None:
    if not member.is_at_least(role):
        raise PermissionDenied(f"This needs the {role} role, and you have the {member.role} role.")


def project_page(role: Role, *, write_role: Role | None = None) -> Callable[[View], View]:
    """Return a view decorator that requires `role`, or `write_role` for a POST.

    The view receives the Project instead of its name.
    """

    def decorate_view(view: View) -> View:
        @wraps(view)
        def check_and_call(
            request: HttpRequest, project: str, **arguments: Any
        ) -> HttpResponseBase:
            request = cast(MemberRequest, request)
            request.member = get_member_or_404(request.user, project)
            require_role(request.member, get_required_role(request.method, role, write_role))
            return view(request, request.member.project, **arguments)

        return check_and_call

    return decorate_view


def get_required_role(method: str | None, role: Role, write_role: Role | None) -> Role:
    return role if method in ("GET", "HEAD", "OPTIONS") else write_role or role
