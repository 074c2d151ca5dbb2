"""The label page, through everything that can interrupt someone who is using it."""

import pytest
from django.contrib.sessions.models import Session
from playwright.sync_api import expect

from annotator.labeling.models import Assignment, Label, Study
from annotator.labeling.participants import exclude_participant
from annotator.labeling.rubrics import DEFAULT_AXES, revise_rubric
from tests.fixtures.app import PASSWORD
from tests.fixtures.browser import find_accessibility_violations
from tests.fixtures.labelling import open_label_page, read_shown_request, submit_label

LABEL_ROUTE = "**/api/assignments/*/label/"


@pytest.fixture
def page(page_as, draw_study):
    page = page_as("annotator", "a")
    draw_study(4, ["a"])
    expect(open_label_page(page).locator(".tx-steps")).to_be_visible()
    return page


def load_labels():
    """Return each label's episode, and the first letters of its answers."""
    labels = Label.objects.order_by("pk").values_list(
        "assignment__item__episode__first_message_preview", "answers"
    )
    axes = ("task", "policy", "commitment")
    return [
        (first_message, "".join(answers[axis][0] for axis in axes))
        for first_message, answers in labels
    ]


def expect_all_saved(page, count):
    expect(page.locator("#count")).to_have_text(f"{count} / 4")
    expect(page.locator("#saving")).to_have_text("All saved")


def test_three_answers_and_submit_take_four_keys(page):
    expect(page.get_by_text("Before your first label")).to_be_visible()
    first_messages = [submit_label(page, "yns")]
    expect_all_saved(page, 1)
    expect(page.get_by_text("Before your first label")).to_be_hidden()
    first_messages += [submit_label(page, keys) for keys in ("123", "nnn", "yyy")]
    expect(page.get_by_text("Nothing is left for you")).to_be_visible()
    assert load_labels() == list(zip(first_messages, ["pfu", "pfu", "fff", "ppp"], strict=True))
    assert all(label.seconds is not None for label in Label.objects.all())


def test_a_missing_answer_stops_the_submit_and_backspace_corrects_one(page):
    page.keyboard.type("yycA note\n")
    expect(page.get_by_text("Answer Commitment first.")).to_be_visible()
    page.keyboard.press("Backspace")
    first = submit_label(
        page, "nyn"
    )  # the last key comes after the last question, and does nothing
    expect_all_saved(page, 1)
    assert load_labels() == [(first, "pfp")]


def test_keys_that_scroll_neither_change_nor_send_the_answers(page):
    first = read_shown_request(page)
    for answer in "yny":
        for key in (answer, "ArrowDown", "Space"):
            page.keyboard.press(key)
    expect(page.locator("[aria-live]")).to_have_text("Commitment: Yes.")
    assert submit_label(page, "") == first
    expect_all_saved(page, 1)
    assert load_labels() == [(first, "pfp")]


def test_at_double_size_each_key_brings_what_it_works_on_into_view(page):
    page.set_viewport_size({"width": 640, "height": 360})
    page.keyboard.type("yy")
    expect(page.locator(".question.current")).to_be_in_viewport(ratio=0.9)
    page.keyboard.type("j")
    expect(page.locator(".tx-step[aria-current]")).to_be_in_viewport(ratio=0.9)
    page.keyboard.type("y")
    expect(page.get_by_role("button", name="Submit")).to_be_in_viewport()


def test_a_draft_with_its_note_and_marks_survives_a_reload(page):
    first = read_shown_request(page)
    page.keyboard.type("njxcno sync: 1 2 3")
    page.reload()
    assert read_shown_request(page) == first
    submit_label(page, "yy")
    expect_all_saved(page, 1)
    assert load_labels() == [(first, "fpp")]
    assert Label.objects.values_list("note", "steps").get() == ("no sync: 1 2 3", [2])


def test_going_back_changes_a_label_and_keeps_its_history(page):
    first, second = submit_label(page, "yyy"), submit_label(page, "nnn")
    expect_all_saved(page, 2)
    page.reload()
    third = read_shown_request(page)
    page.keyboard.type("s")
    for earlier in (second, first):
        page.keyboard.press("b")
        expect(page.locator(".tx-steps")).to_contain_text(earlier)
    submit_label(page, "n")
    assert submit_label(page, "yy") == third
    expect_all_saved(page, 3)
    assert load_labels() == [(first, "ppp"), (second, "fff"), (first, "fpp"), (third, "upp")]


def test_a_skip_needs_a_reason(page):
    first = read_shown_request(page)
    page.keyboard.type("d\n")
    expect(page.get_by_role("dialog", name="Skip this episode")).to_be_visible()
    page.keyboard.type("I know this customer\n")
    expect(page.locator("#count")).to_have_text("0 / 3")
    assert read_shown_request(page) != first
    assert (
        Assignment.objects.get(item__episode__first_message_preview=first).skip_reason
        == "I know this customer"
    )


def test_the_next_episode_needs_no_connection_and_labels_wait_for_one(page):
    page.context.set_offline(True)
    first, second = submit_label(page, "yyy"), submit_label(page, "nnn")
    expect(page.get_by_text("2 not sent yet")).to_be_visible()
    assert load_labels() == []
    page.context.set_offline(False)
    expect_all_saved(page, 2)
    assert load_labels() == [(first, "ppp"), (second, "fff")]
    assert read_shown_request(page) not in (first, second)


def test_a_lost_response_saves_nothing_twice(page):
    page.route(LABEL_ROUTE, lambda route: (route.fetch(), route.abort()), times=1)
    first = submit_label(page, "yny")
    expect_all_saved(page, 1)
    assert load_labels() == [(first, "pfp")]


def test_a_label_outlasts_an_expired_session(page):
    Session.objects.all().delete()
    first = submit_label(page, "yyn")
    page.get_by_role("link", name="Sign in again").click()
    page.get_by_label("Username").fill("a")
    page.get_by_label("Password").fill(PASSWORD)
    page.keyboard.press("Enter")
    expect_all_saved(page, 1)
    assert load_labels() == [(first, "ppf")]


def test_a_double_submit_saves_once(page):
    first = submit_label(page, "yyy")
    page.keyboard.press("Enter")
    second = read_shown_request(page)
    page.keyboard.type("nnn")
    page.get_by_role("button", name="Submit").dblclick()
    expect_all_saved(page, 2)
    assert load_labels() == [(first, "ppp"), (second, "fff")]


def test_a_second_tab_replaces_a_newer_label_only_after_showing_it(page):
    other = open_label_page(page.context.new_page())
    first = read_shown_request(other)
    other.keyboard.type("n")
    assert submit_label(page, "yyy") == first
    second = submit_label(page, "yyy")
    expect_all_saved(page, 2)
    assert submit_label(other, "nn") == first
    expect(other.get_by_text("Your label in pilot was not accepted")).to_be_visible()
    expect(other.locator("#saving")).to_have_text("1 not submitted")
    assert load_labels() == [(first, "ppp"), (second, "ppp")]
    other.get_by_role("link", name="Review").click()
    expect(other.get_by_text("Your saved label: Task Yes, Policy Yes")).to_be_in_viewport()
    assert submit_label(other, "") == first
    expect_all_saved(other, 2)
    assert load_labels() == [(first, "ppp"), (second, "ppp"), (first, "fff")]


def test_going_back_shows_a_label_that_another_device_changed(page, get_labeller):
    submit_label(page, "yyy")
    expect_all_saved(page, 1)
    get_labeller("a").save_label(
        Label.objects.get().assignment.key, task="fail", note="Line\r\nbreak"
    )
    page.keyboard.press("b")
    expect(page.get_by_label("Note")).to_have_value("Line\nbreak")
    expect_all_saved(page, 1)
    submit_label(page, "s")
    expect_all_saved(page, 1)
    assert [answers for _, answers in load_labels()] == ["ppp", "fpp", "upp"]


def test_a_change_without_enter_is_marked_until_it_is_discarded(page):
    first = submit_label(page, "yyy")
    expect_all_saved(page, 1)
    page.keyboard.type("bn")
    expect(page.get_by_text("This change is not submitted.")).to_be_visible()
    page.keyboard.press("f")
    expect(page.locator("#saving")).to_have_text("1 not submitted")
    page.get_by_role("link", name="All studies").first.click()
    expect(page.get_by_text("Your change to a label in pilot is not submitted.")).to_be_visible()
    page.get_by_role("link", name="Review").click()
    expect(page.get_by_text("Your saved label: Task Yes")).to_be_visible()
    expect(page.locator("[name=answer-task][value=fail]")).to_be_checked()
    assert find_accessibility_violations(page) == []
    page.get_by_role("button", name="Discard this change").click()
    expect(page.locator("[name=answer-task][value=pass]")).to_be_checked()
    expect_all_saved(page, 1)
    assert load_labels() == [(first, "ppp")]


def test_any_page_sends_unsent_labels_and_their_edits_in_order(page):
    page.route(LABEL_ROUTE, lambda route: route.abort())
    first = submit_label(page, "yyy")
    page.keyboard.type("bn\n")
    expect(page.get_by_text("2 not sent yet")).to_be_visible()
    other = page.context.new_page()
    page.close()
    other.goto("/p/default/settings/")
    expect(other.get_by_text("Sent 2 labels")).to_be_visible()
    assert load_labels() == [(first, "ppp"), (first, "fpp")]


def test_a_label_that_is_rejected_on_another_page_is_reported_there(page):
    page.route(LABEL_ROUTE, lambda route: route.abort())
    submit_label(page, "yyy")
    expect(page.get_by_text("1 not sent yet")).to_be_visible()
    other = page.context.new_page()
    page.close()
    exclude_participant(Study.objects.get(), "a", "Saw the rewards", by=None)
    other.goto("/p/default/label/")
    notice = other.get_by_text("was not accepted. This is no longer yours to label.")
    expect(notice).to_be_visible()
    other.get_by_role("button", name="Discard").click()
    expect(notice).to_be_hidden()


def test_a_note_over_the_limit_is_kept_and_not_submitted(page):
    page.keyboard.type("yyyc")
    page.keyboard.insert_text("\N{GRINNING FACE}" * 10_001)
    page.keyboard.press("Enter")
    expect(page.get_by_text("10,001 characters. The limit is 10,000.")).to_be_visible()
    page.keyboard.press("Backspace")
    page.keyboard.press("Enter")
    expect_all_saved(page, 1)
    assert len(Label.objects.get().note) == 10_000


def test_a_revised_rubric_is_asked_before_the_first_label_counts(page, project):
    tone = {"key": "tone", "title": "Tone", "question": "Was it polite?", "guidance": ""}
    revise_rubric(project, axes=[*DEFAULT_AXES, tone], guidance="", by=None)
    first = read_shown_request(page)
    page.keyboard.type("yny\n")
    expect(page.get_by_text("Was it polite?")).to_be_visible()
    assert submit_label(page, "n") == first
    expect_all_saved(page, 1)
    assert load_labels() == [(first, "pfp")]


def test_a_label_does_not_freeze_a_wording_that_its_author_never_saw(page, project):
    revise_rubric(project, axes=DEFAULT_AXES, guidance="Be strict.", by=None)
    first = submit_label(page, "yny")
    expect(page.get_by_text("The rubric has been revised.")).to_be_visible()
    assert load_labels() == []
    assert submit_label(page, "") == first
    expect_all_saved(page, 1)
    assert load_labels() == [(first, "pfp")]


@pytest.mark.parametrize(("scheme", "width"), [("light", 1280), ("dark", 640)])
def test_the_rubric_opens_inline_and_axe_finds_no_serious_violation(page, scheme, width):
    page.emulate_media(color_scheme=scheme)
    page.set_viewport_size({"width": width, "height": width * 9 // 16})
    page.keyboard.type("ynr")
    expect(page.get_by_text("confirms one card and it charges another")).to_be_visible()
    assert page.evaluate("document.documentElement.scrollWidth") <= width
    assert find_accessibility_violations(page) == []
    page.keyboard.press("?")
    expect(page.get_by_role("dialog", name="Keys")).to_contain_text("Next or previous write")
