"""The settings page: the user's tokens and, for owners, the members and the audit log."""

from typing import Any

from django.conf import settings
from django.contrib import messages
from django.db.models import Q
from django.http import HttpResponse
from django.shortcuts import get_object_or_404, redirect, render
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_POST

from annotator.core.database import replace_nul
from annotator.core.formatting import format_quantity
from annotator.core.pages import paginate_items
from annotator.projects import identities, invitations, members, password_resets, tokens
from annotator.projects.access import MemberRequest, project_page
from annotator.projects.forms import RoleForm, TokenForm
from annotator.projects.models import Project, Role
from evaluation.errors import InputError

RECENT_EVENT_COUNT = 10
MAX_QUERY_LENGTH = 200


@project_page(Role.ANNOTATOR)
def show_settings(request: MemberRequest, project: Project) -> HttpResponse:
    return _render_settings(request, project)


@project_page(Role.OWNER)
@require_POST
@never_cache
def create_invitation(request: MemberRequest, project: Project) -> HttpResponse:
    form = RoleForm(request.POST)
    if not form.is_valid():
        return redirect("settings", project.name)
    role = Role(form.cleaned_data["role"])
    link = invitations.create_invitation(project, role, by=request.user)
    return _render_link(request, project, link, "Invitation link")


@project_page(Role.OWNER)
@require_POST
@never_cache
def create_reset_link(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    member = get_object_or_404(project.members, pk=pk)
    try:
        link = password_resets.create_reset_link(member, by=request.user)
    except InputError as error:
        messages.error(request, str(error))
        return redirect("settings", project.name)
    label = f"Password reset link for {member.user.username}. It works once, for 24 hours."
    return _render_link(request, project, link, label)


def _render_link(request: MemberRequest, project: Project, link: str, label: str) -> HttpResponse:
    is_local = any(
        host in settings.PUBLIC_URL for host in ("//127.0.0.1", "//localhost", "//[::1]")
    )
    return _render_settings(request, project, link=link, link_label=label, link_is_local=is_local)


@project_page(Role.OWNER)
@require_POST
def revoke_invitation(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    if (invitation := invitations.get_open_invitations(project).filter(pk=pk).first()) is None:
        messages.error(
            request, f"Invitation {pk} has already been used or revoked, or has expired."
        )
        return _render_settings(request, project, status=404)
    messages.success(request, f"Revoked {invitation.description}.")
    invitations.revoke_invitation(invitation, by=request.user)
    return redirect("settings", project.name)


@project_page(Role.OWNER)
def show_audit_log(request: MemberRequest, project: Project) -> HttpResponse:
    query = replace_nul(request.GET.get("q", "")).strip()[:MAX_QUERY_LENGTH]
    events = project.audit_events.order_by("-pk")
    for word in query.split():
        events = events.filter(Q(actor__icontains=word) | Q(action__icontains=word))
    context = {
        "page": paginate_items(request, events),
        "query": query,
        "max_length": MAX_QUERY_LENGTH,
    }
    return render(request, "projects/audit_log.html", context)


@project_page(Role.OWNER)
@require_POST
def change_member(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    member = get_object_or_404(project.members, pk=pk)
    form = RoleForm(request.POST)
    revoked_count = 0
    try:
        if "remove" in request.POST:
            revoked_count = members.remove_member(member, by=request.user)
            messages.success(request, f"Removed {member.user.username}. Their labels stay.")
            if member.user == request.user:
                return redirect("projects")
        elif form.is_valid():
            role = Role(form.cleaned_data["role"])
            revoked_count = members.change_role(member, role, by=request.user)
            messages.success(request, f"{member.user.username} now has the {member.role} role.")
    except InputError as error:
        messages.error(request, str(error))
    if revoked_count:
        messages.warning(
            request,
            f"Revoked {format_quantity(revoked_count, 'open invitation')}, since"
            f" {member.user.username}"
            " may hold a link. Create new links for people who have yet to join.",
        )
    return redirect("settings", project.name)


@project_page(Role.ANNOTATOR)
@require_POST
@never_cache
def create_token(request: MemberRequest, project: Project) -> HttpResponse:
    form = TokenForm(request.POST)
    if not form.is_valid():
        return _render_settings(request, project, token_form=form)
    secret = tokens.issue_token(request.user, form.cleaned_data["name"], by=request.user)
    return _render_settings(request, project, token=secret)


@project_page(Role.ANNOTATOR)
@require_POST
def revoke_token(request: MemberRequest, project: Project, pk: int) -> HttpResponse:
    tokens.revoke_token(get_object_or_404(request.user.tokens, pk=pk), by=request.user)
    messages.success(request, "The token is revoked.")
    return redirect("settings", project.name)


def _render_settings(
    request: MemberRequest, project: Project, status: int = 200, **extra: Any
) -> HttpResponse:
    context: dict[str, Any] = {
        "tokens": request.user.tokens.order_by("pk"),
        "token_form": TokenForm(),
    }
    if settings.OIDC_PROVIDER:
        context |= {"has_oidc": True, "identity": identities.find_identity(request.user)}
    if request.member.is_owner:
        context["members"] = project.members.select_related("user").order_by("user__username")
        context["roles"] = Role.choices
        context["invitations"] = invitations.get_open_invitations(project)
        context["events"] = project.audit_events.order_by("-pk")[:RECENT_EVENT_COUNT]
    return render(request, "projects/settings.html", context | extra, status=status)
