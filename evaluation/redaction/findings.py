"""The kinds of sensitive value, and the records that detection produces."""

import re
from enum import StrEnum
from typing import NamedTuple

PLACEHOLDER_PATTERN = r"\[[A-Z][A-Z0-9_]*_[0-9]+\]"
PLACEHOLDER = re.compile(PLACEHOLDER_PATTERN)


class Kind(StrEnum):
    """The type in a placeholder. An added field has its own name as its kind."""

    CARD = "CARD"
    GOVERNMENT_ID = "GOVERNMENT_ID"
    API_KEY = "API_KEY"
    PASSWORD = "PASSWORD"
    NAME = "NAME"
    EMAIL = "EMAIL"
    PHONE = "PHONE"
    ADDRESS = "ADDRESS"
    BIRTH_DATE = "BIRTH_DATE"
    BANK_ACCOUNT = "BANK_ACCOUNT"
    USER_ID = "USER_ID"
    CUSTOM = "CUSTOM"  # a match of an added pattern
    PLACEHOLDER = "PLACEHOLDER"  # a placeholder in the input, which stays


SECRET_KINDS = {Kind.CARD, Kind.GOVERNMENT_ID, Kind.API_KEY, Kind.PASSWORD}
# Kinds whose values are equal whatever their separators.
NUMBER_KINDS = {Kind.CARD, Kind.GOVERNMENT_ID, Kind.PHONE, Kind.BANK_ACCOUNT}


class Span(NamedTuple):
    start: int
    end: int
    kind: str


class Finding(NamedTuple):
    kind: str
    value: str
    is_field: bool  # it is a field's value, which is more certain than a match in free text
