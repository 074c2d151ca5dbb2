"""Parse tools from an MCP `tools/list` reply."""

import json
import re
from collections.abc import Iterator
from typing import IO, Annotated, Any, NamedTuple

import msgspec
from msgspec import Meta, Struct

from evaluation.differences import shorten_value
from evaluation.episode import Tool
from evaluation.errors import InputError
from evaluation.nesting import check_nesting

__all__ = ["read_tools_list"]

MAX_BYTES = 20_000_000

_NON_SPACE = re.compile(r"\S")


class _Page(NamedTuple):
    tools: list[Any]
    next_cursor: Any


class _Annotations(Struct, rename="camel"):
    read_only_hint: bool | None = None


class _Tool(Struct, rename="camel"):
    name: Annotated[str, Meta(min_length=1)]
    input_schema: dict[str, Any]
    output_schema: dict[str, Any] | None = None
    description: str | None = None
    annotations: _Annotations | None = None


def read_tools_file(file: IO[bytes]) -> list[Tool]:
    return read_tools_list(file.read(MAX_BYTES + 1))


def read_tools_list(content: bytes) -> list[Tool]:
    """Return the tools of a saved reply: the JSON-RPC message, its result, or just the list.

    The pages of a paginated reply follow each other, or are the items of an array.
    """
    if len(content) > MAX_BYTES:
        raise InputError(f"The tools list is larger than the limit of {MAX_BYTES // 10**6} MB.")
    try:
        # json knows each encoding that JSON is saved in; msgspec then checks that it can be stored.
        documents = list(_decode_documents(content.decode(json.detect_encoding(content))))
        msgspec.json.encode(documents)
    except (ValueError, RecursionError) as error:
        raise InputError(f"The tools list is not valid JSON: {error}") from error
    for document in documents:
        check_nesting(document)
    pages = [page for document in documents for page in _extract_pages(document)]
    if all(page.next_cursor for page in pages):
        raise InputError(
            f"The tools list is incomplete: its last page has nextCursor"
            f" {shorten_value(pages[-1].next_cursor)}. Put every page in the file, one"
            f" after another,"
            " or run `dissensus schema fetch`."
        )
    return parse_tools([entry for page in pages for entry in page.tools])


def _decode_documents(text: str) -> Iterator[Any]:
    """Yield each JSON value in `text`, which must have at least one."""
    decoder, index = json.JSONDecoder(), len(text) - len(text.lstrip())
    while True:
        document, index = decoder.raw_decode(text, index)
        yield document
        if not (next_value := _NON_SPACE.search(text, index)):
            return
        index = next_value.start()


def _extract_pages(document: Any) -> list[_Page]:
    match document:
        case {"result": result}:
            return _extract_pages(result)
        case {"tools": list(tools)}:
            return [_Page(tools, document.get("nextCursor"))]
        case [{"result": _} | {"tools": _}, *_]:
            return [page for item in document for page in _extract_pages(item)]
        case list():
            return [_Page(document, None)]
    raise InputError(
        f"This is not an MCP tools/list reply: {shorten_value(document)} has no `tools` list."
    )


def parse_tools(entries: Any) -> list[Tool]:
    try:
        parsed = msgspec.convert(entries, list[_Tool])
    except msgspec.ValidationError as error:
        raise InputError(f"This is not an MCP tools/list reply: {error}") from error
    tools: dict[str, Tool] = {}
    for entry in parsed:
        read_only = entry.annotations.read_only_hint if entry.annotations else None
        tool = Tool(
            entry.name, entry.description or "", entry.input_schema, entry.output_schema, read_only
        )
        if tools.setdefault(tool.name, tool) != tool:
            raise InputError(f"The list defines the tool {tool.name} twice, differently.")
    if not tools:
        raise InputError("The list has no tools.")
    return list(tools.values())
