"""Time the OTLP receiver beside Phoenix's, with the same spans, using ../shared/peers.

python -m benchmarks.receiver [--phoenix VENV] [--episodes N] [--seconds N]

VENV has arize-phoenix installed. Each episode is one OpenInference trace: a root span, a span for
each model call with the whole history, and one for each tool run. Everything runs in a network
namespace that has only loopback, since Phoenix listens on every interface.
"""

import argparse
import json
import sqlite3
import statistics
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from itertools import batched
from pathlib import Path

import httpx
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from opentelemetry.proto.common.v1.common_pb2 import AnyValue, KeyValue
from opentelemetry.proto.trace.v1.trace_pb2 import Span

from benchmarks.peers import PAGES, ROOT, Dissensus  # puts the harness on sys.path

# isort: split
import loopback
import workload
from peer import Annotator, Label, Peer
from peer_phoenix import Phoenix
from server import StatusError, wait_until

SPANS_PER_REQUEST = 512  # the default of BatchSpanProcessor
SENDER_COUNT = 4
EPISODES_PER_SECOND = 20
LABEL_PAUSE_SECONDS = 0.1
START_NANOSECONDS = 1_800_000_000 * 10**9


class Checkout(Dissensus):
    """Runs this checkout's code in the current environment."""

    def command(self) -> tuple[list[str], dict[str, str]]:
        command, variables = super().command()
        return command, variables | {"PYTHONPATH": str(ROOT)}

    def query(self, sql: str) -> list[tuple[object, ...]]:
        with closing(sqlite3.connect(self.folder / "data" / "dissensus.sqlite3")) as database:
            return database.execute(sql).fetchall()


def flatten_message(prefix: str, message: workload.Json) -> dict[str, str]:
    fields = {"role": message["role"], "content": message.get("content") or ""}
    if message["role"] == "tool":
        fields["tool_call_id"] = message["id"]
    for index, call in enumerate(message.get("tool_calls") or []):
        path = f"tool_calls.{index}.tool_call"
        fields[f"{path}.id"], fields[f"{path}.function.name"] = call["id"], call["name"]
        fields[f"{path}.function.arguments"] = json.dumps(call["arguments"])
    return {f"{prefix}.message.{name}": value for name, value in fields.items() if value}


def build_trace(episode: workload.Episode) -> list[Span]:
    """Return the spans of `episode` in the order in which they end."""
    operations, history, calls = [], {}, {}
    for index, message in enumerate(episode.messages):
        if message["role"] == "assistant":
            calls |= {call["id"]: call for call in message.get("tool_calls") or []}
            reply = flatten_message("llm.output_messages.0", message)
            operations.append(("LLM", {"llm.model_name": episode.model} | history | reply))
        elif message["role"] == "tool":
            call = calls[message["id"]]
            fields = {"tool.name": call["name"], "input.value": json.dumps(call["arguments"])}
            operations.append(("TOOL", fields | {"output.value": message["content"] or ""}))
        history |= flatten_message(f"llm.input_messages.{index}", message)
    operations.append(("AGENT", {}))
    trace_id = bytes.fromhex(episode.id.replace("-", ""))
    span_ids = [trace_id[:6] + index.to_bytes(2) for index in range(len(operations))]
    return [
        Span(
            trace_id=trace_id,
            span_id=span_ids[index],
            parent_span_id=b"" if kind == "AGENT" else span_ids[-1],
            name=kind.lower(),
            start_time_unix_nano=START_NANOSECONDS + (0 if kind == "AGENT" else index * 10**9 + 1),
            end_time_unix_nano=START_NANOSECONDS + (index + 1) * 10**9,
            attributes=build_pairs({"openinference.span.kind": kind} | fields),
        )
        for index, (kind, fields) in enumerate(operations)
    ]


def build_pairs(fields: dict[str, str]) -> list[KeyValue]:
    return [KeyValue(key=key, value=AnyValue(string_value=text)) for key, text in fields.items()]


def encode_request(spans: list[tuple[str, Span]]) -> bytes:
    """Return an export of (domain, span) pairs, with a resource for each domain."""
    request = ExportTraceServiceRequest()
    for domain in dict(spans):
        resource = request.resource_spans.add()
        resource.resource.attributes.extend(build_pairs({"service.name": domain}))
        resource.scope_spans.add().spans.extend(span for name, span in spans if name == domain)
    return request.SerializeToString()


def send_request(http: httpx.Client, body: bytes) -> None:
    while True:
        try:
            http.post(
                "/v1/traces", content=body, headers={"Content-Type": "application/x-protobuf"}
            )
            return
        except StatusError as error:
            if error.status not in (429, 503):
                raise
            time.sleep(0.2)


@contextmanager
def run_server[T: Peer](peer_class: type[T], venv: Path) -> Iterator[T]:
    with tempfile.TemporaryDirectory() as directory:
        peer = peer_class(venv, Path(directory))
        peer.prepare(0)
        try:
            peer.server.start(*peer.command(), peer.ready_path)
            peer.server.settle()
            yield peer
        finally:
            peer.server.stop()


def time_burst(http: httpx.Client, bodies: list[bytes], is_stored: Callable[[], bool]) -> float:
    """Return the seconds from the first request until everything is stored."""
    start = time.perf_counter()
    with ThreadPoolExecutor(SENDER_COUNT) as pool:
        list(pool.map(lambda body: send_request(http, body), bodies))
    wait_until(is_stored, "the spans to be stored", every_s=0.1)
    return time.perf_counter() - start


def measure_stream(
    peer: Checkout, http: httpx.Client, bodies: dict[str, bytes]
) -> dict[str, float]:
    """Send `bodies` at EPISODES_PER_SECOND, while one annotator labels the stored episodes."""
    annotator = Annotator("annotator", peer.server.client())
    peer.sign_in(annotator)
    peer.server.settle()
    label_seconds: list[float] = []
    verdict_times: dict[object, float] = {}
    is_done, start = threading.Event(), time.perf_counter()
    end_times = {key: start + index / EPISODES_PER_SECOND for index, key in enumerate(bodies)}

    def label_episodes() -> None:
        shown = peer.next(annotator)
        while shown and not is_done.wait(LABEL_PAUSE_SECONDS):
            began = time.perf_counter()
            peer.save(annotator, Label(shown.episode, ("yes", "yes", "no"), ""))
            shown = peer.next(annotator)
            label_seconds.append(time.perf_counter() - began)

    def send_on_time(key: str) -> None:
        time.sleep(max(end_times[key] - time.perf_counter(), 0))
        send_request(http, bodies[key])

    def poll_verdicts() -> bool:
        for (key,) in peer.query(
            "SELECT key FROM episodes_episode e JOIN scoring_verdict v ON v.episode_id = e.id"
            " JOIN scoring_evaluatorversion n ON n.id = v.version_id"
            " JOIN scoring_evaluator r ON r.id = n.evaluator_id WHERE r.name = 'contract'"
        ):
            verdict_times.setdefault(key, time.perf_counter())
        return verdict_times.keys() >= bodies.keys()

    with ThreadPoolExecutor(SENDER_COUNT + 1) as pool:
        futures = [pool.submit(label_episodes), *(pool.submit(send_on_time, key) for key in bodies)]
        try:
            wait_until(poll_verdicts, "the verdicts", every_s=0.1)
        finally:
            is_done.set()
        for future in futures:
            future.result()
    delays = [verdict_times[key] - end_time for key, end_time in end_times.items()]
    return {
        "verdict_median_s": statistics.median(delays),
        "verdict_max_s": max(delays),
        "label_count": len(label_seconds),
        "label_p50_ms": 1000 * statistics.median(label_seconds),
        "label_p95_ms": 1000 * statistics.quantiles(label_seconds, n=20)[-1],
    }


def print_figures(**figures: float) -> None:
    print(json.dumps({name: round(value, 2) for name, value in figures.items()}), flush=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--phoenix", type=Path, metavar="VENV")
    parser.add_argument("--episodes", type=int, default=400, help="in the burst")
    parser.add_argument("--seconds", type=int, default=20, help="of the steady stream")
    options = parser.parse_args()
    if options.phoenix and not loopback.is_isolated():
        loopback.run_isolated([sys.executable, "-m", "benchmarks.receiver", *sys.argv[1:]])
        return
    count = options.episodes
    episodes = list(workload.episodes(count + options.seconds * EPISODES_PER_SECOND))
    traces = [[(episode.domain, span) for span in build_trace(episode)] for episode in episodes]
    spans = [*trace for trace in traces[:count]]
    burst = [encode_request(list(batch)) for batch in batched(spans, SPANS_PER_REQUEST)]
    stream = {trace[0][1].trace_id.hex(): encode_request(trace) for trace in traces[count:]}
    span_count = len(spans)
    del episodes, traces, spans
    print_figures(episodes=count, spans=span_count, megabytes=sum(map(len, burst)) / 1e6)

    with run_server(Checkout, Path(sys.prefix)) as peer:
        peer.set_up()
        page = peer.admin.post(f"{PAGES}/data/receiver/token/").text
        http = peer.server.client()
        http.headers["Authorization"] = f"Bearer {page.split('Bearer%20')[1].split('&')[0]}"
        current = "SELECT count(*) FROM episodes_episode WHERE superseded_by_id IS NULL"
        complete = f"{current} AND incomplete IS NULL"
        waiting = "SELECT 1 FROM ingest_tracefragment LIMIT 1"
        seconds = time_burst(http, burst, lambda: not peer.query(waiting))
        if peer.query(current) != [(count,)]:
            raise SystemExit(f"{count} traces gave {peer.query(current)[0][0]} current episodes.")
        print_figures(dissensus_per_s=count / seconds, complete=peer.query(complete)[0][0])
        peer.size = count
        print_figures(**measure_stream(peer, http, stream))
    if options.phoenix:
        with run_server(Phoenix, options.phoenix) as phoenix:
            phoenix_seconds = time_burst(
                phoenix.admin, burst, lambda: phoenix.count() >= span_count
            )
        print_figures(phoenix_per_s=count / phoenix_seconds, ratio=phoenix_seconds / seconds)


if __name__ == "__main__":
    main()
