"""The view that seeds the demo project."""

from django.contrib import messages
from django.core.exceptions import PermissionDenied
from django.http import HttpResponse
from django.shortcuts import redirect
from django.views.decorators.http import require_POST

from annotator.demo.seeding import seed_demo
from annotator.projects.access import MemberRequest
from annotator.projects.models import Role
from evaluation.errors import InputError


@require_POST
def create_demo(request: MemberRequest) -> HttpResponse:
    if not request.user.memberships.filter(role=Role.OWNER).exists():
        raise PermissionDenied("The demo is a new project, and only an owner can add one.")
    try:
        project = seed_demo(by=request.user)
    except InputError as error:
        messages.error(request, str(error))
        return redirect("projects")
    return redirect("overview", project.name)
