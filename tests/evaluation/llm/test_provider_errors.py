"""Error responses in the shapes that providers send."""

import json
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import pytest

from evaluation.llm.chat import build_message
from evaluation.llm.error_body import parse_error_body
from evaluation.llm.errors import ProviderError
from tests.fake_model_server import FakeModelServer, Response, build_http_error, build_reply

BODY = {"model": "gpt-4.1", "messages": [build_message("user", "Hello")]}


def build_error(status, text, **fields):
    return Response({"error": {"code": status, "message": text, **fields}}, status)


def build_gemini_error(status, text, *details):
    error = {"code": status, "message": text, "details": details}
    return Response(json.dumps([{"error": error}]), status)


def build_gemini_quota_error(quota_id, retry_delay):
    details = {"violations": [{"quotaId": quota_id}]}, {"retryDelay": retry_delay}
    return build_gemini_error(429, "You exceeded your current quota.", *details)


@pytest.fixture(scope="module")
def send_request():
    with FakeModelServer() as server:
        client = server.client()

        def send_request(*responses):
            server.answers = list(responses)
            return client.complete(BODY)

        yield send_request


@pytest.mark.parametrize(
    ("response", "expected_fault"),
    [
        (build_error(403, "Request blocked: prompt injection patterns detected"), "refused"),
        (build_error(403, "No.", metadata={"flagged_input": "my credit balance"}), "refused"),
        (build_error(403, "No.", metadata={"error_type": "content_policy_violation"}), "refused"),
        (Response(build_error(403, "Your input was flagged").body), "refused"),
        (Response({"choices": [{"finish_reason": "content_filter: OTHER"}]}), "refused"),
        (build_gemini_error(400, "The input token count (9) exceeds the maximum."), "too_long"),
        (Response({"error": "This model's maximum prompt length is 8."}, 400), "too_long"),
        (
            build_error(400, "Provider error", metadata={"raw": '{"error": "prompt is too long"}'}),
            "too_long",
        ),
        (build_reply('{"verdict": "pass"}', finish_reason="error"), "broken_reply"),
        (build_reply('{"verdict": "pass"}', finish_reason="model_length"), "cut_off"),
    ],
)
def test_an_error_about_one_request_does_not_raise(send_request, response, expected_fault):
    assert send_request(response).fault == expected_fault


@pytest.mark.parametrize(
    ("response", "expected_message"),
    [
        (
            build_http_error(400, "You have reached your specified workspace API usage limits."),
            "quota",
        ),
        (build_http_error(400, "Your credit balance is too low to access the API."), "quota"),
        (build_error(429, "No.", details={"error_code": "enforced_spend_limit_reached"}), "quota"),
        (build_http_error(429, code="project_spend_limit_exceeded"), "quota"),
        (build_http_error(429, code="credit_balance_exhausted"), "quota"),
        (
            build_error(403, "No.", metadata={"limit_source": "openrouter_guardrail_budget"}),
            "quota",
        ),
        (Response({"error": "Your team has used all available credits."}, 403), "quota"),
        (build_gemini_quota_error("GenerateRequestsPerDayPerProjectPerModel", "3s"), "quota"),
        (build_error(403, "Your key lacks permission."), "OPENAI_API_KEY"),
        (build_error(404, "No endpoints match your guardrail restrictions."), "know the model"),
    ],
)
def test_an_error_about_the_account_raises(send_request, response, expected_message):
    with pytest.raises(ProviderError, match=expected_message):
        send_request(response, "A retry would succeed.")


@pytest.mark.parametrize(
    "response",
    [
        build_gemini_quota_error("GenerateRequestsPerMinutePerProjectPerModel", "0.01s"),
        build_http_error(402, "Insufficient credits for the requests in flight.", retry_after=0.01),
    ],
)
def test_a_temporary_limit_is_retried(send_request, response):
    assert send_request(response, "Hi").text == "Hi"


@pytest.mark.parametrize(
    ("response", "expected_seconds"),
    [
        (build_gemini_quota_error("PerMinute", "34s"), 34),
        (build_gemini_error(429, "Quota exceeded.\nPlease retry in 45.5s."), 45.5),
        (build_gemini_error(429, "Please try again in 1m2.5s. See the manual."), 62.5),
        (build_gemini_error(429, "Please try again in 250ms."), 0.25),
        (build_gemini_error(429, "Please retry after 6 seconds."), 6),
        (build_gemini_error(429, "Please try again later."), 0),
    ],
)
def test_a_retry_delay_is_parsed_from_the_body(response, expected_seconds):
    assert parse_error_body(response.body).retry_seconds == expected_seconds


def test_a_long_retry_delay_in_the_body_stops_the_job(send_request):
    with pytest.raises(ProviderError, match="wait 10 minutes"):
        send_request(build_gemini_quota_error("PerHour", "600s"))


def test_a_rate_limited_call_keeps_retrying_while_other_calls_succeed():
    attempt_numbers = count(1)

    def respond(body):
        if body["model"] == "other" or next(attempt_numbers) > 6:
            return "Hi"
        pool.submit(client.complete, BODY | {"model": "other"}).result()
        return build_http_error(429, retry_after=0.001)

    with FakeModelServer(respond) as server, ThreadPoolExecutor(1) as pool:
        client = server.client()
        result = client.complete(BODY)
    assert (result.text, result.attempts) == ("Hi", 7)
