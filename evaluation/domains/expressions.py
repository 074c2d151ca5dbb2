"""The adapter to the CEL library: compiles and executes the expressions of a pack.

No other module imports the library, or knows that source is rewritten (`rewriting`) and that large
integers are encoded (`large_integers`).
"""

import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import lru_cache, partial
from itertools import accumulate
from typing import Any, NamedTuple, NoReturn, Protocol

lazy import cel

from evaluation.domains.functions import CEL_TYPES, FUNCTIONS, format_key
from evaluation.domains.large_integers import LargeIntegerCodec
from evaluation.domains.rewriting import (
    LOOP_MACROS,
    OPERATOR_FUNCTIONS,
    STRING_PLACEHOLDER,
    rewrite_code,
)
from evaluation.errors import InputError

MAX_LENGTH = 2000
MAX_DEPTH = 12
MAX_ADDITIONS = 30  # `+` joins lists and strings, so it is how a value grows

_STRING = re.compile(
    r"""[rR](?:"{3}.*?"{3}|'{3}.*?'{3}|"[^"\n]*"|'[^'\n]*')"""
    r"""|"{3}(?:\\.|[^\\])*?"{3}|'{3}(?:\\.|[^\\])*?'{3}"""
    r"""|"(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*'|(//[^\n]*)""",
    re.DOTALL,
)
_MACRO = rf"\.\s*(?:{'|'.join(LOOP_MACROS)})\s*\("
_LOOP = re.compile(_MACRO + r"\s*(\w+)\s*,")
_PATH = re.compile(r"(?!(?:true|false|null)\b)[A-Za-z]\w*(?:\.[A-Za-z_]\w*)*")
_PLACEHOLDER = re.compile(r"\{([^{}]+)\}")
_INTERNAL_FUNCTIONS = frozenset({*OPERATOR_FUNCTIONS, "_record", "_has_record", "_spent"})
_SYMBOL_FUNCTIONS = ("_calculate", "_compare", "_negate")  # their errors name the operator

type Program = cel.Program  # a dataclass reads its annotations, which would load CEL
Lookup = tuple[str, str]  # a table and a key


class Tables(Protocol):
    names: frozenset[str]

    def get_table(self, name: str) -> dict[str, Any]: ...


class Value(NamedTuple):
    value: Any = None
    missing: str | None = None  # why there is no value
    lookups: frozenset[Lookup] = frozenset()
    fields: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Expression:
    program: Program
    variables: tuple[str, ...]  # free ones: not those that a loop binds
    loop_variables: frozenset[str]
    functions: tuple[str, ...]
    internal_functions: tuple[str, ...]  # those that the rewriting added
    fields: frozenset[str]  # every name that follows a dot
    patterns: tuple[str, ...]  # the values of string literals that are regular expressions


@lru_cache(maxsize=4096)
def parse_field_path(source: str) -> tuple[str, ...] | None:
    """Split a path such as `it.order_id`, or return None for any other expression.

    Resolving a path in Python avoids converting the record for CEL.
    """
    return tuple(source.split(".")) if _PATH.fullmatch(source) else None


@lru_cache(maxsize=4096)
def split_template(template: str) -> list[str]:
    """Split `template` into text (even indexes) and expressions (odd indexes)."""
    return _PLACEHOLDER.split(template)


@lru_cache(maxsize=4096)
def compile_expression(source: str, tables: frozenset[str] = frozenset()) -> Expression:
    if len(source) > MAX_LENGTH:
        raise InputError(f"An expression may have {MAX_LENGTH} characters. Split it with `let`.")
    strings = [match[0] for match in _STRING.finditer(source) if not match[1]]
    code = _STRING.sub(lambda match: " " if match[1] else STRING_PLACEHOLDER, source)
    _check_limits(source, code)
    try:
        pieces = rewrite_code(code, tables).split(STRING_PLACEHOLDER)
        program = cel.compile("".join(map(str.__add__, pieces, [*strings, ""], strict=True)))
    except ValueError as error:
        raise InputError(_describe_syntax_error(source)) from error
    loop_variables = frozenset(_LOOP.findall(code))
    patterns = re.finditer(r"\b(?:matches|capture)\s*\((?:[\w. ]+,)?\s*\0\s*\)", code)
    literals = (strings[code.count("\0", 0, match.end()) - 1] for match in patterns)
    variables = (name for name in program.variables() if name[0] != "_")
    functions = [name for name in program.functions() if name.isidentifier()]
    return Expression(
        program,
        tuple(name for name in variables if name not in loop_variables and name not in CEL_TYPES),
        loop_variables,
        tuple(name for name in functions if name not in _INTERNAL_FUNCTIONS),
        tuple(name for name in functions if name in _INTERNAL_FUNCTIONS),
        frozenset(re.findall(r"\.\s*(\w+)", code)),
        tuple(str(cel.evaluate(literal)) for literal in literals),
    )


def _check_limits(source: str, code: str) -> None:
    depths = accumulate((char in "([{") - (char in ")]}") for char in code)
    if max(depths, default=0) > MAX_DEPTH:
        raise InputError(f"Brackets may nest {MAX_DEPTH} deep. Split the expression with `let`.")
    if code.count("+") > MAX_ADDITIONS or len(re.findall(r"[-*/%?.!<>=\[]", code)) > 200:
        raise InputError("The expression has too many operators. Split it with `let`.")
    if "\0" in source or re.search(r"(?<![\w.])_", code):
        raise InputError("Names that start with an underscore are reserved.")
    if len(re.findall(_MACRO, code)) != len(_LOOP.findall(code)):
        raise InputError("A loop starts with a plain name, as in `items.all(item, ...)`.")


def _describe_syntax_error(source: str) -> str:
    try:
        cel.compile(source)
    except ValueError as error:
        if match := re.search(r"<input>:\d+:(\d+): (?:Syntax error: )?(.*)", str(error)):
            cause = match[2].partition(" expecting {")[0]
            return f"CEL syntax error at character {match[1]}: {cause}."
        return "CEL syntax error."
    return "The expression is too deeply nested, or has unsupported syntax. Split it with `let`."


class Interpreter:
    """Executes expressions in one CEL context, so each variable is converted only once."""

    def __init__(
        self,
        tables: Tables | None,
        functions: Mapping[str, Callable[..., Any]],
        is_over_budget: Callable[[Any], bool],  # called with the item of every loop iteration
    ) -> None:
        self._host = host = _HostCallbacks(tables)
        self._unregistered_functions: dict[str, Callable[..., Any]] = {
            **FUNCTIONS,
            **OPERATOR_FUNCTIONS,
            **functions,
            "_record": host.get_record,
            "_has_record": host.has_record,
            "unknown": _raise_unknown,
        }
        self._variable_names: set[str] = set()
        self._context = cel.Context()
        self._context.add_function("_spent", is_over_budget)

    def execute(self, expression: Expression, inputs: Mapping[str, Value]) -> Value:
        """Return the value of `expression`, given one of `inputs` for each of its variables."""
        inputs = {name: self._add_variable(name, value) for name, value in inputs.items()}
        host, value, missing = self._host, None, None
        for name in expression.functions + expression.internal_functions:
            if function := self._unregistered_functions.pop(name, None):
                self._context.add_function(name, partial(host.call_function, name, function))
        host.lookups, host.missing = set(), None
        try:
            value = host.codec.decode(expression.program.execute(self._context))
        except Exception as error:  # the library raises a different type for each cause
            missing = _explain_error(error, inputs, host.missing)
        lookups, fields = frozenset(host.lookups), expression.fields
        for variable in inputs.values():
            lookups, fields = lookups | variable.lookups, fields | variable.fields
        return Value(value, missing, lookups, fields)

    def _add_variable(self, name: str, variable: Value) -> Value:
        """Return `variable`, or a missing value if the library can't convert it."""
        if name not in self._variable_names and not variable.missing:
            try:
                self._context.add_variable(name, self._host.codec.encode(variable.value))
            except ValueError, TypeError, OverflowError:
                return Value(missing=f"`{name}` holds what CEL can't read")
            self._variable_names.add(name)
        return variable


class _HostCallbacks:
    """CEL's callbacks. Not part of Interpreter, since a cycle through a Context is never freed."""

    def __init__(self, tables: Tables | None) -> None:
        self.tables = tables
        self.codec = LargeIntegerCodec()
        self.lookups: set[Lookup] = set()
        self.missing: str | None = None

    def has_record(self, table: str, key: Any) -> bool:
        is_present = self.tables is not None and format_key(key) in self.tables.get_table(table)
        if not is_present:  # the rule's result then rests on a missing fact
            self.lookups.add((table, format_key(key)))
        return is_present

    def get_record(self, table: str, key: Any) -> Any:
        self.lookups.add((table, key := format_key(key)))
        records = self.tables.get_table(table) if self.tables else {}
        if key not in records:
            _raise_unknown(f"no tool result so far gives {table}[{key}]")
        return records[key]

    def call_function(self, name: str, function: Callable[..., Any], *arguments: Any) -> list[Any]:
        """Return `[result]`, or `[]` after recording the error in `missing`."""
        try:
            return [self.codec.encode(function(*self.codec.decode(arguments)))]
        except _UnknownError as error:
            self.missing = str(error)
        except Exception as error:
            prefix = "" if name in _SYMBOL_FUNCTIONS else f"{name.lstrip('_')}() failed: "
            self.missing = f"{prefix}{error}"[:200]
        return []


class _UnknownError(Exception):
    pass


def _raise_unknown(reason: str) -> NoReturn:
    raise _UnknownError(reason)


def _explain_error(error: Exception, inputs: Mapping[str, Value], host_error: str | None) -> str:
    if isinstance(error, KeyError):
        return f"there is no field {error}"
    text = str(error)
    for name, variable in inputs.items():
        if variable.missing and f"'{name}'" in text:
            return variable.missing
    if host_error and isinstance(error, IndexError):
        return host_error
    if isinstance(error, TypeError):
        return "the values' types don't go together, as with a string and a number"
    return text.partition(". ")[0][:200]
