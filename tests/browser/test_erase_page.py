from playwright.sync_api import expect

from tests.builders import episode, user
from tests.fixtures.browser import find_accessibility_violations


def test_the_page_lists_the_matching_text_and_erases_only_the_list(page_as, project, seed_episodes):
    seed_episodes(
        [
            episode(user("Hello, I am Ada Po and <b>my flight</b> was cancelled."), id="customer"),
            episode(user("Refund it."), id="namesake", metadata={"customer": "ada_po_77"}),
            episode(user("I am Ada Pope."), id="other"),
        ]
    )
    page = page_as("owner")
    page.goto("/p/default/data/")
    page.get_by_label("Filter of the episodes to erase").fill("Ada Po")
    page.get_by_role("button", name="Review").click()
    expect(page.locator("mark")).to_have_text(["Ada Po", "ada_po"])
    expect(page.get_by_text("<b>my flight</b>")).to_be_visible()
    assert find_accessibility_violations(page) == []

    page.get_by_role("link", name="Keep namesake").click()
    expect(page.locator("mark")).to_have_text(["Ada Po"])
    seed_episodes([episode(user("Ada Po again."), id="later")])
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_role("alert")).to_contain_text("has changed")
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("Erased 2 episodes and 0 labels.")).to_be_visible()
    assert set(project.episodes.values_list("key", flat=True)) == {"namesake", "other"}
