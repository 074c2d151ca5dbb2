"""The transcript in a page of its own, under the app's real headers and stylesheets."""

import pytest
from django.contrib.auth.decorators import login_not_required
from django.http import HttpResponse
from django.template import engines
from django.urls import path
from playwright.sync_api import expect

from annotator.episodes.transcript import render_transcript
from evaluation.domains.loading import builtin_packs
from tests.builders import agent, call, episode, user
from tests.fixtures.browser import find_accessibility_violations

pytestmark = pytest.mark.urls(__name__)

HOST_TEMPLATE = """{% extends "base.html" %}
{% block head %}{% include "transcript/head.html" %}{% endblock %}
{% block body %}<main style="height: calc(100vh - 3rem)">{{ transcript }}</main>
<button data-step="4">Finding</button> <input aria-label="Note">{% endblock %}"""
host_context = {}


@login_not_required
def show_host_page(request):
    return HttpResponse(engines["django"].from_string(HOST_TEMPLATE).render(host_context))


urlpatterns = [path("", show_host_page)]

BOOKING = {
    "reservation_id": "AB12CD",
    "cabin": "economy",
    "created_at": "2030-03-09T11:30:00",
    "flights": [{"flight_number": "ZZ100", "date": "2030-03-14", "meal": "crème brûlée"}],
    "payment_history": [],
    "ticket": 12345678901234567891,
}
CANCELLED = BOOKING | {"status": "cancelled", "payment_history": [{"amount": -80}]}
POLICY = "The current time is 2030-03-10 12:00:00 EST.\n\nRefund a **gold** member.\n\n- Be brief."
TRIP = episode(
    user("Please cancel AB12CD."),
    call("get_reservation_details", BOOKING, reservation_id="AB12CD"),
    agent("Shall I **cancel** it?"),
    user("Yes."),
    call("cancel_reservation", CANCELLED, reservation_id="AB12CD"),
    call("send_certificate", "Error: no such user", amount=50),
    call("send_certificate", None, amount=50),
    agent("Done."),
    policy=POLICY,
    scenario="You are in a hurry.",
)


def render_html(sample):
    return render_transcript(
        sample, builtin_packs()["airline"], markable=True, notes={5: ["Early"]}
    )


@pytest.fixture
def open_transcript(live_server, new_page):
    def open_transcript(sample=TRIP, **options):
        host_context["transcript"] = render_html(sample)
        page = new_page(live_server.url, **options)
        assert page.goto("/").ok
        return page

    return open_transcript


def locate_step(page, number):
    return page.locator(f'.tx-step[data-number="{number}"]')


def get_current_step(page):
    return int(page.locator(".tx-step[aria-current]").get_attribute("data-number"))


def type_search(page, text):
    page.keyboard.press("/")
    page.keyboard.insert_text(text)


def list_highlights(page):
    return page.evaluate("[...CSS.highlights.get('tx-current-match')].map(String)")


def test_keys_and_links_move_between_steps_and_writes(open_transcript):
    page = open_transcript()
    for key, expected in [("j", 2), ("k", 1), ("k", 1), ("w", 5), ("w", 6), ("W", 5), ("W", 7)]:
        page.keyboard.press(key)
        assert get_current_step(page) == expected
    page.get_by_role("button", name="Finding").click()
    expect(locate_step(page, 4)).to_be_focused()
    page.get_by_role("navigation").get_by_role("button", name="3 agent").click()
    assert get_current_step(page) == 3
    page.get_by_label("Note", exact=True).press_sequentially("jwx")
    assert get_current_step(page) == 3


def test_a_read_opens_to_a_table_with_exact_values_and_elapsed_times(open_transcript):
    page = open_transcript(timezone_id="Asia/Tokyo")
    expect(locate_step(page, 2).locator("table")).to_have_count(0)
    page.keyboard.type("jo")
    expect(locate_step(page, 2).get_by_role("cell", name="2030-03-14 in 4 days")).to_be_visible()
    expect(locate_step(page, 2).get_by_text("24 h 30 min ago")).to_be_visible()
    expect(locate_step(page, 2).get_by_text("12345678901234567891")).to_be_visible()
    page.keyboard.press("o")
    expect(locate_step(page, 2).locator("table")).to_be_hidden()


def test_a_wide_table_says_once_what_its_rows_share(open_transcript):
    seats = [dict.fromkeys("abcdef", row) | {"day": "Friday"} for row in range(2)]
    page = open_transcript(episode(call("think", seats)))
    page.keyboard.press("o")
    expect(page.get_by_role("columnheader")).to_have_text(list("abcdef"))
    expect(page.get_by_text("Friday")).to_have_count(1)


def test_marks_are_set_by_key_click_or_host_and_only_a_persons_are_announced(open_transcript):
    page = open_transcript()
    page.evaluate("""() => {
      window.heard = [];
      document.addEventListener("marks-changed", (event) => heard.push(event.target.marked));
      document.querySelector("episode-transcript").marked = [8];
    }""")
    page.keyboard.type("wx")
    page.get_by_role("button", name="Step 8 is at fault", pressed=True).click()
    assert page.evaluate("heard") == [[5, 8], [5]]


def test_search_opens_the_read_that_holds_a_match_and_closes_it_again(open_transcript):
    page = open_transcript()
    type_search(page, "CRÈME")
    expect(page.get_by_role("status")).to_have_text("1 of 2")
    expect(locate_step(page, 2).get_by_text("crème brûlée")).to_be_visible()
    assert list_highlights(page) == ["crème"]
    page.keyboard.press("Enter")
    assert get_current_step(page) == 5
    expect(locate_step(page, 2).locator("table")).to_be_hidden()
    page.keyboard.insert_text("(")
    expect(page.get_by_role("status")).to_have_text("No match")


def test_the_policy_has_its_own_search_and_stays_open_for_the_next_episode(open_transcript):
    page = open_transcript()
    page.keyboard.press("p")
    type_search(page, "a gold member")
    assert list_highlights(page) == ["a gold member"]
    page.keyboard.press("Escape")
    following = render_html(episode(user("Hello"), agent("Hi"), user("Bye"), policy=POLICY))
    page.evaluate("html => { document.querySelector('main').innerHTML = html }", following)
    expect(page.get_by_text("Be brief.")).to_be_visible()
    page.keyboard.type("ju")
    assert get_current_step(page) == 2
    page.keyboard.press("p")
    expect(page.get_by_text("Be brief.")).to_be_hidden()


def test_a_long_episode_jumps_true_and_a_huge_result_stays_a_small_page(open_transcript):
    catalogue = [{"sku": f"S{index:05}", "about": "plain " * 12} for index in range(10_000)]
    messages = [agent("Line\n\n" * (index % 9) + "End") for index in range(400)]
    write = call("send_certificate", "Sent", amount=5)
    steps = [call("think", catalogue), call("think", "word " * 200_000 + "needle")]
    page = open_transcript(episode(*steps, *messages, write, *messages[:100]))
    page.keyboard.press("w")
    expect(locate_step(page, 403)).to_be_in_viewport(ratio=1)
    for text, number in [("S09876", 1), ("needle", 2)]:
        type_search(page, text)
        assert (get_current_step(page), list_highlights(page)) == (number, [text])
        assert len(locate_step(page, number).inner_text()) < 7000
        page.keyboard.press("Escape")
    page.keyboard.type("ko")
    page.get_by_role("button", name="Show all").click()
    page.get_by_role("button", name="Show more").first.click()
    expect(locate_step(page, 1).locator("tbody tr")).to_have_count(80)


def test_markup_in_an_episode_stays_text_when_opened(open_transcript):
    markup = '</template><img src="/pixel.png">'
    page = open_transcript(
        episode(call("think", {markup: [{markup: markup}]}), user(markup), policy=markup)
    )
    page.keyboard.type("op")
    expect(locate_step(page, 1).get_by_role("cell")).to_have_text(markup)
    expect(page.locator("img")).to_have_count(0)


@pytest.mark.parametrize(
    ("scheme", "width", "height"), [("light", 1280, 720), ("dark", 1280, 720), ("light", 420, 360)]
)
def test_it_is_accessible_and_never_scrolls_sideways(open_transcript, scheme, width, height):
    page = open_transcript(color_scheme=scheme, viewport={"width": width, "height": height})
    page.keyboard.type("joxwox")
    assert find_accessibility_violations(page) == []
    assert page.locator(".tx-steps").evaluate("list => list.scrollWidth <= list.clientWidth")
    page.keyboard.press("u")
    expect(page.get_by_text("You are in a hurry.")).to_be_visible()
    assert find_accessibility_violations(page) == []
