from playwright.sync_api import expect

from tests.annotator.monitoring.factories import import_answers, make_chats
from tests.fixtures.browser import find_accessibility_violations


def test_a_reviewer_follows_a_point_saves_a_monitor_and_freezes_a_suite(
    page_as, project, seed_episodes, seed_verdicts, run_jobs, tmp_path
):
    rows = seed_episodes(make_chats(20, day=1) + make_chats(30, day=2))
    seed_verdicts("judge", rows, ["pass"] * 30 + ["fail"] * 20)
    import_answers(project, tmp_path, rows, ["pass"] * 50)
    run_jobs()
    page = page_as("reviewer")
    page.goto("/p/default/monitor/")
    page.locator(".scatterlayer .point").last.click(force=True)
    page.wait_for_url("**/episodes/?*day:2024-05-02*")
    expect(page.locator("tbody tr")).to_have_count(30)

    page.go_back()
    assert find_accessibility_violations(page) == []
    page.get_by_label("Alert when clearly below").fill("80")
    page.get_by_role("button", name="Save as a monitor").click()
    expect(page.locator("#status")).to_contain_text("Not checked yet")
    run_jobs()
    expect(page.locator("#status")).to_contain_text("clearly below 80%")
    expect(page.locator("#alerts")).to_contain_text("Still open")
    assert find_accessibility_violations(page) == []

    page.goto("/p/default/monitor/suites/")
    page.get_by_label("Name").fill("core")
    page.get_by_label("Lowest accuracy").fill("0.9")
    page.get_by_role("button", name="Freeze").click()
    expect(page.get_by_text("Type 90% or 0.9%")).to_be_visible()
    page.get_by_label("Lowest accuracy").fill("90%")
    page.get_by_role("button", name="Freeze").click()
    expect(page.get_by_text("the lowest allowed is 90%").first).to_be_visible()
    expect(page.get_by_role("link", name="See the 50 episodes")).to_be_visible()
    assert find_accessibility_violations(page) == []

    monitor = project.monitors.get()
    project.monitors.update(watches=monitor.watches | {"where": "suite:gone"})
    page.goto(f"/p/default/monitor/{monitor.pk}/")
    expect(page.locator("#status")).to_contain_text("broken")
    page.get_by_label("Filter").fill("run:run")
    page.get_by_role("button", name="Save").click()
    run_jobs()
    expect(page.locator("#status")).to_contain_text("clearly below 80%")
