"""Errors of a model call: their kinds, their classification and their retry delays."""

import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime
from enum import Enum

from evaluation.errors import InputError


class ProviderError(InputError):
    """A fatal error that needs operator action: a bad key, an unknown model, an exhausted quota.

    A job should stop and show the message. Results that it hasn't stored remain pending.
    """


class StoppedError(Exception):
    """The caller's `stop` event was set while the call was waiting to be sent."""


class ErrorKind(Enum):
    """The kind of a failed call. The value is the finding of the resulting `error` verdict."""

    BAD_KEY = "bad_key"
    NO_QUOTA = "no_quota"
    UNKNOWN_MODEL = "unknown_model"
    UNREACHABLE = "unreachable"
    RATE_LIMITED = "rate_limited"
    SERVER_ERROR = "server_error"
    TIMED_OUT = "timed_out"
    BROKEN_REPLY = "broken_reply"
    TOO_LONG = "too_long"
    FILTERED = "refused"
    REJECTED = "rejected"


TRANSIENT_ERRORS = {
    ErrorKind.UNREACHABLE,
    ErrorKind.RATE_LIMITED,
    ErrorKind.SERVER_ERROR,
    ErrorKind.TIMED_OUT,
    ErrorKind.BROKEN_REPLY,
}

# Providers disagree on statuses (an empty quota is 400, 402, 403 or 429), so these come first.
_PATTERNS = {
    ErrorKind.TOO_LONG: (
        r"context[_ ](length|size|window|limit)|(prompt|input|string)[_ ](is )?too[_ ]long"
        r"|request[_ ]too[_ ]large|input token count.{0,40}exceeds"
        r"|max(imum)? (prompt|input|model) length|range of input length"
        r"|reduce the length of the messages"
    ),
    ErrorKind.NO_QUOTA: (
        r"insufficient[_ ](quota|credits|balance)|billing_(hard_limit|not_active|error)"
        r"|credit[_ ]balance|credits are depleted|(out of|all available) credits"
        r"|(usage|spend|spending|budget)[_ ]limit|key[_ ]limit|(guardrail|workspace)_budget"
        r"|PerDay|per-day|limit: 0\b"  # Gemini suggests a short delay even for a daily quota
    ),
    ErrorKind.BAD_KEY: (
        r"invalid_api_key|api_key_invalid|api key (not valid|expired)|incorrect api key"
    ),
    ErrorKind.UNKNOWN_MODEL: r"model_not_found|invalid model|not a valid model|model not exist",
}
_CONTENT_FILTER_PATTERN = (
    r"content[_ ](filter|policy)|moderation|flagged|guardrail|request blocked|prompt injection"
)
_KINDS_BY_STATUS = {
    401: ErrorKind.BAD_KEY,
    402: ErrorKind.NO_QUOTA,
    403: ErrorKind.BAD_KEY,
    404: ErrorKind.UNKNOWN_MODEL,
    405: ErrorKind.UNKNOWN_MODEL,
    408: ErrorKind.TIMED_OUT,
    409: ErrorKind.SERVER_ERROR,
    413: ErrorKind.TOO_LONG,
    429: ErrorKind.RATE_LIMITED,
}


def classify_error(status: int, description: str, *, has_retry_delay: bool = False) -> ErrorKind:
    """Return the error kind for an HTTP `status` and the codes and message in `description`."""
    if status == 402 and has_retry_delay:  # OpenRouter's limit on the cost of in-flight requests
        return ErrorKind.RATE_LIMITED
    for kind, pattern in _PATTERNS.items():
        if re.search(pattern, description, re.IGNORECASE):
            return kind
    # With 404 a guardrail excludes the model, and with 429 or 5xx the filter itself has failed.
    if status in (400, 403, 422, 451) and re.search(
        _CONTENT_FILTER_PATTERN, description, re.IGNORECASE
    ):
        return ErrorKind.FILTERED
    if status < 400:  # a redirect, which is never followed
        return ErrorKind.UNKNOWN_MODEL
    return _KINDS_BY_STATUS.get(
        status, ErrorKind.SERVER_ERROR if status >= 500 else ErrorKind.REJECTED
    )


def parse_retry_after(headers: Mapping[str, str]) -> float:
    """Return the seconds in a Retry-After header, given as a number or a date; 0 if absent."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1)):
        if re.fullmatch(r"[0-9]+(\.[0-9]+)?", headers.get(name, "")):
            return float(headers[name]) * unit
    try:
        return max(
            0, parsedate_to_datetime(headers.get("retry-after", "")).timestamp() - time.time()
        )
    except ValueError:
        return 0
