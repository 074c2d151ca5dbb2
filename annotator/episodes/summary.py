"""Compute the columns of an episode's row from its content."""

import hashlib
from collections import Counter
from datetime import UTC, datetime
from typing import Any

import msgspec
from django.db import connection

from annotator.core.database import replace_nul
from evaluation.domains.pack import Domain, WriteState
from evaluation.episode import Episode, Message

PREVIEW_LENGTH = 160


def compute_digest(content: bytes, length: int = 32) -> str:
    return hashlib.sha256(content).hexdigest()[:length]


def compute_episode_digest(episode: Episode, steps: msgspec.Raw) -> str:
    """Return a digest of the episode's steps, task and scores, but not of its file's header."""
    parts = (steps, episode.task_id, episode.trial, episode.gold, episode.reward)
    return compute_digest(msgspec.json.encode((*parts, episode.final_state, episode.gold_state)))


def build_summary_columns(episode: Episode) -> dict[str, Any]:
    tools = [call.tool for _, call in episode.agent_calls()]
    messages = (step for step in episode.steps if isinstance(step, Message))
    first_message = next((message.text for message in messages if message.role == "user"), "")
    reasons = (" ".join(reason.split()) for reason in episode.incomplete)
    return {
        "key": episode.id,
        "task_id": replace_nul(episode.task_id or ""),
        "scenario_digest": compute_digest(episode.scenario.encode(), 16)
        if episode.scenario
        else "",
        "trial": episode.trial,
        "termination": replace_nul(episode.termination or ""),
        "started_at": connection.ops.adapt_datetimefield_value(
            _parse_timestamp(episode.started_at)
        ),
        "first_message_preview": replace_nul(" ".join(first_message[:PREVIEW_LENGTH].split())),
        "tools": replace_nul("\n".join(sorted(set(tools)))),
        "steps": len(episode.steps),
        "tool_calls": len(tools),
        "incomplete": replace_nul("\n".join(reasons)) or None,
        "conversation": hash_conversation(episode),
    }


def hash_conversation(episode: Episode) -> str:
    return hash_conversation_key(episode.conversation) if episode.conversation else ""


def hash_conversation_key(key: str) -> str:
    return compute_digest(key.encode(), 16)


def count_writes(episode: Episode, domain: Domain | None) -> dict[str, int | None]:
    if domain is None:
        return {"committed_writes": None, "failed_writes": None, "gold_writes": None}
    states = Counter(write.state for write in domain.get_writes(episode))
    gold = domain.get_gold_writes(episode)
    return {
        "committed_writes": states[WriteState.COMMITTED],
        "failed_writes": states[WriteState.FAILED],
        "gold_writes": None if gold is None else len(gold),
    }


def _parse_timestamp(text: str | None) -> datetime | None:
    try:
        timestamp = datetime.fromisoformat(text or "")
        return timestamp.astimezone(UTC) if timestamp.tzinfo else timestamp.replace(tzinfo=UTC)
    except ValueError, OverflowError:
        return None
