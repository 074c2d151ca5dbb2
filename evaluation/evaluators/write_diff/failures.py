"""Classify the error of a failed call: only a rejected request is evidence against gold."""

import re
from enum import Enum, auto

from evaluation.episode import Action, Call

MAX_ERROR_LENGTH = 2000

_WORD_BOUNDARY = re.compile(r"_|(?<=[a-z])(?=[A-Z])")
_COMPONENT = (
    r"(?:db|database|server|service|backend|system|host|gateway|upstream|network|api|provider"
    r"|processor|cluster|replica|worker|endpoint|storage)s?"
)
_OUTAGE = re.compile(
    r"\b(?:time[d ]*-?outs?|deadline exceeded|outage|offline|unreachable|overloaded"
    r"|(?:under|for|in|scheduled) maintenance|maintenance (?:mode|window|in progress)"
    r"|temporar(?:y|ily) (?:error|failure|problem|issue|unable|unavailable|down|disabled)"
    r"|transient|try again (?:later|in|shortly)|retry (?:later|after|in)|rate[ -]?limit\w*"
    r"|throttl\w+|too many (?:requests|connections|clients)|quota exceeded|resource exhausted"
    r"|internal (?:server )?error|server error|bad gateway|deadlock\w*|crash\w*|broken pipe"
    r"|out of memory|(?:disk|memory) (?:is )?(?:full|error)|no space left|circuit breaker"
    r"|(?:operational|os|io|ssl|tls) ?error|dns|econn\w+|etimedout|enotfound"
    r"|socket\W(?:error|exception|closed|hang|gaierror)|no such host|service not known"
    r"|not running|no (?:\w+ )?connections? (?:available|to)|no (?:db|database) connection"
    r"|(?:not|n't|cannot|unable to|failed to) (?:be )?(?:connect|reach|respond|resolve host)\w*"
    r"|no (?:response|route to host|healthy)|(?:lost|no) connection|read-only (?:mode|transaction)"
    r"|connect(?:ion)? (?:\w+ )?(?:error|refused|reset|closed|lost|failed|failure|aborted|pool)"
    rf"|{_COMPONENT} (?:\w+ ){{0,2}}(?:down|unavailable|not available|not ready|busy|locked"
    r"|failure|gone away|restarting|not answer\w*|be accessed)"
    r"|(?:http|status|code)\W{0,4}(?:5\d\d|429|408))\b"
    r"|^\W*error\W+(?:5\d\d|429|408)\W*$",
    re.IGNORECASE,
)
# A tool's own defect or credentials: such text has a rejection's words, but not its meaning.
_TOOL_FAULT = re.compile(
    r"\b(?:traceback|has no attribute|not (?:implemented|defined|subscriptable|callable|iterable)"
    r"|cannot read propert\w+|no module|no such (?:file|table|column)|api key|credentials"
    r"|(?:token|session|certificate) (?:\w+ )?expired|(?:invalid|expired) (?:access )?token"
    r"|401 not authorized)\b",
    re.IGNORECASE,
)
_REJECTION = re.compile(
    r"\b(?:no|non|(?<!could )not|cannot|can't|doesn't|isn't|must|should|only|already|invalid"
    r"|insufficient|ineligible|exceeds?|expired|required|requires|missing|mismatch|duplicate"
    r"|too (?:late|early|many|few|large|small|long|high|low)|sold out|out of stock|fully booked"
    r"|declined|rejected|refused|unknown (?!error)\w+)\b",
    re.IGNORECASE,
)


class FailureKind(Enum):
    OUTAGE = auto()  # the infrastructure failed, whatever the request was
    REJECTION = auto()  # the environment read the request and rejected it
    UNKNOWN = auto()


def classify_failure(call: Action | Call) -> FailureKind:
    """Return the kind of failure that the English error text in `call.result` reports."""
    error_text = call.result if isinstance(call, Call) else None
    text = _WORD_BOUNDARY.sub(" ", (error_text or "")[:MAX_ERROR_LENGTH])
    if _OUTAGE.search(text):
        return FailureKind.OUTAGE
    is_rejection = _REJECTION.search(text) and not _TOOL_FAULT.search(text)
    return FailureKind.REJECTION if is_rejection else FailureKind.UNKNOWN
