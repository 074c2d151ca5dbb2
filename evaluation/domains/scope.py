"""Evaluate a pack's expressions at one step, computing each variable lazily and only once."""

from collections.abc import Callable, Mapping
from functools import cached_property
from time import thread_time
from typing import Any

import msgspec

from evaluation.domains.expressions import (
    Interpreter,
    Tables,
    Value,
    compile_expression,
    parse_field_path,
    split_template,
)
from evaluation.errors import InputError

MAX_SECONDS = 1.0  # of CPU time, for all the expressions of one step
MAX_VALUE_BYTES = 4_000_000


class TooCostlyError(InputError):
    """The pack's expressions exceeded the time or size limit, so its rules have no result."""


class EvaluationBudget:
    """Limits the CPU time and the value size of one step's expressions."""

    def __init__(self) -> None:
        compile_expression("true")  # imports the library, which must not count against the deadline
        self._deadline = thread_time() + MAX_SECONDS
        self._is_exceeded = False

    def is_exceeded(self, value: Any) -> bool:
        size = len(msgspec.json.encode(value, enc_hook=str))
        self._is_exceeded |= size > MAX_VALUE_BYTES or thread_time() > self._deadline
        return self._is_exceeded

    def enforce_limits(self, value: Any) -> None:
        if self.is_exceeded(value):
            raise TooCostlyError(
                f"The pack's expressions took over {MAX_SECONDS:g} s at one step, "
                f"or built a value of over {MAX_VALUE_BYTES // 10**6} MB."
            )


class Scope:
    def __init__(
        self,
        variables: Mapping[str, Any],  # a callable is evaluated lazily
        let: Mapping[str, str] = {},
        tables: Tables | None = None,
        functions: Mapping[str, Callable[..., Any]] = {},
        budget: EvaluationBudget | None = None,
    ) -> None:
        self._variables, self._let, self._functions = variables, let, functions
        self._tables = tables
        self._table_names = tables.names if tables else frozenset()
        self._budget = budget or EvaluationBudget()
        self._values: dict[str, Value] = {}

    @cached_property
    def _interpreter(self) -> Interpreter:
        return Interpreter(self._tables, self._functions, self._budget.is_exceeded)

    def evaluate(self, source: str) -> Value:
        path = parse_field_path(source)
        if path and not (path[0] in self._table_names and len(path) > 1):
            return self._resolve_path(path)
        return self._execute_expression(source)

    def render_template(self, template: str) -> Value:
        """Return `template` with its {expressions} evaluated, and "?" for any that is unknown."""
        parts, missing = list(split_template(template)), None
        for index in range(1, len(parts), 2):
            result = self.evaluate(parts[index])
            parts[index] = "?" if result.missing else _format_value(result.value)
            missing = missing or result.missing
        return Value("".join(parts), missing)

    def _resolve_path(self, path: tuple[str, ...]) -> Value:
        value, missing, lookups, fields = self._get_variable(path[0])
        for name in () if missing else path[1:]:
            if not isinstance(value, dict) or name not in value:
                return Value(None, f"there is no field '{name}'", lookups, fields)
            value = value[name]
        return Value(value, missing, lookups, fields.union(path[1:]))

    def _get_variable(self, name: str) -> Value:
        if name not in self._values:
            self._values[name] = self._compute_variable(name)
        return self._values[name]

    def _compute_variable(self, name: str) -> Value:
        if name in self._variables:
            value = self._variables[name]
            value = value() if callable(value) else value
            return value if isinstance(value, Value) else Value(value)
        if name in self._let:
            return self.evaluate(self._let[name])
        if self._tables and name in self._table_names:
            table = self._tables.get_table(name)
            return Value(table, lookups=frozenset((name, key) for key in table))
        return Value(missing=f"`{name}` is not known here")

    def _execute_expression(self, source: str) -> Value:
        expression = compile_expression(source, self._table_names)
        inputs = {name: self._get_variable(name) for name in expression.variables}
        result = self._interpreter.execute(expression, inputs)
        self._budget.enforce_limits(result.value)
        return result


def _format_value(value: Any) -> str:
    if isinstance(value, list):
        return ", ".join(map(_format_value, value)) or "none"
    if isinstance(value, bool):
        return "yes" if value else "no"
    if isinstance(value, float):
        is_in_cents = abs(value - round(value, 2)) < 1e-9
        return f"{value:,.2f}".removesuffix(".00") if is_in_cents else f"{round(value, 6):,}"
    return str(value)[:200]
