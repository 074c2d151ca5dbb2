"""Detects credentials by the name of their field or by the format of their value."""

import re
from functools import lru_cache
from typing import Any, Literal

from evaluation.token_formats import SERVICE_NAMES, TOKEN_FORMATS

MASK = "[removed]"

# Names are matched in snake case, so `X-Api-Key` and `xApiKey` are both `x_api_key`.
_KEY_QUALIFIERS = (
    "access|account|admin|aes|anon|api|app|application|auth|client|consumer|crypto|decryption"
    "|deploy|developer|encryption|fernet|gpg|hmac|ingest|integration|licen[cs]e|master|pgp|private"
    "|public|recovery|role|root|rsa|server|service|session|shared|signing|ssh|ssl|subscription|tls"
    f"|webhook|write|{SERVICE_NAMES}"
)
_SECRET_NAME = re.compile(
    rf"(^|_)({_KEY_QUALIFIERS})_?keys?(?![a-z])|(api|access|private)_?key"
    r"|secret(?!ar)|passw|pass_?(phrase|code)|pwd|credential|cookie|header|authoriz|authenticat"
    r"|(^|_)(auth|jwt|dsn|pat|t?otp|creds|mnemonic)(?![a-z])"
    r"|(admin|db|ftp|mail|proxy|redis|smtp|sql|user)_?pass$"
    r"|token(?!s|i[sz]|_?(count|usage))|(access|api|auth|refresh)_?tokens|bearer"
    r"|connection_?string|command_(line|args)|llm_args|raw_data"
)
# These describe a credential, or count a model's tokens.
_DESCRIPTIVE_NAME = re.compile(
    r"_(at|budget|count|latency|length|limit|method|ms|provider|seconds|status|type)$"
    r"|(first|per)_token$"
)
_IDENTIFIER_KEY = re.compile(
    r"(^|_)(booking|cache|case|conversation|correlation|customer|dedupe?|episode|experiment|foreign"
    r"|idempotency|issue|item|lookup|message|object|order|partition|product|prompt|record|request"
    r"|row|run|s3|shard|sort|task|thread|ticket|trace)_keys?$"
)
_OTHER_KEY = re.compile(r"(^|_)keys?(_v?\d+)?$")
_RANDOM_TEXT = re.compile(r"[A-Za-z0-9+/]{16}|[0-9a-fA-F]{8}(-[0-9a-fA-F]{4}){3}")

_CREDENTIAL = re.compile(
    rf"(?<![A-Za-z0-9])({'|'.join(TOKEN_FORMATS)})"
    r"|-----BEGIN[A-Z0-9 ]{0,30} PRIVATE KEY(?s:.*?)(-----END[A-Z0-9 ]{0,50}-----|\Z)"
    r"|(?<=://)[^/\s@]{1,500}(?=@)"  # a URL's user and password
    r"|(?<=hooks\.slack\.com/)[\w/]{20,}|(?<=/api/webhooks/)\d+/[\w-]{20,}"
)
_ASSIGNMENT = re.compile(
    r"(key|token|secret|password|passwd|pwd|sig|signature)"
    r"""(=|["']?\s{0,3}[:=]\s{0,3})("[^"]{1,500}"|'[^']{1,500}'|[^&\s]+)""",
    re.IGNORECASE,
)
_NAME_PREFIX = re.compile(r"[\w.-]*\Z")


def is_secret_field(name: str, value: Any) -> bool:
    """Return whether the field `name` holds a credential.

    A name such as `acme_key` may be a credential's or an identifier's, so `value` decides.
    """
    if isinstance(value, bool):
        return False
    match _classify_name(name):
        case "secret":
            return True
        case "ambiguous":
            return bool(_RANDOM_TEXT.search(str(value)))
    return False


def mask_credentials(text: str) -> str:
    """Return `text` with MASK in place of each credential."""
    return _CREDENTIAL.sub(MASK, _ASSIGNMENT.sub(_mask_assignment, text))


@lru_cache(maxsize=4096)
def _classify_name(name: str) -> Literal["secret", "ambiguous", "plain"]:
    words = re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())
    snake_name = "_".join(words)
    if _SECRET_NAME.search(snake_name):
        return "plain" if _DESCRIPTIVE_NAME.search(snake_name) else "secret"
    is_ambiguous = _OTHER_KEY.search(snake_name) and not _IDENTIFIER_KEY.search(snake_name)
    return "ambiguous" if is_ambiguous else "plain"


def _mask_assignment(match: re.Match[str]) -> str:
    keyword, separator, value = match.groups()
    prefix = _NAME_PREFIX.search(match.string[max(0, match.start() - 40) : match.start()])
    name = f"{prefix[0] if prefix else ''}{keyword}"
    is_url_signature = separator == "=" and (name.lower() == "key" or "sig" in keyword.lower())
    if is_url_signature or is_secret_field(name, value):
        return MASK
    # The value of a plain field may hold further assignments, as in `ticket_key=7;token=…`.
    return keyword + separator + _ASSIGNMENT.sub(MASK, value)
