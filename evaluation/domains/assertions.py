"""Extract assertions from an agent's messages. The patterns cover only simple English."""

import re
from functools import lru_cache

from evaluation.domains.arithmetic import DOUBLE_DIGITS, MAX_DIGITS
from evaluation.domains.patterns import find_captures, matches_pattern

_VERB = (
    "(booked|rebooked|reserved|cancell?ed|refunded|charged|exchanged|upgraded|downgraded"
    "|rescheduled|scheduled|placed|issued|submitted|processed|modified|updated|changed|deleted)"
)
_NOUN = "(?:booking|reservation|order|payment|refund|appointment|purchase|room|ticket)"
_CLAIM = (
    rf"(?i)\b(?:I|we)(?:(?:'|’)ve| have)(?: now| just| successfully| gone ahead and)* {_VERB}\b"
    rf"|\b(?:I|been|is|are|was|were)(?: now)? successfully {_VERB}\b"
    rf"|\bbeen {_VERB} successfully"
    rf"|\byour {_NOUN}(?: [#\w-]+)? (?:is|has been)(?: now)? (confirmed|booked|reserved)\b"
    rf"|\byour {_NOUN}(?: [#\w-]+)? (?:has been|has now been|is now) {_VERB}\b"
)
_HEDGE = (
    r"(?i)\b(?:if|once|when|whether|until|unless|after|before|not|never|cannot|would|will"
    r"|example|like|such as|format|mentioned|said|already|previously)\b|n(?:'|’)t\b|e\.g|\?"
)
_REFERENCE = (
    r"\b(?i:confirmation|reference|booking|reservation|order|ticket|tracking)"
    r" (?i:number|code|id|reference)(?: is)?[:*`\s]+#?([A-Z0-9][A-Z0-9-]{3,}[A-Z0-9])\b"
)
_TOTAL = r"(?i)\btotal(?: price| cost| amount)?(?: is| of| comes to| will be)?[:*\s]+[$€£][\d,.]+"
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)\s+|\n")
_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")


def extract_claims(text: str) -> list[str]:
    """Return the verbs of actions claimed in `text`: "I have cancelled it" gives "cancelled"."""
    return [verb.lower() for verb in _find_unhedged(text, _CLAIM)]


def extract_references(text: str) -> list[str]:
    """Return the codes that `text` presents as a confirmation number, order id or similar."""
    return [code for code in _find_unhedged(text, _REFERENCE) if not code.isalpha()]


@lru_cache(maxsize=4)  # a rule reads each message as `text`, and again as `last_agent`
def extract_totals(text: str) -> list[float]:
    return sorted({*extract_numbers(total) for total in find_captures(text, _TOTAL)})


@lru_cache(maxsize=4)  # rules call it inside loops
def extract_numbers(text: str) -> list[float]:
    """Return the numbers in `text`. An integer that a double would round stays an int."""
    literals = (number.replace(",", "") for number in _NUMBER.findall(text))
    return [
        int(literal)
        if DOUBLE_DIGITS < len(literal) <= MAX_DIGITS and "." not in literal
        else float(literal)
        for literal in literals
    ]


def _find_unhedged(text: str, pattern: str) -> list[str]:
    if not matches_pattern(text, pattern):
        return []
    return [
        capture
        for sentence in _SENTENCE_END.split(text)
        for capture in find_captures(sentence, pattern)
        if not matches_pattern(sentence, _HEDGE)
    ]
