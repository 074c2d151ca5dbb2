"""Unknown fields, oversized requests and the size of error bodies."""

import json

import pytest
from django.test import Client
from django.urls import resolve
from rest_framework.views import APIView

from tests.security.routes import build_urls
from tests.security.seeded_project import SeededProject

API = "/api/projects/default"
AXIS = {"key": "task", "title": "Task", "question": "Done?"}
GATE_CHECK = {"domain": "retail", "tool": "cancel_pending_order", "arguments": {"any": {"key": 1}}}
STEP = {"type": "call", "tool": "get_order_details", "arguments": {}, "reslt": "{}"}
FILE_ROUTES = {"api-episodes", "api-labels", "api-release", "api-verdicts"}


@pytest.fixture
def send_request(client_as):
    client = client_as("owner")

    def send_request(method, path, body=None):
        content = "" if body is None else json.dumps(body)
        return client.generic(method, f"{API}/{path}", content, "application/json")

    return send_request


def test_every_route_rejects_an_unknown_parameter_and_field(
    project, add_user, seed_episodes, run_jobs
):
    seeded, client = (
        SeededProject(project, add_user, seed_episodes, run_jobs, visible="text", hidden="name"),
        Client(),
    )
    client.force_login(seeded.users["owner"])
    results = {}
    for name, url in build_urls(seeded, "owner").items():
        view_class = getattr(resolve(url).func, "view_class", object)
        if not issubclass(view_class, APIView) or name in ("api-docs", "schema"):
            continue
        for method in ("GET", "POST", "PUT", "PATCH", "DELETE"):
            if not hasattr(view_class, method.lower()):
                continue
            responses = {"query": client.generic(method, f"{url}?bogus=1")}
            if method != "POST" or name not in FILE_ROUTES:
                body = '{"bogus": 1, "name": "a", "kind": "judge", "model": "m"}'
                responses["body"] = client.generic(method, url, body, "application/json")
            for location, response in responses.items():
                results[name, method, location] = (response.status_code, "bogus" in response.text)
    assert len(results) > 60
    assert {key: result for key, result in results.items() if result != (400, True)} == {}


@pytest.mark.parametrize(
    ("method", "path", "body", "field", "expected"),
    [
        ("GET", "episodes/?wher=x", None, "wher", "Did you mean 'where'?"),
        ("GET", "episodes/?LIMIT=1", None, "LIMIT", "Did you mean 'limit'?"),
        ("GET", "episodes/?where=a&where=b", None, "where", "takes one value, but has 2"),
        ("GET", "episodes/", {"where": "a"}, "where", "Send it as a query parameter"),
        ("POST", "episodes/?previw=true", [], "previw", "Did you mean 'preview'?"),
        ("POST", "erase/?confirm=true", {"where": "a"}, "confirm", "is a body field"),
        ("POST", "judging/", {"budget": 1}, "budget", "Did you mean 'budget_usd'?"),
        ("POST", "diagnoses/", {"reviewer": "other"}, "reviewer", "read-only"),
        ("POST", "gate/check/", GATE_CHECK | {"steps": [STEP]}, "steps[0].reslt", "mean 'result'?"),
        ("PUT", "rubric/", {"axes": [AXIS, {"titel": ""}]}, "axes[1].titel", "mean 'title'?"),
    ],
)
def test_the_error_names_the_field_and_the_fix(send_request, method, path, body, field, expected):
    response = send_request(method, path, body)
    assert response.status_code == 400
    assert expected in response.json()[field][0]


def test_a_list_parameter_can_repeat(send_request):
    assert "takes one value" not in send_request("POST", "verdicts/?map=a=pass&map=b=fail", []).text


def test_the_role_is_checked_before_the_fields(client_as):
    assert client_as("annotator").get(f"{API}/episodes/?bogus=1").status_code == 403


@pytest.mark.parametrize(
    "fields",
    [
        {f"field_{index}": 1 for index in range(5000)},
        {"x" * 500_000: 1},
        {"\ud800": 1},
        {"response": "x" * 500_000},
        {"domain": "x" * 500_000, "steps": []},
        {"steps": [1] * 5000},
    ],
)
def test_an_error_body_is_bounded(send_request, fields):
    response = send_request("POST", "gate/check/", GATE_CHECK | fields)
    assert response.status_code == 400
    assert 0 < len(response.content) < 10_000


def test_a_long_conversation_fits_a_gate_check(send_request):
    messages = [{"role": role, "content": "word " * 2000} for role in ("assistant", "user") * 300]
    result = send_request("POST", "gate/check/", GATE_CHECK | {"messages": messages}).json()
    assert (result["rule"], result["failed"]) == ("authenticated", False)


@pytest.mark.parametrize(
    ("path", "size", "limit"),
    [("gate/check/", 20_000_000, "20 MB"), ("erase/", 2_700_000, "2.6 MB")],
)
def test_an_oversized_api_body_gets_json_that_names_the_limit(send_request, path, size, limit):
    response = send_request("POST", path, {"where": "x" * size})
    assert response.status_code == 413
    assert f"limit of {limit}" in response.json()["detail"]


def test_an_oversized_form_gets_a_page_that_names_the_limit(db):
    response = Client().post("/sign-in/", {"username": "x" * 2_700_000})
    assert (response.status_code, "limit of 2.6 MB" in response.text) == (413, True)
    assert "DISSENSUS_URL" not in response.text


def test_too_many_parameters_get_json_that_names_the_limit(send_request):
    response = send_request("GET", f"episodes/?{'map=1&' * 1001}")
    assert (response.status_code, "limit of 1,000" in response.json()["detail"]) == (400, True)


def test_only_an_unknown_host_mentions_the_public_url(db):
    response = Client().get("/sign-in/", headers={"Host": "other.example"})
    assert (response.status_code, "DISSENSUS_URL" in response.text) == (400, True)


def test_an_unknown_api_route_gets_json(send_request):
    response = send_request("GET", "episodez/")
    assert (response.status_code, "No such route" in response.json()["detail"]) == (404, True)
