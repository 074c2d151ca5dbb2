"""Static validation of a pack."""

from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from evaluation.domains import history, ledger
from evaluation.domains.expressions import compile_expression, split_template
from evaluation.domains.functions import (
    CEL_FUNCTIONS,
    FUNCTIONS,
    HISTORY_FUNCTIONS,
    HOST_FUNCTIONS,
)
from evaluation.domains.pack import Domain
from evaluation.domains.patterns import compile_pattern
from evaluation.domains.sections import DisplayFact, Rule
from evaluation.domains.source import Path
from evaluation.errors import InputError

MAX_SECTION_ENTRIES = 300  # of each: rules, names, ledger entries and facts
MAX_LET_DEPTH = 20

PackErrors = Iterator[tuple[Path, str]]

_BUILTIN_VARIABLES = frozenset[str]().union(*history.VARIABLES.values())
_FUNCTIONS = frozenset({*FUNCTIONS, *CEL_FUNCTIONS, *HOST_FUNCTIONS})


def validate_pack(declared: Domain, resolved: Domain) -> PackErrors:
    """Yield (path, message) for each error in a pack.

    Paths refer to `declared`, the pack as written. `resolved` includes what it inherits.
    """
    for section in ("rules", "let", "ledger", "facts"):
        if len(getattr(resolved, section)) > MAX_SECTION_ENTRIES:
            yield (section,), f"`{section}` may have {MAX_SECTION_ENTRIES} entries."
            return
    checker = _NameChecker(resolved)
    yield from _validate_pattern(("failure_pattern",), declared.failure_pattern or "")
    yield from _validate_pattern(("clock",), declared.clock or "")
    for index, tool in enumerate(declared.reading_tools):
        if tool in declared.writing_tools:
            yield ("reading_tools", index), f"`{tool}` is listed as a writing tool too."
    yield from _validate_tools(("results",), declared.results, resolved)
    yield from _validate_ledger(declared, checker)
    for name, source in declared.let.items():
        if name in _BUILTIN_VARIABLES or name in checker.tables:
            yield ("let", name), f"The name `{name}` is taken."
        yield from checker.check_expression(("let", name), source, _BUILTIN_VARIABLES)
    yield from _validate_rules(declared, checker)
    for index, fact in enumerate(declared.facts):
        yield from _validate_rule_or_fact(("facts", index), fact, checker)
    yield from _validate_state_machine(declared, resolved)
    yield from _validate_comparison(declared, resolved)


class _NameChecker:
    def __init__(self, domain: Domain) -> None:
        self.domain = domain
        self.tables = frozenset(entry.into for entry in domain.ledger)
        self._dependencies: dict[str, tuple[set[str], int]] = {}

    def check_expression(
        self, path: Path, source: str, available: frozenset[str], is_isolated: bool = False
    ) -> PackErrors:
        """Yield the errors in `source`. If `is_isolated`, it can't use `let`, tables or history."""
        declared = set() if is_isolated else {*self.domain.let, *self.tables}
        functions = _FUNCTIONS - HISTORY_FUNCTIONS if is_isolated else _FUNCTIONS
        try:
            expression = compile_expression(source, frozenset() if is_isolated else self.tables)
            for pattern in expression.patterns:
                compile_pattern(pattern)
            for name in sorted(set(expression.variables) - declared - available):
                yield path, _describe_unknown("name", name, declared | available)
            for name in sorted(set(expression.functions) - functions):
                yield path, _describe_unknown("function", name, functions)
            for name in sorted(expression.loop_variables & (declared | available)):
                yield path, f"The name `{name}` is taken, so a loop can't use it."
            for name in () if is_isolated else expression.variables:
                for dependency in sorted(
                    self._resolve_dependencies(name, ())[0] - available - {name}
                ):
                    yield path, f"`{name}` uses `{dependency}`, which is not known at this moment."
        except InputError as error:
            yield path, str(error)

    def _resolve_dependencies(self, name: str, stack: tuple[str, ...]) -> tuple[set[str], int]:
        """Return the built-in variables that `name` depends on, and the dependency depth."""
        if name not in self.domain.let:
            return {name} & _BUILTIN_VARIABLES, 0
        if name in stack:
            raise InputError(f"`{name}` depends on itself: {' → '.join([*stack, name])}.")
        if name not in self._dependencies and len(stack) <= MAX_LET_DEPTH:
            parts = [
                self._resolve_dependencies(used, (*stack, name))
                for used in self._get_used_variables(name)
            ]
            depth = 1 + max((depth for _, depth in parts), default=0)
            self._dependencies[name] = (
                set[str]().union(*(dependencies for dependencies, _ in parts)),
                depth,
            )
        if name not in self._dependencies or self._dependencies[name][1] > MAX_LET_DEPTH:
            raise InputError(f"Names may build on each other {MAX_LET_DEPTH} deep.")
        return self._dependencies[name]

    def _get_used_variables(self, name: str) -> tuple[str, ...]:
        try:
            return compile_expression(self.domain.let[name], self.tables).variables
        except InputError:
            return ()  # reported on its own line


def _validate_ledger(declared: Domain, checker: _NameChecker) -> PackErrors:
    for index, entry in enumerate(declared.ledger):
        path = ("ledger", index)
        if entry.into in _BUILTIN_VARIABLES or entry.into in checker.domain.let:
            yield (*path, "into"), f"The name `{entry.into}` is taken."
        yield from _validate_tools((*path, "from"), entry.tools, checker.domain)
        sources = [("key", part) for part in entry.get_key_parts()]
        for key, source in [*sources, ("value", entry.value), ("each", entry.each or "it")]:
            yield from checker.check_expression(
                (*path, key), source, ledger.VARIABLES, is_isolated=True
            )


def _validate_rules(declared: Domain, checker: _NameChecker) -> PackErrors:
    for index, rule in enumerate(declared.rules):
        path = ("rules", index)
        if any(rule.id == earlier.id for earlier in declared.rules[:index]):
            yield (*path, "id"), f"There is another rule `{rule.id}`."
        if rule.tools and rule.at in ("message", "end"):
            yield (*path, "tools"), f"A rule with `at: {rule.at}` has no tools."
        yield from checker.check_expression(
            (*path, "require"), rule.require, history.VARIABLES[rule.at]
        )
        yield from _validate_rule_or_fact(path, rule, checker)


def _validate_rule_or_fact(
    path: Path, part: Rule | DisplayFact, checker: _NameChecker
) -> PackErrors:
    available = history.VARIABLES[part.at if isinstance(part, Rule) else "before"]
    key, template = ("message", part.message) if isinstance(part, Rule) else ("text", part.text)
    yield from _validate_tools((*path, "tools"), part.tools, checker.domain)
    if part.when is not None:
        yield from checker.check_expression((*path, "when"), part.when, available)
    for source in split_template(template)[1::2]:
        yield from checker.check_expression((*path, key), source, available)


def _validate_state_machine(declared: Domain, resolved: Domain) -> PackErrors:
    if not (machine := declared.states):
        return
    if machine.initial not in machine.transitions:
        yield ("states", "initial"), f"No transition starts from `{machine.initial}`."
    references: list[tuple[Path, str]] = [
        (("final", i), state) for i, state in enumerate(machine.final)
    ]
    for key, targets in (("tools", machine.tools), ("failures", machine.failures)):
        yield from _validate_tools(("states", key), targets, resolved)
        references += [((key, tool), state) for tool, state in targets.items()]
    for path, state in references:
        if state not in machine.get_state_names():
            yield ("states", *path), _describe_unknown("state", state, machine.get_state_names())


def _validate_comparison(declared: Domain, resolved: Domain) -> PackErrors:
    for name, comparison in declared.comparison.tools.items():
        path: Path = ("comparison", "tools", name)
        references = [(path, name)]
        for key in ("replaces", "ordered_with"):
            references += [
                ((*path, key, i), tool) for i, tool in enumerate(getattr(comparison, key))
            ]
        for tool_path, tool in references:
            if not resolved.is_writing_tool(tool):
                yield tool_path, _describe_unknown("writing tool", tool, resolved.writing_tools)


def _validate_tools(path: Path, tools: Iterable[str], domain: Domain) -> PackErrors:
    for index, tool in enumerate(tools):
        if domain.reading_tools and not domain.is_known_tool(tool):
            known = domain.writing_tools + domain.reading_tools
            yield (
                (*path, tool if isinstance(tools, dict) else index),
                _describe_unknown("tool", tool, known),
            )


def _validate_pattern(path: Path, pattern: str) -> PackErrors:
    try:
        compile_pattern(pattern)
    except InputError as error:
        yield path, str(error)


def _describe_unknown(kind: str, name: str, known: Iterable[str]) -> str:
    close = get_close_matches(name, sorted(k for k in known if not k.startswith("_")), n=1)
    return f"There is no {kind} `{name}` here." + (f" Did you mean `{close[0]}`?" if close else "")
