"""Infer from a call's result whether it committed, failed or has an unknown outcome."""

from evaluation.domains.patterns import matches_pattern
from evaluation.domains.result_envelopes import WriteState as WriteState
from evaluation.domains.result_envelopes import (
    find_inner_failure,
    is_plain_record,
    is_timeout,
    read_envelope,
    unwrap_value,
)
from evaluation.domains.result_parsing import parse_result
from evaluation.domains.result_texts import (
    is_error_text,
    is_stock_failure,
    is_stock_unanswered,
)
from evaluation.episode import Call


def infer_state(call: Call, is_write: bool, failure_pattern: str | None = None) -> WriteState:
    """Return the state that the result of `call` reports.

    `failure_pattern` replaces the tests of error text and envelopes, but not the error flag, MCP
    and JSON-RPC errors, or the stock results of frameworks.
    """
    if call.result is None:
        return WriteState.FAILED if call.error else WriteState.UNANSWERED
    if not (is_write or call.error or failure_pattern) and is_plain_record(call.result):
        return WriteState.COMMITTED
    # A stock failure such as "TimeoutError: …\n Please fix your mistakes." is also valid YAML.
    is_stock_text = is_stock_failure(call.result.strip())
    value, has_error_marker = unwrap_value(
        call.result if is_stock_text else parse_result(call.result)
    )
    text = value.strip() if isinstance(value, str) else ""
    if text and is_stock_unanswered(text):
        return WriteState.UNANSWERED
    state = read_envelope(value, call, is_write) if isinstance(value, dict) else None
    if state is None and is_write and (failure := find_inner_failure(value, call)) is not None:
        state, value = WriteState.FAILED, failure
    if state is WriteState.UNANSWERED and not (call.error or has_error_marker):
        return state
    if failure_pattern is None:
        # An error message of several lines may also be valid YAML.
        is_yaml = not text and call.result[:1].isupper()
        is_failed = state is WriteState.FAILED or is_error_text(
            call.result if is_yaml else text, is_write
        )
    else:
        is_failed = matches_pattern(call.result, failure_pattern)
    if not (is_failed or call.error or has_error_marker or is_stock_failure(text)):
        return WriteState.COMMITTED
    return WriteState.UNANSWERED if is_timeout(value) else WriteState.FAILED
