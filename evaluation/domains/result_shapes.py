"""Describe a result without its data, so that results of one kind have the same description.

Packs store these descriptions under `results`, so a change to them needs a data migration.
"""

import re
from typing import Any

from evaluation.domains.result_envelopes import (
    ERROR_KEYS,
    STATUS_KEYS,
    SUCCESS_KEYS,
    normalize_name,
    unwrap_value,
)
from evaluation.domains.result_parsing import parse_result
from evaluation.episode import Call

MAX_FIELDS = 12
MAX_WORDS = 12
PLACEHOLDER = "…"

_TEXT_KEYS = ERROR_KEYS | STATUS_KEYS | SUCCESS_KEYS | {"code", "message", "reason", "detail"}
_FIELD_NAME = re.compile(r"[A-Za-z_][A-Za-z_ -]{0,39}\d?")
_WORD = re.compile(r"[^\W\d_]{1,25}(?:['’-][^\W\d_]{1,25})?[.,:;!?]?|[A-Z_]{1,40}:?")
_STATUS = re.compile(r"[A-Za-z_]{1,30}|-?\d{1,3}")


def describe_shape(call: Call) -> str:
    """Return the shape of the result of `call`, such as `{order_id, status: cancelled}`."""
    value, has_error_marker = unwrap_value(parse_result(call.result))
    argument_words = {
        word.lower()
        for argument in call.arguments.values()
        if isinstance(argument, str) and len(words := argument.split()) <= 3
        for word in words
    }
    shape = _describe_value(value, argument_words)
    return f"(error flag) {shape}" if call.error or has_error_marker else shape


def _describe_value(value: Any, argument_words: set[str]) -> str:
    if isinstance(value, list):
        return f"[{_describe_value(value[0], argument_words)}]" if value else "[]"
    if isinstance(value, dict):
        fields = {_describe_field(key, item, argument_words) for key, item in value.items()}
        # Fields with a value decide the state, so they are the last to be truncated.
        kept = sorted(sorted(fields, key=lambda field: (": " not in field, field))[:MAX_FIELDS])
        return f"{{{', '.join(kept + [PLACEHOLDER] * (len(fields) > MAX_FIELDS))}}}"
    if isinstance(value, str):
        return _mask_text(value, argument_words) or "(empty)"
    if value is None or isinstance(value, bool):
        return {None: "(null)", True: "(true)", False: "(false)"}[value]
    return "(number)" if value else "(zero)"


def _describe_field(key: str, value: Any, argument_words: set[str]) -> str:
    if not _FIELD_NAME.fullmatch(key):
        return PLACEHOLDER
    if isinstance(value, bool):
        return f"{key}: {str(value).lower()}"
    if normalize_name(key) not in _TEXT_KEYS:
        return key
    if isinstance(value, str | int) and _STATUS.fullmatch(str(value)):
        return f"{key}: {value}"
    return f"{key}: {_describe_value(value, argument_words)}"


def _mask_text(text: str, argument_words: set[str]) -> str:
    """Return the first words of `text`, with a placeholder for each run of ids, numbers, names and
    arguments.
    """
    words: list[str] = []
    is_sentence_start = True
    for word in text.split(maxsplit=4 * MAX_WORDS)[: 4 * MAX_WORDS]:
        is_name = word.istitle() and len(word) > 1 and not is_sentence_start
        if is_name or not _WORD.fullmatch(word) or word.strip(".,:;!?").lower() in argument_words:
            words += [] if words[-1:] == [PLACEHOLDER] else [PLACEHOLDER]
        else:
            words.append(word)
        is_sentence_start = word[-1] in ".:!?" and words[-1] != PLACEHOLDER
    return " ".join(words[:MAX_WORDS])
