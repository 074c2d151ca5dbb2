"""Parse a pack's YAML into Python data, recording the line number of every path."""

import re
from typing import Any, NamedTuple

lazy import yaml

from evaluation.errors import InputError

MAX_CHARACTERS = 200_000
MAX_EXPANDED_SIZE = 1_000_000  # characters, after alias expansion
MAX_DEPTH = 30

Path = tuple[str | int, ...]


class Problem(NamedTuple):
    line: int
    message: str


class PackError(InputError):
    def __init__(self, problems: list[Problem]) -> None:
        super().__init__(problems)
        self.problems = problems

    def __str__(self) -> str:
        lines = (f"Line {line}: {message}" for line, message in self.problems)
        return "\n".join(["The pack is not valid.", *lines])


class YamlSource:
    """Parsed YAML. Scalars are strings, even `on`, `no` and dates, except true, false, null and
    numbers.
    """

    def __init__(self, text: str) -> None:
        if len(text) > MAX_CHARACTERS:
            raise PackError([Problem(1, f"A pack may have {MAX_CHARACTERS:,} characters.")])
        self._lines: dict[Path, int] = {}
        try:
            _check_size(text)
            root = yaml.compose(text, yaml.CBaseLoader)
        except yaml.MarkedYAMLError as error:
            line = error.problem_mark.line + 1 if error.problem_mark else 1
            cause = ", ".join(filter(None, [error.context, error.problem]))
            raise PackError([Problem(line, f"YAML error: {cause}.")]) from error
        except (yaml.YAMLError, UnicodeError) as error:
            raise PackError([Problem(1, "The text has a character that YAML forbids.")]) from error
        self.value: Any = self._read_node(root, ()) if root else None

    def get_line_number(self, path: Path) -> int:
        while path and path not in self._lines:
            path = path[:-1]
        return self._lines.get(path, 1)

    def _read_node(self, node: yaml.Node, path: Path) -> Any:
        self._lines.setdefault(path, node.start_mark.line + 1)
        if len(path) > MAX_DEPTH:
            raise _build_error(node, f"YAML may nest {MAX_DEPTH} deep.")
        if isinstance(node, yaml.SequenceNode):
            return [self._read_node(item, (*path, index)) for index, item in enumerate(node.value)]
        if isinstance(node, yaml.ScalarNode):
            return node.value if node.style else _parse_scalar(node.value)
        mapping: dict[str, Any] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise _build_error(key, "A key must be text. Quote a value that starts with `{`.")
            if key.value in mapping:
                raise _build_error(key, f"`{key.value}` is given twice.")
            self._lines[*path, key.value] = key.start_mark.line + 1
            mapping[key.value] = self._read_node(value, (*path, key.value))
        merged = mapping.pop("<<") if isinstance(mapping.get("<<"), dict) else {}
        return merged | mapping


class PackSource(YamlSource):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        if not isinstance(self.value, dict):
            raise PackError([Problem(1, "A pack is a mapping with `name` and `writing_tools`.")])
        self.data: dict[str, Any] = self.value


def _parse_scalar(text: str) -> Any:
    if re.fullmatch(r"-?(?:0|[1-9]\d{0,17})(\.\d+)?", text):
        return float(text) if "." in text else int(text)
    return {"true": True, "false": False, "null": None, "~": None, "": None}.get(text.lower(), text)


def _check_size(text: str) -> None:
    """Enforce the size, depth and tag limits on the event stream, before any node is built."""
    total_size = 0
    sizes: dict[str | None, int] = {}
    stack: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, yaml.CBaseLoader):
        if getattr(event, "tag", None):
            raise _build_error(
                event, "YAML tags aren't allowed. Quote a value that starts with `!`."
            )
        if isinstance(event, yaml.AliasEvent):
            total_size += sizes.get(event.anchor, 0)
        elif isinstance(event, yaml.ScalarEvent):
            sizes[event.anchor] = len(event.value) + 10
            total_size += sizes[event.anchor]
        elif isinstance(event, yaml.CollectionStartEvent):
            stack.append((event.anchor, total_size))
            sizes[event.anchor] = MAX_EXPANDED_SIZE  # an alias inside its own anchor never ends
            total_size += 10
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, start = stack.pop()
            sizes[anchor] = total_size - start
        if total_size > MAX_EXPANDED_SIZE:
            raise _build_error(event, "The pack is too large once its aliases are written out.")
        if len(stack) > MAX_DEPTH:
            raise _build_error(event, f"YAML may nest {MAX_DEPTH} deep.")


def _build_error(node: yaml.Node | yaml.Event, message: str) -> PackError:
    return PackError([Problem(node.start_mark.line + 1 if node.start_mark else 1, message)])
