"""Run a redaction's detectors and added patterns over a text, in linear time."""

import re
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

lazy import re2  # type: ignore[import-untyped]

from evaluation.domains.patterns import compile_pattern
from evaluation.redaction.config import Redaction
from evaluation.redaction.detectors import Detector, is_valid_match, list_detectors
from evaluation.redaction.fields import build_key_pattern
from evaluation.redaction.findings import Kind, Span

MAX_ADDED_MATCH_BYTES = 1000
MIN_WORD_MATCH_LENGTH = 9  # no detector matches a shorter text of only letters and digits
MAX_DFA_BYTES = 32 << 20  # a limit; RE2 allocates states as it needs them
_TRAILING_PUNCTUATION = b".,;)*"
_RECORD_ID_LABEL = re.compile(
    rb"(?i)(?:order|booking|reservation|invoice|ticket|tracking)(?: (?:id|number))?(?: is|:)? \Z"
)
_UNCHECKED_KINDS = (Kind.GOVERNMENT_ID, Kind.PHONE)  # an order id may have their format


class Scanner:
    def __init__(self, redaction: Redaction) -> None:
        self._detectors = list_detectors(redaction)
        self._added_patterns = redaction.patterns
        options = re2.Options()
        options.max_mem = MAX_DFA_BYTES
        # One pass over a text gives the patterns that match it, which are usually none.
        self._pattern_set = re2.Set.SearchSet(options)
        for pattern in (*(detector.pattern for detector in self._detectors), *redaction.patterns):
            self._pattern_set.Add(pattern)
        self._pattern_set.Compile()
        self._key_pattern = re2.compile(build_key_pattern(redaction).encode(), options)

    def is_clean_json(self, text: str) -> bool:
        """Return True only if no field or string of the JSON `text` can be sensitive.

        That saves decoding it. An escape sequence or an anchor may hide a match until then.
        """
        if "\\" in text or self._added_patterns:
            return False
        data = text.encode(errors="replace")
        return not self._pattern_set.Match(data) and not self._key_pattern.search(data)

    def find_spans(self, text: str) -> list[Span]:
        """Return the spans of the matches in `text`, by start. They may overlap."""
        if len(text) < MIN_WORD_MATCH_LENGTH and text.isalnum() and not self._added_patterns:
            return []
        data = text.encode(errors="replace")
        indices = self._pattern_set.Match(data)
        if not indices:
            return []
        spans: list[Span] = []
        for index in sorted(indices):
            if index < len(self._detectors):
                spans += _run_detector(self._detectors[index], data)
            else:
                pattern = self._added_patterns[index - len(self._detectors)]
                spans += _run_added_pattern(compile_pattern(pattern), data)
        spans.sort(key=lambda span: span.start)
        return spans if text.isascii() else _convert_offsets(spans, data)


@lru_cache(maxsize=16)
def get_scanner(redaction: Redaction) -> Scanner:
    return Scanner(redaction)


@lru_cache(maxsize=512)
def _compile_detector(pattern: str) -> tuple[Any, list[int]]:
    """Return the compiled `pattern`, and the numbers of its groups that are named `value`."""
    first_part, *parts = pattern.split("(?P<value>")
    numbered_parts = (f"(?P<value{index}>{part}" for index, part in enumerate(parts))
    compiled = re2.compile("".join([first_part, *numbered_parts]).encode())
    return compiled, list(compiled.groupindex.values()) or [0]


def _run_detector(detector: Detector, data: bytes) -> Iterator[Span]:
    compiled, groups = _compile_detector(detector.pattern)
    offset = 0
    while match := compiled.search(data, offset):
        start, offset = max(map(match.span, groups))
        value = data[start:offset]
        if data[start - 1 : start] not in (b'"', b"'", b"`"):
            value = value.rstrip(_TRAILING_PUNCTUATION)
        if detector.kind in _UNCHECKED_KINDS and _RECORD_ID_LABEL.search(
            data, max(0, start - 30), start
        ):
            continue
        if is_valid_match(detector, value.decode(errors="replace")):
            yield Span(start, start + len(value), detector.kind)
        elif detector.kind is Kind.CARD and len(value) < 30:
            offset = start + 4  # a card number may start at the second group of digits


def _run_added_pattern(compiled: Any, data: bytes) -> Iterator[Span]:
    """Yield the matches of `compiled`, searching one window of `data` at a time.

    Each search is linear, but one such as `a.*b|a` reads to the end of its input for each match.
    """
    offset = 0
    while offset < len(data):
        match = compiled.search(data, offset, offset + 2 * MAX_ADDED_MATCH_BYTES)
        if not match or match.start() > offset + MAX_ADDED_MATCH_BYTES:
            offset += MAX_ADDED_MATCH_BYTES
            continue
        start, end = match.span()
        if end > start:
            yield Span(start, end, Kind.CUSTOM)
        offset = max(end, start + 1)


def _convert_offsets(spans: list[Span], data: bytes) -> list[Span]:
    """Return `spans` with character offsets instead of offsets into the UTF-8 `data`."""
    character_offsets, previous_offset, character_count = {}, 0, 0
    for offset in sorted({*span[:2] for span in spans}):
        character_count += len(data[previous_offset:offset].decode(errors="ignore"))
        character_offsets[offset], previous_offset = character_count, offset
    return [
        Span(character_offsets[start], character_offsets[end], kind) for start, end, kind in spans
    ]
