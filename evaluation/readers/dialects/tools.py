"""Parses tool definitions in any dialect."""

from typing import Any

from evaluation.episode import Tool
from evaluation.readers.dialects import registry
from evaluation.readers.dialects.base import Json
from evaluation.readers.json_repair import decode_embedded

_SCHEMA_FIELDS = (
    *("parameters", "input_schema", "inputSchema", "params"),
    *("parameters_json_schema", "parametersJsonSchema"),
)


def parse_tools(definitions: Any) -> list[Tool]:
    definitions = decode_embedded(definitions)
    tools: dict[str, Tool] = {}
    for definition in definitions if isinstance(definitions, list) else []:
        if isinstance(entry := decode_embedded(definition), dict):
            tools |= {tool.name: tool for tool in _parse_tool(entry)}
    return list(tools.values())


def parse_prompt_tools(policy: str | None) -> list[Tool]:
    """Return the tools that the system prompt `policy` defines in its text."""
    return parse_tools(registry.find_prompt_tools(policy)) if policy else []


def _parse_tool(entry: Json) -> list[Tool]:
    if (converted := registry.convert_tool(entry)) is not None:
        return parse_tools(converted if isinstance(converted, list) else [converted])
    name = entry.get("name") or entry.get("type")  # a provider's built-in tools have only a type
    if not isinstance(name, str):
        return []
    description = entry.get("description") or entry.get("doc")
    schemas = (decode_embedded(entry.get(field)) for field in _SCHEMA_FIELDS)
    schema = next((schema for schema in schemas if isinstance(schema, dict)), None)
    return [Tool(name, description if isinstance(description, str) else "", schema)]
