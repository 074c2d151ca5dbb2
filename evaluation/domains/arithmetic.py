"""Arithmetic for rules. As in JSON, there is one kind of number, and it is decimal.

CEL's own operators reject an int with a double, truncate an int quotient, and give
0.1 + 0.2 != 0.3, so `evaluation.domains.rewriting` replaces them with these functions.
"""

import operator
from collections.abc import Callable
from datetime import datetime, timedelta
from decimal import Context, Decimal
from typing import Any

MAX_DIGITS = 100  # of an exact integer result
DOUBLE_DIGITS = 15  # that a double always holds

_DECIMAL = Context(prec=MAX_DIGITS)
_NUMBER_TYPES = (int, float)  # compared with `type`, since a bool is no number
_ORDERED_TYPES = (str, bytes, bool, datetime, timedelta)
_DECIMAL_OPERATORS = {
    "+": _DECIMAL.add,
    "-": _DECIMAL.subtract,
    "*": _DECIMAL.multiply,
    "/": _DECIMAL.divide,
    "%": _DECIMAL.remainder,
}
_PYTHON_OPERATORS: dict[str, Callable[[Any, Any], Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
}

type Number = int | float


def apply_operators(symbols: str, result: Any, *operands: Any) -> Any:
    """Apply each operator in `symbols` to the result so far and the next operand."""
    for symbol, operand in zip(symbols, operands, strict=True):
        result = _apply_operator(symbol, result, operand)
    return result


def compare_values(symbol: str, left: Any, right: Any) -> Any:
    if _are_numbers(left, right) or (type(left) is type(right) and type(left) in _ORDERED_TYPES):
        return _PYTHON_OPERATORS[symbol](left, right)
    raise _build_type_error(symbol, left, right)


def negate_value(value: Any) -> Any:
    return -value if isinstance(value, timedelta) else _apply_operator("-", 0, value)


def sum_numbers(values: list[Number]) -> Any:
    return apply_operators("+" * len(values), 0.0, *values)


def is_near(first: Number, second: Number, within: Number = 0.011) -> bool:
    return bool(abs(_apply_operator("-", first, second)) <= within)


def convert_to_int(value: Any) -> int:
    """Convert `value` as CEL's `int` does, without its 64-bit limit."""
    return int(value.timestamp() if isinstance(value, datetime) else value)


def convert_whole_float(value: Any) -> Any:
    """Return 7 for 7.0, and any other value unchanged."""
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _apply_operator(symbol: str, left: Any, right: Any) -> Any:
    if _are_numbers(left, right):
        return _apply_to_numbers(symbol, left, right)
    if symbol in "+-" and type(left) not in (*_NUMBER_TYPES, bool):
        try:
            return _PYTHON_OPERATORS[symbol](left, right)  # strings, lists, times and durations
        except TypeError:
            pass
    raise _build_type_error(symbol, left, right)


def _apply_to_numbers(symbol: str, left: Number, right: Number) -> Number:
    if symbol in "/%" and right == 0:
        raise ZeroDivisionError(f"{left} {symbol} 0 divides by zero")
    result = _DECIMAL_OPERATORS[symbol](Decimal(repr(left)), Decimal(repr(right)))
    if not result.is_finite() or result.adjusted() >= MAX_DIGITS:
        return float(result)
    if result == result.to_integral_value():
        is_int = type(left) is type(right) is int or result.adjusted() >= DOUBLE_DIGITS
        return int(result) if is_int else float(result)
    # A quotient keeps every digit and the next result drops the last, so 100 / 3 * 3 is 100.
    return float(result if symbol == "/" else f"{result:.{DOUBLE_DIGITS}g}")


def _are_numbers(left: Any, right: Any) -> bool:
    return type(left) in _NUMBER_TYPES and type(right) in _NUMBER_TYPES


def _build_type_error(symbol: str, left: Any, right: Any) -> TypeError:
    return TypeError(f"`{symbol}` is not defined for {left!r:.60} and {right!r:.60}")
