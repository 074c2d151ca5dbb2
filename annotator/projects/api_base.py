"""API base views and the exception handler: input validation, role checks and error format."""

from typing import Any, cast

from rest_framework.exceptions import ValidationError
from rest_framework.request import Request
from rest_framework.response import Response
from rest_framework.views import APIView, exception_handler

from annotator.projects.access import get_member_or_404, get_required_role, require_role
from annotator.projects.api_errors import truncate_errors
from annotator.projects.api_fields import reject_unknown_fields
from annotator.projects.models import Member, Project, Role, User
from evaluation.errors import InputError


class StrictAPIView(APIView):
    """Accepts only the parameters and fields that a handler's `@extend_schema` declares."""

    def initial(self, request: Request, *args: Any, **kwargs: Any) -> None:
        super().initial(request, *args, **kwargs)
        reject_unknown_fields(self, request)


class ProjectAPIView(StrictAPIView):
    role = Role.REVIEWER
    write_role: Role | None = None
    member: Member
    project: Project

    def check_permissions(self, request: Request) -> None:
        super().check_permissions(request)
        self.member = get_member_or_404(cast(User, request.user), self.kwargs["project"])
        self.project = self.member.project
        require_role(self.member, get_required_role(request.method, self.role, self.write_role))


def handle_error(error: Exception, context: dict[str, Any]) -> Response | None:
    if isinstance(error, InputError):
        error = ValidationError(
            {error.field: [str(error)]} if error.field else {"detail": str(error)}
        )
    if (response := exception_handler(error, context)) is not None:
        response.data = truncate_errors(response.data)
    return response
