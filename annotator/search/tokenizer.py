"""Split text into words. A change to these rules needs a migration that empties the index."""

import re
from collections.abc import Iterator
from itertools import pairwise

import msgspec

from evaluation.episode import Episode, Message
from evaluation.errors import InputError

MAX_WORD_LENGTH = 100  # a longer word is split into several
MAX_PHRASE_WORDS = 100
STEP_SEPARATOR = "¶"  # never part of a word, so a phrase can't span steps

# Chinese, Japanese and Korean have no spaces to split on, so each character is a word.
_UNSPACED = "\u3040-\u9fff\uac00-\ud7af"
_UNSPACED_CHARACTER = re.compile(f"[{_UNSPACED}]")
_NON_ASCII = re.compile(r"[^\x00-\x7f]+")
_SEPARATOR = re.compile(r"\W")
_ASCII_TRANSLATION = _SEPARATOR.sub(" ", bytes(range(128)).decode()).encode() + bytes(
    range(128, 256)
)


def split_words(text: str) -> list[str]:
    """Return the case-folded words of `text`.

    ASCII is split with `bytes.translate`, which is ten times faster than a regular expression.
    """
    text = text.casefold()
    if not text.isascii():
        text = _NON_ASCII.sub(_insert_spaces, text)
    words = text.encode().translate(_ASCII_TRANSLATION).decode().split()
    if max(map(len, words), default=0) <= MAX_WORD_LENGTH:
        return words
    return [
        word[start : start + MAX_WORD_LENGTH]
        for word in words
        for start in range(0, len(word), MAX_WORD_LENGTH)
    ]


def check_phrase_length(text: str, words: list[str]) -> None:
    """Raise InputError if `text` has too many `words`: each one costs an index scan."""
    if len(words) > MAX_PHRASE_WORDS:
        raise InputError(
            f'The phrase "{text[:40]}…" has {len(words):,} words. The limit is {MAX_PHRASE_WORDS}.'
        )


def _insert_spaces(match: re.Match[str]) -> str:
    return _UNSPACED_CHARACTER.sub(r" \g<0> ", _SEPARATOR.sub(" ", match[0]))


def iter_step_texts(episode: Episode) -> Iterator[str]:
    for step in episode.steps:
        if isinstance(step, Message):
            yield step.text
        else:
            arguments = msgspec.json.encode(step.arguments).decode()
            yield f"{step.tool} {arguments} {step.result or ''}"


def tokenize_episode(episode: Episode) -> list[str]:
    words = []
    for text in iter_step_texts(episode):
        words += split_words(text)
        words.append(STEP_SEPARATOR)
    return words


def compile_phrase(words: list[str]) -> re.Pattern[str]:
    """Compile a pattern for consecutive `words`, from a word boundary. The last may be a prefix."""
    first = re.escape(words[0])
    start = first if _is_unspaced(words[0]) else rf"{first}(?<![^\W{_UNSPACED}]{first})"
    return re.compile(
        start
        + "".join(_get_separator_pattern(*pair) + re.escape(pair[1]) for pair in pairwise(words))
    )


def _get_separator_pattern(word: str, next_word: str) -> str:
    is_optional = len(word) == MAX_WORD_LENGTH or _is_unspaced(word) or _is_unspaced(next_word)
    return r"\W*" if is_optional else r"\W+"


def _is_unspaced(word: str) -> bool:
    return bool(_UNSPACED_CHARACTER.match(word))
