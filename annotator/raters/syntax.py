"""Parse and write filters such as `(judge:pass OR -run:"a b",c) refund`.

expression  = conjunction {"OR" conjunction}
conjunction = operand {["AND"] operand}
operand     = "NOT" operand | "(" expression ")" | term
"""

import re
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

from annotator.raters.tokens import (
    OPERATORS,
    FilterError,
    Term,
    Token,
    is_word,
    quote_value,
    tokenize_filter,
)

__all__ = [
    "Expression",
    "FilterError",
    "Group",
    "Term",
    "format_term",
    "join_filters",
    "list_terms",
    "parse_expression",
    "parse_terms",
    "requires_term",
]

MAX_LENGTH = 4000
MAX_TERMS = 100
MAX_DEPTH = 10
MAX_SEARCHES = 20  # each may read every episode
MAX_SEARCH_WORDS = 100


@dataclass(frozen=True)
class Group:
    """Operands joined by OR or by AND. NOT is pushed down to the terms by De Morgan's laws."""

    is_or: bool
    operands: list[Expression]


type Expression = Term | Group


def parse_expression(where: str, *, merge_words: bool = False) -> Expression:
    """Return the syntax tree of `where`. With `merge_words`, adjacent words are one phrase."""
    if len(where) > MAX_LENGTH:
        raise FilterError(f"The filter has {len(where):,} characters. The limit is {MAX_LENGTH:,}.")
    if "\0" in where:
        raise FilterError("The filter contains a NUL character.")
    tokens = tokenize_filter(where, merge_words=merge_words)
    if not tokens:
        return Group(False, [])
    _check_limits([token.value for token in tokens if isinstance(token.value, Term)])
    _reject_lowercase_operators(tokens)
    parser = _Parser(tokens)
    expression = parser.parse_disjunction(negated=False, depth=0)
    if parser.tokens:
        position = parser.tokens[0].end
        raise FilterError(f"The ) at character {position} of the filter has no matching (.")
    return expression


def parse_terms(where: str) -> list[Term]:
    """Return every term of `where`, including those that are only alternatives of an OR."""
    return list_terms(parse_expression(where))


def list_terms(expression: Expression) -> list[Term]:
    if isinstance(expression, Term):
        return [expression]
    return [leaf for operand in expression.operands for leaf in list_terms(operand)]


def requires_term(expression: Expression, predicate: Callable[[Term], bool]) -> bool:
    """Return whether every match of `expression` matches some term that satisfies `predicate`."""
    if isinstance(expression, Term):
        return predicate(expression)
    quantifier = all if expression.is_or else any
    return quantifier(requires_term(operand, predicate) for operand in expression.operands)


def format_term(key: str, *values: object, negated: bool = False) -> str:
    """Return the text of a term, quoting `key` and `values` where needed."""
    value_list = ",".join(quote_value(str(value)) for value in values)
    return f"{'-' * negated}{quote_value(key)}:{value_list}"


def join_filters(*filters: str) -> str:
    """Return the conjunction of `filters`. Use it instead of concatenation, which OR breaks."""
    operands = [where for where in filters if where]
    if len(operands) == 1:
        return operands[0]
    return " ".join(
        f"({where})" if "OR" in where and _has_top_level_or(where) else where for where in operands
    )


@lru_cache(maxsize=64)  # a dashboard joins one filter with hundreds of terms
def _has_top_level_or(where: str) -> bool:
    depth = 0
    for token in tokenize_filter(where):
        depth += (token.value == "(") - (token.value == ")")
        if token.value == "OR" and depth == 0:
            return True
    return False


def _check_limits(terms: list[Term]) -> None:
    searches = [value for leaf in terms if leaf.key is None for value in leaf.values]
    word_count = sum(len(re.findall(r"\w+", search)) for search in searches)
    for count, limit, unit in (
        (word_count, MAX_SEARCH_WORDS, "words to search for"),
        (len(searches), MAX_SEARCHES, "text searches (a quoted phrase is one)"),
        (len(terms), MAX_TERMS, "terms"),
    ):
        if count > limit:
            raise FilterError(f"The filter has {count:,} {unit}. The limit is {limit}.")


def _reject_lowercase_operators(tokens: list[Token]) -> None:
    """Reject an ambiguous `or`, `and` or `not`. The last two are text between two other words."""
    for index, token in enumerate(tokens):
        if not isinstance(token.value, Term) or not is_word(token):
            continue
        word = ",".join(token.value.values)
        is_between_words = 0 < index < len(tokens) - 1 and all(
            map(is_word, tokens[index - 1 : index + 2])
        )
        if word.upper() in OPERATORS and (word.upper() == "OR" or not is_between_words):
            raise FilterError(
                f"Write {word.upper()} in capitals for the operator,"
                f' or "{word}" in quotation marks to search for the word.'
            )


class _Parser:
    def __init__(self, tokens: list[Token]) -> None:
        self.tokens = deque(tokens)
        self._previous: Token | None = None

    def parse_disjunction(self, negated: bool, depth: int) -> Expression:
        operands = [self._parse_conjunction(negated, depth)]
        while self._accept_symbol("OR"):
            operands.append(self._parse_conjunction(negated, depth))
        return operands[0] if len(operands) == 1 else Group(not negated, operands)

    def _parse_conjunction(self, negated: bool, depth: int) -> Expression:
        operands = [self._parse_operand(negated, depth)]
        while self.tokens and self.tokens[0].value not in ("OR", ")"):
            self._accept_symbol("AND")
            operands.append(self._parse_operand(negated, depth))
        return operands[0] if len(operands) == 1 else Group(negated, operands)

    def _parse_operand(self, negated: bool, depth: int) -> Expression:
        while self._accept_symbol("NOT"):
            negated = not negated
        if opening := self._accept_symbol("("):
            if depth == MAX_DEPTH:
                raise FilterError(f"The filter nests parentheses more than {MAX_DEPTH} deep.")
            expression = self.parse_disjunction(negated, depth + 1)
            if not self._accept_symbol(")"):
                raise FilterError(f"The ( at character {opening.end} of the filter is not closed.")
            return expression
        if self.tokens and isinstance(leaf := self.tokens[0].value, Term):
            self._previous = self.tokens.popleft()
            return leaf._replace(negated=leaf.negated != negated)
        side, token = ("after", self._previous) if self._previous else ("before", self.tokens[0])
        raise FilterError(
            f"The filter needs a term {side} the {token.value} at character {token.start + 1}."
        )

    def _accept_symbol(self, symbol: str) -> Token | None:
        if not self.tokens or self.tokens[0].value != symbol:
            return None
        self._previous = self.tokens.popleft()
        return self._previous
