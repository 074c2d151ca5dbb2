from playwright.sync_api import expect

from tests.annotator.domains.shop import BASE_PACK, RULE, add_pack, make_cancel_episode
from tests.builders import call, episode
from tests.fixtures.browser import find_accessibility_violations


def test_an_owner_goes_from_an_unbound_run_to_a_rule_and_loses_no_text(
    page_as, project, seed_episodes
):
    _, shipped = seed_episodes([make_cancel_episode("pending"), make_cancel_episode("shipped")])
    page = page_as("owner")
    page.goto("/p/default/domains/")
    assert not find_accessibility_violations(page)
    page.get_by_role("link", name="Make a pack from its tools").click()
    expect(page.get_by_label("cancel_order")).to_be_checked()
    page.get_by_label("The pack's name").fill("shop")
    page.get_by_role("button", name="Make the pack").click()

    editor, mistyped = (
        page.get_by_label("The pack's YAML"),
        BASE_PACK + RULE.replace("re: or", "re: "),
    )
    editor.fill(mistyped)
    page.get_by_role("button", name="Save").click()
    page.get_by_role("button", name="Line 9").click()
    expect(editor).to_be_focused()
    expect(page.locator(".gutter .wrong")).to_have_text("9")
    page.reload()
    expect(editor).to_have_value(mistyped)

    editor.fill(BASE_PACK + RULE)
    page.get_by_role("button", name="Preview flips").click()
    expect(page.get_by_text("1 of 2 episodes would flip")).to_be_visible()
    case = page.get_by_role("link", name=shipped.key)
    expect(case).to_have_attribute("href", f"/p/default/episodes/{shipped.pk}/")
    assert not find_accessibility_violations(page)

    cookies = page.context.cookies()
    page.context.clear_cookies(name=next(c["name"] for c in cookies if "session" in c["name"]))
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("you may be signed out")).to_be_visible()
    page.context.add_cookies(cookies)
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Saved version 2 of shop")).to_be_visible()
    assert project.runs.get().pack.source == BASE_PACK + RULE
    assert page.evaluate("localStorage.length") == 0


def test_an_owner_corrects_a_result_group_with_one_click(page_as, project, seed_episodes):
    add_pack(project, BASE_PACK)
    results = ["Order A1 is <b>locked</b> now.", {"order_id": "A1", "status": "cancelled"}]
    seed_episodes([episode(call("cancel_order", result)) for result in results], domain="shop")
    page = page_as("owner")
    page.goto("/p/default/domains/")
    page.get_by_role("link", name="Write results").click()
    page.get_by_role("button", name="Count Order … is … now. as failed").click()
    expect(page.get_by_text("Saved version 2 of shop")).to_be_visible()
    group = page.get_by_role("listitem").filter(has_text="<b>locked</b>")
    expect(group.locator(".badge.failed")).to_be_visible()
    assert not find_accessibility_violations(page)
