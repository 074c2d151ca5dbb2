"""Rewritten expressions agree with the CEL library's evaluation of their source.

The generated expressions leave out the intended differences, which test_numbers.py covers:

- Arithmetic is decimal, with one number type. So operands here are ints that stay within 64 bits,
  doubles are only compared, and `/` is applied only where the quotient is whole.
- A number finds the map key that spells it, and 2.0 is a list index. So map keys here are words.
"""

import re
from functools import cache
from random import Random

import cel
import pytest

from evaluation.domains.scope import Scope

VARIABLES = {
    "count": 3,
    "index": 1,
    "price": 2.5,
    "name": "b",
    "numbers": [4, -2, 7],
    "order": {"a": 1, "b": -5},
}
LEAVES = {
    "int": ["0", "2", "-7", "0x1F", "count", "order.a", "order.absent", "absent"],
    "bool": ["true", "false", "has(order.a)", "has(order.absent)", "price < 2.75", "price >= 3"],
    "text": ["name", "'a'", "''", '"1 + [2"', r"'it\'s // a'", r"r'\d'", "'''a'b'''"],
    "list": ["numbers", "[]", "[1, 2,]"],
}
# Each word in angle brackets is replaced by an expression of that type. Operands are mostly not
# parenthesised, so that precedence is tested too.
TEMPLATES = {
    "int": [
        *(f"<int> {symbol} <int>" for symbol in "+-*%"),
        *("(<int>)", "-(<int>)", "((<int>) * 6 / 3)", "(<bool> ? <int> : <int>)"),
        *("size(<list>)", "(<text>).size()", "int(string(<int>))", "<int> // a + comment\n"),
        *("(<list>)[index]", "numbers[<int>]", "order[<text>]", "{'a': <int>}[<text>]"),
    ],
    "bool": [
        *(f"<int> {symbol} <int>" for symbol in ("<", "<=", ">", ">=", "==", "!=")),
        *("<bool> && <bool>", "<bool> || <bool>", "!(<bool>)", "(<bool>) == (<bool>)"),
        *("<text> < <text>", "<list> == <list>", "<int> in <list>", "<text> in order"),
        *("(<text>).matches('^[ab]+$')", "(<text>).startsWith(<text>)"),
        *(f"(<list>).{macro}(n, n > <int>)" for macro in ("all", "exists", "exists_one")),
    ],
    "text": ["<text> + <text>", "string(<int>)", "(<bool> ? <text> : <text>)"],
    "list": [
        *("[<int>, <int>]", "<list> + <list>", "(<list>).map(n, n * <int>)"),
        *("(<list>).filter(n, n < <int>)", "(<list>).map(n, <bool>, n - 1)"),
    ],
}


def fill_template(random, template, depth):
    """Return `template` with random operands, which are often equal to test boundaries."""

    def generate_operand(type_name):
        if random.randrange(depth + 1) == 0:
            return random.choice(LEAVES[type_name])
        return fill_template(random, random.choice(TEMPLATES[type_name]), depth - 1)

    get_operand = cache(generate_operand) if random.random() < 0.3 else generate_operand
    return re.sub(r"<(\w+)>", lambda match: get_operand(match[1]), template)


def evaluate_plain(source):
    """Return the library's value for `source`, or None if evaluating it fails."""
    program = cel.compile(source)
    try:
        return program.execute(VARIABLES)
    except Exception:
        return None


@pytest.mark.parametrize("type_name", TEMPLATES)
def test_rewritten_and_plain_expressions_agree(type_name):
    random = Random(0)
    sources = {
        fill_template(random, template, depth)
        for template in TEMPLATES[type_name]
        for depth in [0, 1, 2] * 10
    }
    expected = {source: evaluate_plain(source) for source in sources}
    actual = {source: Scope(VARIABLES).evaluate(source).value for source in sources}
    assert {source for source in sources if repr(actual[source]) != repr(expected[source])} == set()
    assert sum(value is not None for value in expected.values()) > len(expected) / 3
