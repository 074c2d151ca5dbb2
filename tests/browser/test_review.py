from playwright.sync_api import expect

from tests.builders import agent, episode, user
from tests.fixtures.browser import find_accessibility_violations


def test_a_reviewer_works_through_a_filtered_list_from_the_keyboard(
    page_as, seed_episodes, seed_verdicts
):
    rows = seed_episodes([episode(user(f"Opening {n}"), task_id=str(n)) for n in range(3)])
    seed_verdicts("judge", rows, ["fail", "pass", "fail"])
    page = page_as("reviewer")
    page.goto("/p/default/episodes/")

    box = page.get_by_role("combobox", name="Filter")
    for typed, offered in (("jud", "judge:"), ("fa", "judge:fail")):
        box.press_sequentially(typed)
        expect(page.get_by_role("option")).to_have_count(1)
        expect(page.get_by_role("option")).to_contain_text(offered)
        box.press("ArrowDown")
        box.press("Enter")
    box.press("Enter")
    expect(page.locator("[data-count]")).to_have_text("2")
    assert not find_accessibility_violations(page)

    page.get_by_role("link", name="Opening 0").click()
    page.wait_for_load_state()
    page.keyboard.press("]")
    expect(page.get_by_role("heading", level=1)).to_have_text("Task 2")
    page.get_by_label("Who was wrong").select_option(label="judge")
    page.get_by_label("Cause", exact=True).fill("misread the [policy]")
    page.get_by_role("button", name="Record").click()
    expect(page.locator(".entry").get_by_text("was wrong: misread the [policy]")).to_be_visible()
    expect(page.get_by_role("link", name="2 of 2")).to_be_visible()
    assert not find_accessibility_violations(page)

    page.goto("/p/default/episodes/blind-spots/")
    page.get_by_role("link", name="Misread the [policy]").click()
    expect(page.locator("td.opening a")).to_have_text(["Opening 2"])


def test_reviews_take_two_keys_and_keep_the_scroll_position(page_as, seed_episodes, seed_verdicts):
    steps = [agent(f"Reply {n}") for n in range(40)]
    rows = seed_episodes([episode(user(f"Opening {n}"), *steps, task_id=str(n)) for n in range(54)])
    seed_verdicts("judge", rows, ["fail"] * len(rows))
    page = page_as("reviewer")
    page.goto(f"/p/default/episodes/{rows[50].pk}/?where=judge:fail")
    toast, transcript = page.locator(".notice.success"), page.locator(".tx-steps")

    transcript.evaluate("element => element.scrollTop = 300")
    page.keyboard.press("1")
    page.keyboard.press("Shift+Enter")
    expect(toast).to_have_text("Recorded that judge was wrong: missed a forbidden write.")
    expect(transcript).to_have_js_property("scrollTop", 300)
    page.keyboard.type("2\n")
    expect(page.get_by_role("heading", level=1)).to_have_text("Task 51")
    expect(toast).to_contain_text("missed a wrong argument")

    page.wait_for_load_state()
    page.keyboard.press("b")
    expect(page.locator("tr:target")).to_contain_text("Opening 51")
    page.get_by_label("Select", exact=True).nth(1).check()
    page.get_by_label("Select", exact=True).nth(3).click(modifiers=["Shift"])
    page.get_by_label("Cause", exact=True).fill("Too strict")
    page.keyboard.press("Enter")
    expect(toast).to_have_text("Set “too strict” on 3 episodes.")
    assert [row.diagnoses.count() for row in rows[49:]] == [0, 2, 1, 1, 1]
