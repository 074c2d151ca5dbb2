"""The patterns that find sensitive values in free text.

RE2 finds the candidates. python-stdnum and phonenumbers validate them, and are imported at the
first candidate, which most episodes never have.
"""

import re
import unicodedata
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import NamedTuple

lazy import phonenumbers

from evaluation.redaction.config import Redaction, split_words
from evaluation.redaction.fields import (
    CAPITALIZED_WORD,
    FIELD_TYPES,
    FieldType,
    get_field_kind,
    is_status_value,
)
from evaluation.redaction.findings import PLACEHOLDER_PATTERN, SECRET_KINDS, Kind
from evaluation.redaction.names import find_name_words
from evaluation.token_formats import TOKEN_FORMATS


class Detector(NamedTuple):
    kind: str
    pattern: str  # RE2. The sensitive part is the group named `value`, or else the whole match.
    is_valid: Callable[[str], object] = bool


STREET_TYPES = {
    "street": "st",
    "avenue": "ave",
    "road": "rd",
    "boulevard": "blvd",
    "lane": "ln",
    "drive": "dr",
    "court": "ct",
    "place": "pl",
    "terrace": "ter",
    "circle": "cir",
    "parkway": "pkwy",
    "highway": "hwy",
    "square": "sq",
    "crescent": "cres",
    "way": "way",
}
_STREET_TYPE = "|".join(map(str.title, [*STREET_TYPES, *STREET_TYPES.values()]))
_NON_STREET = re.compile(r"(?i)\b(hard|flash|usb|disk|state|one|two|the|a|on|to|of|in|for|\w+s)\b")

# By python-stdnum module: the national ids whose format is distinctive without a label.
_NATIONAL_ID_PATTERNS = {
    "br.cpf": r"\d{3}\.\d{3}\.\d{3}-\d\d",
    "ca.sin": r"\d{3}-\d{3}-\d{3}",
    "ch.ssn": r"756\.\d{4}\.\d{4}\.\d\d",
    "cn.ric": r"\d{6}(?:19|20)\d{9}[\dX]",
    "es.dni": r"\d{8}-?[A-Z]",
    "es.nie": r"[XYZ]-?\d{7}-?[A-Z]",
    "fi.hetu": r"\d{6}[-A]\d{3}[\dA-Y]",
    "fr.nir": r"[12] \d\d \d\d \d[\dAB] \d{3} \d{3} \d\d",
    "in_.aadhaar": r"[2-9]\d{3} \d{4} \d{4}",
    "in_.pan": r"[A-Z]{3}P[A-Z]\d{4}[A-Z]",
    "it.codicefiscale": r"[A-Z]{6}\d\d[A-Z]\d\d[A-Z]\d{3}[A-Z]",
    "kr.rrn": r"\d{6}-[1-4]\d{6}",
    "mx.curp": r"[A-Z]{4}\d{6}[HM][A-Z]{5}[A-Z\d]\d",
}
# The prefixes and lengths of the card networks. One in ten random numbers passes the Luhn check.
_CARD_NETWORKS = re.compile(
    r"4(\d{12}|\d{15}|\d{18})|(5[0-8]|2[2-7]|35|8[12])\d{14}|3[47]\d{13}|3[0689]\d{12}|6\d{15,18}"
)

_LABEL_START = r"(?:^|[^A-Za-z]|\\n)"
_LABEL_END = r"""(?: ?#)?\\*["'*]*(?: \([^()\n]*\))?"""
_ASSIGNMENT = (
    r"(?:\**[ \t]*[:=](?: ?\r?\n)?|>| +[|–-] |['’]s "
    r"|(?: (?:for|of|on)(?: [\w']+){1,4}?)? (?:is|was|as):?)[ \t*]*"
)
_TWO_NAMES = f"{CAPITALIZED_WORD} {CAPITALIZED_WORD}"
_DASH = r"[\x{2010}-\x{2015}-]"
_CARD_SEPARATOR = r"(?:[\s\pZ._/+\x{2010}-\x{2015}-]|%20)"
_QUOTED_VALUES = (
    r'\\?"(?P<value>(?:[^"\\\n]|\\[^"])+)\\?"',
    r"'(?P<value>[^'\n]+)'",
    r"`(?P<value>[^`\n]+)`",
    r"[“‘](?P<value>[^”’\n]+)[”’]",
)


def _validate_with(module_name: str) -> Callable[[str], bool]:
    return lambda value: bool(import_module(f"stdnum.{module_name}").is_valid(value))


def _is_card_number(value: str) -> bool:
    digits = re.sub(r"%20|\D", "", unicodedata.normalize("NFKC", value))
    return bool(_CARD_NETWORKS.fullmatch(digits)) and _validate_with("luhn")(digits)


def _is_iban(value: str) -> bool:
    """Return whether `value` has an IBAN's format and checksum, even if its bank is unknown."""
    return bool(import_module("stdnum.iban").is_valid(value, check_country=False))


def _is_international_phone(value: str) -> bool:
    return phonenumbers.is_possible_number_string(value, "ZZ")


def _is_token(value: str) -> bool:
    """Return whether `value` has more than the letters and punctuation of a word."""
    return len(value) >= 4 and not re.fullmatch(r"[A-Z]?[a-z/_-]+[!?:]?|[A-Z]+|\d+-\d\d?", value)


def _is_full_name(value: str) -> bool:
    """Return whether `value` is no phrase such as "Gold Member" or "spelled wrong"."""
    return len(find_name_words(value)) >= len(value.split())


def _is_street(value: str) -> bool:
    """Return whether `value` is no phrase such as "2 Hard Drive" or "3 stops on the road"."""
    match = _NON_STREET.search(value)
    return not match or (match[0].istitle() and match[0].endswith("s"))


_DETECTORS = (
    Detector(Kind.PLACEHOLDER, PLACEHOLDER_PATTERN),
    *(
        Detector(
            Kind.CARD,
            rf"(?:^|[^\d.]|\D\.|%20)(?P<value>{pattern})(?:\b|_|(?i:exp|cv))",
            _is_card_number,
        )
        for pattern in (
            r"[2-8]\d{12,18}",
            rf"[2-8]\d{{3}}(?:{_CARD_SEPARATOR}+\d{{4}}){{3}}",
            r"3\d{3}[ .-]\d{6}[ .-]\d{4,5}|3\d{3}[ -]\d{4}[ -]\d{4}[ -]\d{3}",
            r"[46]\d{3}(?:[ -]\d{4}){3}[ -]\d{3}",
            r"[2-8]\d{3}(?:[ -]?\d{4}){3}",
            r"[24-8](?:[ -]\d){15}|3(?:[ -]\d){14}",  # as transcribed from speech
        )
    ),
    Detector(Kind.CARD, r"[２-８](?:[\pZ－-]?[０-９]){14,15}", _is_card_number),
    # A US Social Security number and a UK National Insurance number have no check digit.
    Detector(
        Kind.GOVERNMENT_ID,
        rf"(?:^|[^\w#-])(?P<value>\d{{3}}{_DASH}\d\d{_DASH}\d{{4}}|\d{{3}} \d\d \d{{4}})\b",
    ),
    Detector(Kind.GOVERNMENT_ID, r"\b[A-Z]{2} \d\d \d\d \d\d [A-D]\b"),
    *(
        Detector(
            Kind.GOVERNMENT_ID,
            rf"(?:^|[^\w#-])(?P<value>{pattern})(?:$|[^\w -]| $| \D)",
            _validate_with(module_name),
        )
        for module_name, pattern in _NATIONAL_ID_PATTERNS.items()
    ),
    Detector(
        Kind.API_KEY,
        rf"(?:\b|\\n)(?P<value>{'|'.join(TOKEN_FORMATS)})",
        lambda value: _is_token(value.split()[-1]),
    ),
    Detector(Kind.API_KEY, r"-----BEGIN[A-Z0-9 ]* PRIVATE KEY(?s:.*?)(?:-----END[A-Z0-9 ]*-+|\z)"),
    Detector(Kind.API_KEY, r"(?i)[?&](?:key|sig|signature)=(?P<value>[\w%+/=-]{16,})"),
    Detector(Kind.PASSWORD, r"(?i)(?P<value>\S+) is my (?:\w+ )?password\b", _is_token),
    Detector(Kind.PASSWORD, r"(?i)\buser(?:name)?\W+\S+\W+pass ?[:=] ?(?P<value>\S+)", _is_token),
    Detector(Kind.PASSWORD, r"://[^/\s:@]*:(?P<value>[^/\s@]+)@"),
    Detector(
        Kind.PASSWORD,
        r"(?i)(?:my (?:\w+ )?password (?:is|was)|password ?[:=])[ *]*(?P<value>[a-z_-]+)"
        r"""(?:[.,;&!\n"']|$| and\b)""",
    ),
    Detector(
        Kind.EMAIL,
        r"[\w\x{c0}-\x{24f}](?:[\w.%+'\x{c0}-\x{24f}-]|\\_)*(?:@|%40|\[at\]| \[at\] )"
        r"[\w\x{c0}-\x{24f}-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}",
    ),
    Detector(
        Kind.PHONE,
        r"\+\d+(?:[ .-]?\(\d+\)\d*|[ .-]\d\b)?(?:[ .-]?\d\d+)+",
        _is_international_phone,
    ),
    *(  # the national formats of North America, the UK and France
        Detector(Kind.PHONE, rf"(?:^|[^\w#-])(?P<value>{pattern})\b")
        for pattern in (
            r"(?:1-)?(?:\(\d{3}\) ?|\d{3}[.-])\d{3}[ .-]\d{4}|[2-9]\d\d [2-9]\d\d \d{4}",
            r"0[1-9]\d{3} \d{3} ?\d{3}|0[1-9]\d\d? \d{3,4} \d{4}|0[1-9](?: \d\d){4}",
        )
    ),
    Detector(Kind.PHONE, r"(?i:\b(?:call|text|reach) me (?:at|on) )(?P<value>\d[\d -]{5,}\d)"),
    *(  # a word such as EUR may follow an IBAN, and an IBAN may end in letters
        Detector(Kind.BANK_ACCOUNT, rf"\b[A-Za-z]{{2}}\d\d{pattern}\b", _is_iban)
        for pattern in (
            r"[A-Z\d]{11,30}",
            r"(?: [A-Z\d]{4}){2,7}(?: \d{1,3})?",
            r"(?: [A-Z\d]{4}){2,7} [A-Z\d]{1,3}",
        )
    ),
    Detector(
        Kind.ADDRESS,
        rf"\b\d+[A-Za-z]? (?:(?:[A-Z][A-Za-z'.]*|\d+(?:st|nd|rd|th)) )+(?:{_STREET_TYPE})\b",
        _is_street,
    ),
    Detector(
        Kind.ADDRESS,
        r"(?i)\b\d+ [a-z]+ (?:[a-z]+ )?(?:street|avenue|road|boulevard|lane)\b",
        _is_street,
    ),
    Detector(Kind.ADDRESS, rf"\b\d+ (?:[A-Z]+ ){{1,3}}(?:{_STREET_TYPE.upper()})\b", _is_street),
    Detector(Kind.ADDRESS, r"\b(?:Suite|Apt\.?|Apartment|P\.?O\.? Box) #?\d+[A-Z]?\b"),
    Detector(
        Kind.NAME,
        r"(?:(?i:\b(?:my|his|her|your) name(?: is|'s|’s))|\b(?:Mrs?|Ms|Dr)\.?) \**"
        rf"(?P<value>{CAPITALIZED_WORD}(?: {CAPITALIZED_WORD})*)",
    ),
    *(
        Detector(Kind.NAME, pattern, _is_full_name)
        for pattern in (
            rf"\b(?:I(?: am|'m|’m)|(?i:(?:hi|hello),? this is)) (?P<value>{_TWO_NAMES})",
            rf"(?P<value>{_TWO_NAMES}) [(<][^\s@]+@",
            r"\b[Mm]y name is (?P<value>[a-z]+(?: [a-z]+)??)(?:[.,!\n]|$| and\b)",
        )
    ),
)


def list_detectors(redaction: Redaction) -> list[Detector]:
    """Return the detectors of `redaction`, except for its added patterns."""
    detectors = [*_DETECTORS, *(*_build_label_detectors(entry) for entry in FIELD_TYPES)]
    if redaction.level != "personal":
        kinds = {*SECRET_KINDS, Kind.PLACEHOLDER}
        detectors = [detector for detector in detectors if detector.kind in kinds]
    for name in redaction.fields:
        if "." not in name:
            label = build_label_pattern(" ?".join(split_words(name)))
            value = rf"""(?:{"|".join(_QUOTED_VALUES)}|(?P<value>[^\s"'*<][^\n,;&<}}]*))"""
            detectors.append(Detector(get_field_kind(name), rf"{label}(?: ?[:=]|>)[ *]*{value}"))
    return detectors


def build_label_pattern(label_pattern: str) -> str:
    flexible_label = label_pattern.replace(" ?", "[ _-]?").replace("^", "")
    return f"{_LABEL_START}(?i:{flexible_label}){_LABEL_END}"


def _build_label_detectors(field_type: FieldType) -> Iterator[Detector]:
    """Yield the detectors of a value after its label, as in `dob='…'` or "my PIN is …"."""
    kind, label_pattern, text_pattern, is_valid = field_type
    label = build_label_pattern(label_pattern)
    quoted_value = f"(?:{_ASSIGNMENT}| to )(?:{'|'.join(_QUOTED_VALUES)})"
    yield Detector(kind, rf"{label}(?:{quoted_value}|>(?P<value>[^<\n]+)</)", is_valid)
    if not text_pattern:
        return
    # Without an assignment, any capitalized word after "first name" would match.
    separator = _ASSIGNMENT if kind is Kind.NAME else f"(?:{_ASSIGNMENT}|(?: to)? [#*]*|#)"
    is_credential = kind in (Kind.PASSWORD, Kind.API_KEY) and not text_pattern.startswith(r"\d")
    yield Detector(
        kind,
        f"{label}{separator}(?P<value>{text_pattern})",
        lambda value: is_valid(value) and (not is_credential or _is_token(value)),
    )


def is_valid_match(detector: Detector, value: str) -> bool:
    if detector.kind is Kind.PLACEHOLDER:
        return True
    return not is_status_value(value) and bool(detector.is_valid(value))
