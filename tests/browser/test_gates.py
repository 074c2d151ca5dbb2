from playwright.sync_api import expect

from annotator.gating.simulations import start_simulation
from evaluation.sandbox.experiment import Experiment
from tests.fake_model_server import build_reply
from tests.fixtures.browser import find_accessibility_violations


def test_from_an_empty_installation_to_a_blocked_write_and_the_conditions(page_as):
    page = page_as("owner")
    page.goto("/p/default/")
    page.get_by_role("button", name="simulated demo").click(timeout=120_000)
    expect(page.get_by_text("This is a demo.")).to_be_visible()

    page.get_by_role("link", name="Gates", exact=True).click()
    assert not find_accessibility_violations(page)
    blocked = page.get_by_role("row", name="party_fits").get_by_role("link").first
    count = int(blocked.inner_text().split()[0])
    blocked.click()
    expect(page.locator("tbody tr")).to_have_count(count)

    page.goto("/p/demo/gates/simulations/")
    expect(page.locator(".chart-plot svg").first).to_be_visible()
    assert not find_accessibility_violations(page)
    page.get_by_role("button", name="New simulation").click()
    page.get_by_label("Trials of each task").fill("1")
    page.get_by_role("button", name="Start").click()
    page.get_by_role("button", name="Stop").click()
    expect(page.get_by_role("button", name="Run the missing episodes")).to_be_visible()


def test_a_simulation_resumes_with_a_higher_budget_and_draws_its_chart_without_a_reload(
    page_as, project, start_provider, run_jobs
):
    server = start_provider(build_reply("Anything else?", tokens=(46_000, 1000)))
    experiment = Experiment(model="gpt-4.1", tasks=2, trials=1, budget_usd=0.25)
    start_simulation(project, experiment, by=None)
    run_jobs()
    page = page_as("owner")
    page.goto("/p/default/gates/simulations/", timeout=120_000)  # imports the statistics libraries
    expect(page.get_by_text("over the budget of $0.25")).to_be_visible()
    page.get_by_label("Total budget in US dollars").fill("1")
    page.get_by_role("button", name="Run the missing episodes").click()
    expect(page.get_by_role("button", name="Stop")).to_be_visible()
    run_jobs()
    expect(page.locator("#results:not([hx-get]) .chart-plot svg").first).to_be_visible()
    assert len(server.requests) == 8
