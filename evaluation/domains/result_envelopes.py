"""Read the state that a structured result reports in its envelope: flags, statuses and errors."""

import re
from enum import StrEnum
from typing import Any

from evaluation.domains.result_parsing import parse_result
from evaluation.domains.result_texts import is_error_text, is_stock_unanswered, mentions_timeout
from evaluation.episode import Call

MAX_WRAPPER_DEPTH = 5
MIN_RECORD_LENGTH = 300  # characters

# Keys are compared as `normalize_name` returns them.
SUCCESS_KEYS = frozenset({"success", "successful", "successfull", "succeeded", "issuccess", "ok"})
STATUS_KEYS = frozenset({"status", "statuscode", "httpstatus", "state", "outcome", "result"})
ERROR_KEYS = frozenset(
    {"error", "errors", "err", "exception", "errorcode", "errormessage", "errormsg", "errortype"}
    | {"errordetails", "failuremessage", "failurereason", "usererrors"}
)
_FAILURE_FLAGS = frozenset({"iserror", "haserror", "failed"})
_PAYLOAD_KEYS = frozenset({"result", "output", "response", "content", "text"})
_INNER_KEYS = ("data", "body", "result", "output", "response")
_CALL_KEYS = frozenset({"id", "tool", "toolname", "name", "toolcallid", "headers", "meta"})
_ENVELOPE_KEYS = (
    SUCCESS_KEYS
    | _FAILURE_FLAGS
    | STATUS_KEYS
    | ERROR_KEYS
    | _PAYLOAD_KEYS
    | {"message", "msg", "reason", "detail", "details", "code", "type", "title", "data", "body"}
    | {"requestid", "traceid", "logid", "timestamp", "retryable", "retryafter", "hint", "progress"}
)
_TRANSPORT_KEYS = frozenset({"jsonrpc", "structuredcontent", "meta", "task"})
_JOB_KEYS = frozenset({"jobid", "taskid", "operationid"})

_SUCCESS_STATUSES = frozenset({"ok", "success", "succeeded", "successful", "completed"})
_FAILURE_STATUSES = frozenset(
    {"error", "errored", "failed", "failure", "fail", "declined", "unsuccessful"}
)
# These count only without a record, whose own status they may be.
_DENIAL_STATUS = re.compile(
    r"rejected|refused|forbidden|unauthorized|blocked|skipped|conflict|false"
    r"|not(?:allowed|permitted|approved|authorized)|(?:invalid|failed).*"
    r"|.*(?:denied|notfound|error|failed)"
)
_TIMEOUT_STATUSES = frozenset({"timeout", "timedout", "408", "504"})
_RUNNING_STATUSES = frozenset(
    {"running", "inprogress", "working", "processing", "pending", "inputrequired"}
)
_APPROVAL_STATUS = re.compile(
    r"(?:pending|awaiting|requires|needs)(?:approval|confirmation)|(?:approval|confirmation)required"
)
_EMPTY_ERRORS = frozenset({"", "0", "none", "null", "false", "ok", "success", "noerror"})
_FIRST_KEY = re.compile(r'\[?\{\s*"(\w+)"')
_HTTP_ERROR = re.compile(r"[45]\d\d")
# Such a tool returns an existing record, whose status says nothing about the call.
_EDIT_VERB = re.compile(r"(?:update|edit|modify|set|add|annotate|tag|assign|archive|flag|mark)")
_BLOCK_VERB = re.compile(r"lock|freeze|ban|suspend|disable")


class WriteState(StrEnum):
    COMMITTED = "committed"
    FAILED = "failed"
    UNANSWERED = "unanswered"  # no result, a timeout, or a call that is still running


def is_plain_record(text: str) -> bool:
    """Return whether `text` is a long JSON record with no error field, which needs no parsing."""
    match = _FIRST_KEY.match(text) if len(text) > MIN_RECORD_LENGTH else None
    if match is None or "rror" in text:
        return False
    first_key = normalize_name(match[1])
    return first_key not in _ENVELOPE_KEYS and first_key not in _TRANSPORT_KEYS


def unwrap_value(value: Any) -> tuple[Any, bool]:
    """Return `value` without its transport wrappers, and whether one of them marks an error."""
    has_error_marker = False
    for _ in range(MAX_WRAPPER_DEPTH):
        match value:
            case {"isError": True} | {"is_error": True, "content": list()}:
                has_error_marker = True
        match value:
            case {"jsonrpc": _, "error": error} if error:
                return error, True
            case {"jsonrpc": _, "result": inner} | {"structuredContent": dict() as inner}:
                pass
            case {"content": [{"type": "text", "text": str(inner)}]} if "status" not in value:
                pass
            case [{"type": "text", "text": str(inner)}]:
                pass
            case [{"text": str(inner), **other_fields}] if not other_fields:
                pass
            case {"task": {"taskId": _, "status": status}}:
                inner = {"status": status}
            case dict() if len(value) == 1 and not _PAYLOAD_KEYS.isdisjoint(value):
                [inner] = value.values()
            case _:
                break
        value = parse_result(inner) if isinstance(inner, str) else inner
    return value, has_error_marker


def normalize_name(name: str) -> str:
    """Return `name` in lower case and without separators: `errorCode` equals `error_code`."""
    return name.lower().replace("_", "").replace("-", "").replace(" ", "")


def read_envelope(value: dict[str, Any], call: Call, is_write: bool) -> WriteState | None:
    """Return the state that the top-level fields of `value` report, or None if they report none.

    A field that repeats an argument, or that belongs to a record that was read, reports nothing.
    """
    fields = _get_reported_fields(value, call)
    is_record = not _ENVELOPE_KEYS.issuperset(fields)
    if is_record and not is_write:  # then only a leading error or success flag counts
        first_key = normalize_name(next(iter(value)))
        is_error_status = first_key == "status" and fields.get("status") == "error"
        if not (first_key in SUCCESS_KEYS or first_key in ("error", "errors") or is_error_status):
            return None
    flags = {str(fields[key]).lower() for key in SUCCESS_KEYS.intersection(fields)}
    if not flags.isdisjoint(("false", "0")):
        return WriteState.FAILED
    if not is_record and any(fields.get(key) is True for key in _FAILURE_FLAGS):
        return WriteState.FAILED
    statuses = {
        normalize_name(str(item))
        for key, item in fields.items()
        if (key in STATUS_KEYS or (key == "code" and not is_record)) and isinstance(item, str | int)
    }
    # A call that has `completed` may have ended in an error.
    is_ended_in_error = not is_record and "error" in fields and statuses == {"completed"}
    if "true" in flags or (statuses & _SUCCESS_STATUSES and not is_ended_in_error):
        return None
    is_edit = is_record and bool(_EDIT_VERB.match(call.tool.rpartition("__")[2]))
    error_keys = {"error", "errors"} if is_edit else ERROR_KEYS
    if not all(_is_empty_error(fields.get(key)) for key in error_keys):
        is_record_error = is_edit and not _FAILURE_STATUSES.isdisjoint(statuses - {"error"})
        return None if is_record_error else WriteState.FAILED
    if not is_write:
        has_message = not fields.keys().isdisjoint(("message", "detail"))
        is_http_error = has_message and any(map(_HTTP_ERROR.fullmatch, statuses))
        return WriteState.FAILED if "error" in statuses or is_http_error else None
    return None if is_edit or not statuses else _read_write_status(statuses, fields, value, call)


def _get_reported_fields(value: dict[str, Any], call: Call) -> dict[str, Any]:
    """Return the fields of `value` by normalised name, except null ones and repeated arguments."""
    return {
        normalize_name(key): item
        for key, item in value.items()
        if item is not None and call.arguments.get(key) != item
    }


def _is_empty_error(error: Any) -> bool:
    """Return whether the value of an error field says that there is no error."""
    if isinstance(error, dict) and len(error) <= 2:
        return all(
            not item or (isinstance(item, str) and _is_empty_error(item)) for item in error.values()
        )
    return not error or (isinstance(error, str) and normalize_name(error) in _EMPTY_ERRORS)


def find_inner_failure(value: Any, call: Call, depth: int = 0) -> Any:
    """Return the part of a write's result that reports a failure below its top level, or None.

    A gateway or an SDK reports its own success, and passes the backend's answer on as its payload.
    """
    if depth > MAX_WRAPPER_DEPTH:
        return None
    match value:
        case False | "False" | [False, str()] if not depth:
            is_setter = _EDIT_VERB.match(call.tool.rpartition("__")[2]) or "toggle" in call.tool
            return None if is_setter else value
        case str():
            return value if depth and is_error_text(value, is_write=False) else None
        case [dict(), *_]:  # one result for each record of a batch
            failures = (find_inner_failure(item, call, depth + 1) for item in value)
            return value[0] if all(failure is not None for failure in failures) else None
        case dict():
            if _reports_failure(value, call):
                return value
            for payload in _list_payloads(value, call):
                if (failure := find_inner_failure(payload, call, depth + 1)) is not None:
                    return failure
    return None


def _reports_failure(value: dict[str, Any], call: Call) -> bool:
    """Return whether `value` is an error object. Unlike a record, it has no status of its own."""
    fields = _get_reported_fields(value, call)
    if any(item is False and _is_success_flag(key, call) for key, item in fields.items()):
        return True
    if not _ENVELOPE_KEYS.issuperset(fields):
        return False
    match fields:
        case {"type": "error"}:
            return True
        case {"detail": [{"loc": _, "msg": _}, *_]}:  # FastAPI's validation errors
            return True
        case {"detail": str(text)} | {"message": str(text)} if len(fields) == 1:
            return is_error_text(text, is_write=True)
    has_error = "status" not in fields or fields["status"] == "error"
    return has_error and read_envelope(value, call, is_write=True) is WriteState.FAILED


def _is_success_flag(key: str, call: Call) -> bool:
    """Return whether `key` reports success: in general, or as `deleted` does for `delete_file`."""
    verb = re.split(r"[_-]|(?<=[a-z])(?=[A-Z])", call.tool.rpartition("__")[2])[0].lower()
    return key in SUCCESS_KEYS or key in (f"{verb}d", f"{verb}ed", f"{verb}{verb[-1:]}ed")


def _list_payloads(value: dict[str, Any], call: Call) -> list[Any]:
    """Return the payloads of `value` if it is an envelope. A record has none."""
    if not (_ENVELOPE_KEYS | _CALL_KEYS).issuperset(map(normalize_name, value)):
        return []
    payloads = [
        parse_result(item) if isinstance(item, str) else item
        for key in _INNER_KEYS
        if (item := value.get(key)) and item not in call.arguments.values()
    ]
    if isinstance(data := value.get("data"), dict) and len(data) == 1:  # a GraphQL mutation
        payloads += [item for item in data.values() if isinstance(item, dict)]
    return payloads


def _read_write_status(
    statuses: set[str], fields: dict[str, Any], value: dict[str, Any], call: Call
) -> WriteState | None:
    tool = call.tool.lower()
    statuses = {status for status in statuses if not _is_requested_status(status, call)}
    if statuses & _TIMEOUT_STATUSES:
        return WriteState.UNANSWERED
    if statuses & _FAILURE_STATUSES or any(map(_HTTP_ERROR.fullmatch, statuses)):
        return WriteState.FAILED
    if _ENVELOPE_KEYS.issuperset(fields):
        if any(map(_DENIAL_STATUS.fullmatch, statuses)):
            return WriteState.FAILED
        if any(map(_APPROVAL_STATUS.fullmatch, statuses)):
            return WriteState.UNANSWERED
    # A new order may be `pending`, so this status counts only if no record is named.
    other_keys = set(map(normalize_name, value)) - _ENVELOPE_KEYS
    other_keys -= {key for key in _JOB_KEYS if key.removesuffix("id") not in tool}
    return WriteState.UNANSWERED if statuses & _RUNNING_STATUSES and not other_keys else None


def _is_requested_status(status: str, call: Call) -> bool:
    """Return whether `call` asks for `status`, as `reject_claim` does for `rejected`."""
    if status == "false":
        return any(item is False for item in call.arguments.values()) or "toggle" in call.tool
    if status == "blocked" and _BLOCK_VERB.search(call.tool.lower()):
        return True
    stem = "deny" if status == "denied" else status.removesuffix("ed")
    arguments = {normalize_name(item) for item in call.arguments.values() if isinstance(item, str)}
    return status.isalpha() and (
        stem in call.tool.lower() or not arguments.isdisjoint((status, stem, f"{stem}e"))
    )


def is_timeout(error: Any) -> bool:
    if isinstance(error, dict):
        return any(
            str(item) in _TIMEOUT_STATUSES or is_timeout(item)
            for key, item in error.items()
            if normalize_name(key) in _ENVELOPE_KEYS
        )
    return is_stock_unanswered(str(error)) or mentions_timeout(str(error))
