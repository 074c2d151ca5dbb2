"""Joining and signing in through a provider, under the pages' content security policy."""

from playwright.sync_api import expect

from tests.fixtures.browser import find_accessibility_violations
from tests.oidc_provider import run_provider


def authorize(page, subject):
    page.get_by_role("textbox").fill(subject)
    page.get_by_role("button", name="Authorize", exact=True).click()


def test_an_invited_person_joins_and_signs_in_again(page_as, new_page, live_server, settings):
    with run_provider(live_server.url) as provider:
        settings.OIDC_PROVIDER, settings.PUBLIC_URL = provider, live_server.url
        owner = page_as("owner")
        owner.goto("/p/default/settings/")
        owner.get_by_role("button", name="Make an invitation link").click()

        page = new_page(live_server.url)
        page.goto(owner.get_by_label("Invitation link").input_value())
        assert find_accessibility_violations(page) == []
        page.get_by_role("button", name="single sign-on").click()
        authorize(page, "newcomer")
        page.wait_for_url("**/p/default/label/")

        page.context.clear_cookies()
        page.goto("/p/default/settings/")
        page.get_by_role("link", name="single sign-on").click()
        authorize(page, "newcomer")
        expect(page.get_by_text("Single sign-on: newcomer@example.com")).to_be_visible()

        owner.goto("/p/default/settings/")
        owner.get_by_role("button", name="Reset password of newcomer").click()
        page.goto(owner.get_by_label("Password reset link for newcomer").input_value())
        expect(page.get_by_role("heading", name="Set the password of newcomer")).to_be_visible()
