import gzip
import json
import zlib
from compression import zstd

import pytest
from django.db import OperationalError, connection
from django.test import Client
from google.rpc.status_pb2 import Status
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse

from annotator.episodes.loading import load_episode
from annotator.ingest import protocol, receiving
from annotator.ingest.protocol import JSON, PROTOBUF
from annotator.projects.members import add_member, find_member
from annotator.projects.models import Member, Token, TokenScope
from annotator.projects.tokens import issue_member_token
from annotator.scoring.new_project import create_project
from evaluation.errors import InputError
from evaluation.readers.spans import unpack_spans
from tests.annotator.ingest.otlp import (
    build_pairs,
    build_request,
    build_span,
    build_trace,
    encode_protobuf,
)

REQUEST = build_request(build_trace())
ENCODERS = {JSON: lambda request: json.dumps(request).encode(), PROTOBUF: encode_protobuf}
COMPRESSORS = {"": bytes, "gzip": gzip.compress, "deflate": zlib.compress, "zstd": zstd.compress}


def test_every_encoding_gives_the_same_spans(project, sender):
    for content_type, encode in ENCODERS.items():
        for encoding, compress in COMPRESSORS.items():
            headers = {"Content-Encoding": encoding}
            response = sender.post(
                "/v1/traces", compress(encode(REQUEST)), content_type, headers=headers
            )
            assert (response.status_code, response["Content-Type"]) == (200, content_type)
    first, *others = [unpack_spans(bytes(row.content)) for row in project.fragments.all()]
    assert len(first) == 3
    assert others == [first] * 7


@pytest.mark.parametrize("content_type", ENCODERS)
def test_log_records_give_their_span_its_content(
    project, sender, send_spans, run_jobs, content_type
):
    chat = build_span(0, 1, {"gen_ai.operation.name": "chat"})
    records = [
        {
            "traceId": chat["traceId"],
            "spanId": chat["spanId"],
            "timeUnixNano": chat["startTimeUnixNano"],
            "eventName": name,
            "body": {"kvlistValue": {"values": build_pairs({"content": text})}},
        }
        for name, text in (("gen_ai.user.message", "Hello"), ("gen_ai.choice", "Welcome"))
    ]
    body = ENCODERS[content_type](build_request(records, signal="Logs"))
    assert sender.post("/v1/logs", body, content_type).status_code == 200
    run_jobs()
    send_spans([build_span(0, 0, {}), chat])
    run_jobs()
    assert [step.text for step in load_episode(project.episodes.get()).steps] == [
        "Hello",
        "Welcome",
    ]


def test_a_span_without_a_trace_id_is_a_partial_success(project, sender):
    request = build_request([*build_trace(), build_span(1, 0, {}) | {"traceId": ""}])
    response = sender.post("/v1/traces", encode_protobuf(request), PROTOBUF)
    partial_success = ExportTraceServiceResponse.FromString(response.content).partial_success
    assert partial_success.rejected_spans == 1
    assert "trace id" in partial_success.error_message
    assert project.fragments.count() == 1


def test_an_event_without_a_trace_id_is_a_partial_success(sender):
    records = [{"eventName": name, "body": {}} for name in ("gen_ai.user.message", "app.started")]
    response = sender.post("/v1/logs", build_request(records, signal="Logs"), JSON)
    assert response.json()["partialSuccess"]["rejectedLogRecords"] == "1"


def test_a_lone_surrogate_or_nan_does_not_reject_the_batch(project, send_spans):
    root, *children = build_trace()
    ratio = {"key": "ratio", "value": {"doubleValue": float("nan")}}
    send_spans([root | {"name": "truncated \ud83d", "attributes": [ratio]}, *children])
    assert len(unpack_spans(project.fragments.get().content)) == 3


def test_a_large_body_is_parsed_like_a_small_one(project, sender):
    text = "a" * receiving.MAX_INLINE_BYTES
    body = encode_protobuf(build_request(build_trace(text=text)))
    assert sender.post("/v1/traces", body, PROTOBUF).status_code == 200
    assert unpack_spans(project.fragments.get().content)[1].inputs[0].text == text
    assert sender.post("/v1/traces", body[:-1], PROTOBUF).status_code == 400


def test_an_unknown_pack_is_named_in_the_rejection(sender):
    request = build_request(build_trace(), {"dissensus.domain": "airlien"})
    partial_success = sender.post("/v1/traces", request, JSON).json()["partialSuccess"]
    assert partial_success["rejectedSpans"] == "3"
    assert "airlien" in partial_success["errorMessage"]


def test_a_bad_request_gets_a_status_message(project, sender, monkeypatch):
    monkeypatch.setattr(protocol, "MAX_BODY_BYTES", 10_000)
    cases = [
        (b"{", JSON, "", 400),
        (b"[]", JSON, "", 400),
        (b'{"resourceSpans": [1]}', JSON, "", 400),
        (b'{"resourceLogs": [{}]}', JSON, "", 400),
        (b"\xff\xff", PROTOBUF, "", 400),
        (b"{}", JSON, "gzip", 400),
        (zlib.compress(b"{}")[:-3], JSON, "deflate", 400),
        (b"{}", JSON, "br", 415),
        (b"{}", "text/plain", "", 415),
        (b" " * 10_001, JSON, "", 413),
        (gzip.compress(b" " * 10_001), JSON, "gzip", 413),
    ]
    for body, content_type, encoding, status in cases:
        headers = {"Content-Encoding": encoding}
        response = sender.post("/v1/traces", body, content_type, headers=headers)
        assert response.status_code == status, body
        if content_type == PROTOBUF:
            assert Status.FromString(response.content).message
        else:
            assert response.json()["message"]
    assert not project.fragments.exists()


def test_a_full_backlog_asks_for_a_retry(sender, send_spans, monkeypatch):
    monkeypatch.setattr(receiving, "MAX_WAITING_FRAGMENTS", 1)
    send_spans(build_trace())
    response = sender.post("/v1/traces", REQUEST, JSON)
    assert (response.status_code, response["Retry-After"]) == (503, "2")


def test_a_failed_write_asks_for_a_retry(sender):
    def fail_on_insert(execute, sql, *arguments):
        if sql.startswith("INSERT"):
            raise OperationalError("database or disk is full")
        return execute(sql, *arguments)

    with connection.execute_wrapper(fail_on_insert):
        assert sender.post("/v1/traces", REQUEST, JSON).status_code == 503


def test_the_header_chooses_a_project_of_the_tokens_user(sender):
    other, headers = create_project("other"), {"X-Dissensus-Project": "other"}
    assert sender.post("/v1/traces", REQUEST, JSON, headers=headers).status_code == 404
    add_member(other, "agent", "reviewer")
    assert sender.post("/v1/traces", REQUEST, JSON, headers=headers).status_code == 200
    assert other.fragments.count() == 1


def test_sending_needs_a_current_token_and_the_reviewer_role(project, sender):
    assert Client().post("/v1/traces", REQUEST, JSON).status_code == 401
    Member.objects.update(role="annotator")
    assert sender.post("/v1/traces", REQUEST, JSON).status_code == 403
    with pytest.raises(InputError, match="reviewer"):
        issue_member_token(find_member(project, "agent"), "", TokenScope.INGEST)
    Token.objects.all().delete()
    assert sender.post("/v1/traces", REQUEST, JSON).status_code == 401
    assert not project.fragments.exists()


def test_an_ingest_token_can_do_nothing_else(sender):
    assert sender.get("/api/projects/default/episodes/").status_code == 403
    assert sender.post("/api/projects/default/episodes/", [], JSON).status_code == 403
    assert sender.get("/p/default/data/").status_code == 302


def test_secrets_in_attributes_are_not_stored(project, send_spans):
    secret = "sk-proj-0123456789abcdefghij"
    spans = build_trace()
    spans[1]["attributes"] += build_pairs(
        {
            "http.request.header.authorization": f"Bearer {secret}",
            "llm.invocation_parameters": json.dumps({"api_key": secret}),
            "session.id": secret,
            "gen_ai.request.model": f"https://app:{secret}@models.example/small",
            "langfuse.trace.metadata.sent": json.dumps([["X-Api-Key", secret[3:]]]),
            "metadata": json.dumps({"api_key": secret, "note": f"use {secret}", "tier": "gold"}),
        }
    )
    send_spans(spans, {"service.name": "support", "process.command_line": f"run --key={secret}"})
    stored = repr(unpack_spans(bytes(project.fragments.get().content)))
    assert "gold" in stored
    assert secret[3:] not in stored


def test_the_data_page_shows_what_to_paste_and_when_spans_arrived(client_as, send_spans, run_jobs):
    client = client_as("reviewer")
    assert "No span has arrived" in client.get("/p/default/data/").text
    assert "Authorization=Bearer%20dis_" in client.post("/p/default/data/receiver/token/").text
    assert Token.objects.latest("pk").scope == "ingest"
    send_spans(build_trace())
    assert "1 trace waiting" in client.get("/p/default/data/").text
    run_jobs()
    assert "Spans last arrived" in client.get("/p/default/data/receiver/").text
