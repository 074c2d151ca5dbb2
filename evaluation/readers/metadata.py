"""Copies a source's metadata without the credentials that logs often contain."""

import re
from collections.abc import Collection
from typing import Any, TypeGuard

import msgspec

from evaluation.episode import Episode, Message, Step
from evaluation.readers import limits
from evaluation.readers.credentials import MASK, is_secret_field, mask_credentials
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_list, as_name, as_text, get_first_non_null

_USER_KEYS = ("user_id", "userId", "user")
# Settings that frameworks add to the user's metadata.
_SETTING_PREFIXES = ("LANGSMITH_", "LANGCHAIN_", "ls_", "lc_", "langgraph_", "checkpoint_")

# A superset of the names and assignments that any version has masked.
_MASKABLE_NAME = re.compile(
    r"key|token|secret|passw|pwd|credential|cookie|header|auth|jwt|dsn|bearer|connection"
    r"|command_|llm_args|raw_data",
    re.IGNORECASE,
)
_MASKABLE_ASSIGNMENT = re.compile(
    r"(key|token|secret|password|sig|signature)=[^&\s]+", re.IGNORECASE
)


def sanitize_metadata(fields: dict[str, Any], excluded: Collection[str] = ()) -> dict[str, Any]:
    """Return a copy of `fields` that has no credential, empty value or field in `excluded`."""
    return _MetadataCopier().copy_fields(fields, excluded)


def normalize_metadata(fields: dict[str, Any]) -> dict[str, Any]:
    """Return `fields` without credentials and framework settings, with `user_id` and `tags`."""
    limits.check_field_count(len(fields))
    fields = {key: value for key, value in fields.items() if not key.startswith(_SETTING_PREFIXES)}
    if user_id := get_user_id(fields):
        fields["user_id"] = user_id
    if not isinstance(tags := decode_embedded(fields.get("tags")), dict):
        fields["tags"] = list(filter(None, map(as_text, as_list(tags))))
    return sanitize_metadata(fields)


def get_user_id(fields: dict[str, Any]) -> str | None:
    return as_name(get_first_non_null(fields, *_USER_KEYS))


def are_compatible(first: object, second: object) -> bool:
    """Return whether two values, such as user ids, are equal or one of them is unknown."""
    return first is None or second is None or first == second


def normalize_masking(episode: Episode) -> Episode:
    """Return a copy of `episode` for comparisons that must not depend on the masking rules.

    A traced function's arguments become a user message after masking, so a stored episode differs
    from the same trace read under later rules.
    """
    return msgspec.structs.replace(episode, steps=list(map(_normalize_step, episode.steps)))


def may_be_masked(step: Step) -> TypeGuard[Message]:
    """Return whether `step` has the form of a traced function's arguments."""
    return isinstance(step, Message) and step.role == "user" and step.text.startswith('{"')


def _normalize_step(step: Step) -> Step:
    if not may_be_masked(step):
        return step
    try:
        text = msgspec.json.encode(_remove_maskable(msgspec.json.decode(step.text))).decode()
    except msgspec.DecodeError, RecursionError:
        return step
    return msgspec.structs.replace(step, text=text)


def _remove_maskable(value: Any) -> Any:
    if isinstance(value, dict):
        return {
            name: _remove_maskable(child)
            for name, child in value.items()
            if not (_MASKABLE_NAME.search(name) or is_secret_field(name, child))
        }
    if isinstance(value, list):
        return [_remove_maskable(element) for element in value]
    if isinstance(value, str):
        return mask_credentials(_MASKABLE_ASSIGNMENT.sub(MASK, value))
    return value


def _is_secret_header(name: Any, value: Any) -> bool:
    """Return whether a list of two is like ["X-Api-Key", "k3y…"], and unlike two tags."""
    is_token = (
        isinstance(value, str) and len(value) >= 16 and re.search(r"[\d=]", value) is not None
    )
    return is_token and isinstance(name, str) and is_secret_field(name, value)


class _MetadataCopier:
    """Stops as soon as the copy can't fit in an episode, which bounds its time and memory."""

    def __init__(self) -> None:
        self.size = 0  # a lower bound on the copy's size as JSON

    def copy_fields(self, fields: dict[str, Any], excluded: Collection[str] = ()) -> dict[str, Any]:
        limits.check_field_count(len(fields))
        label = fields.get("name", fields.get("key"))
        if isinstance(label, str) and "value" in fields and is_secret_field(label, fields["value"]):
            excluded = (*excluded, "value")  # {"name": "X-Api-Key", "value": …}
        return {
            self.copy_text(name): self.copy_value(value)
            for name, value in fields.items()
            if value not in (None, "", [], {})
            and name not in excluded
            and not is_secret_field(name, value)
        }

    def copy_value(self, value: Any) -> Any:
        self.add_size(2)
        if isinstance(nested := decode_embedded(value), dict):
            return self.copy_fields(nested)
        if isinstance(value, list):
            if len(value) == 2 and _is_secret_header(*value):
                return [self.copy_text(value[0]), MASK]
            return [self.copy_value(element) for element in value]
        return self.copy_text(value) if isinstance(value, str) else value

    def copy_text(self, text: str) -> str:
        self.add_size(len(text))
        return mask_credentials(text)

    def add_size(self, size: int) -> None:
        self.size += size
        limits.check_size("The episode's metadata", self.size, limits.MAX_EPISODE_BYTES)
