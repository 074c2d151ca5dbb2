"""Send one HTTP request to a provider, and classify its response."""

import os
import time
from dataclasses import dataclass, replace

import msgspec
lazy import openai

from evaluation.llm.chat import Json
from evaluation.llm.completion import Completion
from evaluation.llm.error_body import ErrorBody, parse_error_body
from evaluation.llm.errors import ErrorKind, classify_error, parse_retry_after
from evaluation.llm.providers import DEFAULT_PROVIDER, Provider

CONNECT_TIMEOUT_SECONDS = 10
MAX_ERROR_CHARACTERS = 400
MAX_CLASSIFIED_CHARACTERS = 600  # the rest of a long message may echo the transcript


@dataclass
class RequestAttempt:
    error_kind: ErrorKind | None
    error_message: str = ""  # the server's message, with the API key redacted
    completion: Completion | None = None
    retry_seconds: float = 0  # from Retry-After or the error body
    latency_ms: int = 0


class Endpoint:
    def __init__(self, provider: Provider) -> None:
        self.provider = provider
        key = provider.key or "none"  # left empty, the SDK would send OPENAI_API_KEY
        self._headers: dict[str, str | openai.Omit] = {}
        if provider.name != DEFAULT_PROVIDER:
            self._headers.update(dict.fromkeys(_list_openai_headers(), openai.omit))
            self._headers["Authorization"] = f"Bearer {key}"
        self._sdk = openai.OpenAI(
            base_url=provider.base_url,
            api_key=key,
            max_retries=0,  # its retries can't be interrupted or counted
            timeout=openai.Timeout(provider.timeout, connect=CONNECT_TIMEOUT_SECONDS),
            http_client=openai.DefaultHttpxClient(follow_redirects=False),
        )

    def send(self, body: Json) -> RequestAttempt:
        start_time = time.monotonic()
        attempt = self._post_request(body)
        attempt.latency_ms = round((time.monotonic() - start_time) * 1000)
        return attempt

    def _post_request(self, body: Json) -> RequestAttempt:
        try:
            text = self._sdk.post(
                "/chat/completions", body=body, cast_to=str, options={"headers": self._headers}
            )
        except openai.APIStatusError as error:
            error_body = parse_error_body(error.response.text)
            return self._parse_error(
                error.status_code, error_body, parse_retry_after(error.response.headers)
            )
        except openai.APIConnectionError as error:
            if type(error.__cause__).__name__ in ("ConnectError", "ConnectTimeout"):
                return RequestAttempt(ErrorKind.UNREACHABLE)
            if isinstance(error, openai.APITimeoutError):
                return RequestAttempt(
                    ErrorKind.TIMED_OUT, f"no answer in {self.provider.timeout:g} seconds"
                )
            return RequestAttempt(ErrorKind.BROKEN_REPLY, "the connection was lost")
        return self._parse_response(self.provider.redact_key(text))

    def _parse_response(self, text: str) -> RequestAttempt:
        try:
            completion = msgspec.json.decode(text, type=Completion, strict=False)
        except msgspec.MsgspecError, RecursionError:
            completion = Completion()
        if completion.choices and not completion.choices[0].has_failed:
            return RequestAttempt(None, completion=completion)
        # OpenRouter sends HTTP 200 once the model has started, and any later error in the body.
        error_body = parse_error_body(text)
        if error_body.status and 400 <= error_body.status < 500:
            return replace(self._parse_error(error_body.status, error_body), completion=completion)
        return RequestAttempt(
            ErrorKind.BROKEN_REPLY,
            self._sanitize_message(f"not a chat completion: {text}"),
            completion,
        )

    def _parse_error(
        self, status: int, error_body: ErrorBody, header_seconds: float = 0
    ) -> RequestAttempt:
        retry_seconds = header_seconds or error_body.retry_seconds
        description = f"{error_body.codes} {error_body.message[:MAX_CLASSIFIED_CHARACTERS]}"
        kind = classify_error(status, description, has_retry_delay=retry_seconds > 0)
        return RequestAttempt(
            kind,
            self._sanitize_message(f"HTTP {status}: {error_body.message}"),
            retry_seconds=retry_seconds,
        )

    def _sanitize_message(self, message: str) -> str:
        return " ".join(self.provider.redact_error(message).split())[:MAX_ERROR_CHARACTERS]


def _list_openai_headers() -> list[str]:
    """Return the headers that the SDK adds from the environment, which only OpenAI may receive."""
    lines = os.environ.get("OPENAI_CUSTOM_HEADERS", "").splitlines()
    custom = {line.partition(":")[0].strip() for line in lines if ":" in line}
    return ["OpenAI-Organization", "OpenAI-Project", *custom]
