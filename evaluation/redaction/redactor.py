"""Redact an episode in two passes: find its sensitive values, then replace every occurrence."""

from typing import Any, cast

import msgspec
from msgspec.structs import replace

from evaluation.episode import Call, Episode, Step, Tool
from evaluation.redaction.config import DEFAULT_REDACTION, Redaction
from evaluation.redaction.finder import Finder, get_result_key
from evaluation.redaction.findings import Kind
from evaluation.redaction.known_values import KnownValues, Replacement
from evaluation.redaction.names import find_name_words
from evaluation.redaction.traversal import Traversal

# The fields of an episode that `redact_episode` handles itself, or that hold no free text.
_STRUCTURAL_FIELDS = {
    "id",
    "supersedes",
    "steps",
    "tools",
    "run",
    "domain",
    "model",
    "trial",
    "started_at",
}
# Keys whose values are enumerations or names that code looks up, in an episode's other fields.
_ENUMERATION_KEYS = {"tool", "by", "kind", "evaluator", "outcome"}
_SCHEMA_VALUE_KEYS = {"default", "const", "example", "examples"}  # values of the described field


def redact_episode(episode: Episode, redaction: Redaction = DEFAULT_REDACTION) -> Episode:
    """Return `episode` with a placeholder for each sensitive value. `episode` is not modified.

    Args:
        episode: The original.
        redaction: What to redact.
    """
    return Redactor(episode, redaction).redact_episode(episode)


class Redactor:
    """Redacts an episode and any text about it, with one placeholder for each value.

    Args:
        episode: The original, whose steps, policy, scenario and metadata give the known values.
        redaction: What to redact.
    """

    def __init__(self, episode: Episode, redaction: Redaction = DEFAULT_REDACTION) -> None:
        self.redaction = redaction
        self._known = KnownValues()
        self._is_enabled = redaction.level != "off"
        if not self._is_enabled:
            return
        self._finder = Finder(redaction, self._known)
        self._replacer = Traversal(
            redaction, self._replace_field, self._replace_in_text, self._replace_in_key
        )
        self._scanned_steps = episode.steps
        self._finder.scan_steps(episode.steps)
        self._finder.scan_value([episode.policy, episode.scenario, episode.metadata])

    @property
    def has_findings(self) -> bool:
        """Whether any sensitive value has been found so far."""
        return bool(self._known)

    def get_originals(self) -> dict[str, str]:
        """Return the original value of each placeholder so far."""
        return dict(self._known.originals)

    def redact_value[Value](self, value: Value, name: str = "") -> Value:
        """Return the redacted copy of `value`: a string, or JSON data in a field called `name`."""
        if not self._is_enabled:
            return value
        self._finder.scan_value(value, name)
        self._replacer.clear_cache()
        return self._replace_in_value(value, name)

    def redact_steps(self, steps: list[Step]) -> list[Step]:
        if self._is_enabled and steps is not self._scanned_steps:
            self._finder.scan_steps(steps)
            self._replacer.clear_cache()
        return list(map(self._replace_in_step, steps)) if self._known else steps

    def redact_episode(self, episode: Episode) -> Episode:
        """Return the redacted copy of `episode`. Its id, run, domain and model stay."""
        if not self._is_enabled:
            return episode
        content = msgspec.to_builtins(replace(episode, steps=[], tools=[]), enc_hook=str)
        for name, value in content.items():
            if name not in _STRUCTURAL_FIELDS:
                content[name] = self._redact_part(name, value)
        return replace(
            msgspec.convert(content, Episode),
            steps=self.redact_steps(episode.steps),
            tools=self.redact_tools(episode.tools),
        )

    def redact_tools(self, tools: list[Tool]) -> list[Tool]:
        """Return `tools` with their descriptions and schemas redacted."""
        if not self._is_enabled:
            return tools
        return [
            replace(
                tool,
                description=self.redact_value(tool.description),
                input_schema=self._redact_schema(tool.input_schema),
                output_schema=self._redact_schema(tool.output_schema),
            )
            for tool in tools
        ]

    def _redact_schema(self, schema: Any, name: str = "") -> Any:
        """Redact the strings in `schema`, which describes the field `name`. Its keys stay."""
        if isinstance(schema, dict):
            return {
                key: self.redact_value(value, name)
                if key in _SCHEMA_VALUE_KEYS and name != "properties"
                else self._redact_schema(value, key)
                for key, value in schema.items()
            }
        if isinstance(schema, list):
            return list(map(self._redact_schema, schema))
        return self.redact_value(schema) if isinstance(schema, str) else schema

    def _redact_part(self, name: str, value: Any) -> Any:
        """Redact the episode's field `name`, keeping the enumerations in its records."""
        if name == "reward" and "checks" in value:
            return value | {"checks": self._redact_part("checks", value["checks"])}
        if isinstance(value, list):
            return [
                self.redact_value(item) | {key: item[key] for key in _ENUMERATION_KEYS & set(item)}
                if isinstance(item, dict)
                else self.redact_value(item)
                for item in value
            ]
        return self.redact_value(value)

    def _replace_in_value[Value](self, value: Value, name: str = "") -> Value:
        return cast(Value, self._replacer.map_value(value, name)) if self._known else value

    def _replace_in_step(self, step: Step) -> Step:
        state = step.state and self._replace_in_text(step.state)
        if not isinstance(step, Call):
            return replace(step, text=self._replace_in_value(step.text), state=state)
        return replace(
            step,
            arguments=self._replace_in_value(step.arguments, step.tool),
            result=self._replace_in_result(step),
            state=state,
        )

    def _replace_in_result(self, call: Call) -> str | None:
        """Redact the result of `call`. One that holds no known value isn't decoded again."""
        is_clean = (call.tool, call.result) in self._finder.clean_results
        if is_clean and not self._known.find_replacements(call.result or ""):
            return call.result
        return self._replace_in_value(call.result, get_result_key(call))

    def _replace_field(self, kind: str, value: str) -> str:
        if kind == Kind.NAME:
            return _apply_replacements(value, self._list_replacements(value, 0, len(value), kind))
        return self._known.get_placeholder(kind, value)

    def _replace_in_key(self, key: str) -> str:
        """Redact `key`, unless it is one word such as "price", which may also be a surname."""
        return key if key.isalpha() and key.islower() else self._replace_in_text(key)

    def _replace_in_text(self, text: str) -> str:
        replacements = self._known.find_replacements(text)
        for start, end, kind in self._finder.spans.get(text, ()):
            replacements += self._list_replacements(text, start, end, kind)
        return _apply_replacements(text, replacements) if replacements else text

    def _list_replacements(self, text: str, start: int, end: int, kind: str) -> list[Replacement]:
        """Return the replacements of the value at `start`: one, or one for each word of a name."""
        value, get_placeholder = text[start:end], self._known.get_placeholder
        if kind == Kind.NAME:
            return [
                Replacement(
                    start + word.start(), start + word.end(), get_placeholder(kind, word[0])
                )
                for word in find_name_words(value)
            ]
        if kind == Kind.PLACEHOLDER:
            return [Replacement(start, end, value)]
        if self._finder.is_record_id(kind, value):
            return []
        return [Replacement(start, end, get_placeholder(kind, value))]


def _apply_replacements(text: str, replacements: list[Replacement]) -> str:
    """Return `text` with `replacements` applied. One that lies inside another is dropped."""
    parts: list[str] = []
    offset = 0
    for start, end, placeholder in sorted(replacements, key=lambda item: (item.start, -item.end)):
        if end > offset:
            parts += (text[offset:start], placeholder)
            offset = end
    return "".join([*parts, text[offset:]])
