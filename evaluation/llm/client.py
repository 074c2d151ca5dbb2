"""The model client: concurrency limit, retries of transient errors, and cost accounting."""

import random
import re
import time
from functools import cache
from threading import BoundedSemaphore, Event, Lock

from evaluation.llm.billing import BillCallback, compute_bill
from evaluation.llm.chat import Json, Reply
from evaluation.llm.endpoint import Endpoint, RequestAttempt
from evaluation.llm.errors import TRANSIENT_ERRORS, ErrorKind, ProviderError, StoppedError
from evaluation.llm.prices import Prices
from evaluation.llm.providers import DEFAULT_PROVIDER, Provider, find_provider

MAX_RETRY_SECONDS = 120  # a longer delay means that an hourly or daily quota is exhausted
MAX_BACKOFF_SECONDS = 30
RATE_LIMIT_RETRIES = 8  # for a 429 with no retry delay: the back-off outlasts a per-minute limit

# Parameters that can be dropped, and the patterns of the error messages that reject them.
OPTIONAL_PARAMETERS = {
    "temperature": r"temperature",
    "response_format": r"response.format|json.schema|structured.output",
}

# No context window is smaller, so a lower count is a placeholder or omits a cached prefix.
MIN_CONTEXT_TOKENS = 256
TOKENIZER_MARGIN = 0.9
MIN_MISSING_TOKENS = 200  # a gateway may rewrite a short prompt, or not count the system message

# Tokenizers split text into such pieces before they merge bytes, so each is at least one token.
# Unlike a byte count, this holds for non-Latin scripts and for runs of padding.
_CJK = r"\u2e80-\u9fff\uac00-\ud7af"
_PIECE = re.compile(
    rf"[{_CJK}]{{1,3}}"
    rf"|[ -/:-@\[-`{{-~]?[^\x00-@\[-`{{-\x7f{_CJK}]+"  # a word, with one leading space or symbol
    r"|[0-9]{1,3}"
    r"| ?[!-/:-@\[-`{-~]+"
)


class Client:
    """A thread-safe client. At most `provider.concurrency` calls are in flight."""

    def __init__(self, provider: Provider, *, retries: int = 4, backoff: float = 0.5) -> None:
        self.provider = provider
        self._endpoint = Endpoint(provider)
        self._max_retries = retries
        self._backoff = backoff
        self._semaphore = BoundedSemaphore(provider.concurrency)
        self._lock = Lock()
        self._resume_at = 0.0  # one Retry-After delays every thread
        self._success_count = 0
        self._unsupported: set[tuple[str, str]] = set()

    def complete(
        self,
        body: Json,
        *,
        prices: Prices | None = None,
        stop: Event | None = None,
        on_bill: BillCallback | None = None,
    ) -> Reply:
        """Send `body` with retries. An error of this one call is returned in `Reply.fault`.

        Raises ProviderError if every call would fail, and StoppedError if `stop` is set before a
        request is sent. A request that has been sent always runs to completion. If any attempt may
        have been billed, `on_bill` is called once, even when this method raises.
        """
        model, min_tokens = body["model"], count_min_tokens(body)
        sent_body = {key: body[key] for key in body if (model, key) not in self._unsupported}
        attempts: list[RequestAttempt] = []
        try:
            self._send_with_retries(sent_body, stop or Event(), attempts)
        finally:
            bill = compute_bill(attempts, model, min_tokens, prices, self.provider.base_url)
            if bill and on_bill:
                on_bill(bill)
        if cause := self._describe_fatal_error(attempts[-1], model):
            raise ProviderError(f"The provider {self.provider.name} {cause}")
        reply = _build_reply(attempts[-1], min_tokens)
        reply.attempts, reply.dropped = len(attempts), [key for key in body if key not in sent_body]
        reply.usage, reply.unmetered = bill or (None, 0)
        return reply

    def _send_with_retries(self, body: Json, stop: Event, attempts: list[RequestAttempt]) -> None:
        """Append each attempt to `attempts`, and remove rejected parameters from `body`."""
        delay, retry_count, success_count = 0.0, 0, self._success_count
        while True:
            attempt = self._send_attempt(body, delay, stop)
            attempts.append(attempt)
            if attempt.error_kind is ErrorKind.REJECTED and self._drop_parameter(
                body, attempt.error_message
            ):
                continue
            max_retries = self._max_retries
            if attempt.error_kind is ErrorKind.RATE_LIMITED:
                max_retries = self._max_retries if attempt.retry_seconds else RATE_LIMIT_RETRIES
                if success_count != self._success_count:  # other calls used the available quota
                    retry_count, success_count = 0, self._success_count
            if (
                attempt.error_kind not in TRANSIENT_ERRORS
                or retry_count >= max_retries
                or attempt.retry_seconds > MAX_RETRY_SECONDS
            ):
                return
            delay = min(self._backoff * 2**retry_count, MAX_BACKOFF_SECONDS)
            delay *= random.uniform(0.75, 1.25)
            retry_count += 1

    def _send_attempt(self, body: Json, delay: float, stop: Event) -> RequestAttempt:
        stop.wait(delay)
        with self._semaphore:
            while not stop.is_set() and (pause := self._resume_at - time.monotonic()) > 0:
                stop.wait(pause)
            if stop.is_set():
                raise StoppedError
            attempt = self._endpoint.send(body)
            with self._lock:
                if attempt.error_kind is None:
                    self._success_count += 1
                elif (
                    attempt.error_kind in TRANSIENT_ERRORS
                    and attempt.retry_seconds <= MAX_RETRY_SECONDS
                ):
                    self._resume_at = max(self._resume_at, time.monotonic() + attempt.retry_seconds)
        return attempt

    def _drop_parameter(self, body: Json, error_message: str) -> bool:
        for key, pattern in OPTIONAL_PARAMETERS.items():
            if key in body and re.search(pattern, error_message, re.IGNORECASE):
                self._unsupported.add((body["model"], key))
                del body[key]
                return True
        # Some servers don't say what they reject, and this is the likeliest.
        return body.pop("response_format", None) is not None

    def _describe_fatal_error(self, attempt: RequestAttempt, model: str) -> str | None:
        key_env, url_env = (
            self.provider.get_env_name("API_KEY"),
            self.provider.get_env_name("BASE_URL"),
        )
        if attempt.error_kind in TRANSIENT_ERRORS and attempt.retry_seconds > MAX_RETRY_SECONDS:
            return f"asks to wait {attempt.retry_seconds / 60:.0f} minutes. Resume after that."
        causes: dict[ErrorKind | None, str] = {
            ErrorKind.BAD_KEY: f"refused the key, or its use for {model}. Check {key_env}.",
            ErrorKind.NO_QUOTA: (
                f"says that the quota or credit is used up ({attempt.error_message})."
                " Raise it or wait for its reset, then resume."
            ),
            ErrorKind.UNKNOWN_MODEL: (
                f"doesn't know the model {model}. Check the name, and {url_env}."
            ),
            ErrorKind.UNREACHABLE: f"can't be reached. Check {url_env}, and that the server is up.",
        }
        return causes.get(attempt.error_kind)


def _build_reply(attempt: RequestAttempt, min_tokens: int) -> Reply:
    completion = attempt.completion
    if attempt.error_kind or not (completion and completion.choices):
        return _build_error_reply(attempt)
    reply = completion.choices[0].to_reply()
    input_tokens = completion.usage.count_input_tokens(min_tokens) if completion.usage else 0
    if is_truncated(input_tokens, min_tokens):
        reply.fault = ErrorKind.TOO_LONG.value
        reply.problem = (
            f"The server truncated the request: it reported {input_tokens:,} input tokens for a"
            f" prompt of at least {min_tokens:,}. Increase its context length."
        )
    return reply


def _build_error_reply(attempt: RequestAttempt) -> Reply:
    kind = attempt.error_kind or ErrorKind.BROKEN_REPLY
    summary = (
        "The request is too long for the model" if kind is ErrorKind.TOO_LONG else "The call failed"
    )
    return Reply(fault=kind.value, problem=f"{summary} ({attempt.error_message}).")


_get_cached_client = cache(Client)
_client_cache_lock = Lock()


def get_client(provider: str = DEFAULT_PROVIDER) -> Client:
    """Return the process-wide client for `provider`, so that its limit holds across jobs."""
    with _client_cache_lock:
        return _get_cached_client(find_provider(provider))


def count_min_tokens(body: Json) -> int:
    """Return a lower bound on the token count of the messages in `body`."""
    texts = (str(message.get("content") or "") for message in body["messages"])
    return int(TOKENIZER_MARGIN * sum(len(_PIECE.findall(text)) for text in texts))


def is_truncated(reported_tokens: int, min_tokens: int) -> bool:
    """Return whether the server truncated the prompt without an error, as Ollama does."""
    return MIN_CONTEXT_TOKENS <= reported_tokens < min_tokens - MIN_MISSING_TOKENS
