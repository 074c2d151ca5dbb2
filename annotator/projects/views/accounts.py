"""Pages for signing in, changing a password, accepting an invitation and choosing a project."""

from typing import Any, cast

from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth import views as auth_views
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.forms import SetPasswordForm
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render

from annotator.projects import audit, invitations
from annotator.projects.access import MemberRequest, get_start_url
from annotator.projects.forms import AccountForm, ProjectForm
from annotator.projects.models import Invitation, Member, Role, User
from annotator.projects.sign_in import ThrottledSignInForm, set_device_cookie
from annotator.scoring.new_project import create_project
from evaluation.errors import InputError


def redirect_home(request: MemberRequest) -> HttpResponse:
    memberships = list(request.user.memberships.all()[:2])
    return (
        _redirect_to_start_page(memberships[0]) if len(memberships) == 1 else redirect("projects")
    )


def list_projects(request: MemberRequest) -> HttpResponse:
    memberships = request.user.memberships.select_related("project").order_by("project__name")
    can_create = any(member.is_owner for member in memberships)
    form = ProjectForm(request.POST or None) if can_create else None
    if form and form.is_valid():
        project = create_project(form.cleaned_data["name"])
        member, _ = project.members.get_or_create(user=request.user, role=Role.OWNER)
        audit.record_event(project, request.user, "created the project")
        return _redirect_to_start_page(member)
    return render(request, "projects/list.html", {"memberships": memberships, "form": form})


@login_not_required
def join_project(request: HttpRequest, secret: str) -> HttpResponse:
    if invitation := invitations.find_invitation(secret):
        try:
            return _handle_invitation(request, invitation)
        except InputError:
            pass  # a concurrent request redeemed the link
    return render(request, "projects/link_expired.html", status=410)


def _handle_invitation(request: HttpRequest, invitation: Invitation) -> HttpResponse:
    form_data = request.POST if request.method == "POST" else None
    form: SetPasswordForm[User] | AccountForm | None = None
    if invitation.user:
        form = SetPasswordForm(invitation.user, form_data)
    elif not request.user.is_authenticated:
        form = AccountForm(form_data)
    elif member := invitations.find_sufficient_membership(invitation, request.user):
        return render(request, "projects/already_member.html", {"membership": member})
    if form_data is None or (form and not form.is_valid()):
        context = {"form": form, "invitation": invitation, "has_oidc": _has_oidc()}
        return render(request, "projects/join.html", context)
    user = form.save(commit=False) if form else cast(User, request.user)
    invitations.accept_invitation(invitation, user)
    login(request, user)
    return set_device_cookie(
        _redirect_to_start_page(user.memberships.get(project=invitation.project)), user
    )


def _redirect_to_start_page(member: Member) -> HttpResponse:
    return redirect(get_start_url(member))


def _has_oidc() -> bool:
    return settings.OIDC_PROVIDER is not None


class SignInView(auth_views.LoginView):
    template_name = "projects/sign_in.html"
    form_class = ThrottledSignInForm
    extra_context = {"has_oidc": _has_oidc}

    def form_valid(self, form: Any) -> HttpResponse:
        return set_device_cookie(super().form_valid(form), form.get_user())


class PasswordChangeView(auth_views.PasswordChangeView):
    template_name = "projects/password.html"
    success_url = "/"

    def form_valid(self, form: Any) -> HttpResponse:
        response = super().form_valid(form)
        invitations.revoke_invitations(form.user.invitation_set.all(), by=form.user)
        audit.record_account_event(form.user, form.user, "changed their password")
        return set_device_cookie(response, form.user)
