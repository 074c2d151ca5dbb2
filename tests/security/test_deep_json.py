"""Python decodes JSON far deeper than it, or a compiled library, can then walk."""

import json

import pytest
from django.core.files.uploadedfile import SimpleUploadedFile
from django.urls import reverse

from annotator.scoring.models import Verdict
from evaluation.episode import Tool
from evaluation.readers.json_repair import decode_embedded
from evaluation.stats.codes import ERROR
from tests.builders import call, episode

DEEP = '{"a":' * 15_000 + "1" + "}" * 15_000


def test_a_deep_result_is_scored_and_shown_as_text(project, seed_episodes, run_jobs, client_as):
    result = f'{{"reservation_id": "A", "flights": {DEEP}}}'
    steps = [
        call(tool, result, reservation_id="A")
        for tool in ("get_reservation_details", "cancel_reservation")
    ]
    tools = [
        Tool(step.tool, output_schema={"additionalProperties": {"$ref": "#"}}) for step in steps
    ]
    [row] = seed_episodes([episode(*steps, gold=[], tools=tools)], "deep", "airline")
    run_jobs()
    assert (Verdict.objects.count(), Verdict.objects.filter(code=ERROR).count()) == (5, 0)
    page = client_as("owner").get(reverse("case", args=[project.name, row.pk]))
    assert "cancel_reservation" in page.text


@pytest.mark.parametrize("route", ["api-gate-check", "api-evaluators", "api-studies"])
def test_a_deep_request_is_rejected(project, client_as, route):
    body = f'{{"domain": "airline", "tool": "t", "steps": [], "name": "n", "arguments": {DEEP}}}'
    url = reverse(route, args=[project.name])
    response = client_as("owner").post(url, body, "application/json")
    assert (response.status_code, "200 levels" in response.text) == (400, True)


def test_deep_details_of_a_verdict_are_rejected(project, seed_episodes, client_as):
    seed_episodes([episode(id="e")])
    row = {"episode": "e", "evaluator": "j", "verdict": "pass", "details": DEEP}
    url = reverse("api-verdicts", args=[project.name])
    response = client_as("owner").post(url, json.dumps([row]), "application/json")
    assert (response.status_code, "details" in response.text) == (400, True)


def test_a_deep_schema_is_rejected(project, client_as):
    tools_json = f'{{"tools": [{{"name": "t", "inputSchema": {{"default": {DEEP}}}}}]}}'
    form = {"file": SimpleUploadedFile("tools.json", tools_json.encode()), "target": "pack airline"}
    page = client_as("owner").post(reverse("schemas", args=[project.name]), form)
    assert "200 levels" in page.text
    assert not project.tool_lists.exists()


def test_json_in_a_traces_string_stays_text_if_it_is_too_deep_to_decode():
    text = "[" * 1_000_000 + "]" * 1_000_000
    assert decode_embedded(text) is text
