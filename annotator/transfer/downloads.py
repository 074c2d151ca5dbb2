"""Exports and releases as HTTP responses, for the page and the API."""

from collections.abc import Mapping
from typing import Any

from django.http import FileResponse, StreamingHttpResponse
from django.utils.http import content_disposition_header

from annotator.projects.access import require_role
from annotator.projects.models import Member, Role
from annotator.transfer.exporting import create_export
from annotator.transfer.release.creating import create_release
from annotator.transfer.release.redacting import choose_level
from annotator.transfer.serializers import ExportQuery, ReleaseQuery
from evaluation.temporary_directories import LockedTemporaryDirectory


def build_export_response(
    member: Member, kind: str, query: Mapping[str, Any]
) -> StreamingHttpResponse:
    serializer = ExportQuery(data=query)
    serializer.is_valid(raise_exception=True)
    parameters = dict(serializer.validated_data)
    export_file = create_export(
        member.project, member.user, kind=kind, file_format=parameters.pop("format"), **parameters
    )
    response = StreamingHttpResponse(export_file.chunks, content_type=export_file.content_type)
    response["Content-Disposition"] = content_disposition_header(True, export_file.file_name) or ""
    return response


def build_release_response(member: Member, query: Mapping[str, Any]) -> FileResponse:
    serializer = ReleaseQuery(data=query)
    serializer.is_valid(raise_exception=True)
    level = choose_level(member.project, serializer.validated_data.get("redaction"))
    if member.project.redaction.level == "personal" and level != "personal":
        require_role(member, Role.OWNER)
    with LockedTemporaryDirectory() as directory:
        path = directory / f"{member.project.name}-release.zip"
        create_release(member.project, member.user, path, **serializer.validated_data)
        return FileResponse(path.open("rb"), as_attachment=True)
