import logging
import time
from concurrent.futures import ThreadPoolExecutor
from email.utils import formatdate
from threading import Event

import pytest

from evaluation.episode import Tool
from evaluation.llm.chat import (
    build_message,
    build_response_format,
    build_tool_definition,
    build_tool_result,
)
from evaluation.llm.errors import ProviderError, StoppedError, parse_retry_after
from evaluation.llm.prices import Prices
from tests.fake_model_server import (
    FAKE_API_KEY,
    FakeModelServer,
    Response,
    build_disconnect,
    build_html_response,
    build_http_error,
    build_reply,
    build_tool_call_reply,
)

BODY = {"model": "gpt-4.1", "messages": [build_message("user", "Hello")]}
STRUCTURED = BODY | {"response_format": build_response_format("answer", {}), "temperature": 0}


def send_request(*answers, body=BODY, **options):
    with FakeModelServer(*answers) as server:
        return server.client().complete(body, **options)


def test_the_body_is_sent_as_it_is_with_the_key():
    with FakeModelServer("Hi") as server:
        assert server.client().complete(STRUCTURED).text == "Hi"
    [request] = server.requests
    assert (request.path, request.body) == ("/v1/chat/completions", STRUCTURED)
    assert request.headers["authorization"] == f"Bearer {FAKE_API_KEY}"


def test_a_tool_call_and_its_result_go_back_in_the_next_request():
    body = BODY | {"tools": [build_tool_definition(Tool("get_room"))]}
    with FakeModelServer(build_tool_call_reply("get_room", number=4), "It is free.") as server:
        client = server.client()
        first = client.complete(body)
        turn = [first.to_message(), build_tool_result(first.tool_calls[0], "free")]
        assert client.complete(body | {"messages": body["messages"] + turn}).text == "It is free."
    _, call_message, result_message = server.requests[1].body["messages"]
    function = {"name": "get_room", "arguments": '{"number": 4}'}
    assert call_message["tool_calls"] == [
        {"id": "call-get_room", "function": function, "type": "function"}
    ]
    assert result_message == {"role": "tool", "content": "free", "tool_call_id": "call-get_room"}


def test_transient_errors_are_retried():
    answer = send_request(
        build_http_error(429),
        build_http_error(500),
        build_html_response(),
        build_disconnect(),
        "Hi",
    )
    assert (answer.text, answer.fault, answer.attempts, answer.unmetered) == ("Hi", "", 5, 2)


@pytest.mark.parametrize(
    ("answer", "fault", "attempts"),
    [
        (build_http_error(429), "rate_limited", 9),
        (build_http_error(429, retry_after=0.001), "rate_limited", 5),
        (build_http_error(503), "server_error", 5),
        (build_html_response(), "broken_reply", 5),
        (build_http_error(400), "rejected", 1),
        (Response({"error": {"message": "No.", "input": "invalid model"}}, 422), "rejected", 1),
        (build_http_error(400, code="context_length_exceeded"), "too_long", 1),
        (build_http_error(403, "Tokens must be less than the context length."), "too_long", 1),
        (build_http_error(429, "Request too large for gpt-4.1 on tokens per min."), "too_long", 1),
        (build_http_error(400, code="content_filter"), "refused", 1),
        (build_reply(None, refusal="I can't."), "refused", 1),
        (build_reply("Well", finish_reason="length"), "cut_off", 1),
    ],
)
def test_an_error_of_one_call_is_named_in_its_reply(answer, fault, attempts):
    result = send_request(answer)
    assert (result.fault, result.attempts) == (fault, attempts)
    assert result.problem


def test_a_silent_server_times_out_at_an_unknown_cost():
    with FakeModelServer("Late", delay=30) as server:
        answer = server.client(timeout=0.02).complete(BODY)
    assert (answer.fault, answer.usage.cost_usd) == ("timed_out", None)


@pytest.mark.parametrize(
    ("answer", "advice"),
    [
        (
            build_http_error(401, f"Incorrect API key provided: {FAKE_API_KEY}"),
            "Check OPENAI_API_KEY",
        ),
        (build_http_error(400, "API key not valid."), "Check OPENAI_API_KEY"),
        (build_http_error(404, code="model_not_found"), "doesn't know the model gpt-4.1"),
        (build_http_error(429, code="insufficient_quota"), "used up"),
        (build_http_error(402), "used up"),
        (build_http_error(429, retry_after=3600), "wait 60 minutes"),
        (Response("", 307, {"Location": "/elsewhere"}), "OPENAI_BASE_URL"),
    ],
)
def test_a_fatal_error_raises_after_one_request(answer, advice):
    with FakeModelServer(answer) as server, pytest.raises(ProviderError, match=advice) as raised:
        server.client().complete(STRUCTURED)
    assert len(server.requests) == 1
    assert FAKE_API_KEY not in str(raised.value)
    assert raised.value.__context__ is None


def test_a_server_that_is_down_stops_the_job():
    with FakeModelServer() as server:
        client = server.client()
    with pytest.raises(ProviderError, match="can't be reached"):
        client.complete(BODY)


@pytest.mark.parametrize(
    "answer",
    [
        build_http_error(500, f"Bad {FAKE_API_KEY}"),
        build_http_error(400, "Bad sk-stan*****cdef"),
        Response(FAKE_API_KEY),
        build_reply(FAKE_API_KEY),
    ],
)
def test_an_echoed_key_reaches_neither_the_reply_nor_the_log(answer, caplog):
    with caplog.at_level(logging.DEBUG):
        reply_text = repr(send_request(answer))
    assert "[key]" in reply_text
    assert "sk-stan" not in reply_text + caplog.text


def test_retry_after_is_waited_out():
    with FakeModelServer(build_http_error(429, retry_after=0.2), "Hi") as server:
        server.client().complete(BODY)
    rejected, retried = server.requests
    assert retried.at - rejected.at >= 0.2


def test_retry_after_is_read_in_each_of_its_forms():
    assert parse_retry_after({"retry-after-ms": "250", "retry-after": "1"}) == 0.25
    assert (
        500 < parse_retry_after({"retry-after": formatdate(time.time() + 600, usegmt=True)}) <= 600
    )
    assert parse_retry_after({"retry-after": "soon"}) == parse_retry_after({}) == 0


def test_stopping_ends_a_wait_without_another_request():
    stop = Event()

    def reject_request(_):
        stop.set()
        return build_http_error(429, retry_after=100)

    with FakeModelServer(reject_request) as server, pytest.raises(StoppedError):
        server.client().complete(BODY, stop=stop)
    assert len(server.requests) == 1


@pytest.mark.parametrize("parameter", ["response_format", "temperature"])
def test_a_rejected_parameter_is_dropped_from_then_on(parameter):
    with FakeModelServer(build_http_error(400, f"'{parameter}' is not supported."), "Hi") as server:
        client = server.client()
        answers = [client.complete(STRUCTURED) for _ in range(2)]
    assert [(answer.text, answer.dropped) for answer in answers] == [("Hi", [parameter])] * 2
    assert [parameter in request.body for request in server.requests] == [True, False, False]


def test_an_unexplained_rejection_is_tried_without_structured_output():
    assert send_request(build_http_error(422), "Hi", body=STRUCTURED).dropped == ["response_format"]


def test_threads_share_the_providers_limit():
    with FakeModelServer(delay=0.03) as server, ThreadPoolExecutor(8) as pool:
        assert len(list(pool.map(server.client(concurrency=2).complete, [BODY] * 8))) == 8
    assert server.max_in_flight <= 2


def test_cost_includes_billed_retries():
    empty = Response({"choices": [], "usage": {"prompt_tokens": 1000, "completion_tokens": 0}})
    usage = send_request(empty, build_http_error(500), build_reply("Hi", tokens=(1000, 100))).usage
    assert (usage.input_tokens, usage.output_tokens) == (2000, 100)
    assert usage.cost_usd == pytest.approx(2000 * 2e-6 + 100 * 8e-6)


def test_cached_input_is_charged_at_its_own_rate():
    cached = build_reply("Hi", tokens=(1000, 0))
    cached.body["usage"]["prompt_tokens_details"] = {"cached_tokens": 1000}
    assert send_request(cached).usage.cost_usd == pytest.approx(1000 * 0.5e-6)


def test_an_unknown_price_or_count_is_unknown_unless_prices_are_given():
    unlisted_body = BODY | {"model": "home-made"}
    assert send_request("Hi", body=unlisted_body).usage.cost_usd is None
    assert send_request(build_reply("Hi", tokens=None)).usage.cost_usd is None
    assert send_request(build_reply("Hi", tokens=(0, 0))).usage.cost_usd is None
    assert send_request(
        "Hi", body=unlisted_body, prices=Prices(1, 5)
    ).usage.cost_usd == pytest.approx(2e-4)
