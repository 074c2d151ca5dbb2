"""Load packs from YAML text."""

import re
from collections.abc import Collection, Iterator, Mapping
from functools import cache
from importlib.resources import files
from time import thread_time
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from evaluation.domains.examples import Example, check_example
from evaluation.domains.pack import Domain
from evaluation.domains.scope import TooCostlyError
from evaluation.domains.source import PackError, PackSource, Path, Problem
from evaluation.domains.validation import validate_pack

__all__ = ["builtin_packs", "pack_problems", "parse_pack"]

GENERIC = "generic"
MAX_CHECK_SECONDS = 5


class _LoadOptions(msgspec.Struct):
    """Keys that loading consumes, which are not part of a Domain."""

    drop: list[str] = []
    examples: list[Example] = []


class _LoadedPack(NamedTuple):
    declared: Domain
    resolved: Domain
    examples: list[Example]


def parse_pack(text: str, known: Mapping[str, Domain] | None = None) -> Domain:
    """Parse and validate a pack, or raise PackError.

    `extends` may name a pack in `known`, a built-in pack, or the generic rules.
    """
    source = PackSource(text)
    declared, resolved, examples = _load_pack(source, known or {})
    errors = list(validate_pack(declared, resolved)) or list(_check_examples(examples, resolved))
    if errors:
        raise PackError(
            sorted({Problem(source.get_line_number(path), message) for path, message in errors})
        )
    return resolved


def pack_problems(text: str, known: Mapping[str, Domain] | None = None) -> list[Problem]:
    """Return the errors that `parse_pack` would raise for `text`, by line; empty if valid."""
    try:
        parse_pack(text, known)
    except PackError as error:
        return error.problems
    return []


@cache
def read_builtin_sources() -> dict[str, str]:
    paths = sorted((files("evaluation.domains") / "packs").iterdir(), key=lambda path: path.name)
    return {path.name.removesuffix(".yaml"): path.read_text(encoding="utf-8") for path in paths}


@cache
def builtin_packs() -> dict[str, Domain]:
    return {name: _load_builtin(name) for name in read_builtin_sources()}


def read_generic_source() -> str:
    """Return the YAML of the generic rules.

    They name no tool, so they are only a base for other packs and never a run's pack.
    """
    return (files("evaluation.domains") / "generic.yaml").read_text(encoding="utf-8")


@cache
def _load_builtin(name: str) -> Domain:
    # Skips validation, which the test suite does, to avoid compiling the rules at startup.
    text = read_generic_source() if name == GENERIC else read_builtin_sources()[name]
    return _load_pack(PackSource(text), {}).resolved


def _load_pack(source: PackSource, known: Mapping[str, Domain]) -> _LoadedPack:
    options = _convert_data(source, source.data, _LoadOptions)
    data = {
        key: value
        for key, value in source.data.items()
        if key not in _LoadOptions.__struct_fields__
    }
    declared = _convert_data(
        source, {"writing_tools": []} | data if data.get("extends") else data, Domain
    )
    parent = _resolve_parent(source, declared, known)
    inherited = {rule.id for rule in parent.rules} if parent else set()
    for index, rule in enumerate(options.drop):
        if rule not in inherited:
            raise _build_error(source, ("drop", index), f"No rule `{rule}` is inherited.")
    return _LoadedPack(
        declared,
        _merge_parent(parent, declared, data, options.drop) if parent else declared,
        options.examples,
    )


def _resolve_parent(
    source: PackSource, declared: Domain, known: Mapping[str, Domain]
) -> Domain | None:
    if declared.extends is None:
        return None
    if declared.extends == declared.name:
        raise _build_error(source, ("extends",), "A pack can't extend itself. Give it a new name.")
    if declared.extends in known:
        return known[declared.extends]
    names = {GENERIC, *read_builtin_sources(), *known}
    if declared.extends not in names:
        message = f"There is no pack `{declared.extends}`. There are: {', '.join(sorted(names))}."
        raise _build_error(source, ("extends",), message)
    return _load_builtin(declared.extends)


def _check_examples(examples: list[Example], domain: Domain) -> Iterator[tuple[Path, str]]:
    deadline = thread_time() + MAX_CHECK_SECONDS
    for index, example in enumerate(examples):
        try:
            for path, message in check_example(example, domain):
                yield ("examples", index, *path), message
        except TooCostlyError as error:
            yield ("examples", index), str(error)
            return
        if thread_time() > deadline:
            yield ("examples", index), f"The examples took over {MAX_CHECK_SECONDS} s."
            return


def _convert_data[T](source: PackSource, data: dict[str, Any], target_type: type[T]) -> T:
    try:
        return msgspec.convert(data, target_type)
    except msgspec.ValidationError as error:
        cause, _, location = str(error).partition(" - at ")
        segments = re.findall(r"\.(\w+)|\[(\d+)\]", location.partition("[...]")[0])
        path: Path = tuple(name or int(index) for name, index in segments)
        if unknown := re.search(r"unknown field `(.*)`", cause):
            path, cause = (*path, unknown[1]), f"There is no key `{unknown[1]}` here"
        elif path and isinstance(path[-1], str):
            cause = f"`{path[-1]}`: {cause}"
        cause = cause.replace("Object missing required field", "Missing the key")
        raise _build_error(source, path, f"{cause}.") from error


def _build_error(source: PackSource, path: Path, message: str) -> PackError:
    return PackError([Problem(source.get_line_number(path), message)])


def _merge_parent(
    parent: Domain, declared: Domain, declared_keys: Collection[str], drop: Collection[str]
) -> Domain:
    """Return `declared` merged over `parent`. Aliases are never inherited.

    `declared_keys` are the keys that the pack's text sets.
    """
    settings = {"failure_pattern", "clock", "states"}.difference(declared_keys)
    rules = {rule.id: rule for rule in parent.rules if rule.id not in drop}
    relabelled = {fact.label for fact in declared.facts}
    comparison = replace(
        declared.comparison,
        tools=parent.comparison.tools | declared.comparison.tools,
        deterministic=parent.comparison.deterministic or declared.comparison.deterministic,
    )
    return replace(
        declared,
        **{name: getattr(parent, name) for name in settings},
        writing_tools=_merge_tools(
            parent.writing_tools, declared.writing_tools, declared.reading_tools
        ),
        reading_tools=_merge_tools(
            parent.reading_tools, declared.reading_tools, declared.writing_tools
        ),
        comparison=comparison,
        results={
            tool: parent.results.get(tool, {}) | declared.results.get(tool, {})
            for tool in parent.results | declared.results
        },
        ledger=parent.ledger + declared.ledger,
        let=parent.let | declared.let,
        # Declared rules come first: for the same violation, their message is more specific.
        rules=declared.rules
        + [r for r in rules.values() if r.id not in {o.id for o in declared.rules}],
        facts=[fact for fact in parent.facts if fact.label not in relabelled] + declared.facts,
    )


def _merge_tools(inherited: list[str], declared: list[str], moved: list[str]) -> list[str]:
    return list(dict.fromkeys([tool for tool in inherited if tool not in moved] + declared))
