import os
import subprocess
import sys

import pytest

from evaluation.llm.chat import build_message
from evaluation.llm.client import get_client
from evaluation.llm.errors import ProviderError
from evaluation.llm.providers import find_provider, list_provider_names
from tests.fake_model_server import FAKE_API_KEY, FakeModelServer


@pytest.fixture
def server(monkeypatch):
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "DISSENSUS_PROVIDER_")):
            monkeypatch.delenv(name)
    with FakeModelServer() as server:
        for name, value in server.environment.items():
            monkeypatch.setenv(name, value)
        yield server


def test_providers_come_from_the_environment(server, monkeypatch):
    monkeypatch.setenv("DISSENSUS_PROVIDER_MY_LAB_BASE_URL", server.url)
    monkeypatch.setenv("DISSENSUS_PROVIDER_MY_LAB_CONCURRENCY", "3")
    monkeypatch.setenv("PAYMENTS_BASE_URL", server.url)
    assert list_provider_names() == ["openai", "my_lab"]
    assert find_provider("my_lab").concurrency == 3
    assert FAKE_API_KEY not in repr(find_provider())
    assert get_client() is get_client()


def test_with_nothing_set_the_message_says_what_to_set(server, monkeypatch):
    for name in server.environment:
        monkeypatch.delenv(name)
    assert list_provider_names() == []
    with pytest.raises(ProviderError, match="Set OPENAI_API_KEY and OPENAI_BASE_URL"):
        find_provider()


@pytest.mark.parametrize(
    ("name", "value"),
    [("OPENAI_CONCURRENCY", "0"), ("OPENAI_BASE_URL", "nowhere"), ("OPENAI_API_KEY", "a\nb")],
)
def test_a_bad_setting_is_named(server, monkeypatch, name, value):
    monkeypatch.setenv(name, value)
    with pytest.raises(ProviderError, match=name):
        find_provider()


def test_another_provider_gets_nothing_of_the_openai_account(server, monkeypatch):
    monkeypatch.setenv("DISSENSUS_PROVIDER_LAB_BASE_URL", server.url)
    monkeypatch.setenv("OPENAI_ORG_ID", "private-org")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Gate: private\nauthorization: Bearer private")
    get_client("lab").complete({"model": "m", "messages": [build_message("user", "Hi")]})
    headers = server.requests[0].headers
    assert headers["authorization"] == "Bearer none"
    assert "private" not in str(headers)


def test_the_heavy_libraries_load_only_when_a_call_is_made():
    script = (
        "import sys, evaluation.evaluators.judge.judging, evaluation.llm.providers as providers;"
        "providers.list_provider_names();"
        "sys.exit(bool({'openai', 'genai_prices'} & set(sys.modules)))"
    )
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0
