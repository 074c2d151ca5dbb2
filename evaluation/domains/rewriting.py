"""Rewrite CEL source so that loops, table lookups and operations on numbers call the host.

The library exposes no syntax tree, so this parses just enough to find each operator's operands.
A host function returns `[value]` or `[]`, since the library prints whatever one raises.
"""

import re
from collections import deque
from collections.abc import Callable, Collection
from typing import Any, NamedTuple

from evaluation.domains import arithmetic
from evaluation.domains.functions import FUNCTIONS, HOST_FUNCTIONS, format_key
from evaluation.domains.patterns import matches_pattern

STRING_PLACEHOLDER = "\0"
LOOP_MACROS = ("all", "exists", "exists_one", "existsOne", "map", "filter")

_TOKEN = re.compile(
    r"[bB]?\0|0[xX][\da-fA-F]+[uU]?|(?:\d*\.\d+|\d+)(?:[eE][-+]?\d+)?[uU]?|\w+|[<>=!]=|&&|\|\||\S"
)
_PATH = re.compile(r"[\w.]+")  # or a number
_PUNCTUATION = ("||", "&&", "?", ":")  # of lower precedence than any operator that is rewritten
_ORDERINGS = ("<", "<=", ">", ">=")
_NON_NUMERIC_FUNCTIONS = ("time", "timestamp", "duration", "string", "lower")
# CEL's own `matches` compiles its pattern again at every call.
_REPLACED_FUNCTIONS = {"matches": "_matches", "int": "_int"}
# A JSON object's keys are text, so the number 7 finds the key "7"; and 7.0 is the index 7. The
# container stays inside CEL, since converting it for the host takes 20 times as long.
_INDEX = (
    "{container}[type({key}) == type('') ? {key} : type({container}) == type({{}})"
    " && _key_text({key})[0] in {container} ? _key_text({key})[0] : _key_number({key})[0]]"
)
_MEMBERSHIP = (
    "(type({key}) != type('') && type({container}) == type({{}})"
    " ? _key_text({key})[0] in {container} || _key_number({key})[0] in {container}"
    " : {key} in {container})"
)


def _convert_key(key: Any) -> Any:
    """Return `key` as an int if it is whole and CEL can index by it, else as text."""
    key = arithmetic.convert_whole_float(key)
    return key if isinstance(key, int) and abs(key) < 2**63 else str(key)


# Only rewritten code calls these.
OPERATOR_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "_calculate": arithmetic.apply_operators,
    "_compare": arithmetic.compare_values,
    "_format_integer": lambda value: str(value) if type(value) is int else value,
    "_int": arithmetic.convert_to_int,
    "_key_number": _convert_key,
    "_key_text": format_key,
    "_matches": matches_pattern,
    "_negate": arithmetic.negate_value,
}


class _Operand(NamedTuple):
    code: str
    is_non_numeric: bool = False  # a string, list or time, going by its syntax
    is_small: bool = False  # a size or a 64-bit literal, which CEL compares exactly


def rewrite_code(code: str, tables: Collection[str]) -> str:
    """Return the rewritten `code`, whose strings are placeholders. They keep their order.

    Raises ValueError for a syntax error.
    """
    return _Parser(code, tables).parse_expression(closer="").code


class _Parser:
    def __init__(self, code: str, tables: Collection[str]) -> None:
        self._tokens = deque(_TOKEN.findall(code))
        self._tables = tables

    def _parse_sequence(self, closer: str) -> list[str]:
        """Parse comma-separated expressions, up to and including `closer`."""
        items = []
        while self._peek_token() != closer:
            items.append(self._parse_expression().code)
            if not self._accept_token(","):
                break
        self._expect_token(closer)
        return items

    def parse_expression(self, closer: str) -> _Operand:
        """Parse one expression, and `closer`."""
        operand = self._parse_expression()
        self._expect_token(closer)
        return operand

    def _parse_expression(self) -> _Operand:
        operand = self._parse_relation()
        while symbol := self._accept_token(*_PUNCTUATION):
            operand = _Operand(f"{operand.code} {symbol} {self._parse_relation().code}")
        return operand

    def _parse_relation(self) -> _Operand:
        left = self._parse_sum()
        while symbol := self._accept_token(*_ORDERINGS, "==", "!=", "in"):
            right = self._parse_sum()
            is_native = left.is_non_numeric or right.is_non_numeric
            if symbol == "in" and right.code in self._tables:
                left = _Operand(_call_host("_has_record", f"'{right.code}'", left.code))
            elif symbol == "in" and not is_native:
                left = _Operand(_bind_variables(_MEMBERSHIP, key=left.code, container=right.code))
            elif symbol in _ORDERINGS and not (is_native or (left.is_small and right.is_small)):
                left = _Operand(_call_host("_compare", f"'{symbol}'", left.code, right.code))
            else:
                left = _Operand(f"{left.code} {symbol} {right.code}")
        return left

    def _parse_sum(self) -> _Operand:
        return self._parse_chain("+-", lambda: self._parse_chain("*/%", self._parse_unary))

    def _parse_chain(self, allowed_symbols: str, parse_operand: Callable[[], _Operand]) -> _Operand:
        operands, symbols = [parse_operand()], ""
        while symbol := self._accept_token(*allowed_symbols):
            symbols += symbol
            operands.append(parse_operand())
        if not symbols:
            return operands[0]
        first, *rest = (operand.code for operand in operands)
        if any(operand.is_non_numeric for operand in operands):
            tail = "".join(f" {symbol} {code}" for symbol, code in zip(symbols, rest, strict=True))
            return _Operand(first + tail, is_non_numeric=True)
        return _Operand(_call_host("_calculate", f"'{symbols}'", first, *rest))

    def _parse_unary(self) -> _Operand:
        if self._accept_token("!"):
            return _Operand(f"!{self._parse_unary().code}")
        if self._accept_token("-"):
            return _Operand(_call_host("_negate", self._parse_unary().code))
        operand = self._parse_primary()
        while symbol := self._accept_token(".", "["):
            if symbol == "[":
                operand = _Operand(self._rewrite_index(operand.code, self.parse_expression("]")))
            else:
                operand = _Operand(f"{operand.code}.{self._parse_name(self._pop_token()).code}")
        return operand

    def _parse_primary(self) -> _Operand:
        token = self._pop_token()
        if token == "(":
            inner = self.parse_expression(")")
            return inner._replace(code=f"({inner.code})")
        if closer := {"[": "]", "{": "}"}.get(token):
            return _Operand(token + ", ".join(self._parse_sequence(closer)) + closer, token == "[")
        if token.isdecimal() and int(token) >= 2**63:
            return _Operand(_call_host("_int", f"'{token}'"))
        if token.endswith(STRING_PLACEHOLDER) or token.lstrip(".")[:1].isdecimal():
            return _Operand(token, token.endswith(STRING_PLACEHOLDER), is_small=True)
        return self._parse_name(token)

    def _parse_name(self, name: str) -> _Operand:
        """Parse a variable, a field or a call."""
        if not name.isidentifier():
            raise ValueError(f"Expected a name, got {name!r}.")
        if not self._accept_token("("):
            return _Operand(name)
        arguments = self._parse_sequence(")")
        name = _REPLACED_FUNCTIONS.get(name, name)
        if name in LOOP_MACROS and len(arguments) > 1:
            arguments[1] = f"_spent({arguments[0]}) ? null : {arguments[1]}"
        elif name in ("string", "double"):
            arguments = [_call_host("_format_integer", argument) for argument in arguments]
        is_host_function = name in FUNCTIONS or name in HOST_FUNCTIONS or name in OPERATOR_FUNCTIONS
        suffix = "[0]" if is_host_function else ""
        return _Operand(
            f"{name}({', '.join(arguments)}){suffix}",
            name in _NON_NUMERIC_FUNCTIONS,
            name == "size",
        )

    def _rewrite_index(self, container: str, key: _Operand) -> str:
        if container in self._tables:  # converts one record, and notes that it was needed
            return _call_host("_record", f"'{container}'", key.code)
        if key.is_non_numeric:
            return f"{container}[{key.code}]"
        return _bind_variables(_INDEX, container=container, key=key.code)

    def _peek_token(self) -> str:
        return self._tokens[0] if self._tokens else ""

    def _pop_token(self) -> str:
        return self._tokens.popleft() if self._tokens else ""

    def _accept_token(self, *expected: str) -> str:
        return self._pop_token() if self._peek_token() in expected else ""

    def _expect_token(self, expected: str) -> None:
        if (token := self._pop_token()) != expected:
            raise ValueError(f"Expected {expected!r}, got {token!r}.")


def _call_host(name: str, *arguments: str) -> str:
    return f"{name}({', '.join(arguments)})[0]"


def _bind_variables(template: str, **codes: str) -> str:
    """Fill in `template`, evaluating each of `codes` once, in order, unless it is a plain path."""
    names = {name: code if _PATH.fullmatch(code) else f"_{name}" for name, code in codes.items()}
    body = template.format_map(names)
    for name, code in reversed(codes.items()):
        if names[name] != code:
            body = f"[{code}].map({names[name]}, {body})[0]"
    return body
