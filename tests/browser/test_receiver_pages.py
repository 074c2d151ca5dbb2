from playwright.sync_api import expect

from tests.annotator.ingest.otlp import build_request, build_trace
from tests.fake_model_server import build_verdict_reply
from tests.fixtures.browser import find_accessibility_violations


def test_an_owner_connects_an_agent_and_has_its_episodes_judged(
    page_as, start_provider, create_evaluator
):
    page = page_as("owner")
    page.goto("/p/default/data/")
    page.get_by_role("button", name="Create an ingest token").click()
    expect(page.get_by_text("The token is shown only now")).to_be_visible()
    variables = page.get_by_label("Environment variables").input_value()
    headers = {"Authorization": f"Bearer {variables.split('%20')[1].rstrip('"')}"}
    assert page.request.post("/v1/traces", data=build_request(build_trace()), headers=headers).ok
    page.reload()
    expect(page.get_by_text("1 trace waiting")).to_be_visible()

    start_provider(build_verdict_reply("pass"))
    page.goto(f"/p/default/evaluators/{create_evaluator('judge').evaluator_id}/")
    page.get_by_label("New episodes that match").fill("contrct:pass")
    page.get_by_label("Budget a day").fill("2")
    page.get_by_role("button", name="Turn on").click()
    expect(page.get_by_role("alert")).to_contain_text("contrct")
    page.get_by_label("New episodes that match").fill("contract:pass")
    page.get_by_role("button", name="Turn on").click()
    expect(page.get_by_text("It rates 10% of new episodes")).to_be_visible()
    assert find_accessibility_violations(page) == []
    page.get_by_role("button", name="Turn off").click()
    expect(page.get_by_role("button", name="Turn on")).to_be_visible()
