"""Bearer token authentication for Django REST framework, and its OpenAPI security scheme."""

from typing import Any

from drf_spectacular.extensions import OpenApiAuthenticationExtension
from rest_framework.authentication import TokenAuthentication
from rest_framework.exceptions import AuthenticationFailed, PermissionDenied

from annotator.projects.models import TokenScope, User
from annotator.projects.tokens import UNKNOWN_TOKEN, find_token


class BearerAuthentication(TokenAuthentication):
    keyword = "Bearer"

    def authenticate_credentials(self, key: str) -> tuple[User, None]:
        if (token := find_token(key)) is None:
            raise AuthenticationFailed(UNKNOWN_TOKEN)
        if token.scope != TokenScope.FULL:
            raise PermissionDenied("An ingest token can only send to /v1/traces and /v1/logs.")
        return token.user, None


class BearerScheme(OpenApiAuthenticationExtension):  # type: ignore[no-untyped-call]
    target_class = BearerAuthentication
    name = "bearer"
    priority = 1

    def get_security_definition(self, auto_schema: Any) -> dict[str, str]:
        return {"type": "http", "scheme": "bearer"}
