"""Mozilla's any-agent, which has its own variant of the GenAI attributes."""

from evaluation.readers.dialects.base import Dialect, Json, Part
from evaluation.readers.dialects.calls import parse_tool_request


def _parse_part(part: Json) -> list[Part] | None:
    if "tool.name" not in part:
        return None
    return [parse_tool_request({"name": part["tool.name"], "arguments": part.get("tool.args")})]


def _convert_attributes(attributes: Json) -> Json | None:
    """Rename `gen_ai.output`, which is also the prefix of standard attributes."""
    output = attributes.get("gen_ai.output")
    return {"any_agent.output": output} if isinstance(output, str) else None


DIALECT = Dialect(
    name="any-agent",
    parse_part=_parse_part,
    attributes={"output": ("any_agent.output",), "arguments": ("gen_ai.tool.args",)},
    span_kinds={"call_llm": "model"},
    convert_attributes=_convert_attributes,
)
