"""JSON request bodies of bounded size and depth."""

from collections.abc import Mapping
from io import BytesIO
from typing import IO, Any

from django.conf import settings
from rest_framework.exceptions import APIException, ParseError
from rest_framework.parsers import BaseParser, JSONParser

from evaluation.errors import InputError
from evaluation.nesting import TOO_DEEP_MESSAGE, check_nesting


class BodyTooLargeError(APIException):
    status_code = 413


def describe_body_limit(max_bytes: int) -> str:
    return f"The request body is larger than the limit of {max_bytes // 100_000 / 10:g} MB."


class ShallowJSONParser(BaseParser):
    """Parses up to the view's `max_body_bytes`, by default DATA_UPLOAD_MAX_MEMORY_SIZE.

    It doesn't subclass JSONParser, whose input DRF always limits to that setting.
    """

    media_type = "application/json"

    def parse(
        self,
        stream: IO[Any],
        media_type: str | None = None,
        parser_context: Mapping[str, Any] | None = None,
    ) -> Any:
        view = (parser_context or {}).get("view")
        max_bytes = getattr(view, "max_body_bytes", settings.DATA_UPLOAD_MAX_MEMORY_SIZE)
        if len(content := stream.read(max_bytes + 1)) > max_bytes:
            raise BodyTooLargeError(describe_body_limit(max_bytes))
        try:
            check_nesting(body := JSONParser().parse(BytesIO(content), media_type, parser_context))
        except InputError, RecursionError:
            raise ParseError(TOO_DEEP_MESSAGE) from None
        return body
