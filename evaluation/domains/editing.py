"""Edit a pack's YAML text, keeping its comments and layout."""

import textwrap
from collections.abc import Sequence
from contextlib import suppress
from typing import Any

import msgspec
lazy import yaml

from evaluation.domains.source import PackError, PackSource
from evaluation.domains.write_states import WriteState


def set_result_state(text: str, tool: str, shape: str, state: WriteState) -> str:
    """Return the pack `text` with `state` under `results`, for `tool` and `shape`."""
    data = PackSource(text).data
    results = data.get("results", {})
    section = {"results": results | {tool: results.get(tool, {}) | {shape: state.value}}}
    start, end, _ = _find_section(text, "results")
    return _replace_lines(text, start, end, dump_yaml(section), data | section)


def append_items(text: str, name: str, items: Sequence[Any], comments: Sequence[str] = ()) -> str:
    """Return the pack `text` with `items` at the end of the list `name`, under `comments`."""
    if not items:
        return text
    data = PackSource(text).data
    old_items = data.get(name) or []
    new_text = "".join(
        format_comment(comment) + dump_yaml([item], is_compact=True)
        for item, comment in zip(items, comments or [""] * len(items), strict=True)
    )
    start, end, item_column = _find_section(text, name)
    if item_column is None:
        head = f"\n{name}:\n" if start == end else f"{name}:\n"
        new_text = head + (dump_yaml(old_items, is_compact=True) if old_items else "") + new_text
    else:
        start, new_text = end, textwrap.indent(new_text, " " * item_column)
    return _replace_lines(text, start, end, new_text, data | {name: [*old_items, *items]})


def format_comment(text: str) -> str:
    """Return `text` as YAML comment lines, without the characters that YAML forbids."""
    lines = ("".join(filter(str.isprintable, line)) for line in text.splitlines())
    return "".join(f"# {line}\n" for line in lines)


def dump_yaml(data: Any, *, is_compact: bool = False) -> str:
    """Return `data` as YAML. If `is_compact`, the innermost lists and maps take one line."""
    data = msgspec.json.decode(msgspec.json.encode(data))  # a shared object would be an alias
    is_flat = isinstance(data, dict) and not any(isinstance(v, dict | list) for v in data.values())
    flow_style = None if is_compact and not is_flat else False
    return yaml.safe_dump(
        data, sort_keys=False, allow_unicode=True, width=1000, default_flow_style=flow_style
    )


def _replace_lines(text: str, start: int, end: int, new_text: str, expected: dict[str, Any]) -> str:
    """Return `text` with `new_text` for a range of line indexes, if that parses as `expected`.

    A layout that can't be edited in place, such as a pack in braces, is written anew.
    """
    lines = [f"{line}\n" for line in text.removesuffix("\n").split("\n")]
    edited = "".join([*lines[:start], new_text, *lines[end:]])
    with suppress(PackError):
        if PackSource(edited).data == expected:
            return edited
    return dump_yaml(expected)


def _find_section(text: str, name: str) -> tuple[int, int, int | None]:
    """Return the range of line indexes of the top-level key `name`, or the text's end.

    The third value is the column of its items, if it is a block list.
    """
    lines = text.split("\n")
    root = yaml.compose(text, yaml.CBaseLoader)
    for key, value in root.value if root else ():
        if key.value == name:
            # A block's end mark is at the next key, after any comments that belong to that key.
            end = value.end_mark.line + bool(value.end_mark.column)
            while lines[end - 1].strip()[:1] in ("", "#"):
                end -= 1
            if not isinstance(value, yaml.SequenceNode) or value.flow_style:
                return key.start_mark.line, end, None
            first_line = lines[value.start_mark.line]
            return key.start_mark.line, end, len(first_line) - len(first_line.lstrip())
    return len(lines), len(lines), None
