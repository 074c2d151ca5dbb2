"""The transcript of a tau2-bench simulation: messages, or the ticks of a voice run."""

import re
from typing import Any

from msgspec import Struct

from evaluation.episode import Actor, Call, Message
from evaluation.readers.steps import StepBuilder, parse_arguments

_BASE64_AUDIO = re.compile(r"[A-Za-z0-9+/=]{100,}")


class ToolCall(Struct, gc=False):
    name: str
    arguments: Any = None
    id: str | None = None
    requestor: str | None = None


class Turn(Struct, gc=False):
    role: str
    content: str | None = None
    tool_calls: list[ToolCall] | None = None
    id: str | None = None
    error: bool | None = None
    timestamp: str | None = None
    tool_messages: list[Turn] | None = None
    is_audio: bool | None = None
    audio_script_gold: str | None = None


class _Chunk(Turn, gc=False):
    utterance_ids: list[str] | None = None


class Tick(Struct, gc=False):
    timestamp: str | None = None
    agent_chunk: _Chunk | None = None
    user_chunk: _Chunk | None = None
    agent_tool_calls: list[ToolCall] = []
    user_tool_calls: list[ToolCall] = []
    agent_tool_results: list[Turn] = []
    user_tool_results: list[Turn] = []


def convert_turns(turns: list[Turn]) -> StepBuilder:
    steps = StepBuilder()
    for turn in turns:
        role, at = turn.role, turn.timestamp
        if role == "tool":
            for result in turn.tool_messages or (turn,):
                steps.add_result(result.id, result.content or "", error=bool(result.error))
            continue
        actor: Actor = "user" if role == "user" else "agent"
        if (
            text := _get_speech_text(turn)
            if turn.is_audio and not turn.tool_calls
            else turn.content
        ):
            steps.steps.append(Message("system" if role == "system" else actor, text, at))
        if turn.tool_calls:
            for position, call in enumerate(turn.tool_calls):
                arguments = parse_arguments(call.arguments)
                step = Call(call.name, arguments, None, False, actor, position > 0, at)
                steps.add_call(call.id, step)
    return steps


def _get_speech_text(turn: Turn) -> str:
    """Return the text of an audio turn: its content, or its script if the content is audio data."""
    if turn.content and not _BASE64_AUDIO.fullmatch(turn.content):
        return turn.content
    return re.sub("</?(message|chunk)[^<>]*>", "", turn.audio_script_gold or "") or "[audio]"


def merge_ticks(ticks: list[Tick]) -> list[Turn]:
    """Merge ticks, each with a few letters from both speakers, into turns.

    A turn lasts until its speaker is silent while the other speaks, or until a tool is called.
    """
    turns: list[Turn] = []
    open_turns: dict[str, _Chunk] = {}
    for tick in ticks:
        chunks = {"assistant": tick.agent_chunk, "user": tick.user_chunk}
        active_chunks = {role: chunk for role, chunk in chunks.items() if chunk and chunk.content}
        if active_chunks:
            open_turns = {role: turn for role, turn in open_turns.items() if role in active_chunks}
        for role, chunk in active_chunks.items():
            if role not in open_turns:
                open_turns[role] = _Chunk(role, "", timestamp=tick.timestamp)
                turns.append(open_turns[role])
            _append_chunk(open_turns[role], chunk)
        for role, calls, results in (
            ("assistant", tick.agent_tool_calls, tick.agent_tool_results),
            ("user", tick.user_tool_calls, tick.user_tool_results),
        ):
            if calls:
                turns.append(Turn(role, tool_calls=calls, timestamp=tick.timestamp))
                open_turns = {}
            turns += results
    return turns


def _append_chunk(turn: _Chunk, chunk: _Chunk) -> None:
    previous_ids, current_ids = turn.utterance_ids, chunk.utterance_ids
    separator = (
        " " if previous_ids and current_ids and set(previous_ids).isdisjoint(current_ids) else ""
    )
    turn.content = f"{turn.content}{separator}{chunk.content}"
    turn.utterance_ids, turn.is_audio = current_ids, chunk.is_audio
