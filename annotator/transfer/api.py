"""Import, list, export and erase through the API."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

from django.http import HttpResponseBase
from django.shortcuts import get_object_or_404
from drf_spectacular.types import OpenApiTypes
from drf_spectacular.utils import OpenApiParameter, extend_schema
from rest_framework.exceptions import ValidationError
from rest_framework.parsers import BaseParser
from rest_framework.request import Request
from rest_framework.response import Response

from annotator.episodes.runs import rename_run
from annotator.projects.api_base import ProjectAPIView, StrictAPIView
from annotator.projects.models import Role
from annotator.raters.pagination import Page, PageQuery, build_page_response
from annotator.transfer import serializers as shapes
from annotator.transfer.downloads import build_export_response, build_release_response
from annotator.transfer.erase import apply_erasure
from annotator.transfer.erase_plan import LIST_CHANGED, plan_erasure
from annotator.transfer.exporting import EXPORT_KINDS
from annotator.transfer.import_episodes import (
    apply_default_run,
    import_stream,
    preview_stream,
    run_to_completion,
)
from annotator.transfer.import_labels import import_labels
from annotator.transfer.import_summary import ImportOrigin
from annotator.transfer.import_verdicts import import_verdicts
from annotator.transfer.listing import list_labels, list_runs, list_verdicts, paginate_episodes
from annotator.transfer.receiving import receive_file
from annotator.transfer.release.restoring import preview_release, restore_release
from evaluation.errors import InputError
from evaluation.readers import json_schema, read
from evaluation.tables.writing import FORMATS
from evaluation.temporary_directories import LockedTemporaryDirectory

DEFAULT_RUN = "api"

_FILE_BODY_SCHEMA = {
    "application/json": {"type": "array", "items": {"type": "object"}},
    "application/octet-stream": OpenApiTypes.BINARY,
}


class _RawBodyParser(BaseParser):
    """Leaves the body unread: it is a file, whose format is detected from its content."""

    media_type = "*/*"

    def parse(self, stream: IO[Any], *_: Any, **__: Any) -> dict[str, Any]:
        return {}


class _FileUploadView(ProjectAPIView):
    parser_classes = [_RawBodyParser]

    @property
    def origin(self) -> ImportOrigin:
        return ImportOrigin(self.member.user, is_api=True)

    @contextmanager
    def receive_body(self, request: Request) -> Iterator[Path]:
        if request.content_type.startswith("multipart/"):
            raise InputError("Send the file itself as the body, as `curl --data-binary` does.")
        size = str(request.headers.get("Content-Length", ""))
        if not size.isdecimal():
            raise InputError("The request needs a body, and a Content-Length header.")
        with LockedTemporaryDirectory() as scratch:
            receive_file(request._request, int(size), path := scratch / DEFAULT_RUN)
            yield path


class Episodes(_FileUploadView):
    @extend_schema(
        operation_id="list_episodes", parameters=[shapes.EpisodeQuery], responses=shapes.EpisodePage
    )
    def get(self, request: Request, **_: Any) -> Response:
        """The episodes that a filter selects, in the order of import."""
        return paginate_episodes(request, self.project)

    @extend_schema(
        operation_id="import_episodes",
        parameters=[shapes.EpisodesQuery],
        request=_FILE_BODY_SCHEMA,
        responses=shapes.Imported,
    )
    def post(self, request: Request, **_: Any) -> Response:
        """A batch in any episode format, whole or not at all. Sending it again adds nothing.

        Episodes that name no run go to the run `api`.
        """
        options = shapes.EpisodesQuery(data=request.query_params).to_options()
        with self.receive_body(request) as path:
            stream = read(path)
            stream.entries = apply_default_run(stream.entries, DEFAULT_RUN)
            if options.preview:
                return Response(
                    {"message": run_to_completion(preview_stream(self.project, stream, options))}
                )
            summary = run_to_completion(
                import_stream(self.project, stream, options, source="API", origin=self.origin)
            )
        return Response(shapes.Imported(summary).data)


class Runs(ProjectAPIView):
    @extend_schema(operation_id="list_runs", parameters=[PageQuery], responses=Page)
    def get(self, request: Request, **_: Any) -> Response:
        """Each with the number of its episodes that the filter selects."""
        return build_page_response(request, self.project, list_runs)


class Verdicts(_FileUploadView):
    @extend_schema(operation_id="list_verdicts", parameters=[PageQuery], responses=Page)
    def get(self, request: Request, **_: Any) -> Response:
        """Verdicts of every version and repeat, in the order in which they were stored."""
        return build_page_response(request, self.project, list_verdicts)

    @extend_schema(
        operation_id="import_verdicts",
        parameters=[shapes.VerdictsQuery],
        request=_FILE_BODY_SCHEMA,
        responses=shapes.Imported,
    )
    def post(self, request: Request, **_: Any) -> Response:
        """A table as JSON, JSON Lines, CSV or xlsx. Sending it again adds nothing."""
        options = shapes.VerdictsQuery(data=request.query_params).to_options()
        with self.receive_body(request) as path:
            return Response(
                shapes.Imported(import_verdicts(self.project, path, options, self.origin)).data
            )


class Labels(_FileUploadView):
    @extend_schema(operation_id="list_labels", parameters=[PageQuery], responses=Page)
    def get(self, request: Request, **_: Any) -> Response:
        """Each person's latest label, in the study that is named or else in all."""
        return build_page_response(request, self.project, list_labels)

    @extend_schema(
        operation_id="import_labels",
        parameters=[shapes.LabelsQuery],
        request=_FILE_BODY_SCHEMA,
        responses=shapes.Imported,
    )
    def post(self, request: Request, **_: Any) -> Response:
        """A table as JSON, JSON Lines, CSV or xlsx. Sending it again adds nothing."""
        options = shapes.LabelsQuery(data=request.query_params).to_options()
        with self.receive_body(request) as path:
            return Response(
                shapes.Imported(import_labels(self.project, path, options, self.origin)).data
            )


class _DownloadView(ProjectAPIView):
    def perform_content_negotiation(self, request: Request, force: bool = False) -> Any:
        """A client that accepts only the file's own type is served too."""
        return super().perform_content_negotiation(request, force=True)


class Export(_DownloadView):
    @extend_schema(
        operation_id="export",
        parameters=[
            shapes.ExportQuery,
            OpenApiParameter("kind", str, "path", enum=list(EXPORT_KINDS)),
        ],
        responses={
            (200, file_format.content_type): OpenApiTypes.BINARY for file_format in FORMATS.values()
        },
    )
    def get(self, request: Request, kind: str, **_: Any) -> HttpResponseBase:
        """All that a filter selects, as one streamed file."""
        return build_export_response(self.member, kind, request.query_params)


class Release(_DownloadView, _FileUploadView):
    write_role = Role.OWNER

    @extend_schema(
        operation_id="release",
        parameters=[shapes.ReleaseQuery],
        responses={(200, "application/zip"): OpenApiTypes.BINARY},
    )
    def get(self, request: Request, **_: Any) -> HttpResponseBase:
        """A frozen, checksummed bundle of the project."""
        return build_release_response(self.member, request.query_params)

    @extend_schema(
        operation_id="restore_release",
        parameters=[shapes.PreviewQuery],
        request={"application/octet-stream": OpenApiTypes.BINARY},
        responses=shapes.Outcome,
    )
    def post(self, request: Request, **_: Any) -> Response:
        """Restore a release's zip file in a project that has no episodes."""
        serializer = shapes.PreviewQuery(data=request.query_params)
        serializer.is_valid(raise_exception=True)
        with self.receive_body(request) as path:
            if serializer.validated_data["preview"]:
                return Response({"message": preview_release(self.project, path)})
            message = run_to_completion(restore_release(self.project, self.member.user, path))
        return Response({"message": message})


class RenameRun(ProjectAPIView):
    @extend_schema(operation_id="rename_run", request=shapes.RunName, responses=shapes.RunName)
    def put(self, request: Request, run: str, **_: Any) -> Response:
        """Give a run another name."""
        serializer = shapes.RunName(data=request.data)
        serializer.is_valid(raise_exception=True)
        run_record = get_object_or_404(self.project.runs, name=run)
        rename_run(run_record, serializer.validated_data["name"], by=self.member.user)
        return Response({"name": run_record.name})


class EpisodeSchema(StrictAPIView):
    authentication_classes = permission_classes = ()

    @extend_schema(operation_id="episode_schema", responses=OpenApiTypes.OBJECT)
    def get(self, request: Request) -> Response:
        """The JSON Schema of one line of Dissensus's own episode format."""
        return Response(json_schema())


class Erase(ProjectAPIView):
    role = Role.OWNER

    @extend_schema(operation_id="erase", request=shapes.EraseRequest, responses=shapes.Erased)
    def post(self, request: Request, **_: Any) -> Response:
        """List the episodes that match. With `confirm`, delete them, from backups too."""
        serializer = shapes.EraseRequest(data=request.data)
        serializer.is_valid(raise_exception=True)
        parameters = serializer.validated_data
        erasure = plan_erasure(self.project, parameters["where"])
        if parameters.get("fingerprint", erasure.fingerprint) != erasure.fingerprint:
            raise ValidationError({"fingerprint": [LIST_CHANGED]})
        warnings = erasure.warnings
        if parameters["confirm"]:
            warnings = apply_erasure(self.project, self.member.user, erasure)
        return Response(
            {
                "episodes": len(erasure.ids),
                "labels": erasure.label_count,
                "erased": parameters["confirm"],
                "matches": [
                    shapes.serialize_listed_episode(episode) for episode in erasure.episodes
                ],
                "backups": erasure.backup_names,
                "fingerprint": erasure.fingerprint,
                "warnings": warnings,
            }
        )
