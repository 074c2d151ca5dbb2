"""Regular expressions from packs. RE2 takes linear time, so no pattern can stall a worker."""

from functools import lru_cache
from itertools import islice
from typing import Any

lazy import re2  # type: ignore[import-untyped]

from evaluation.errors import InputError

MAX_INSTRUCTIONS = 3000  # at worst, time goes as this times the text's length


@lru_cache(maxsize=512)
def compile_pattern(pattern: str) -> Any:
    options = re2.Options()
    options.log_errors = False
    try:
        compiled = re2.compile(_encode_text(pattern), options)
    except re2.error as error:
        cause = error.args[0].decode(errors="replace")
        raise InputError(f"The pattern is not valid RE2: {cause}") from error
    if compiled.programsize > MAX_INSTRUCTIONS:
        raise InputError("The pattern is too large. Use smaller repeat counts.")
    return compiled


def matches_pattern(text: str, pattern: str) -> bool:
    return compile_pattern(pattern).search(_encode_text(text)) is not None


def find_captures(text: str, pattern: str, limit: int | None = None) -> list[str]:
    """Return each match's first non-empty group, or else the whole match."""
    return [
        next(filter(None, match.groups()), match.group()).decode(errors="replace")
        for match in islice(compile_pattern(pattern).finditer(_encode_text(text)), limit)
    ]


def _encode_text(text: str) -> bytes:
    # Given text, the library spends most of its time mapping offsets back to characters.
    return text.encode(errors="replace")
