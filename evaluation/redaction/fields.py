"""Classify a value by the name of its field, in JSON or as a label in free text."""

import re
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, NamedTuple

from evaluation.redaction.config import Redaction, split_words
from evaluation.redaction.dates import DATE_PATTERN
from evaluation.redaction.findings import PLACEHOLDER, SECRET_KINDS, Kind
from evaluation.redaction.names import parse_id_names
from evaluation.token_formats import SERVICE_NAMES

MAX_KEY_LENGTH = 100
NAME_KEYS = {"name", "Name", "display_name", "displayName"}  # a person's, or a thing's

# Values that describe a field's state, and are never its secret.
_STATUS_WORDS = re.compile(
    r"(?i)[\W_]*|x+|n/?a|none|null|true|false|yes|no|ok|unknown|(in)?(correct|valid)|wrong|missing"
    r"|required|optional|expired|reset|(un)?set|changed|updated|verified|pending|locked|hidden"
    r"|string|str|weak|strong|empty|lost|forgotten|not \w+|\[?(removed|redacted)\]?"
    r"|success(ful)?|succeeded|failed|failure|error|sent|denied|rejected|accepted|approved|blocked"
    r"|(en|dis)abled|always|never|broken|compromised|stolen|gone|fine|safe|secure|different"
)
_ISO_DATE = r"\d{4}-\d\d-\d\d"
_SERVICE = SERVICE_NAMES.replace("_?", " ?")
_PERSON = (
    "account ?holder|applicant|attendee|beneficiary|buyer|caller|card ?holder|client|contact"
    "|customer|dependent|driver|employee|guest|holder|member|owner|passenger|patient|payee|payer"
    "|people|person|profile|recipient|sender|spouse|student|subscriber|travell?er|user"
)
_NUMBER = r"(?: ?(?:numbers?|num\.?|no\.?|id))?"
_DIGITS = r"\+?\(?\d+(?:\)?[ .-]?\(?\d+)*"
_CODE = r"[A-Za-z-]*\d[A-Za-z\d]*(?:[ .-]\d+|-[A-Za-z\d]+)*"
_TOKEN = r"""[^\s"'“‘`*<\[{(][^\s"'`<]*"""
CAPITALIZED_WORD = r"[A-ZÀ-Þ][A-Za-zÀ-ɏ'’-]+"


class FieldType(NamedTuple):
    kind: Kind
    label_pattern: str  # the end of the field's name, with an optional space between its words
    text_pattern: str  # an unquoted value after the label in free text
    is_valid: Callable[[str], object] = bool


def _require_digits(minimum: int) -> Callable[[str], bool]:
    return lambda value: sum(map(str.isdigit, value)) >= minimum


FIELD_TYPES = (
    FieldType(
        Kind.CARD,
        f"(?:card|cc|pan|visa|master ?card|amex){_NUMBER}",
        _DIGITS,
        re.compile(rf"(?!{_ISO_DATE} )(\d[ .-]?){{13,19}}").fullmatch,
    ),
    FieldType(
        Kind.GOVERNMENT_ID,
        "(?:ssn|sin|nino|itin|aadhaar|cpf|dni|passport|social ?(?:security|insurance)"
        "|national ?(?:id|identity|insurance)|(?:government|tax|taxpayer) ?id|(?:tax|ni) ?number"
        f"|my ?social|driv(?:er['’]?s?|ing) ?licen[cs]e){_NUMBER}|ssn ?last ?(?:4|four)",
        _CODE,
        re.compile(rf"(?!{_ISO_DATE})(\D*\d){{4}}").match,
    ),
    FieldType(
        Kind.PASSWORD,
        "pin(?: ?(?:code|number))?|cv[vc]2?|otp|(?:security|verification|one ?time|2fa|mfa) ?code",
        r"\d{3,}\b",
        _require_digits(3),
    ),
    FieldType(
        Kind.PASSWORD,
        "[a-z]*pass(?:word|wd)s?(?: ?(?:hash|confirm(?:ation)?|again)|[12])?"
        "|pass ?(?:phrase|code)|pwd?|(?:admin|db|ftp|mail|proxy|redis|smtp|sql|user) ?pass"
        "|(?:security|secret) ?answer",
        _TOKEN,
    ),
    FieldType(
        Kind.API_KEY,
        f"(?:api|access|account|licen[cs]e|master|secret|private|signing|encryption|{_SERVICE})"
        " ?keys?|secret|jwt|^token"
        f"|(?:access|api|auth|bearer|bot|id|oauth|refresh|reset|session|{_SERVICE}) ?token",
        _TOKEN,
        re.compile(r"(?s)(?![A-Z]?[a-z]{1,15}$|[A-Za-z][a-z]*([ _][a-z]+)+$).{8}").match,
    ),
    FieldType(  # the header, and not a payment's authorization code
        Kind.API_KEY,
        "authorization|cookie",
        f"(?:(?i:bearer|basic|token|api-?key) )?{_TOKEN}",
        re.compile(r"(?i)\S{20}|(bearer|basic|token|api-?key) \S{6}|\S+=\S").match,
    ),
    FieldType(Kind.EMAIL, "e ?mails?(?: ?address(?:es)?)?", "", re.compile(r"\S+@\S+").fullmatch),
    FieldType(
        Kind.PHONE,
        f"(?:(?:tele|cell)?phones?|mobile|cell|tel|fax|msisdn|whatsapp){_NUMBER}"
        "|(?:contact|my) ?number",
        _DIGITS,
        re.compile(r"(?!\d{4}-\d\d-\d\d)([ ().+/-]*\d){7,15}( ?(x|ext\.?) ?\d+)?").fullmatch,
    ),
    FieldType(
        Kind.BIRTH_DATE,
        r"d\.o\.b\.?|dob|date ?of ?birth|birth ?(?:date|day)|born(?: ?on)?",
        DATE_PATTERN,
        _require_digits(4),
    ),
    FieldType(
        Kind.BANK_ACCOUNT,
        f"(?:iban|bank ?account){_NUMBER}|(?:account|acct|routing) ?(?:number|num|no)|sort ?code",
        _CODE,
        _require_digits(6),
    ),
    FieldType(
        Kind.ADDRESS,
        r"street(?: ?(?:name|address))? ?\d?|addr(?:ess(?:es)?)? ?(?:lines?)? ?\d?",
        "",
        re.compile(r"(?s)(?!.*[@_])(?=.*[^\W\d]).*\S\s+\S|[^\x00-\x7f]").match,
    ),
    FieldType(Kind.ADDRESS, "street(?: ?name)?", "", re.compile(r"[A-Z][a-z]+").fullmatch),
    FieldType(
        Kind.NAME,
        "(?:first|last|middle|full|given|family|maiden|legal|preferred|sur|fore|nick|billing"
        f"|{_PERSON}) ?names?|name ?on ?card|card ?holder|account ?holder|^[fl]name",
        f"{CAPITALIZED_WORD}(?: {CAPITALIZED_WORD})*",
        re.compile(r"[^\d@_/]{1,100}").fullmatch,
    ),
    FieldType(Kind.USER_ID, f"(?:{_PERSON}|account) ?ids?", r"[\w.-]*\w", parse_id_names),
    FieldType(Kind.USER_ID, "user ?name", ""),
)
_FULL_NAME = re.compile(rf"{CAPITALIZED_WORD},?( [A-Z]\.?)?( {CAPITALIZED_WORD}){{1,3}}")
_PERSON_LABEL = (
    rf"(?:{_PERSON}|(?:ship|bill|sold) ?to)s?(?: (?:details?|info|record|data|(?:id )?by .*))?"
)
_PERSON_KEY = re.compile(f"(?:^| ){_PERSON_LABEL}$")
_ORGANIZATION_KEY = re.compile(
    "hotel|store|shop|restaurant|company|business|merchant|airline|place|branch|location|warehouse"
)
_BOOKING_TOOL = re.compile("(?:book|reserve|register|(?:make|create) (?:booking|reservation))( |$)")
_PERSON_ATTRIBUTES = {Kind.EMAIL, Kind.PHONE, Kind.BIRTH_DATE, Kind.GOVERNMENT_ID, Kind.ADDRESS}
# Keys that take their meaning from their parent, as in {"phone": {"number": …}}.
_GENERIC_KEY = re.compile(
    r"value|number|full|formatted|primary|home|work|old|new|first|middle|last|given|family"
    r"|lines? ?\d?"
)
# In {"field": "password", "value": …}, the value of a label key names that of a value key.
LABEL_KEYS = ("field", "key", "name", "attribute", "label", "type")
VALUE_KEYS = {"value", "Value", "number", "new_value", "newValue", "old_value", "oldValue"}
_AMOUNT_KEY = re.compile(r"(?:^| )(?:amount|total|price|cost|fee|balance|refund|quantity|count)$")


class FieldClassifier:
    """Classifies JSON fields for one `Redaction`."""

    def __init__(self, redaction: Redaction) -> None:
        self.is_personal = redaction.level == "personal"
        self.field_types = [
            field_type
            for field_type in FIELD_TYPES
            if self.is_personal or field_type.kind in SECRET_KINDS
        ]
        self._labels = [
            (re.compile(f"(?:^| )(?:{field_type.label_pattern})$"), field_type)
            for field_type in self.field_types
        ]
        self._added_kinds = {
            tuple("".join(split_words(part)) for part in name.split(".")[-2:]): get_field_kind(name)
            for name in redaction.fields
        }
        self.find_field_types = lru_cache(maxsize=4096)(self._find_field_types)
        self.find_added_kind = lru_cache(maxsize=4096)(self._find_added_kind)

    def _find_field_types(self, parent_key: str, key: str) -> tuple[FieldType, ...]:
        name, parent_name = _normalize_key(key), _normalize_key(parent_key)
        if _GENERIC_KEY.fullmatch(name):
            name = "full name" if parent_name == "name" else parent_name
        field_types = [field_type for label, field_type in self._labels if label.search(name)]
        if self.is_personal and _PERSON_KEY.search(name):
            field_types.append(FieldType(Kind.NAME, "", "", _FULL_NAME.fullmatch))
            field_types.append(FieldType(Kind.USER_ID, "", "", parse_id_names))
        return tuple(field_types)

    def _find_added_kind(self, parent_key: str, key: str) -> str | None:
        """Return the kind of the added field that `key` names, or None."""
        parts = [*split_parts(parent_key), *split_parts(key)]
        return self._added_kinds.get(tuple(parts[-2:])) or self._added_kinds.get((parts[-1],))

    def resolve_name_key(self, record: Mapping[str, Any], parent_key: str, key: str) -> str:
        """Return "full_name" if `key`, such as "name", holds a person's name, else `key`."""
        parent_name = _normalize_key(parent_key)
        is_person = _PERSON_KEY.search(parent_name) or parent_name.endswith("address")
        if not is_person and not _ORGANIZATION_KEY.search(parent_name):
            is_person = _BOOKING_TOOL.match(parent_name) or any(
                field_type.kind in _PERSON_ATTRIBUTES
                for sibling in record
                for field_type in self.find_field_types("", str(sibling))
            )
        return "full_name" if is_person else key

    def resolve_value_key(self, record: Mapping[str, Any], key: str) -> str:
        """Return the sensitive field name that a sibling of `key` holds, or else `key`."""
        for label_key in LABEL_KEYS:
            label = record.get(label_key) or record.get(label_key.title())
            if isinstance(label, str) and (
                self.find_field_types("", label) or self.find_added_kind("", label)
            ):
                return label
        return key


get_classifier = lru_cache(maxsize=16)(FieldClassifier)


def build_key_pattern(redaction: Redaction) -> str:
    """Return an RE2 pattern that matches all JSON text with a sensitive field, and some other."""
    labels = [field_type.label_pattern for field_type in get_classifier(redaction).field_types]
    labels += (" ?".join(split_parts(name)[-1]) for name in redaction.fields)
    if redaction.level == "personal":
        labels.append(_PERSON_LABEL)
    pattern = re.sub(r" \??", "[^a-z0-9]*", "|".join(labels).replace("^", ""))
    label = rf"""(?:{pattern})[^a-z0-9]*["']"""
    label_field = rf"""(?:{"|".join(LABEL_KEYS)})["']\s*:\s*["'][^"']*{label}"""
    return rf"""(?i){label}\s*:|{label_field}|(?:name|columns|headers)["']\s*:\s*[\[{{]"""


def classify_value(field_types: tuple[FieldType, ...], value: str) -> Kind | None:
    """Return the kind of the first of `field_types` for which `value` is valid."""
    for field_type in field_types:
        if field_type.is_valid(value):
            return None if is_status_value(value) else field_type.kind
    return None


def is_status_value(value: str) -> bool:
    return bool(_STATUS_WORDS.fullmatch(value) or PLACEHOLDER.fullmatch(value))


def is_amount_or_status(key: str, value: Any) -> bool:
    """Return whether a field stays even if its `value` equals a PIN or a password."""
    name, text = _normalize_key(key), str(value)
    if name.endswith("status"):
        return text.isalpha() and (text.islower() or text.isupper())
    return bool(_AMOUNT_KEY.search(name) and re.fullmatch(r"\d{1,6}(\.\d+)?", text))


def get_field_kind(field_name: str) -> str:
    """Return the placeholder type of an added field: LOYALTY_NUMBER for `loyaltyNumber`."""
    kind = "_".join(split_words(field_name.rpartition(".")[2])).upper()
    is_usable = PLACEHOLDER.fullmatch(f"[{kind}_1]") and kind not in Kind
    return kind if is_usable else Kind.CUSTOM


def split_parts(key: str) -> list[str]:
    """Return the parts of a dotted `key`, each in lower case and without separators."""
    return ["".join(split_words(part)) for part in key[-MAX_KEY_LENGTH:].split(".")]


@lru_cache(maxsize=4096)
def _normalize_key(key: str) -> str:
    return " ".join(split_words(key[-MAX_KEY_LENGTH:]))
