"""The redaction settings: a level, with additional field names and patterns."""

import re
from functools import lru_cache
from typing import Literal, get_args

import msgspec
from msgspec import Struct

from evaluation.domains.patterns import compile_pattern
from evaluation.errors import InputError

Level = Literal["off", "secrets", "personal"]
LEVELS: tuple[Level, ...] = get_args(Level)  # each redacts all that those before it do

MAX_FIELD_COUNT, MAX_FIELD_LENGTH = 100, 100
MAX_PATTERN_COUNT, MAX_PATTERN_LENGTH = 20, 500


class Redaction(Struct, frozen=True, omit_defaults=True):
    """What to redact. Raises InputError if a parameter is invalid.

    Args:
        level: `off`, `secrets` or `personal`.
        fields: Names of additional JSON fields. `parent.name` also requires the parent's name.
        patterns: Additional RE2 patterns.
    """

    level: Level = "secrets"
    fields: tuple[str, ...] = ()
    patterns: tuple[str, ...] = ()

    def __post_init__(self) -> None:
        if self.level not in LEVELS:
            raise InputError(f"level is {self.level!r}, but must be one of: {', '.join(LEVELS)}.")
        for name in ("fields", "patterns"):
            if isinstance(values := getattr(self, name), str):
                raise InputError(f"{name} is the string {values!r}, but must be a list.")
            msgspec.structs.force_setattr(self, name, tuple(dict.fromkeys(values)))
        check_fields(self.fields)
        check_patterns(self.patterns)

    def with_level(self, level: Level) -> Redaction:
        return Redaction(level, self.fields, self.patterns)


def check_fields(fields: tuple[str, ...]) -> None:
    _check_size("field", fields, MAX_FIELD_COUNT, MAX_FIELD_LENGTH)
    for name in fields:
        if not re.fullmatch(r"[\w .-]+", name) or not all(map(split_words, name.split("."))):
            raise InputError(
                f"The field {name!r} is not a name such as loyalty_number or patient.notes."
            )


def check_patterns(patterns: tuple[str, ...]) -> None:
    _check_size("pattern", patterns, MAX_PATTERN_COUNT, MAX_PATTERN_LENGTH)
    for pattern in patterns:
        try:
            compiled = compile_pattern(pattern)
        except InputError as error:
            raise InputError(f"{pattern}: {error}") from None
        if compiled.search(b""):
            raise InputError(f"{pattern}: The pattern matches the empty string.")


def _check_size(noun: str, values: tuple[str, ...], max_count: int, max_length: int) -> None:
    if len(values) > max_count:
        raise InputError(f"There are {len(values):,} {noun}s, and the limit is {max_count}.")
    for value in values:
        if len(value) > max_length:
            raise InputError(
                f"The {noun} {value[:40]}… has {len(value):,} characters, and the limit is"
                f" {max_length}."
            )


def split_words(name: str) -> list[str]:
    """Return the lower-case words of `name`, which may be in snake, kebab or camel case."""
    spaced_name = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})", " ", name)
    return re.findall(r"[^\W_]+", spaced_name.lower())


@lru_cache(maxsize=64)
def decode_redaction(encoded: str) -> Redaction:
    return msgspec.json.decode(encoded, type=Redaction)


DEFAULT_REDACTION = Redaction()
NO_REDACTION = Redaction("off")
