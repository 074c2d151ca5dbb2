"""Every page, in a real browser."""

from django.test import Client

from tests.fixtures.browser import find_accessibility_violations
from tests.security.routes import build_urls
from tests.security.seeded_project import SeededProject

# The image is on the test's own server, where any request for it shows.
HOSTILE = "\"'></script><img src=/beacon onerror=alert(1)>![i](/beacon)<a href=/beacon>a</a>"


def iter_html_pages(seeded):
    client = Client()
    client.force_login(seeded.users["owner"])
    for name, url in build_urls(seeded, "owner").items():
        response = client.get(url)
        is_page = response.status_code == 200 and b"<html" in response.getvalue()[:200]
        if is_page and "attachment" not in response.get("Content-Disposition", ""):
            assert "default-src 'self'" in response["Content-Security-Policy"]
            yield name, url


def test_hostile_text_stays_text_on_every_page(
    page_as, live_server, project, add_user, seed_episodes, run_jobs
):
    seeded = SeededProject(
        project, add_user, seed_episodes, run_jobs, visible=HOSTILE, hidden=HOSTILE
    )
    page, requests, dialogs, showing = page_as("owner"), [], [], set()
    page.on("request", lambda request: requests.append(request.url))
    page.on("dialog", lambda dialog: (dialogs.append(page.url), dialog.dismiss()))
    for name, url in iter_html_pages(seeded):
        page.goto(url, wait_until="networkidle")
        page.evaluate("document.querySelectorAll('details').forEach(each => each.open = true)")
        injected = page.locator(
            "[onerror], img[src*=beacon], a[href='/beacon'], a[*|href='/beacon']"
        )
        assert not injected.count(), name
        if "<img src=/beacon" in page.locator("body").text_content():
            showing.add(name)
    assert showing >= {"overview", "episodes", "case", "runs", "adjudicate", "data", "packs"}
    assert not dialogs
    local_prefixes = (live_server.url, "data:", "blob:")
    assert [
        url for url in requests if url.endswith("/beacon") or not url.startswith(local_prefixes)
    ] == []


def test_no_page_has_a_serious_accessibility_violation_or_overflows(
    page_as, project, add_user, seed_episodes, run_jobs
):
    seeded = SeededProject(
        project, add_user, seed_episodes, run_jobs, visible="text", hidden="name"
    )
    page, violations = page_as("owner"), {}
    for number, (name, url) in enumerate(iter_html_pages(seeded)):
        if name == "api-docs":
            continue  # Swagger UI's own page
        page.emulate_media(color_scheme="dark" if number % 2 else "light")
        page.set_viewport_size({"width": 640, "height": 360})  # 1280 by 720 at 200%
        page.goto(url, wait_until="networkidle")
        violations[name] = find_accessibility_violations(page)
        if page.evaluate("document.documentElement.scrollWidth > innerWidth"):
            violations[name].append("scrolls sideways")
    assert {name: items for name, items in violations.items() if items} == {}
