"""Fills a span from OpenTelemetry attributes, for every container that has them."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from evaluation.errors import InputError
from evaluation.readers.credentials import mask_credentials
from evaluation.readers.dialects import otel_attributes
from evaluation.readers.episode_ids import compute_digest
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_dict, as_name, get_first_non_null
from evaluation.readers.limits import SizeLimitError
from evaluation.readers.metadata import normalize_metadata
from evaluation.readers.spans import Span
from evaluation.readers.version import READER_VERSION

Events = list[tuple[str, dict[str, Any]]]

_RESOURCE_KEYS = {
    "service.name": "service.name",
    "service.version": "service.version",
    "deployment.environment": "environment",
    "deployment.environment.name": "environment",
    "langfuse.environment": "environment",
    "langfuse.release": "release",
}
_SPAN_KEYS = {
    **_RESOURCE_KEYS,
    **dict.fromkeys(("user.id", "enduser.id", "langfuse.user.id", "mlflow.trace.user"), "user_id"),
    **dict.fromkeys(("tag.tags", "langfuse.trace.tags", "langsmith.span.tags"), "tags"),
    "langfuse.trace.name": "name",
    "langfuse.version": "version",
}
_METADATA_PREFIXES = (
    "ai.telemetry.metadata.",
    "langfuse.trace.metadata.",
    "langsmith.metadata.",
    "traceloop.association.properties.",
)
_SESSION_KEYS = ("session_id", "sessionId", "thread_id", "conversation_id")


def populate_span(
    span: Span, name: str, attributes: dict[str, Any], events: Events, error: str | None
) -> None:
    """Set the content and metadata of `span`. `error` is None unless the operation failed."""
    for key, value in attributes.items():
        if key in _SPAN_KEYS:
            span.metadata[_SPAN_KEYS[key]] = value
        elif key == "langfuse.trace.metadata":
            span.metadata |= as_dict(value)
        elif key.startswith(_METADATA_PREFIXES):
            prefix = next(filter(key.startswith, _METADATA_PREFIXES))
            is_encoded = prefix.startswith("langfuse.")  # its SDK writes each value as JSON
            span.metadata[key.removeprefix(prefix)] = (
                decode_embedded(value) if is_encoded else value
            )
    otel_attributes.populate_span(span, name, attributes, events, error)


def extract_resource_metadata(attributes: dict[str, Any]) -> dict[str, Any]:
    return {key: attributes[name] for name, key in _RESOURCE_KEYS.items() if name in attributes}


@contextmanager
def reading_span(span: Span) -> Iterator[None]:
    """Mark `span` as damaged if the block raises an input error. Then sanitize its metadata."""
    try:
        yield
    except SizeLimitError:
        raise
    except InputError, msgspec.ValidationError, RecursionError:
        span.inputs, span.outputs, span.incomplete = [], [], []
        span.kind, span.is_damaged = "other", True
    span.metadata, span.reader_version = normalize_metadata(span.metadata), READER_VERSION
    span.session = span.session or as_name(get_first_non_null(span.metadata, *_SESSION_KEYS))
    if span.session and mask_credentials(span.session[:1000]) != span.session[:1000]:
        span.session = compute_digest(span.session)  # a mask would merge all such sessions
    span.model = span.model and mask_credentials(span.model[:1000])
    span.error = span.error and mask_credentials(span.error[:1000])
