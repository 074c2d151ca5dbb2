"""Model providers, configured only by environment variables, so only the operator chooses them.

The provider `openai` reads OPENAI_BASE_URL, OPENAI_API_KEY, OPENAI_CONCURRENCY and OPENAI_TIMEOUT.
Any other, say `local`, reads the same suffixes after DISSENSUS_PROVIDER_LOCAL. The long prefix
prevents a spec from using the URL and API key of an unrelated service.
"""

import os
import re
from dataclasses import dataclass, field

from evaluation.llm.errors import ProviderError

DEFAULT_PROVIDER = "openai"
OPENAI_URL = "https://api.openai.com/v1"
REDACTED_KEY = "[key]"
MIN_KEY_LENGTH = 8  # local servers take a dummy, which may well be an ordinary word


@dataclass(frozen=True)
class Provider:
    name: str
    base_url: str = field(repr=False)  # may hold a password
    key: str = field(default="", repr=False)
    concurrency: int = 8
    timeout: float = 120  # seconds without a response

    def get_env_name(self, suffix: str) -> str:
        return get_env_name(self.name, suffix)

    def redact_key(self, text: str) -> str:
        return text.replace(self.key, REDACTED_KEY) if len(self.key) >= MIN_KEY_LENGTH else text

    def redact_error(self, error: str) -> str:
        """Redact the API key from `error`. Providers echo it in full or partly masked."""
        key_pattern = rf"|\b{re.escape(self.key)}\b" if self.key else ""
        return re.sub(
            rf"[\w-]{{0,40}}\*{{3,}}[\w-]*{key_pattern}", REDACTED_KEY, self.redact_key(error)
        )


def list_provider_names() -> list[str]:
    """Return the names of the configured providers. With none, no judge can run."""
    matches = (
        re.fullmatch(r"DISSENSUS_PROVIDER_([A-Z0-9_]+)_BASE_URL", name) for name in os.environ
    )
    candidates = [DEFAULT_PROVIDER, *sorted(match[1].lower() for match in matches if match)]
    return [name for name in dict.fromkeys(candidates) if _get_base_url(name)]


def find_provider(name: str = DEFAULT_PROVIDER) -> Provider:
    """Return the provider `name`. Raises ProviderError that names a missing or invalid variable."""
    url, key = _get_base_url(name), _get_setting(name, "API_KEY")
    url_variable, key_variable = get_env_name(name, "BASE_URL"), get_env_name(name, "API_KEY")
    if not url:
        raise ProviderError(
            f"The provider {name} isn't set up. Set {key_variable} and {url_variable} in the"
            " server's environment, then restart it."
        )
    if not re.fullmatch(r"https?://[^\s/]+\S*", url, re.IGNORECASE):
        raise ProviderError(f"{url_variable} must be a URL that starts with http or https.")
    if not (key.isascii() and key.isprintable()):
        raise ProviderError(f"{key_variable} must contain only printable ASCII characters.")
    concurrency = _get_int_setting(name, "CONCURRENCY", Provider.concurrency)
    return Provider(
        name, url, key, concurrency, _get_int_setting(name, "TIMEOUT", Provider.timeout)
    )


def _get_base_url(name: str) -> str:
    default_url = OPENAI_URL if name == DEFAULT_PROVIDER and _get_setting(name, "API_KEY") else ""
    return _get_setting(name, "BASE_URL") or default_url


def _get_int_setting(name: str, suffix: str, default: float) -> int:
    text = _get_setting(name, suffix) or str(default)
    if not re.fullmatch(r"[1-9][0-9]{0,3}", text):
        raise ProviderError(f"{get_env_name(name, suffix)} must be an integer from 1 to 9999.")
    return int(text)


def _get_setting(name: str, suffix: str) -> str:
    return os.environ.get(get_env_name(name, suffix), "").strip()


def get_env_name(name: str, suffix: str) -> str:
    prefix = "OPENAI" if name == DEFAULT_PROVIDER else f"DISSENSUS_PROVIDER_{name.upper()}"
    return f"{prefix}_{suffix}"
