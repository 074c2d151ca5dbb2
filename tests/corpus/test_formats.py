"""Real files of every format give the right messages and calls, or the right error."""

from collections import Counter

import msgspec
import pytest

from evaluation.episode import Call
from evaluation.errors import InputError
from evaluation.readers import read

# The format, its records, and for each episode: user messages, agent messages, calls, results.
EXPECTED = {
    "anthropic-tool-call.json": ("Anthropic messages", 1, [(1, 0, 1, 1)]),
    "atif-openhands.json": ("ATIF", 1, [(1, 2, 2, 1)]),
    "any-agent-openai.json": ("OpenTelemetry", 6, [(1, 1, 2, 2)]),
    "bedrock-converse.json": ("Bedrock Converse", 1, [(2, 1, 2, 2)]),
    "gemini-request.json": ("Gemini", 1, [(2, 1, 2, 2)]),
    "jaeger-kagent.json": ("Jaeger", 1, [(1, 1, 1, 1)]),
    "langfuse-agno.json": ("Langfuse", 1, [(1, 1, 1, 1)]),
    "langfuse-koog.json": ("Langfuse", 1, [(1, 1, 2, 2)]),
    "langfuse-microsoft-agent.json": ("Langfuse", 1, [(1, 1, 1, 1)]),
    "otlp-adk-content-in-logs.json": ("OpenTelemetry", 1, [(1, 1, 2, 1)]),
    "otlp-adk-transfer.json": ("OpenTelemetry", 1, [(1, 1, 2, 2)]),
    "inspect-tool-call-error.json": ("Inspect", 1, [(0, 0, 0, 0)]),
    "inspect-tool-calls.eval": ("Inspect", 1, [(1, 6, 5, 5)]),
    "langfuse-langgraph-python.json": ("Langfuse", 1, [(2, 1, 1, 1)]),
    "langfuse-openai-agents.json": ("Langfuse", 1, [(1, 1, 1, 1)]),
    "langsmith-genres-revenue.jsonl": ("LangSmith", 30, [(1, 1, 3, 3)]),
    "openai-chat-parallel-calls.json": ("OpenAI chat", 1, [(2, 1, 2, 2)]),
    "openai-chat-tau2-airline.jsonl": ("OpenAI chat", 13, [(5, 4, 3, 3), (8, 7, 5, 5)]),
    "openai-chat-tool-call.json": ("OpenAI chat", 1, [(1, 0, 1, 1)]),
    "openai-responses-tool-call.json": ("OpenAI Responses", 1, [(1, 0, 1, 1)]),
    "otel-genai-openai-agents-spans.json": ("OpenTelemetry", 17, [(1, 1, 5, 5)]),
    "otlp-genai-tempo-batches.json": ("OpenTelemetry", 1, [(1, 1, 1, 1)]),
    "otlp-openinference-smolagents.json": ("OpenTelemetry", 6, [(3, 4, 2, 1)]),
}
REJECTED = {
    "formats/mcp-tools-list-filesystem.json": "MCP tools list",
    "judge/airline_gpt-4o_verdicts.csv": "CSV table of verdicts",
    "tau2-odd/airline_no-episodes.json": "no episodes",
    "tau2-odd/folder-layout-without-its-simulations": "simulations/ folder is missing",
}


def count_steps(episode):
    calls = [step for step in episode.steps if isinstance(step, Call)]
    roles = Counter(step.role for step in episode.steps if not isinstance(step, Call))
    return roles["user"], roles["agent"], len(calls), sum(c.result is not None for c in calls)


@pytest.mark.parametrize("name", EXPECTED)
def test_each_format_gives_its_messages_and_calls(corpus, name):
    stream = read(corpus / "formats" / name)
    actual = [count_steps(episode) for episode in stream]
    assert (stream.format, stream.records, actual) == EXPECTED[name]


@pytest.mark.parametrize("name", REJECTED)
def test_files_without_episodes_are_rejected_for_the_right_reason(corpus, name):
    with pytest.raises(InputError, match=REJECTED[name]):
        list(read(corpus / name))


def test_real_episodes_survive_our_own_format(corpus, tmp_path):
    paths = [corpus / "formats" / name for name in EXPECTED]
    paths += [corpus / "tau2/telecom_gpt-4.1.json", corpus / "tau1/retail_agentrx.json"]
    episodes = [episode for path in paths for episode in read(path)]
    exported = tmp_path / "episodes.jsonl"
    exported.write_bytes(msgspec.json.Encoder().encode_lines(episodes))
    assert list(read(exported)) == episodes
