"""The filter's tokenizer: terms, operators, parentheses and quoting."""

import re
from collections.abc import Iterator
from typing import NamedTuple

from evaluation.errors import InputError

OPERATORS = ("AND", "OR", "NOT")

_QUOTE_MARKS = '"“”„«»'
# Straight quotes come first, so that curly ones inside them are literal. A single quote counts
# only around a whole value, since elsewhere it is an apostrophe.
_QUOTED = (
    r'(?>"(?:[^"\\]|\\.)*"'
    rf"|[{_QUOTE_MARKS}](?:[^{_QUOTE_MARKS}\\]|\\.)*[{_QUOTE_MARKS}]"
    rf"|(?<![^\s(,:-])['\u2018][^{_QUOTE_MARKS}]+?['\u2019](?![^\s),]))"
)
# Balanced parentheses inside a word are part of it: run:agent(v2).
_CHARACTER = rf"[^\s(){_QUOTE_MARKS}]"
_VALUES = rf"(?:{_QUOTED}|{_CHARACTER}|\({_CHARACTER}*+\))*+"
_MINUS = r"[-\u2013\u2014\u2212]"
_TOKEN = re.compile(
    rf"(?P<symbol>[()]|(?:{'|'.join(OPERATORS)})(?![^\s()])|{_MINUS}(?=\())"
    rf"|(?=\S)(?P<minus>{_MINUS}(?=[^\s)]))?"
    rf"(?:(?:(?P<prefix>meta\.)(?={_QUOTED}:))?"  # meta."a key":value
    rf"(?P<key>{_QUOTED}|[^\s():{_QUOTE_MARKS}]++):)?(?P<values>{_VALUES})",
    re.DOTALL,
)
_KEY_VALUE = re.compile(rf"(?:{_QUOTED}|[^,])++", re.DOTALL)
# In searched text, a thousands separator or a comma before a space doesn't separate values.
_TEXT_VALUE = re.compile(rf"(?:{_QUOTED}|[^,]|(?<=\d),(?=\d{{3}}(?!\d))|,(?=\s))++", re.DOTALL)
_NEEDS_NO_QUOTES = re.compile(rf"(?!{_MINUS}|['\u2018])[^\s,:\\(){_QUOTE_MARKS}]+")


class FilterError(InputError):
    field = "where"


class Term(NamedTuple):
    key: str | None  # None: search the text
    values: list[str]  # any of them may match
    negated: bool = False
    is_unquoted_text: bool = False


class Token(NamedTuple):
    start: int
    end: int
    value: Term | str  # a string is an operator or a parenthesis


def tokenize_filter(where: str, *, merge_words: bool = False) -> list[Token]:
    """Return the tokens of `where`. With `merge_words`, adjacent unquoted words are one term."""
    tokens: list[Token] = []
    for token in _scan_tokens(where):
        if merge_words and tokens and is_word(tokens[-1]) and _is_positive_word(token):
            previous = tokens.pop()
            assert isinstance(previous.value, Term)
            text = where[previous.start + previous.value.negated : token.end]
            phrase = previous.value._replace(values=_TEXT_VALUE.findall(text))
            tokens.append(Token(previous.start, token.end, phrase))
        else:
            tokens.append(token)
    return tokens


def is_word(token: Token) -> bool:
    return isinstance(token.value, Term) and token.value.is_unquoted_text


def quote_value(text: str) -> str:
    """Return `text` as a key or value that tokenizes back to `text`."""
    if _NEEDS_NO_QUOTES.fullmatch(text):
        return text
    return '"' + re.sub(r'(["\\])', r"\\\1", text) + '"'


def _is_positive_word(token: Token) -> bool:
    return isinstance(token.value, Term) and is_word(token) and not token.value.negated


def _scan_tokens(where: str) -> Iterator[Token]:
    for match in _TOKEN.finditer(where):
        if symbol := match["symbol"]:
            yield Token(*match.span(), symbol if symbol in (*OPERATORS, "(", ")") else "NOT")
        elif where[match.end() : match.end() + 1] in set(_QUOTE_MARKS):
            raise FilterError(
                f"The quotation mark at character {match.end() + 1} of the filter is not closed."
            )
        else:
            yield Token(*match.span(), _build_term(match))


def _build_term(match: re.Match[str]) -> Term:
    key, text, negated = match["key"], match["values"], bool(match["minus"])
    values = [_unquote_value(value) for value in (_KEY_VALUE if key else _TEXT_VALUE).findall(text)]
    if not key:
        return Term(None, values or [text], negated, not re.search(_QUOTED, text, re.DOTALL))
    if not values:
        raise FilterError(
            f"{key} needs a value right after the colon, with no space."
            f" For several values, write {key}:A,B."
        )
    if text.endswith(","):
        raise FilterError(f"{key}:{text} needs a value right after the comma, with no space.")
    return Term((match["prefix"] or "") + _unquote_value(key), values, negated)


def _unquote_value(text: str) -> str:
    is_quoted = re.fullmatch(_QUOTED, text, re.DOTALL)
    return re.sub(r"\\(.)", r"\1", text[1:-1]) if is_quoted else text
