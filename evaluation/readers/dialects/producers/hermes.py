"""Calls and results as tags in text, as the Hermes and Qwen chat templates write them."""

import re
from typing import Any

from evaluation.readers.dialects.base import Dialect, Part, SourceRole, ToolOutput
from evaluation.readers.dialects.calls import UNREAD_CALL, decode_literal, parse_tool_request
from evaluation.readers.items import ToolRequest
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.json_values import as_list, as_name
from evaluation.readers.steps import parse_arguments

_CALL_TAG, _RESULT_TAG = "<tool_call>", "<tool_response>"
# The call markers of other chat templates, at the start of a line.
_OTHER_MARKER = re.compile(
    r"^(?:<(?:functioncall|function_calls|tool_calls|\w+:tool_call)>|<\|tool_call|\[TOOL_CALLS\]"
    r"|<\|python_tag\|>|<function=)",
    re.MULTILINE,
)
_XML_FUNCTION = re.compile(r"<function=([^\s<>]+)>")


def _parse_text(role: SourceRole, text: str) -> list[Part] | None:
    if role == "agent":
        if _CALL_TAG in text:
            return _parse_calls(text)
        has_marker = ("<" in text or "[TOOL_CALLS]" in text) and _OTHER_MARKER.search(text)
        return [text, UNREAD_CALL] if has_marker else None
    if role != "system" and _RESULT_TAG in text:
        return _parse_results(role, text.strip())
    return None


def _parse_calls(text: str) -> list[Part]:
    # A call that the model only considered in its reasoning was not made.
    reasoning, end_tag, answer = text.partition("</think>")
    if not end_tag or not text.lstrip().startswith("<think>"):
        reasoning, end_tag, answer = "", "", text
    prose, *sections = answer.split(_CALL_TAG)
    parts: list[Part] = []
    fragments = [reasoning, end_tag, prose]  # the text since the last call
    in_code = prose.count("`") % 2 == 1
    for section in sections:
        body, end_tag, rest = section.partition("</tool_call>")
        if not in_code and (call := _parse_call(body.strip())):
            parts += ["".join(fragments).strip(), call]
            fragments, section = [rest], rest
        else:
            if not in_code and (end_tag or body.lstrip().startswith(("{", "<"))):
                parts.append(UNREAD_CALL)
            fragments += [_CALL_TAG, section]
        in_code ^= section.count("`") % 2 == 1
    return [*parts, "".join(fragments).strip()]


def _parse_call(body: str) -> ToolRequest | None:
    if match := _XML_FUNCTION.match(body):
        inner = body[match.end() :].partition("</function>")[0].strip()
        arguments = parse_arguments(inner) if inner.startswith("{") else {}
        for parameter in body.split("<parameter=")[1:]:
            name, _, value = parameter.partition("</parameter>")[0].partition(">")
            arguments[name.strip()] = decode_embedded(value.strip("\n"))
        return ToolRequest(None, match[1], arguments)
    call = decode_literal(body)
    if not isinstance(call, dict) or not isinstance(call.get("name"), str) or not call["name"]:
        return None
    return parse_tool_request({"arguments": call.get("parameters")} | call)


def _parse_results(role: SourceRole, text: str) -> list[Part] | None:
    if not text.startswith(_RESULT_TAG):
        # LLaMA-Factory's template adds the outermost tags to an observation.
        if role != "tool" or f"</tool_response>\n{_RESULT_TAG}" not in text:
            return None
        text = _RESULT_TAG + text
    parts: list[Part] = []
    for section in text.split(_RESULT_TAG)[1:]:
        body, _, rest = section.partition("</tool_response>")
        parts += [_parse_result(body.strip()), rest.strip()]
    return parts


def _parse_result(body: str) -> ToolOutput:
    result = decode_literal(body)
    if isinstance(result, dict) and result.keys() - {"tool_call_id"} == {"name", "content"}:
        # The calls have no ids, so a result is matched by its tool's name.
        return ToolOutput(result["content"], tool=as_name(result["name"]))
    return ToolOutput(body)


def _find_prompt_tools(prompt: str) -> list[Any] | None:
    """Return the definitions between `<tools>` tags: one list, or an object on each line."""
    for section in prompt.split("<tools>")[1:]:  # the instructions mention the tags first
        body = section.partition("</tools>")[0].strip()
        values = [decode_literal(body)]
        if isinstance(values[0], str):
            values = list(map(decode_literal, body.split("\n")))
        if tools := [tool for value in values for tool in as_list(value) if isinstance(tool, dict)]:
            return tools
    return None


DIALECT = Dialect(name="Hermes", parse_text=_parse_text, find_prompt_tools=_find_prompt_tools)
