"""Rejects the query parameters and body fields that an API handler doesn't declare.

The declaration is the handler's `@extend_schema`, so the API accepts what its schema documents.
"""

from collections.abc import Callable, Collection, Iterator, Mapping
from difflib import get_close_matches
from itertools import chain, islice
from typing import Any, NamedTuple

from drf_spectacular.utils import OpenApiParameter
from rest_framework.exceptions import ValidationError
from rest_framework.fields import DictField, ListField
from rest_framework.request import Request
from rest_framework.serializers import BaseSerializer, ListSerializer, Serializer
from rest_framework.views import APIView

from annotator.projects.api_errors import MAX_ERROR_COUNT, MAX_KEY_LENGTH
from annotator.projects.parsers import ShallowJSONParser

type FieldError = tuple[str, str]  # the field's path, such as `axes[0].title`, and the message


class DeclaredInput(NamedTuple):
    query_fields: Mapping[str, Any]
    body: Any  # a serializer; None for no body; anything else for a body that the handler checks


_DECLARED_INPUTS: dict[Callable[..., Any], DeclaredInput] = {}


def reject_unknown_fields(view: APIView, request: Request) -> None:
    """Raise ValidationError if `request` has a parameter or field that `view` would ignore."""
    method = (request.method or "").lower()
    handler = getattr(type(view), "get" if method == "head" else method, None)
    if method == "options" or method not in view.http_method_names or handler is None:
        return
    if handler not in _DECLARED_INPUTS:
        _DECLARED_INPUTS[handler] = _read_declared_input(view, handler)
    declared = _DECLARED_INPUTS[handler]
    errors = chain(_find_query_errors(request, declared), _find_body_errors(request, declared))
    if details := {path: [message] for path, message in islice(errors, MAX_ERROR_COUNT + 1)}:
        raise ValidationError(details)


def _read_declared_input(view: APIView, handler: Any) -> DeclaredInput:
    schema = handler.kwargs["schema"]()  # where DRF keeps a handler's schema class
    schema.view, schema.method = view, view.request.method
    query_fields: dict[str, Any] = {}
    for parameter in map(_instantiate_serializer, schema.get_override_parameters()):
        if isinstance(parameter, Serializer):
            query_fields |= parameter.fields
        elif parameter.location == OpenApiParameter.QUERY:
            query_fields[parameter.name] = ListField() if parameter.many else None
    has_body = view.request.method in ("POST", "PUT", "PATCH")
    body = _instantiate_serializer(schema.get_request_serializer()) if has_body else None
    return DeclaredInput(query_fields, body)


def _instantiate_serializer(declaration: Any) -> Any:
    is_class = isinstance(declaration, type) and issubclass(declaration, BaseSerializer)
    return declaration() if is_class else declaration


def _find_query_errors(request: Request, declared: DeclaredInput) -> Iterator[FieldError]:
    for name, values in request.query_params.lists():
        if name in declared.query_fields:
            if len(values) > 1 and not isinstance(declared.query_fields[name], ListField):
                yield name, f"This query parameter takes one value, but has {len(values)}."
        elif isinstance(declared.body, Serializer) and name in declared.body.fields:
            yield name, "This is a body field, not a query parameter."
        else:
            yield name, format_unknown_name_error("query parameter", name, declared.query_fields)


def _find_body_errors(request: Request, declared: DeclaredInput) -> Iterator[FieldError]:
    if isinstance(declared.body, BaseSerializer):
        yield from _find_unknown_fields(declared.body, request.data, "")
    elif declared.body is None and request.stream and "json" in request.content_type:
        # Not `request.data`: a view that also takes uploads doesn't parse JSON.
        body = ShallowJSONParser().parse(request.stream)
        for name in body if isinstance(body, dict) else ():
            hint = " Send it as a query parameter." if name in declared.query_fields else ""
            yield name, f"This route takes no body fields.{hint}"


def _find_unknown_fields(field: Any, value: Any, path: str) -> Iterator[FieldError]:
    """Yield the undeclared keys in `value`. A value of the wrong type is left to `field`."""
    if isinstance(field, Serializer) and isinstance(value, dict):
        for name, child_value in value.items():
            child_path = f"{path}.{name}" if path else name
            if name not in field.fields:
                writable = [key for key, child in field.fields.items() if not child.read_only]
                yield child_path, format_unknown_name_error("field", name, writable)
            elif field.fields[name].read_only:
                yield child_path, "This field is read-only."
            else:
                yield from _find_unknown_fields(field.fields[name], child_value, child_path)
    elif isinstance(field, ListSerializer | ListField) and isinstance(value, list):
        for index, child_value in enumerate(value):
            if isinstance(child_value, dict | list):
                yield from _find_unknown_fields(field.child, child_value, f"{path}[{index}]")
    elif isinstance(field, DictField) and isinstance(value, dict):
        for key, child_value in value.items():
            yield from _find_unknown_fields(field.child, child_value, f"{path}.{key}")


def format_unknown_name_error(noun: str, name: str, known_names: Collection[str]) -> str:
    name = name[:MAX_KEY_LENGTH]
    if not known_names:
        return f"Unknown {noun} {name!r}. This route takes none."
    matches = get_close_matches(name.lower(), known_names, n=1)
    suggestion = f" Did you mean {matches[0]!r}?" if matches else ""
    return f"Unknown {noun} {name!r}.{suggestion} Expected one of: {', '.join(known_names)}."
