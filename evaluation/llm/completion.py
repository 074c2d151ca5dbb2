"""The wire format of a chat completion, with its token usage normalised across providers."""

from typing import NamedTuple

from msgspec import Struct, field

from evaluation.llm.chat import Reply, ToolCall


class TokenCounts(NamedTuple):
    input_tokens: int  # includes cache reads and cache writes
    output_tokens: int  # includes reasoning
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0


class _PromptDetails(Struct):
    cached_tokens: int | None = None
    cache_write_tokens: int | None = None  # OpenAI, OpenRouter
    cache_creation_tokens: int | None = None  # LiteLLM


class _CompletionDetails(Struct):
    reasoning_tokens: int | None = None


class ReportedUsage(Struct):
    prompt_tokens: int | None = None
    completion_tokens: int | None = None
    total_tokens: int | None = None
    prompt_tokens_details: _PromptDetails | None = None
    completion_tokens_details: _CompletionDetails | None = None
    prompt_cache_hit_tokens: int | None = None  # DeepSeek
    # Anthropic's fields. Some gateways include them in `prompt_tokens`, and others don't.
    cache_read_input_tokens: int | None = None
    cache_creation_input_tokens: int | None = None

    def count_input_tokens(self, min_input_tokens: int) -> int:
        """Return the input token count, including cached tokens that are reported separately.

        `min_input_tokens`, a lower bound from the request, disambiguates Anthropic's fields.
        """
        prompt_tokens, cache_tokens = _get_max(self.prompt_tokens), sum(self._count_cache_tokens())
        has_anthropic_fields = self.cache_read_input_tokens or self.cache_creation_input_tokens
        excludes_cache = (
            cache_tokens > prompt_tokens
            or self.total_tokens == prompt_tokens + cache_tokens + (self.completion_tokens or 0)
            or (has_anthropic_fields and prompt_tokens < min_input_tokens)
        )
        return prompt_tokens + cache_tokens if excludes_cache else prompt_tokens

    def count_tokens(self, min_input_tokens: int) -> TokenCounts | None:
        """Return the billable token counts, or None if the server omitted or zeroed them."""
        input_tokens = self.count_input_tokens(min_input_tokens)
        if not input_tokens or (self.completion_tokens is None and not self.total_tokens):
            return None
        output_tokens = _get_max(self.completion_tokens)
        details = self.completion_tokens_details or _CompletionDetails()
        if (reasoning_tokens := _get_max(details.reasoning_tokens)) > output_tokens:
            output_tokens += reasoning_tokens
        # Gemini and xAI count reasoning in `total_tokens` but not in `completion_tokens`.
        output_tokens = max(output_tokens, _get_max(self.total_tokens) - input_tokens)
        return TokenCounts(input_tokens, output_tokens, *self._count_cache_tokens())

    def _count_cache_tokens(self) -> tuple[int, int]:
        """Return the counts of cache reads and cache writes."""
        details = self.prompt_tokens_details or _PromptDetails()
        read_tokens = _get_max(
            details.cached_tokens, self.prompt_cache_hit_tokens, self.cache_read_input_tokens
        )
        write_tokens = _get_max(
            details.cache_write_tokens,
            details.cache_creation_tokens,
            self.cache_creation_input_tokens,
        )
        return read_tokens, write_tokens


def _get_max(*counts: int | None) -> int:
    """Return the largest of `counts`, treating None and negative values as 0."""
    return max(0, *(count or 0 for count in counts))


# Prefixes of `finish_reason`: Gemini sends "content_filter: PROHIBITED_CONTENT".
_REFUSAL_REASONS = ("content_filter", "refusal")
_LENGTH_REASONS = ("length", "max_tokens", "model_length", "model_context_window_exceeded")
_FAILURE_REASONS = ("error", "insufficient_system_resource")


class _Part(Struct):
    text: str = ""


class _Message(Struct):
    content: str | list[_Part] | None = None
    refusal: str | None = None
    tool_calls: list[ToolCall] | None = None


class Choice(Struct):
    message: _Message = field(default_factory=_Message)
    finish_reason: str | None = None

    @property
    def has_failed(self) -> bool:
        """Whether the server failed during generation, which leaves partial content."""
        return self.finish_reason in _FAILURE_REASONS or self == Choice()

    def to_reply(self) -> Reply:
        content = self.message.content or self.message.refusal or ""
        text = content if isinstance(content, str) else "".join(part.text for part in content)
        reply = Reply(text=text, tool_calls=self.message.tool_calls or [])
        finish_reason = self.finish_reason or ""
        if self.message.refusal or finish_reason.startswith(_REFUSAL_REASONS):
            reply.fault, reply.problem = "refused", "The model refused to answer."
        elif finish_reason.startswith(_LENGTH_REASONS):
            reply.fault, reply.problem = "cut_off", "The reply was cut off at the token limit."
        return reply


class Completion(Struct):
    model: str | None = None
    choices: list[Choice] | None = None
    usage: ReportedUsage | None = None
