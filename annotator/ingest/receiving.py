"""Accept an OTLP export: authenticate it, parse its spans, and store them durably."""

import logging
from collections import Counter
from datetime import timedelta
from http import HTTPStatus

from django.db import InterfaceError, OperationalError
from django.db.models.functions import Now
from django.http import Http404, HttpRequest, HttpResponse

from annotator.core.database import replace_nul, write_transaction
from annotator.episodes.packs import find_pack
from annotator.episodes.runs import MAX_NAME_LENGTH
from annotator.ingest import protocol
from annotator.ingest.decoding import Signal
from annotator.ingest.models import TraceFragment
from annotator.ingest.parsing import ParsedResource, parse_export
from annotator.ingest.protocol import ExportError
from annotator.projects.access import get_member_or_404
from annotator.projects.models import Project
from annotator.projects.tokens import INGEST_ROLE, UNKNOWN_TOKEN, find_token
from evaluation.errors import InputError
from evaluation.readers.credentials import mask_credentials
lazy from evaluation.isolation import PROCESS_ERRORS, run_in_background_pool

logger = logging.getLogger(__name__)

PROJECT_HEADER = "X-Dissensus-Project"
DEFAULT_PROJECT = "default"
DEFAULT_RUN = "unknown_service"  # OpenTelemetry's default for service.name
# A root span's siblings and log records may be in concurrent requests.
GRACE_PERIOD = timedelta(seconds=1)
MAX_WAITING_FRAGMENTS = 200_000
MAX_INLINE_BYTES = 16_000  # about 2 ms of parsing


def receive_export(request: HttpRequest, signal: Signal) -> HttpResponse:
    """Store the records of `request`. The response is a 200 only after they are committed."""
    rejections = Counter[str]()
    try:
        project = _authorize_request(request)
        _check_backlog(project)
        fragments = [
            *_build_fragments(project, resource, rejections)
            for resource in _parse_request(request, signal)
        ]
        if fragments:
            with write_transaction():
                TraceFragment.objects.bulk_create(fragments, batch_size=500)
    except ExportError as error:
        return protocol.build_error_response(request, error)
    except InterfaceError, OperationalError:
        logger.exception("An OTLP export could not be stored")
        unavailable = ExportError(HTTPStatus.SERVICE_UNAVAILABLE, "The database is unavailable.")
        return protocol.build_error_response(request, unavailable)
    message = " ".join(rejections)[:2000].encode(errors="backslashreplace").decode()
    return protocol.build_success_response(request, signal, rejections.total(), message)


def _authorize_request(request: HttpRequest) -> Project:
    scheme, _, secret = request.headers.get("Authorization", "").partition(" ")
    if scheme.lower() != "bearer":
        raise ExportError(HTTPStatus.UNAUTHORIZED, "Send the header Authorization: Bearer TOKEN.")
    if (token := find_token(secret.strip())) is None:
        raise ExportError(HTTPStatus.UNAUTHORIZED, UNKNOWN_TOKEN)
    name = replace_nul(request.headers.get(PROJECT_HEADER, "")).strip() or DEFAULT_PROJECT
    try:
        member = get_member_or_404(token.user, name)
    except Http404:
        raise ExportError(
            HTTPStatus.NOT_FOUND,
            f"The token's user belongs to no project named {name[:80]!r}. Check {PROJECT_HEADER}.",
        ) from None
    if not member.is_at_least(INGEST_ROLE):
        raise ExportError(
            HTTPStatus.FORBIDDEN,
            f"Sending traces needs the {INGEST_ROLE} role, not the {member.role} role.",
        )
    if member.project.is_demo:
        raise ExportError(HTTPStatus.FORBIDDEN, f"{name} is a simulated demo. Use another project.")
    return member.project


def _check_backlog(project: Project) -> None:
    if project.fragments.values("pk")[MAX_WAITING_FRAGMENTS - 1 :].exists():
        raise ExportError(
            HTTPStatus.SERVICE_UNAVAILABLE,
            f"{MAX_WAITING_FRAGMENTS:,} trace fragments are waiting for a worker to assemble them.",
        )


def _parse_request(request: HttpRequest, signal: Signal) -> list[ParsedResource]:
    """Parse the body of `request`. A large one would hold the GIL against the other requests."""
    body, is_json = protocol.read_request(request), request.content_type == protocol.JSON
    try:
        if len(body) <= MAX_INLINE_BYTES:
            return parse_export(body, signal, is_json)
        return run_in_background_pool(parse_export, body, signal, is_json)
    except InputError as error:
        raise ExportError(HTTPStatus.BAD_REQUEST, str(error)) from error
    except PROCESS_ERRORS as error:
        logger.error("Parsing an OTLP export of %d bytes failed: %r", len(body), error)
        raise ExportError(
            HTTPStatus.SERVICE_UNAVAILABLE, "The process that parses spans crashed or timed out."
        ) from error


def _build_fragments(
    project: Project, resource: ParsedResource, rejections: Counter[str]
) -> list[TraceFragment]:
    """Return an unsaved fragment for each trace of `resource`, and add to `rejections`."""
    try:
        pack_name = resource.pack_name and find_pack(project, resource.pack_name[:200]).name
    except InputError as error:
        rejections[f"dissensus.domain: {error}"] += resource.record_count
        return []
    rejections.update(resource.rejections)
    run_name = mask_credentials(" ".join(resource.run_name.split()))[:MAX_NAME_LENGTH].strip()
    return [
        TraceFragment(
            project=project,
            run_name=run_name or DEFAULT_RUN,
            pack_name=pack_name,
            received_at=Now(),
            due_at=Now() + GRACE_PERIOD,
            **trace._asdict(),
        )
        for trace in resource.traces
    ]
