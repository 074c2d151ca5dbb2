"""Responses to requests that Django rejects itself: JSON under /api/, and pages elsewhere."""

from django.conf import settings
from django.core.exceptions import (
    DisallowedHost,
    RequestDataTooBig,
    TooManyFieldsSent,
    TooManyFilesSent,
)
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.template.loader import render_to_string
from django.views.defaults import page_not_found

from annotator.projects.parsers import describe_body_limit

API_PREFIX = "/api/"


def handle_bad_request(request: HttpRequest, exception: Exception) -> HttpResponse:
    status = 413 if isinstance(exception, RequestDataTooBig) else 400
    detail = _describe_exception(exception)
    if request.path.startswith(API_PREFIX):
        return JsonResponse({"detail": detail}, status=status)
    # Rendered without the request, whose host or body may raise the same exception again.
    return HttpResponse(render_to_string("400.html", {"detail": detail}), status=status)


def handle_not_found(request: HttpRequest, exception: Exception) -> HttpResponse:
    if request.path.startswith(API_PREFIX):
        return JsonResponse({"detail": "No such route. /api/docs/ lists the routes."}, status=404)
    return page_not_found(request, exception)


def _describe_exception(exception: Exception) -> str:
    match exception:
        case RequestDataTooBig():
            return describe_body_limit(settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
        case TooManyFieldsSent():
            limit = settings.DATA_UPLOAD_MAX_NUMBER_FIELDS
            return f"The request has more parameters than the limit of {limit:,}."
        case TooManyFilesSent():
            limit = settings.DATA_UPLOAD_MAX_NUMBER_FILES
            return f"The request has more files than the limit of {limit:,}."
        case DisallowedHost():
            return (
                "The Host header names an address that this server doesn't serve. "
                "To serve at another address, set DISSENSUS_URL to it."
            )
    return "The request is malformed."
