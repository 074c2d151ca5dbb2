"""Patterns for the text of a result that reports a failure, or an unknown outcome."""

import re
from http import HTTPStatus

MAX_TEXT_LENGTH = 2000  # characters that are tested

# The stock results of agent frameworks, for a call that raised, was denied or never ran.
_STOCK_FAILURE = re.compile(
    "|".join(
        [
            # OpenAI Agents SDK, Semantic Kernel
            r"An error occurred while (?:running the tool|parsing tool|invoking the function)",
            r"Tool execution (?:was not approved|rejected)|Multiple handoffs detected",
            r"The tool call (?:with name `.*` is not part of|arguments are malformed)",
            r"Missing required argument\(s\)|Invalid JSON input for tool",
            # MCP servers, LangGraph, smolagents, CrewAI, Agno, Microsoft Agent Framework
            r"Error (?:executing|invoking|calling|running) (?:MCP )?(?:tool|function)",
            r"MCP error -?\d+|Input validation error|Error: (?:Function failed|Tool call invoc)",
            r"I encountered an error while trying to use the tool",
            r"(?:Function|Tool) call (?:was rejected|limit (?:reached|exceeded))",
            # LangChain
            r"User rejected the tool call|The tool call `.*` was blocked|Tool '.*' failed after",
            r"(?:Error: )?\S+ is not a valid tool|Tool (?:execution|input validation) error",
            r"Received tool input did not match|Tool call \S+ with id \S+ was cancelled",
            # pydantic-ai, Strands, AutoGen, LlamaIndex
            r"The tool call was denied|Tool not executed|Output tool not used|Unknown tool\b",
            r"Tool (?:execution failed|cancelled by)|Tool (?:\S+ )?not found",
            # Google ADK, Vercel AI SDK
            r"This tool call (?:is rejected|requires confirmation)|Tool (?:call )?execution denied",
            r"Invalid (?:input|arguments) for tool|Model tried to call unavailable tool",
            # Claude Agent SDK
            r"<tool_use_error>|The user doesn't want to proceed with this tool use",
            r"Permission to use \S+ (?:.* )?has been denied|Claude requested permissions to ",
        ]
    )
)
_STOCK_FAILURE_SUFFIXES = (
    "Please fix your mistakes.",
    "Please fix the error and try again.",
    "Fix the errors and try again.",
)
_STOCK_UNANSWERED = re.compile(
    r"(?:(?:Tool|Task|Function) \S+|[a-z]+_\w+"
    r"|(?:The )?(?i:request|operation|tool|call|command|connection|function|execution)"
    r"(?: call| execution)?)(?: polling)? timed out|Timed out\b|Time-?out\W*$"
    r"|(?:The tool call|Tool|Tool execution) was interrupted"
    r"|Output withheld by an output guardrail|\[cleared\]$"
)
_ERROR = re.compile(
    r"(?:Error|ERROR)\b(?!-free)|error:|\[(?i:error)\]|[\w.]*(?:Error|Exception)(?:[:(]|$)"
    r"|Traceback \(most recent|An? (?:\w+ )?error (?:has )?occurred"
    # An envelope that was truncated, and so can't be parsed.
    r"""|\{\s*["'](?:errors?["']\s*:\s*(?:["'][^"']|\[?\s*\{\s*["']|\[\s*["']|[Tt]rue)"""
    r"""|(?:ok|success(?:ful)?)["']\s*:\s*[Ff]alse|status["']\s*:\s*["']error["'])"""
)
_WRITE_FAILURE = re.compile(
    r"\W{0,3}(?:(?:failed|failure)(?: to\b|\s*[:.!-]|$)|unable to\b|could(?: not|n't)\b"
    r"|can(?:not|'t)\b|(?:permission|access) denied|error(?:\W*$|[:>]| - | \w+ing\b)"
    r"|there was an error|(?:tool|api|http|client|server|validation) error\b"
    # "Cancellation failed: …" and "Tool 'x' failed with …", but not "3 failed payments …".
    r"|(?:(?:tool|function) \S+|(?:the )?[a-z_]+(?: (?:call|request|execution))?) failed"
    r"(?:\s*[:.!]|$| with\b| because\b| due to\b)"
    r"|(?:[a-z]+ (?:\S*\d\S* )?)?not found(?:\W*$|:)"
    # A denial by a person or a hook.
    r"|(?:the )?user (?:has )?(?:denied|rejected|declined) (?:the|this|permission)\b"
    r"|(?:the )?(?:tool|function) (?:call|execution|use) (?:was )?"
    r"(?:denied|rejected|declined|blocked|cancell?ed)\b)",
    re.IGNORECASE,
)
_HTTP_ERROR_LINE = re.compile(
    r"(?:HTTP(?:/[\d.]+)? )?[45]\d\d:? (?:Client Error|Server Error|"
    + "|".join(re.escape(status.phrase) for status in HTTPStatus if status >= 400)
    + r")\b"
)
_TIMEOUT = re.compile(
    r"(?<!session )(?<!hold )(?<!offer )(?<!quote )timed[ _-]?out|timeout ?(?:error|exception)"
    r"|(?:read|request|gateway|socket|connection|upstream|operation|tool)[ _]?time-?out"
    r"|time-?out (?:after|exceeded|of \d|while|occurred|waiting|expired)|deadline[ _]?exceeded"
    r"""|(?:^|error\W+|(?:code|type|message|reason|status)["']: ["'])time-?out(?:\W*$|["':])""",
    re.IGNORECASE,
)


def is_stock_failure(text: str) -> bool:
    return text.endswith(_STOCK_FAILURE_SUFFIXES) or bool(
        _STOCK_FAILURE.match(text, 0, MAX_TEXT_LENGTH)
    )


def is_stock_unanswered(text: str) -> bool:
    return bool(_STOCK_UNANSWERED.match(text, 0, MAX_TEXT_LENGTH))


def is_error_text(text: str, is_write: bool) -> bool:
    """Return whether `text` opens with an error. A read may return any prose, so fewer count."""
    text = text[:MAX_TEXT_LENGTH]
    patterns = (_ERROR, _WRITE_FAILURE, _HTTP_ERROR_LINE) if is_write else (_ERROR,)
    return any(pattern.match(text) for pattern in patterns)


def mentions_timeout(error_text: str) -> bool:
    return bool(_TIMEOUT.search(error_text, 0, MAX_TEXT_LENGTH))
