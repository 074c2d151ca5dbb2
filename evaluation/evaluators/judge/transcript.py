"""Serialise an episode for a judge: selected fields of its steps, and nothing else."""

from collections.abc import Collection, Iterable
from typing import Any

import msgspec

from evaluation.episode import Call, Episode, Step
from evaluation.evaluators.judge.presets import JudgeInput
from evaluation.llm.chat import Json


def serialize_visible_steps(episode: Episode, sees: Collection[JudgeInput]) -> list[Json]:
    return [
        {"step": number, **_serialize_step(step, with_state="state" in sees)}
        for number, step in episode.enumerate_steps()
        if _classify_step(step) in sees
    ]


def format_data_section(name: str, rows: Iterable[Any]) -> str:
    """Return `rows` as JSON Lines with `<` escaped, so no text can close the tag or forge a row."""
    lines = b"\n".join(map(msgspec.json.encode, rows)).decode().replace("<", r"\u003c")
    return f"<{name}>\n{lines}\n</{name}>"


def format_text_section(name: str, text: str) -> str:
    return f"<{name}>\n{text.replace('<', '&lt;')}\n</{name}>"


def _classify_step(step: Step) -> JudgeInput:
    if isinstance(step, Call):
        return "tool_calls"
    return "policy" if step.role == "system" else "conversation"


def _serialize_step(step: Step, *, with_state: bool) -> Json:
    state = {"logged_state": step.state} if with_state and step.state else {}
    if not isinstance(step, Call):
        return {"from": step.role, "text": step.text, **state}
    call = {"from": step.by, "call": step.tool, "arguments": step.arguments}
    error_flag = {"error": True} if step.error else {}
    return {**call, "result": _embed_result(step.result), **error_flag, **state}


def _embed_result(text: str | None) -> msgspec.Raw | str | None:
    """Return a JSON result as raw JSON, since escaping it would cost a token per quotation mark."""
    if text is None or not text.startswith(("{", "[")):
        return text
    try:
        return msgspec.Raw(msgspec.json.format(text, indent=-1))
    except msgspec.DecodeError, RecursionError:
        return text
