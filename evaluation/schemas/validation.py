"""Validate a value against a JSON Schema."""

from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any, NamedTuple, NoReturn

import msgspec
lazy import jsonschema_rs

from evaluation.episode import Tool
from evaluation.errors import InputError
from evaluation.schemas.fields import Path, find_unlisted_fields, split_pointer
from evaluation.schemas.nullable import translate_nullable

MAX_MESSAGE_LENGTH = 160
WARNING_KINDS = ("extra_field", "deprecated_field")


class UnusableSchemaError(ValueError):
    pass


class SchemaProblem(NamedTuple):
    kind: str
    path: Path
    text: str

    @property
    def is_violation(self) -> bool:
        return self.kind not in WARNING_KINDS

    def __str__(self) -> str:
        return f"{format_path(self.path)}: {self.text}" if self.path else self.text


_KIND_BY_KEYWORD = {"required": "missing_field", "type": "wrong_type"}


def validate_value(schema: dict[str, Any], value: Any) -> list[SchemaProblem]:
    validator = _compile_validator(text := msgspec.json.encode(schema))
    if isinstance(validator, str):
        raise UnusableSchemaError(validator)
    try:
        problems = [*_explain_error(error) for error in validator.iter_errors(value)]
        problems += _find_deprecated_fields(validator, value) if b'"deprecated"' in text else []
    except ValueError as error:  # such as a value that is nested too deeply to be quoted
        return [
            SchemaProblem("invalid_value", (), f"can't be checked: {_truncate_message(str(error))}")
        ]
    problems += map(_report_extra_field, find_unlisted_fields(schema, value))
    return list(dict.fromkeys(problems))


def validate_tool_schemas(tools: Iterable[Tool]) -> None:
    for tool in tools:
        for direction, schema in (("input", tool.input_schema), ("output", tool.output_schema)):
            if schema and isinstance(
                reason := _compile_validator(msgspec.json.encode(schema)), str
            ):
                raise InputError(f"The {direction} schema of {tool.name} can't be used: {reason}")


def format_path(path: Iterable[str | int]) -> str:
    parts = (f"[{part}]" if isinstance(part, int) else f".{part}" for part in path)
    return "".join(parts).removeprefix(".")


@lru_cache(maxsize=1024)
def _compile_validator(schema: bytes) -> jsonschema_rs.Validator | str:
    try:
        return jsonschema_rs.validator_for(
            translate_nullable(msgspec.json.decode(schema)),
            validate_formats=False,
            retriever=_reject_external_reference,
        )
    except (ValueError, RecursionError, jsonschema_rs.ReferencingError) as error:
        return _truncate_message(str(error).partition("\n")[0])


def _reject_external_reference(uri: str) -> NoReturn:
    raise ValueError("references to other documents are not followed")


def _report_extra_field(path: Path) -> SchemaProblem:
    return SchemaProblem("extra_field", path, "not in the schema")


def _find_deprecated_fields(
    validator: jsonschema_rs.Validator, value: Any
) -> Iterator[SchemaProblem]:
    """Yield a problem for each deprecated field in `value`.

    Annotations come only from the branches that `value` matches, and only if it is valid.
    """
    for entry in validator.evaluate(value).annotations():
        if (
            isinstance(annotations := entry["annotations"], dict)
            and annotations.get("deprecated") is True
        ):
            names = split_pointer(entry["instanceLocation"])
            path = tuple(int(name) if name.isdecimal() else name for name in names)
            yield SchemaProblem("deprecated_field", path, "deprecated")


def _explain_error(error: jsonschema_rs.ValidationError) -> list[SchemaProblem]:
    path, kind = tuple(error.instance_path), error.kind
    if kind.name in ("additionalProperties", "unevaluatedProperties"):
        extra = kind.as_dict()["unexpected"]
        return [_report_extra_field((*path, name)) for name in extra]
    if branches := getattr(kind, "context", None):
        explained = [[*_explain_error(inner) for inner in branch] for branch in branches]
        if closest := min(explained, key=lambda problems: _rank_branch(problems, path)):
            return closest
    return [
        SchemaProblem(
            _KIND_BY_KEYWORD.get(kind.name, "invalid_value"), path, _truncate_message(error.message)
        )
    ]


def _rank_branch(problems: list[SchemaProblem], path: Path) -> tuple[bool, int, int]:
    """Return a sort key that prefers a union branch with the value's type, then fewest problems."""
    has_wrong_type = any(
        problem.kind == "wrong_type" and problem.path == path for problem in problems
    )
    return has_wrong_type, sum(problem.is_violation for problem in problems), len(problems)


def _truncate_message(message: str) -> str:
    """Truncate the middle of `message`, which starts with the value and ends with the cause."""
    half = MAX_MESSAGE_LENGTH // 2
    return message if len(message) <= MAX_MESSAGE_LENGTH else f"{message[:half]}…{message[-half:]}"
