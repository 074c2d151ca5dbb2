"""Token counts in each provider's dialect: what they cost, and whether they reveal truncation."""

import pytest

from evaluation.llm.chat import build_message
from tests.fake_model_server import FakeModelServer, build_reply

LONG_PROMPT = "Please move my booking to Friday. " * 1500  # about 10,500 tokens


@pytest.fixture(scope="module")
def send_request():
    with FakeModelServer() as server:
        client = server.client()

        def send_request(usage, prompt="Hello"):
            server.answers = [build_reply("Hi")]
            server.answers[0].body["usage"] = usage
            body = {"model": "claude-sonnet-4-5", "messages": [build_message("user", prompt)]}
            return client.complete(body)

        yield send_request


def build_usage(prompt_tokens, **fields):
    return {"prompt_tokens": prompt_tokens, "completion_tokens": 10, **fields}


@pytest.mark.parametrize(
    ("usage", "expected_tokens"),
    [
        (build_usage(100, total_tokens=110), (100, 10)),
        (build_usage(100, total_tokens=1110), (100, 1010)),
        (build_usage(100, total_tokens=0), (100, 10)),
        ({"prompt_tokens": 100, "total_tokens": 600}, (100, 500)),
        (build_usage(100, completion_tokens_details={"reasoning_tokens": 8}), (100, 10)),
        (build_usage(100, completion_tokens_details={"reasoning_tokens": 90}), (100, 100)),
        (build_usage(100, total_tokens=160, cache_read_input_tokens=50), (150, 10)),
    ],
)
def test_reasoning_tokens_are_counted_once(send_request, usage, expected_tokens):
    result = send_request(usage).usage
    assert (result.input_tokens, result.output_tokens) == expected_tokens


@pytest.mark.parametrize(
    "usage",
    [
        build_usage(1000, prompt_tokens_details={"cached_tokens": 300, "cache_write_tokens": 600}),
        build_usage(1000, cache_read_input_tokens=300, cache_creation_input_tokens=600),
        build_usage(100, cache_read_input_tokens=300, cache_creation_input_tokens=600),
    ],
)
def test_cache_reads_and_writes_are_charged_at_their_own_rates(send_request, usage):
    expected_usd = (100 * 3 + 300 * 0.3 + 600 * 3.75 + 10 * 15) / 1e6
    assert send_request(usage).usage.cost_usd == pytest.approx(expected_usd)


@pytest.mark.parametrize(
    "usage",
    [
        build_usage(2050),
        build_usage(8192),
        build_usage(4096, prompt_tokens_details={"cached_tokens": 4095}),
        {"prompt_tokens": 2050},
    ],
)
def test_a_count_far_below_the_prompt_size_is_too_long(send_request, usage):
    assert send_request(usage, LONG_PROMPT).fault == "too_long"


@pytest.mark.parametrize(
    ("usage", "prompt"),
    [
        (None, LONG_PROMPT),
        (build_usage(0), LONG_PROMPT),
        (build_usage(1), LONG_PROMPT),
        (build_usage(10_500), LONG_PROMPT),
        (build_usage(500, prompt_tokens_details={"cached_tokens": 10_000}), LONG_PROMPT),
        (build_usage(6000, cache_read_input_tokens=4500), LONG_PROMPT),
        (build_usage(6000, cache_creation_input_tokens=4500), LONG_PROMPT),
        (build_usage(600), ("-" * 80 + " " * 80) * 200),
        (build_usage(3000), "Пожалуйста перенесите бронирование " * 1000),
    ],
    ids=range(9),
)
def test_a_complete_prompt_is_not_reported_as_truncated(send_request, usage, prompt):
    assert send_request(usage, prompt).fault == ""
