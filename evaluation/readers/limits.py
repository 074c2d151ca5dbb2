"""Input size limits. Each is far above real use."""

from collections.abc import Buffer
from typing import Any

import msgspec

from evaluation.episode import Call, Episode
from evaluation.errors import InputError
from evaluation.nesting import check_nesting, may_exceed_depth

MB = 1_000_000
MAX_FILE_BYTES = 2_000 * MB  # also once unpacked
MAX_ARCHIVE_BYTES = 4_000 * MB  # all that a zip file unpacks to
MAX_ARCHIVE_FILES = 200_000
MAX_RECORD_BYTES = 100 * MB  # above an episode's limit, since images and raw replies are dropped
MAX_EPISODE_BYTES = 20 * MB
MAX_DECODED_BYTES = 1_000 * MB  # a record as Python objects
MAX_MESSAGE_COUNT = 1_000_000  # in one conversation; more can't fit in MAX_EPISODE_BYTES
MAX_FIELD_COUNT = 1_000_000  # in a record, or in one object of its metadata
MAX_TRIAL = 2**31 - 1

# Bytes of memory for each occurrence of a character in JSON: a dict, a list, a value, half a str.
_DECODED_SIZES = {b"{": 184, b"[": 72, b",": 32, b'"': 12}


class SizeLimitError(InputError):
    """The input exceeds one of these limits."""


def check_size(subject: str, size: int, limit: int) -> None:
    if size > limit:
        amount = f"{limit / MB / 1000:g} GB" if limit >= 1000 * MB else f"{limit / MB:g} MB"
        raise SizeLimitError(f"{subject} is larger than the limit of {amount}.")


def check_message_count(count: int) -> None:
    if count > MAX_MESSAGE_COUNT:
        raise SizeLimitError(
            f"The conversation is past the limit of {MAX_MESSAGE_COUNT:,} messages."
        )


def check_field_count(count: int) -> None:
    if count > MAX_FIELD_COUNT:
        raise SizeLimitError(
            f"An object has {count:,} fields, past the limit of {MAX_FIELD_COUNT:,}."
        )


def check_record(record: Buffer) -> None:
    """Raise SizeLimitError if the JSON `record` is too large, as text or once decoded.

    Small values take up to 40 times their length in memory. Characters inside strings count too,
    since readers decode JSON that is embedded in them.
    """
    view = memoryview(record)
    check_size("The record", len(view), MAX_RECORD_BYTES)
    if len(view) * max(_DECODED_SIZES.values()) <= MAX_DECODED_BYTES:
        return
    chunks = (view[start : start + MB].tobytes() for start in range(0, len(view), MB))
    decoded_size = sum(
        chunk.count(character) * size
        for chunk in chunks
        for character, size in _DECODED_SIZES.items()
    )
    subject = "The record holds so many JSON values that its decoded size"
    check_size(subject, decoded_size, MAX_DECODED_BYTES)


def is_within_size_limit(episode: Episode) -> bool:
    return len(msgspec.json.encode(episode)) <= MAX_EPISODE_BYTES


def check_episode(episode: Episode) -> None:
    check_size("The episode", len(msgspec.json.encode(episode)), MAX_EPISODE_BYTES)
    if abs(episode.trial or 0) > MAX_TRIAL:
        raise InputError(f"The trial number is larger than the limit of {MAX_TRIAL:,}.")
    values: list[Any] = [step.arguments for step in episode.steps if type(step) is Call]
    values += [action.arguments for action in episode.gold or ()]
    values += [episode.metadata, episode.final_state, episode.gold_state]
    for tool in episode.tools:
        values += [tool.input_schema, tool.output_schema]
    if may_exceed_depth(msgspec.json.encode(values)):
        for value in values:
            check_nesting(value)
