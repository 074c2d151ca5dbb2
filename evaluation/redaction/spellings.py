"""Normalize sensitive values, and list the other ways in which each may be written."""

import json
import re
import unicodedata
from urllib.parse import quote, quote_plus

lazy import phonenumbers

from evaluation.redaction.dates import list_date_formats, parse_dates
from evaluation.redaction.detectors import STREET_TYPES
from evaluation.redaction.findings import NUMBER_KINDS, Kind

_LONG_STREET_TYPES = {abbreviation: word for word, abbreviation in STREET_TYPES.items()}
_EQUIVALENT_CHARACTERS = {"’": "'", "ς": "σ", "ı": "i", "\xa0": " ", "\u202f": " ", "\u2011": "-"}


def fold_case(text: str) -> str:
    """Return `text` in lower case. Unlike `str.casefold`, it keeps every character's offset."""
    if text.isascii():
        return text.lower()
    folded = text.replace("İ", "i").lower()
    for character, replacement in _EQUIVALENT_CHARACTERS.items():
        folded = folded.replace(character, replacement)
    return folded


def normalize_value(kind: str, value: str) -> str:
    """Return a key that is equal for two values of `kind` that should share a placeholder."""
    if kind in (Kind.PASSWORD, Kind.API_KEY):
        return value
    if kind == Kind.PHONE:
        return _get_national_number(value)
    if kind in NUMBER_KINDS:
        return re.sub(r"%20|[\W_]", "", unicodedata.normalize("NFKC", value)).lower()
    if kind == Kind.BIRTH_DATE and (birth_dates := parse_dates(value)):
        return birth_dates[0].isoformat()
    if kind == Kind.ADDRESS:
        return " ".join(STREET_TYPES.get(word, word) for word in re.findall(r"\w+", value.lower()))
    return _strip_accents(value).casefold()


def list_spellings(kind: str, value: str) -> set[str]:
    """Return the case-folded strings to search for, to find `value` elsewhere."""
    spellings = {value}
    if not value.isascii():
        spellings |= {_strip_accents(value), value.upper(), json.dumps(value)[1:-1]}
        spellings |= {unicodedata.normalize(form, value) for form in ("NFC", "NFD")}
    if not value.isalnum():
        encoded = value.encode(errors="replace")
        spellings |= {quote(encoded), quote_plus(encoded)}
    if kind in NUMBER_KINDS and not value.isdigit():
        spellings.add(re.sub(r"[\W_]", "", value))
    spellings = set(map(fold_case, spellings))
    if kind == Kind.BIRTH_DATE:
        spellings.update(*map(list_date_formats, parse_dates(value)))
    elif kind == Kind.ADDRESS and " " in value:
        words = re.findall(r"\w+", fold_case(value))
        for synonyms in (STREET_TYPES, _LONG_STREET_TYPES):
            spellings.add(" ".join(synonyms.get(word, word) for word in words) or value)
    return spellings


def _get_national_number(phone: str) -> str:
    if phone.startswith("+"):
        try:
            return str(phonenumbers.parse(phone).national_number)
        except phonenumbers.NumberParseException:
            pass
    digits = re.sub(r"\D", "", phone).lstrip("0")
    return digits.removeprefix("1") if len(digits) == 11 else digits


def _strip_accents(text: str) -> str:
    if text.isascii():
        return text
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", text))
