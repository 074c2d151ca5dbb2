"""The sensitive values of one episode: their placeholders, and their occurrences in a text."""

import re
from collections import Counter
from collections.abc import Iterator
from itertools import pairwise
from typing import NamedTuple

lazy import ahocorasick_rs

from evaluation.redaction.dates import MONTHS
from evaluation.redaction.findings import NUMBER_KINDS, Finding, Kind
from evaluation.redaction.names import (
    COMMON_WORDS,
    TITLES,
    find_name_words,
    is_unspaced,
    parse_id_names,
)
from evaluation.redaction.spellings import fold_case, list_spellings, normalize_value

MIN_SEARCHED_LENGTH, MAX_SEARCHED_LENGTH = 3, 4000
MIN_NUMBER_LENGTH, MAX_NUMBER_GROUPS = 7, 8
MAX_ID_LENGTH = 64

_DIGIT_RUN = re.compile(r"\d(?:[ ().-]{0,2}\d){6,}")
_DIGIT_GROUP = re.compile(r"\d+")
_ID_SUFFIX = re.compile(r"(?:\\?_|[A-Za-z0-9])*")
_ESCAPE_SUFFIX = re.compile(r"(?:\\[nrt]|%[0-9a-f]{2}|\\u[0-9a-f]{4})\Z")
_AMOUNT_OR_DATE_PREFIX = re.compile(r"(?:[$€£¥#]|(?:[$€£¥]|usd|eur|gbp) |\d[.,:/-])\Z")
_AMOUNT_OR_DATE_SUFFIX = re.compile(r"[.,:/-]\d| ?[%€£$]| (?:usd|eur|gbp|dollars|euros|pounds)\b")
_CODE_WITH_PREFIX = re.compile(r"[A-Z]{2,3}-\d")  # the order id LI-1234 has no name
_DAY_PREFIX = re.compile(r"\d(?:st|nd|rd|th)? (?:of )?\Z")
_DAY_SUFFIX = re.compile(r" \d{1,4}(?:st|nd|rd|th)?\b(?!-)")
_PREVIOUS_WORD = re.compile(r"([^\W\d_]+)[.,]? \Z")
_NEXT_WORD = re.compile(r",? ([^\W\d_]+)")


class Replacement(NamedTuple):
    start: int
    end: int
    placeholder: str


class _Entry(NamedTuple):
    kind: str
    placeholder: str
    needs_capital: bool = False  # a name that isn't certain enough to be redacted in lower case


class KnownValues:
    def __init__(self) -> None:
        self._placeholders: dict[tuple[str, str], str] = {}
        self.originals: dict[str, str] = {}  # by placeholder, as first written
        self.codes: set[str] = set()  # whole values such as the airport MIA, which are no name
        self._counts: Counter[str] = Counter()
        self._reserved: set[str] = set()
        self._findings: set[Finding] = set()
        self._entries: dict[str, _Entry] = {}  # by case-folded spelling
        self._numbers: dict[str, str] = {}  # placeholders, by digits without leading zeros
        self._spellings: list[str] = []  # those that `_automaton` was built from
        self._automaton: ahocorasick_rs.AhoCorasick | None = None

    def __bool__(self) -> bool:
        return bool(self._placeholders)

    def reserve_placeholder(self, placeholder: str) -> None:
        """Never assign `placeholder`, which the input contains already."""
        self._reserved.add(placeholder)

    def get_placeholder(self, kind: str, value: str) -> str:
        if placeholder := self._placeholders.get((kind, value)):
            return placeholder
        key = (kind, normalize_value(kind, value))
        while key not in self._placeholders:
            self._counts[kind] += 1
            if (placeholder := f"[{kind}_{self._counts[kind]}]") not in self._reserved:
                self._placeholders[key], self.originals[placeholder] = placeholder, value
        return self._placeholders.setdefault((kind, value), self._placeholders[key])

    def add_finding(self, finding: Finding) -> None:
        if finding in self._findings:
            return
        self._findings.add(finding)
        kind, value, is_field = finding
        if kind == Kind.NAME:
            self._add_names([word[0] for word in find_name_words(value)], is_certain=is_field)
            return
        placeholder = self.get_placeholder(kind, value)
        if MIN_SEARCHED_LENGTH <= len(value) <= MAX_SEARCHED_LENGTH:
            for spelling in list_spellings(kind, value):
                self._entries.setdefault(spelling, _Entry(kind, placeholder))
        if kind in NUMBER_KINDS:
            for digits in (re.sub(r"\D", "", value), normalize_value(kind, value)):
                if len(digits) >= MIN_NUMBER_LENGTH:
                    self._numbers.setdefault(digits.lstrip("0"), placeholder)
        elif kind == Kind.USER_ID:
            self._add_names(list(parse_id_names(value)), is_certain=False)
        elif kind == Kind.ADDRESS:  # the street of a whole address also occurs alone
            street, *other_lines = re.split(r"[,\n]", value, maxsplit=1)
            if other_lines and " " in street.strip():
                self.add_finding(Finding(kind, street.strip(), is_field))

    def _add_names(self, words: list[str], *, is_certain: bool) -> None:
        for word in words:
            placeholder = self.get_placeholder(Kind.NAME, word)
            needs_capital = not is_certain or word.lower() in COMMON_WORDS
            for spelling in list_spellings(Kind.NAME, word):
                if not needs_capital or spelling not in self._entries:
                    self._entries[spelling] = _Entry(Kind.NAME, placeholder, needs_capital)

    def find_replacements(self, text: str) -> list[Replacement]:
        """Return a replacement for each occurrence of a known value in `text`. They may overlap."""
        replacements = (
            list(self._find_numbers(text))
            if self._numbers and len(text) >= MIN_NUMBER_LENGTH
            else []
        )
        if not self._entries:
            return replacements
        if self._automaton is None or len(self._spellings) != len(self._entries):
            self._spellings = list(self._entries)
            self._automaton = ahocorasick_rs.AhoCorasick(
                [_replace_surrogates(spelling) for spelling in self._spellings],
                implementation=ahocorasick_rs.Implementation.NoncontiguousNFA,
            )
        folded = text.lower() if text.isascii() else _replace_surrogates(fold_case(text))
        matches = self._automaton.find_matches_as_indexes(folded, overlapping=True)
        for index, start, end in matches:
            entry = self._entries[self._spellings[index]]
            if entry.kind == Kind.NAME:
                if replacement := self._match_name(text, folded, start, end, entry):
                    replacements.append(replacement)
            elif _is_whole_value(folded, start, end):
                placeholder = self._placeholders.get((entry.kind, text[start:end]))
                replacements.append(Replacement(start, end, placeholder or entry.placeholder))
        return replacements

    def _find_numbers(self, text: str) -> Iterator[Replacement]:
        """Yield the known card, phone and account numbers in `text`, whatever their grouping."""
        for run in _DIGIT_RUN.finditer(text):
            groups = list(_DIGIT_GROUP.finditer(text, *run.span()))
            for index, first_group in enumerate(groups):
                digits = ""
                for group in groups[index : index + MAX_NUMBER_GROUPS]:
                    digits += group[0]
                    if placeholder := self._numbers.get(digits.lstrip("0")):
                        yield Replacement(first_group.start(), group.end(), placeholder)

    def _match_name(
        self, text: str, folded: str, start: int, end: int, entry: _Entry
    ) -> Replacement | None:
        """Return the replacement of the name at `start`, or of the id that contains it."""
        is_start, is_end = _is_word_start(folded, start), _is_word_end(folded, end)
        if not (is_start or is_end or text[start].isupper() or text[end].isdigit()):
            return None
        prefix = text[max(0, start - MAX_ID_LENGTH) : start]
        id_start = start - (0 if is_start and prefix[-1:] != "_" else _measure_id(prefix[::-1]))
        id_end = end + _measure_id(text[end : end + MAX_ID_LENGTH])
        token = text[id_start:id_end].strip("_")
        if token != text[start:end]:
            if not self._is_id_with_name(token):
                return None
            id_start = text.index(token, id_start)
            placeholder = self.get_placeholder(Kind.USER_ID, token.replace("\\", ""))
            return Replacement(id_start, id_start + len(token), placeholder)
        if not (is_start and is_end):
            return None
        word, before = folded[start:end], folded[max(0, start - 30) : start]
        is_date = word in MONTHS and (_DAY_SUFFIX.match(folded, end) or _DAY_PREFIX.search(before))
        is_code = text[start:end] in self.codes or _CODE_WITH_PREFIX.match(text, start)
        if is_date or is_code or (entry.needs_capital and text[start].islower()):
            neighbors = (_PREVIOUS_WORD.search(before), _NEXT_WORD.match(folded, end))
            if not any(match and self._is_name_or_title(match[1]) for match in neighbors):
                return None
        return Replacement(start, end, entry.placeholder)

    def _is_id_with_name(self, token: str) -> bool:
        """Return whether `token` is like `mia_li`, `MiaLi` or `li88`, and unlike `bill_total`."""
        parts = [part.lower() for part in re.findall(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])", token)]
        names = [part for part in parts if self._is_name(part)]
        if any(map(self._is_name_pair, parts)) or any(
            first in names and second in names for first, second in pairwise(parts)
        ):
            return True
        # A short name occurs by chance in a random code, such as the booking reference 4LI7XQ.
        is_code = token.isalnum() and len(parts) > 1
        min_length = 4 if is_code or (token.isalnum() and token.isupper()) else 2
        return any(len(name) >= min_length and name not in COMMON_WORDS for name in names)

    def _is_name_pair(self, word: str) -> bool:
        """Return whether `word` is two names, or an initial and a name, with no separator."""
        has_initial = len(word) > 5 and self._is_name(word[1:]) and word[1:] not in COMMON_WORDS
        return has_initial or any(
            self._is_name(word[:index]) and self._is_name(word[index:])
            for index in range(2, len(word) - 1)
        )

    def _is_name(self, word: str) -> bool:
        return word in self._entries and self._entries[word].kind == Kind.NAME

    def _is_name_or_title(self, word: str) -> bool:
        return word in TITLES or self._is_name(word)


def _measure_id(text: str) -> int:
    """Return the length of the identifier at the start of `text`."""
    match = _ID_SUFFIX.match(text)
    return match.end() if match else 0


def _is_word_start(text: str, index: int) -> bool:
    if index == 0 or not _are_joined(text[index - 1], text[index]):
        return True
    return bool(_ESCAPE_SUFFIX.search(text, max(0, index - 6), index))


def _is_word_end(text: str, index: int) -> bool:
    return index == len(text) or not _are_joined(text[index - 1], text[index])


def _are_joined(left: str, right: str) -> bool:
    return left.isalnum() and right.isalnum() and not (is_unspaced(left) or is_unspaced(right))


def _is_whole_value(text: str, start: int, end: int) -> bool:
    """Return whether the match isn't part of a longer word, an amount or a date."""
    if text[start:end].isdigit() and (
        _AMOUNT_OR_DATE_PREFIX.search(text, max(0, start - 4), start)
        or _AMOUNT_OR_DATE_SUFFIX.match(text, end)
    ):
        return False
    is_timestamp = text[end - 1].isdigit() and text[end : end + 1] == "t"
    return _is_word_start(text, start) and (is_timestamp or _is_word_end(text, end))


def _replace_surrogates(text: str) -> str:
    return text if text.isascii() else text.encode(errors="replace").decode()
