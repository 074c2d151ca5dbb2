"""Record the arguments and the result of a Python tool function as a Call."""

import inspect
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import msgspec

from evaluation.episode import Call

# The classes of the parameter that a framework injects, which the model didn't send.
_CONTEXT_CLASSES = {
    ("agents", "RunContextWrapper"),
    ("fastmcp", "Context"),
    ("mcp", "Context"),
    ("pydantic_ai", "RunContext"),
}


def bind_arguments(
    signature: inspect.Signature, args: tuple[Any, ...], kwargs: dict[str, Any]
) -> dict[str, Any]:
    """Return the arguments by parameter name, as JSON data and without a framework's context."""
    bound = signature.bind(*args, **kwargs)
    bound.apply_defaults()
    arguments = {name: value for name, value in bound.arguments.items() if not _is_context(value)}
    for parameter in signature.parameters.values():
        if parameter.kind is parameter.VAR_KEYWORD:
            arguments.update(arguments.pop(parameter.name))
    return msgspec.json.decode(encode_json(arguments), type=dict[str, Any])


def record_result(call: Call, result: Any) -> Any:
    try:
        call.result = result if isinstance(result, str) else encode_json(result).decode()
    except TypeError, ValueError, RecursionError:  # no JSON, but the tool has run all the same
        call.result = str(result)
    return result


@contextmanager
def record_errors(call: Call) -> Iterator[None]:
    try:
        yield
    except Exception as error:
        prefix = "TimeoutError" if "Timeout" in type(error).__name__ else "Error"
        call.result, call.error = f"{prefix}: {error}", True
        raise


def _is_context(value: Any) -> bool:
    return any(
        (cls.__module__.partition(".")[0], cls.__name__) in _CONTEXT_CLASSES
        for cls in type(value).__mro__
    )


def _encode_unsupported(value: Any) -> Any:
    return value.model_dump() if hasattr(value, "model_dump") else str(value)


encode_json = msgspec.json.Encoder(enc_hook=_encode_unsupported, decimal_format="number").encode
