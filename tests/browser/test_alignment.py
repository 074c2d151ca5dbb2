from playwright.sync_api import expect

from tests.fake_judge import GUIDELINE
from tests.fixtures.browser import find_accessibility_violations


def test_an_owner_aligns_a_judge_edits_the_draft_and_promotes_it(
    page_as, label_tasks, baseline, judge_server, run_paid_jobs
):
    label_tasks(range(40))
    label_tasks(range(30), "small", run="other run")
    page = page_as("owner")
    page.goto(f"/p/default/evaluators/{baseline.evaluator_id}/")
    page.get_by_label("Study").select_option("small")
    expect(page.get_by_text("Too few labels: 10 more are needed")).to_be_visible()
    page.get_by_label("Study").select_option("pilot")
    expect(page.get_by_text("16 tuning, 8 validation, 16 holdout")).to_be_visible()
    page.get_by_role("button", name="Align").click()
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    run_paid_jobs()
    expect(page.get_by_role("heading", name="judge@2 is better than judge@1")).to_be_visible()
    case_links = page.locator(".spec-diff .added", has_text=GUIDELINE).get_by_role("link")
    expect(case_links).not_to_have_count(0)
    assert not find_accessibility_violations(page)

    page.get_by_role("link", name="Edit").click()
    page.get_by_label("Guidelines").fill(f"{GUIDELINE}\nBe brief.")
    page.get_by_role("button", name="Save as draft").click()
    expect(page.get_by_role("button", name="Score")).to_be_visible()
    page.get_by_role("button", name="Score").click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    run_paid_jobs()
    expect(page.get_by_text("agrees with people on 16 of 16 tuning episodes")).to_be_visible()
    page.get_by_role("button", name="Promote judge@3").click()
    expect(page.get_by_text("judge@3 is the current version.")).to_be_visible()
    page.get_by_role("link", name="judge@1", exact=True).click()
    page.get_by_role("button", name="Make judge@1 current again").click()
    expect(page.get_by_text("judge@1 is the current version.")).to_be_visible()
