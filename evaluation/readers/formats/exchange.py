"""One record of a request log: a request to a model, and optionally its reply."""

from dataclasses import dataclass
from typing import Any

import msgspec
from msgspec import Struct

from evaluation.episode import Score, Tool
from evaluation.errors import InputError
from evaluation.readers.dialects.payloads import (
    REQUEST_FIELDS,
    detect_request_dialect,
    find_tools,
    get_content_fields,
    get_reply_error,
    parse_reply_items,
    parse_request_items,
    parse_system_prompt,
)
from evaluation.readers.dialects.registry import ends_in_failure
from evaluation.readers.dialects.streams import assemble_stream
from evaluation.readers.items import Item, ToolRequest, hash_prefixes, split_policy, split_unread
from evaluation.readers.json_values import (
    as_dict,
    as_integer,
    as_name,
    format_iso_timestamp,
    get_first_non_null,
)
from evaluation.readers.metadata import get_user_id, normalize_metadata
from evaluation.readers.scores import parse_scores

_CONVERSATION_FIELDS = ("messages", "input", "contents", "conversations")
_BODY_FIELDS = ("request", "request_body", "body", "params")
_REPLY_FIELDS = ("response", "response_body", "completion")
_INLINE_REPLY_FIELDS = ("choices", "output", "candidates")
SESSION_FIELDS = ("conversation_id", "session_id", "thread_id", "sessionId")
_SCORE_FIELDS = ("reward", "score", "scores")
_CONTENT_FIELDS = (
    *_SCORE_FIELDS,
    *_BODY_FIELDS,
    *_REPLY_FIELDS,
    *REQUEST_FIELDS,
    *_INLINE_REPLY_FIELDS,
    *("model", "metadata"),
)


class _Request(Struct):
    """The types that a request's conversation must have."""

    messages: list[Any] = []
    conversations: list[Any] = []


@dataclass
class Exchange:
    record: dict[str, Any]
    fields: dict[str, Any]  # of the record, its request and their metadata
    items: list[Item]
    tools: list[Tool]
    reply_id: str | None
    reply_length: int  # the number of readable items in the reply
    has_failed: bool  # the provider answered with an error

    @property
    def session(self) -> str | None:
        return as_name(get_first_non_null(self.fields, *SESSION_FIELDS)) or self.stored_conversation

    @property
    def user_id(self) -> str | None:
        return get_user_id(self.fields)

    @property
    def time(self) -> str | None:
        return format_iso_timestamp(
            get_first_non_null(self.fields, "timestamp", "created_at", "created", "start_time")
        )

    @property
    def previous_reply_id(self) -> str | None:
        return as_name(self.fields.get("previous_response_id"))

    @property
    def stored_conversation(self) -> str | None:
        """The id of a conversation stored by the Responses API. Its requests omit history."""
        reference = self.fields.get("conversation") if "input" in self.fields else None
        return as_name(reference.get("id") if isinstance(reference, dict) else reference)

    def extract_metadata(self) -> dict[str, Any]:
        excluded = {*_CONTENT_FIELDS, *get_content_fields(self.fields)}
        fields = {name: value for name, value in self.fields.items() if name not in excluded}
        return normalize_metadata(fields | {"session_id": self.session})

    def hash_calls(self) -> list[int]:
        """Return a hash for each call: of its id and all items up to it, without the policy."""
        items = split_policy(split_unread(self.items)[1])[1]
        task = map(as_name, map(self.fields.get, ("task_id", "trial")))
        prefixes = hash_prefixes(items, hash((self.session, *task)))[1:]
        return [
            hash((prefix, item.id))
            for prefix, item in zip(prefixes, items, strict=True)
            if isinstance(item, ToolRequest) and item.id
        ]

    def hash_prefixes(self) -> list[int]:
        task = map(as_name, map(self.fields.get, ("task_id", "trial")))
        # Within a session, the system prompt may be rewritten for each request.
        items = split_policy(self.items)[1] if self.session else self.items
        items = split_unread(items)[1]
        owner = self.session or self.user_id
        return hash_prefixes(items, hash((owner, self.previous_reply_id, *task)))

    def extract_scores(self) -> list[Score]:
        recorded = {name: self.fields.get(name) for name in _SCORE_FIELDS}
        scores = (score for name, value in recorded.items() for score in parse_scores(name, value))
        return [score for score in scores if score.value is not None]


def parse_exchange(logged: dict[str, Any] | list[Any]) -> Exchange:
    record = logged if isinstance(logged, dict) else {"messages": logged}
    request = get_request_body(record)
    reply = get_first_non_null(record, *_REPLY_FIELDS)
    if reply is None and get_first_non_null(record, *_INLINE_REPLY_FIELDS) is not None:
        reply = {name: record[name] for name in (*_INLINE_REPLY_FIELDS, "id") if name in record}
    status_code = as_integer((record | as_dict(reply)).get("status_code")) or 200
    reply = assemble_stream(as_dict(reply).get("body", reply))  # batch results have a body
    fields = {**as_dict(request.get("metadata")), **as_dict(record.get("metadata"))}
    fields |= {name: value for name, value in (request | record).items() if value is not None}
    sent, received = _parse_request(request), parse_reply_items(reply)
    has_error = get_reply_error(reply) or get_reply_error(record) or status_code >= 400
    has_failed_status = "failed" in (as_dict(reply).get("status"), record.get("status"))
    reply_length = len(split_unread(received)[1])
    has_failed = bool(has_error) and (has_failed_status or (reply is not None and not reply_length))
    return Exchange(
        record,
        fields,
        sent + received,
        find_tools(request, record, reply),
        as_name(as_dict(reply).get("id")),
        reply_length,
        has_failed or ends_in_failure(request),
    )


def _parse_request(request: dict[str, Any]) -> list[Item]:
    if not detect_request_dialect(request) and "input" not in request:
        raise InputError("Missing required field `messages`, or another that holds a conversation.")
    msgspec.convert(request, _Request)
    if request.keys().isdisjoint(_CONVERSATION_FIELDS) and "output" in request:  # a reply alone
        return parse_system_prompt(request)
    return parse_request_items(request)


def get_request_body(record: dict[str, Any]) -> dict[str, Any]:
    """Return the request body: `record` itself, or a field of it."""
    for _ in range(2):
        if record.keys().isdisjoint(_CONVERSATION_FIELDS):
            record = as_dict(get_first_non_null(record, *_BODY_FIELDS)) or record
    return record
