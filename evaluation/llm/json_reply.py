"""Find the JSON objects in a model's reply, which may also hold reasoning, prose or fences."""

import json
import re
from collections.abc import Iterator

import msgspec

from evaluation.errors import InputError
from evaluation.llm.chat import Json

MAX_MALFORMED_OBJECTS = 100  # bounds the time spent on a degenerate reply

_TAG_NAME = r"(?:think|thinking|thought|reasoning)"
_REASONING_START = re.compile(rf"<{_TAG_NAME}>|\[THINK\]", re.IGNORECASE)
_REASONING_END = re.compile(rf"</{_TAG_NAME}>|\[/THINK\]|<\|channel\|>final", re.IGNORECASE)
_OBJECT_START = re.compile(r'\{\s*"')
_DECODER = json.JSONDecoder(strict=False)  # models leave line breaks in their strings


class InvalidReplyError(InputError):
    """A reply doesn't have the requested form."""


def decode_reply[T](text: str, reply_type: type[T]) -> T:
    """Return the last JSON object in `text` that is a valid `reply_type`.

    Raises InvalidReplyError if there is none.
    """
    objects = [value for *_, value in scan_objects(strip_reasoning(text)) if value]
    errors = []
    for value in reversed(objects):
        try:
            return msgspec.convert(value, reply_type, strict=False)
        except msgspec.ValidationError as error:
            errors.append(f"The reply's JSON is not in the requested form: {error}.")
    raise InvalidReplyError(errors[0] if errors else "The reply holds no JSON object.")


def strip_reasoning(text: str) -> str:
    """Return the text after the model's reasoning, whose drafts are not answers.

    The opening tag is often part of the chat template, so a closing tag alone ends reasoning,
    unless it is quoted inside a JSON object. A block that opens after an object is commentary.
    """
    answer_start = None
    for prose_start, prose_end, _ in scan_objects(text):
        for tag in _REASONING_END.finditer(text, prose_start, prose_end):
            if not (prose_start and _REASONING_START.search(text, prose_start, tag.start())):
                answer_start = tag.end()
    answer = text[answer_start:]
    return "" if _REASONING_START.match(answer.lstrip()) else answer


def scan_objects(text: str) -> Iterator[tuple[int, int, Json | None]]:
    """Yield each valid JSON object with the span of the text before it, then the remaining span."""
    prose_start = search_start = failure_count = 0
    while failure_count < MAX_MALFORMED_OBJECTS and (
        match := _OBJECT_START.search(text, search_start)
    ):
        try:
            value, end = _DECODER.raw_decode(text, match.start())
            # Half of a surrogate pair is valid JSON, but no database stores it.
            value = json.loads(json.dumps(value, ensure_ascii=False).encode(errors="replace"))
        except ValueError, RecursionError:
            search_start, failure_count = match.end(), failure_count + 1
        else:
            yield prose_start, match.start(), value
            prose_start = search_start = end
    yield prose_start, len(text), None
