"""Whole-word phrase matching for erasure.

Stricter than search, which matches prefixes and ignores punctuation: a false match here deletes
another person's episode.
"""

import html
import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from contextlib import suppress
from itertools import accumulate, chain, pairwise
from typing import Any, NamedTuple
from urllib.parse import unquote

import msgspec

from annotator.search.tokenizer import check_phrase_length
from evaluation.errors import InputError

CONTEXT_LENGTH = 50
MAX_DECODING_DEPTH = 8

# Thai, Lao, Myanmar, Khmer, Japanese, Chinese and Korean attach a name to the adjacent word.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u9fff\uac00-\ud7af"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
# Each level of nested JSON doubles the backslashes. The first alternative is a surrogate pair.
_CHARACTER_ESCAPES = re.compile(
    r"\\(?<!\\\\)\\*+"
    r"(?:u[dD][89abAB][0-9a-fA-F]{2}\\++u[0-9a-fA-F]{4}|u[0-9a-fA-F]{4}|x[0-9a-fA-F]{2})"
)
_WHITESPACE_ESCAPE = re.compile(r"\\(?<!\\\\)\\*+[nrt]")
_PERCENT_ESCAPES = re.compile(r"%[0-9a-fA-F]{2}(?:%[0-9a-fA-F]{2})*")
_HTML_ENTITY = re.compile(r"&#?\w{1,10};")
_INVISIBLE = re.compile("[\u00ad\u200b-\u200f\u202a-\u202e\u2060\ufeff]")
_APOSTROPHE = re.compile("[\u2018\u2019\u02bc]")
_HYPHEN = re.compile("[\u2010\u2011]")
_NAME_KEY = re.compile(r"(first|given|last|family|sur)[ _-]?name", re.IGNORECASE)

# What a space in the phrase matches: whitespace, with any Markdown emphasis around it, or the
# single separator of an identifier such as mia_li or mia.li.
_WORD_SEPARATOR = r"(?:[*_]{0,3}\s++[*_]{0,3}|[_.+-])"
_DIGIT_SEPARATOR = r"[\s().-]{0,3}"


class Excerpt(NamedTuple):
    before: str
    match: str
    after: str


class Phrase:
    """Adjacent whole words, matched without regard to case or Unicode normal form."""

    def __init__(self, text: str) -> None:
        folded = normalize_text(text).casefold()
        marked = "".join(character if _is_word_part(character) else " " for character in folded)
        spans = [match.span() for match in re.finditer(r"\S+", marked)]
        if not spans:
            raise InputError(f"{text} has no letter or digit to match.")
        self.words = [folded[start:end] for start, end in spans]
        check_phrase_length(text, self.words)
        gaps = [folded[end:start] for (_, end), (start, _) in pairwise(spans)]
        pattern = re.escape(self.words[0])
        for (previous, word), gap in zip(pairwise(self.words), gaps, strict=True):
            pattern += _build_gap_pattern(previous, gap, word) + re.escape(word)
        self._pattern = re.compile(pattern)
        # Punctuation inside an identifier also extends it: kim@a.com is not jo.kim@a.com.
        self._joiners = {"_", ".", "+", "-"} if "@" in gaps else {"_", ".", "-"} & set(gaps)

    def may_occur_in(self, folded_text: str) -> bool:
        """Return False if the phrase can't match any part of `folded_text`. A fast prefilter."""
        return all(word in folded_text for word in self.words)

    def find_excerpt(self, text: str) -> Excerpt | None:
        """Return the first match in `text`, which `normalize_text` has been applied to."""
        folded, position = text.casefold(), 0
        while match := self._pattern.search(folded, position):
            if self._is_whole(folded, *match.span()):
                return _build_excerpt(text, *match.span())
            position = match.start() + 1
        return None

    def _is_whole(self, text: str, start: int, end: int) -> bool:
        joiners = self._joiners
        if any(map(str.isspace, text[start:end])):
            joiners = joiners | {"-"}  # Mia Li-Chen and Anna-Mia Li are other names
        preceding = text[max(start - 2, 0) : start][::-1]
        # O'Brien is not Brien, but Li's is Li.
        return not (
            _continues_word(text[start], preceding, joiners | {"'"})
            or _continues_word(text[end - 1], text[end : end + 2], joiners)
        )


def normalize_text(text: str) -> str:
    """Decode character escapes (JSON, URL and HTML), and apply NFKC."""
    if "\\u" in text or "\\x" in text:
        text = _CHARACTER_ESCAPES.sub(_decode_character_escapes, text)
    text = _PERCENT_ESCAPES.sub(_decode_percent_escapes, text)
    text = _HTML_ENTITY.sub(lambda match: html.unescape(match[0]), text)
    if text.isascii():
        return text
    text = unicodedata.normalize("NFKC", _INVISIBLE.sub("", text))
    return _HYPHEN.sub("-", _APOSTROPHE.sub("'", text))


def extract_texts(value: Any) -> Iterator[str]:
    """Yield the normalised keys, strings and numbers in `value`, decoding JSON inside strings."""
    stack = [(value, 0)]
    while stack:
        value, depth = stack.pop()
        children: list[Any] = []
        if isinstance(value, dict):
            children = [*_join_name_parts(value), *chain.from_iterable(value.items())]
        elif isinstance(value, list | tuple):
            children = list(value)
        elif isinstance(value, str):
            if depth < MAX_DECODING_DEPTH and (decoded := _decode_json(value)) is not None:
                stack.append((decoded, depth + 1))
            else:
                yield _WHITESPACE_ESCAPE.sub(" ", normalize_text(value))
        elif isinstance(value, int | float) and not isinstance(value, bool):
            yield str(value)
        stack += [(child, depth) for child in reversed(children)]


def _decode_json(text: str) -> Any:
    if text.lstrip().startswith(("{", "[", '"')):
        with suppress(ValueError, RecursionError, msgspec.DecodeError):
            return msgspec.json.decode(text)
    return None


def _join_name_parts(record: dict[str, Any]) -> list[str]:
    """Return the full name, in both orders, of a record with given and family name fields."""
    parts = [
        part for key, part in record.items() if isinstance(part, str) and _NAME_KEY.fullmatch(key)
    ]
    return [" ".join(parts), " ".join(reversed(parts))] if len(parts) == 2 else []


def _decode_character_escapes(match: re.Match[str]) -> str:
    code_units = re.findall(r"[ux]([0-9a-fA-F]+)", match[0])
    encoded = bytes.fromhex("".join(unit.zfill(4) for unit in code_units))
    return encoded.decode("utf-16-be", errors="replace")


def _decode_percent_escapes(match: re.Match[str]) -> str:
    try:
        return unquote(match[0], errors="strict")
    except UnicodeDecodeError:
        return match[0]


def _build_gap_pattern(previous: str, gap: str, word: str) -> str:
    punctuation = "".join(gap.split())
    if previous.isdigit() and word.isdigit() and (" " in gap or gap == "-"):
        return rf"(?:{re.escape(gap)}|{_DIGIT_SEPARATOR})"
    if not punctuation:
        is_optional = _UNSPACED_CHARACTER.match(word) and _UNSPACED_CHARACTER.match(previous[-1])
        return _WORD_SEPARATOR + ("?" if is_optional else "")
    if gap == punctuation and gap != ",":
        return re.escape(gap)
    return r"\s*+" + "".join(rf"{re.escape(character)}\s*+" for character in punctuation)


def _is_word_part(character: str) -> bool:
    return character.isalnum() or unicodedata.category(character).startswith("M")


def _continues_word(edge: str, adjacent: str, joiners: set[str]) -> bool:
    """Return whether `adjacent`, read outward from a match's `edge`, is part of the same word."""
    neighbour = adjacent[1:] if adjacent[:1] in joiners else adjacent[:1]
    if not neighbour or _UNSPACED_CHARACTER.search(edge + neighbour):
        return False
    return _is_word_part(neighbour)


def _build_excerpt(text: str, start: int, end: int) -> Excerpt:
    """Cut `text` around the match whose offsets in `text.casefold()` are `start` and `end`."""
    if len(text.casefold()) != len(text):
        offsets = list(accumulate((len(character.casefold()) for character in text), initial=0))
        start, end = bisect_left(offsets, start), bisect_left(offsets, end)
    before = "…" * (start > CONTEXT_LENGTH) + text[max(start - CONTEXT_LENGTH, 0) : start]
    after = text[end : end + CONTEXT_LENGTH] + "…" * (end + CONTEXT_LENGTH < len(text))
    return Excerpt(*(re.sub(r"\s+", " ", part) for part in (before, text[start:end], after)))
