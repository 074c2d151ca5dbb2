import random
import re

import pytest
from django.urls import reverse
from playwright.sync_api import expect

from tests.annotator.reports.factories import add_scored_runs, add_stratified_study, make_episodes
from tests.fixtures.browser import find_accessibility_violations


@pytest.fixture
def page(page_as, project, seed_episodes):
    add_stratified_study(project, add_scored_runs(project, seed_episodes, random.Random(0)), 70)
    return page_as("reviewer")


def wait_for_charts(page):
    expect(page.locator(".chart-plot").first).to_be_visible()
    expect(page.locator(".chart-plot:not(:has(svg))")).to_have_count(0)


def click_mark(page, chart, marks):
    """Click the first of `marks`, and return the episode count that its hover text showed."""
    wait_for_charts(page)
    figure = page.locator(f'.chart[data-title="{chart}"]')
    figure.locator(marks).first.scroll_into_view_if_needed()
    box = figure.locator(marks).first.bounding_box()
    point = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
    page.mouse.move(*point)
    hover_count = re.search(r"Click for (\d+)", figure.locator(".hovertext").text_content())[1]
    with page.expect_navigation():
        page.mouse.click(*point)
    return hover_count


def test_a_point_a_cell_and_a_bar_open_their_episodes(page):
    for tab, chart, marks in [
        ("statistics", "Evaluators against people", ".point"),
        ("pairwise", "Agreement between evaluators", ".heatmap-label"),
        ("statistics", "Forbidden writes caught by each evaluator", ".bars .point"),
    ]:
        page.goto(f"/p/default/{tab}/")
        hover_count = click_mark(page, chart, marks)
        expect(page.locator("main tbody tr")).to_have_count(min(int(hover_count), 50))


def test_the_leaderboard_is_on_the_first_screen_and_its_numbers_open_their_episodes(page):
    page.goto("/p/default/")
    with page.expect_navigation():
        page.get_by_label("Axis").select_option("commitment")
    expect(page.get_by_role("heading", name="against people on commitment")).to_be_visible()
    expect(page.locator("tbody tr").first).to_be_in_viewport()
    link = page.get_by_title("with a failure that it missed").first
    expected_count = int(link.get_attribute("title").split()[1])
    link.click()
    expect(page.locator("main tbody tr")).to_have_count(expected_count)
    page.go_back()
    expect(page.get_by_label("Axis")).to_have_value("commitment")
    page.set_viewport_size({"width": 390, "height": 800})
    assert page.evaluate("document.documentElement.scrollWidth") == 390
    assert find_accessibility_violations(page) == []


def test_charts_save_as_svg_and_png_and_names_stay_text(page):
    page.goto("/p/default/runs/")
    wait_for_charts(page)
    expect(page.locator(".ytick", has_text='new, "tuned" <b>run</b>').first).to_be_visible()
    for kind, signature in (("SVG", b"<svg"), ("PNG", b"\x89PNG")):
        with page.expect_download() as download:
            page.get_by_role("button", name=f"Save Pass rate according to native as {kind}").click()
        assert download.value.path().read_bytes().startswith(signature)


def test_choices_and_the_filter_keep_each_other(page):
    page.goto("/p/default/?where=trial:<2")
    with page.expect_navigation():
        page.get_by_label("Against", exact=True).select_option("native")
    page.get_by_role("link", name="Where it is worst").click()
    expect(page.get_by_role("combobox", name="Filter")).to_have_value("trial:<2")
    expect(page.get_by_role("heading", name="agrees least with native")).to_be_visible()


def test_dashboards_are_accessible_and_fit_a_phone(page):
    page.set_viewport_size({"width": 390, "height": 800})
    for path, scheme in (("statistics/", "light"), ("runs/", "dark")):
        page.emulate_media(color_scheme=scheme)
        page.goto(f"/p/default/{path}")
        wait_for_charts(page)
        page.locator("summary").first.click()
        assert page.evaluate("document.documentElement.scrollWidth") == 390
        assert find_accessibility_violations(page) == []


def test_on_a_phone_every_point_is_in_sight_and_opens_its_episodes(page):
    page.set_viewport_size({"width": 390, "height": 800})
    page.goto("/p/default/statistics/")
    wait_for_charts(page)
    points = page.locator('.chart[data-title="Evaluators against people"] .point')
    assert max(points.evaluate_all("all => all.map(p => p.getBoundingClientRect().right)")) < 390
    hover_count = click_mark(page, "Evaluators against people", ".subplot.x2y2 .point")
    expect(page.locator("main tbody tr")).to_have_count(min(int(hover_count), 50))


def test_the_html_report_draws_its_charts_with_no_server(page, new_page, tmp_path):
    page.goto("/p/default/")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download the report").click()
    download.value.save_as(file := tmp_path / "report.html")
    offline, requests = new_page(None, offline=True), []
    offline.on("request", lambda request: requests.append(request.url))
    offline.goto(file.as_uri())
    wait_for_charts(offline)
    expect(offline.get_by_role("heading", name="Methods")).to_be_visible()
    expect(offline.get_by_role("link")).to_have_count(0)
    assert requests == [file.as_uri()]


def test_after_back_the_menus_and_the_filter_match_the_page(
    page_as, project, seed_episodes, seed_verdicts
):
    rows = seed_episodes(make_episodes(2))
    for evaluator in ("first", "second"):
        seed_verdicts(evaluator, rows, ["pass", "fail"])
    page = page_as("reviewer")
    page.goto("/p/default/slices/")
    menu, filter_box = page.get_by_label("Against"), page.get_by_role("combobox", name="Filter")
    menu.select_option("second")
    page.wait_for_url("**/*reference=second*")
    filter_box.fill("(task:0 OR is:forb")
    page.get_by_role("option", name="is:forbidden").click()
    filter_box.press(")")
    filter_box.press("Enter")
    page.wait_for_url("**/*where=*")

    page.go_back()
    expect(filter_box).to_have_value("")
    page.go_back()
    expect(menu).to_have_value("first")
    page.go_forward()
    expect(menu).to_have_value("second")
    page.go_forward()
    expect(filter_box).to_have_value("(task:0 OR is:forbidden )")

    page.goto(reverse("evaluator", args=["default", project.evaluators.get(name="first").pk]))
    initial_value = menu.input_value()
    menu.select_option("second")
    page.wait_for_url("**/*reference=second*")
    page.go_back()
    page.wait_for_load_state("networkidle")  # the browser restores the value after loading
    expect(menu).to_have_value(initial_value)
