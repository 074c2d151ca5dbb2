"""The real OpenTelemetry SDK sends to a server that is killed in mid-stream."""

import json

import httpx
import psutil
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor

from tests.annotator.ingest.otlp import build_request, build_trace, encode_messages
from tests.fixtures.installation import wait_until
from tests.operations.leases import backdate_leases
from tests.operations.steps import count_rows, is_listening

CONVERSATION_COUNT, TURN_COUNT = 30, 3
CURRENT = "--where=-is:superseded"


def run_turn(provider, turn):
    """Trace one turn of each conversation, and return once the server has acknowledged them."""
    tracer = provider.get_tracer("agent")
    for conversation in range(CONVERSATION_COUNT):
        messages = [
            (role, f"{role} {number} of {conversation}")
            for number in range(turn + 1)
            for role in ("user", "assistant")
        ]
        attributes = {
            "gen_ai.operation.name": "chat",
            "gen_ai.input.messages": encode_messages(*messages[:-1]),
            "gen_ai.output.messages": encode_messages(messages[-1]),
        }
        with tracer.start_as_current_span("turn", attributes={"session.id": f"s{conversation}"}):
            tracer.start_span("chat", attributes=attributes).end()
    assert provider.force_flush()


def test_no_acknowledged_span_is_lost_when_server_and_worker_are_killed(
    each_installation, monkeypatch
):
    installation = each_installation
    installation.run("user", "add", "agent", "--role", "reviewer")
    token = installation.run("user", "token", "agent", "--scope", "ingest").stdout.strip()
    server = installation.serve()
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", installation.url)
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", f"Authorization=Bearer%20{token}")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    provider = TracerProvider(resource=Resource({"service.name": "support"}))
    provider.add_span_processor(BatchSpanProcessor(OTLPSpanExporter()))

    run_turn(provider, 0)
    wait_until(lambda: count_rows(installation, "episodes_episode"))
    run_turn(provider, 1)
    for process in (server, *psutil.Process(server.pid).children(recursive=True)):
        process.kill()
    assert count_rows(installation, "ingest_tracefragment")
    backdate_leases(installation)

    port = httpx.URL(installation.url).port
    installation.start("serve", "--port", port)
    wait_until(lambda: is_listening(port))
    run_turn(provider, 2)
    provider.shutdown()
    chunks = iter([json.dumps(build_request(build_trace()[:2])).encode()])  # no Content-Length
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
    httpx.post(f"{installation.url}/v1/traces", content=chunks, headers=headers, trust_env=False)
    wait_until(lambda: not count_rows(installation, "ingest_tracefragment"))

    lines = installation.run("export", "episodes", "--format", "jsonl", CURRENT).stdout.splitlines()
    episodes = list(map(json.loads, lines))
    step_counts = sorted(len(episode["steps"]) for episode in episodes)
    assert step_counts == [2] + [2 * TURN_COUNT] * CONVERSATION_COUNT
    assert not any(episode.get("incomplete") for episode in episodes)
