"""Pages that send the browser to the OpenID Connect provider, and receive it back."""

from collections.abc import Callable
from functools import wraps

from django.contrib import messages
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.utils.http import url_has_allowed_host_and_scheme
from django.views.decorators.cache import never_cache
from django.views.decorators.http import require_GET, require_POST

from annotator.projects import identities, invitations, oidc
from annotator.projects.access import MemberRequest, get_start_url
from annotator.projects.oidc import Intent
from evaluation.errors import InputError


def _render_errors[**P](view: Callable[P, HttpResponse]) -> Callable[P, HttpResponse]:
    statuses = {oidc.ProviderError: 502, identities.UnlinkedIdentityError: 403}

    @wraps(view)
    def call_view(*arguments: P.args, **keywords: P.kwargs) -> HttpResponse:
        try:
            return view(*arguments, **keywords)
        except InputError as error:
            request, status = arguments[0], statuses.get(type(error), 400)
            assert isinstance(request, HttpRequest)
            return render(request, "projects/oidc_error.html", {"error": error}, status=status)

    return never_cache(call_view)


@login_not_required
@require_GET
@_render_errors
def start_sign_in(request: HttpRequest) -> HttpResponse:
    intent = Intent(_get_next_url(request.GET.get("next", "")))
    return redirect(oidc.create_authorization_url(request, intent))


@login_not_required
@require_POST
@_render_errors
def start_join(request: HttpRequest, secret: str) -> HttpResponse:
    if (invitation := invitations.find_invitation(secret)) is None:
        return render(request, "projects/link_expired.html", status=410)
    return _leave_for_provider(request, Intent(invitation_id=invitation.pk))


@require_POST
@_render_errors
def change_link(request: MemberRequest) -> HttpResponse:
    next_url = _get_next_url(request.POST.get("next", ""))
    if "unlink" not in request.POST:
        return _leave_for_provider(request, Intent(next_url, user_id=request.user.pk))
    identities.unlink_identity(request.user)
    messages.success(request, "Single sign-on is unlinked.")
    return redirect(next_url)


@login_not_required
@require_GET
@_render_errors
def handle_callback(request: HttpRequest) -> HttpResponse:
    identity, intent = oidc.verify_callback(request)
    if intent.invitation_id:
        if (invitation := invitations.find_invitation_by_id(intent.invitation_id)) is None:
            return render(request, "projects/link_expired.html", status=410)
        user = identities.redeem_invitation(invitation, identity)
        login(request, user)
        return redirect(get_start_url(user.memberships.get(project=invitation.project)))
    if intent.user_id is None:
        login(request, identities.get_linked_user(identity))
    elif request.user.is_authenticated and request.user.pk == intent.user_id:
        identities.link_identity(request.user, identity)
        messages.success(request, "You can now sign in with single sign-on.")
    return redirect(intent.next_url)


def _get_next_url(url: str) -> str:
    is_local_path = url.startswith("/") and url_has_allowed_host_and_scheme(url, None)
    return url if is_local_path else "/"


def _leave_for_provider(request: HttpRequest, intent: Intent) -> HttpResponse:
    """Respond to a POST with a refresh, since the CSP's form-action blocks a redirect off-site."""
    url = oidc.create_authorization_url(request, intent)
    response = render(request, "projects/oidc_redirect.html", {"url": url})
    response["Refresh"] = f"0; url={url}"
    return response
