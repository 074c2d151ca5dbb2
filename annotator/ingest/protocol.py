"""OTLP's use of HTTP: content types, compression, the size limit, responses and errors."""

import gzip
import zlib
from compression import zstd
from http import HTTPStatus
from io import BytesIO

from django.http import HttpRequest, HttpResponse
lazy from google.protobuf.json_format import MessageToJson
lazy from google.protobuf.message import Message
lazy from google.rpc.status_pb2 import Status  # type: ignore[import-untyped]
lazy from opentelemetry.proto.collector.logs.v1 import logs_service_pb2
lazy from opentelemetry.proto.collector.trace.v1 import trace_service_pb2

from annotator.ingest.decoding import TRACES, Signal

PROTOBUF, JSON = "application/x-protobuf", "application/json"
MAX_BODY_BYTES = 64 * 2**20  # before and after decompression
RETRY_AFTER_SECONDS = 2


class ExportError(Exception):
    """A request is rejected as a whole."""

    def __init__(self, status: HTTPStatus, message: str) -> None:
        super().__init__(message)
        self.status = status


def read_request(request: HttpRequest) -> bytes:
    """Return the decompressed body of `request`."""
    if request.content_type not in (PROTOBUF, JSON):
        raise ExportError(
            HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
            f"Content-Type must be {PROTOBUF} or {JSON}, not {str(request.content_type)[:80]!r}.",
        )
    return _decompress_body(_read_body(request), request.headers.get("Content-Encoding", ""))


def build_success_response(
    request: HttpRequest, signal: Signal, rejected_count: int, error_message: str
) -> HttpResponse:
    """Return a 200 response, which reports a partial success if `rejected_count` is not 0."""
    if signal == TRACES:
        traces = trace_service_pb2.ExportTraceServiceResponse()
        if rejected_count:
            traces.partial_success.rejected_spans = rejected_count
            traces.partial_success.error_message = error_message
        return _encode_response(request, traces, HTTPStatus.OK)
    logs = logs_service_pb2.ExportLogsServiceResponse()
    if rejected_count:
        logs.partial_success.rejected_log_records = rejected_count
        logs.partial_success.error_message = error_message
    return _encode_response(request, logs, HTTPStatus.OK)


def build_error_response(request: HttpRequest, error: ExportError) -> HttpResponse:
    message = str(error).encode(errors="backslashreplace").decode()
    response = _encode_response(request, Status(message=message), error.status)
    if error.status == HTTPStatus.SERVICE_UNAVAILABLE:
        response["Retry-After"] = RETRY_AFTER_SECONDS
    elif error.status == HTTPStatus.UNAUTHORIZED:
        response["WWW-Authenticate"] = "Bearer"
    return response


def _encode_response(request: HttpRequest, message: Message, status: HTTPStatus) -> HttpResponse:
    if request.content_type == PROTOBUF:
        return HttpResponse(message.SerializeToString(), PROTOBUF, status)
    return HttpResponse(MessageToJson(message, indent=None), JSON, status)


def _read_body(request: HttpRequest) -> bytes:
    length = request.headers.get("Content-Length", "")
    if length.isdecimal():
        _check_size(int(length[:20]))
        body = request.read()
        if len(body) < int(length):
            raise ExportError(HTTPStatus.BAD_REQUEST, f"The body ends before its {length} bytes.")
        return body
    if "chunked" not in request.headers.get("Transfer-Encoding", "").lower():
        return b""
    # Node's exporter sends chunks, and Django reads nothing without a Content-Length.
    buffer = BytesIO()
    while chunk := request.META["wsgi.input"].read(2**20):
        buffer.write(chunk)
        _check_size(buffer.tell())
    return buffer.getvalue()


def _decompress_body(body: bytes, encoding: str) -> bytes:
    try:
        match encoding.strip().lower():
            case "gzip":
                body = gzip.GzipFile(fileobj=BytesIO(body)).read(MAX_BODY_BYTES + 1)
            case "zstd":
                body = zstd.ZstdFile(BytesIO(body)).read(MAX_BODY_BYTES + 1)
            case "deflate":
                decompressor = zlib.decompressobj()
                body = decompressor.decompress(body, MAX_BODY_BYTES + 1)
                if len(body) <= MAX_BODY_BYTES and not decompressor.eof:
                    raise EOFError("the stream ends early")
            case "" | "identity":
                pass
            case _:
                raise ExportError(
                    HTTPStatus.UNSUPPORTED_MEDIA_TYPE,
                    f"Content-Encoding must be gzip, deflate or zstd, not {encoding[:40]!r}.",
                )
    except (OSError, EOFError, zlib.error, zstd.ZstdError) as error:
        raise ExportError(
            HTTPStatus.BAD_REQUEST, f"The body is not valid {encoding}: {error}."
        ) from error
    _check_size(len(body))
    return body


def _check_size(size: int) -> None:
    if size > MAX_BODY_BYTES:
        raise ExportError(
            HTTPStatus.CONTENT_TOO_LARGE,
            f"The body exceeds {MAX_BODY_BYTES // 2**20} MiB, uncompressed. Lower the exporter's"
            " OTEL_BSP_MAX_EXPORT_BATCH_SIZE.",
        )
