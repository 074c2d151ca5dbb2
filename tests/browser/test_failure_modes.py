import re

from playwright.sync_api import expect

from tests.annotator.modes.helpers import build_keyword_model, build_refund, seed_reasons
from tests.fixtures.browser import find_accessibility_violations


def test_an_owner_starts_the_job_then_accepts_renames_and_merges(
    page_as, seed_episodes, start_provider, run_jobs
):
    seed_reasons(seed_episodes([build_refund(5) for _ in range(3)]), ["rude", "rude", "slow"])
    start_provider(build_keyword_model("rude", "slow"))
    page = page_as("owner")
    page.goto("/p/default/modes/")
    page.get_by_role("link", name="Propose modes with a model").click()
    page.get_by_label("Model", exact=True).fill("gpt-4.1")
    page.get_by_role("button", name="Estimate").click()
    expect(page.get_by_text("3 episodes to read, with 2 calls")).to_be_visible()
    page.get_by_role("button", name="Start").click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    run_jobs()
    expect(page.get_by_text("rude (2 episodes, 2 assigned by a model)")).to_be_visible()
    assert find_accessibility_violations(page) == []

    page.get_by_role("button", name="Accept rude").click()
    expect(page.get_by_text("Proposed by a model")).to_have_count(1)
    page.get_by_role("link", name="slow", exact=True).click()
    page.get_by_text("Rename or merge").click()
    page.get_by_label("Name", exact=True).fill("Too slow")
    page.get_by_role("button", name="Save").click()
    page.get_by_text("Rename or merge").click()
    page.get_by_label("Merge into").select_option("rude")
    page.get_by_role("button", name="Merge", exact=True).click()
    expect(page.get_by_text("It was found in 3 episodes")).to_be_visible()
    page.get_by_role("link", name="See the episodes").click()
    expect(page).to_have_url(re.compile("where=mode:rude"))
