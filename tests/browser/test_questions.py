"""Choice, scale and text questions, and their guidance, in a browser."""

from playwright.sync_api import expect

from annotator.labeling.models import Adjudication, Label
from tests.fixtures.browser import find_accessibility_violations
from tests.fixtures.labelling import (
    ALL_PASS,
    OTHER_AXES,
    add_axes,
    build_axis,
    label_items,
    open_label_page,
)


def test_each_type_of_question_is_answered_and_adjudicated_by_keyboard(
    page_as, project, draw_study
):
    editor = page_as("reviewer")
    many_options = build_axis("many", "choice", options=[f"Option {n}" for n in range(1, 13)])
    add_axes(project, [*OTHER_AXES, many_options])
    editor.goto("/p/default/studies/-/rubric/revise/")
    form = editor.locator(".axis-form").last
    for field, text in {"Key": "score", "Title": "Score", "Question": "How good?"}.items():
        form.get_by_label(field, exact=True).fill(text)
    expect(form.get_by_label("To", exact=True)).to_be_hidden()
    form.get_by_label("Answer").select_option("scale")
    form.get_by_label("To", exact=True).fill("100")
    editor.get_by_role("button", name="Add another question").click()
    expect(editor.locator(".axis-form")).to_have_count(10)
    editor.get_by_role("button", name="Save the new version").click()
    expect(editor.get_by_text("A scale from 1 to 100.")).to_be_visible()

    page = page_as("annotator", "a")
    study = draw_study(2, ["a", "b"])
    open_label_page(page).keyboard.type("nyy2013\n")
    page.keyboard.type("0Ask first\n11")
    page.reload(wait_until="networkidle")
    page.keyboard.type("\n101\n")
    expect(
        page.get_by_text("Answer Score first, with a whole number from 1 to 100.")
    ).to_be_visible()
    assert find_accessibility_violations(page) == []
    page.keyboard.press("Backspace")
    page.keyboard.type("\n")
    expect(page.locator("#saving")).to_have_text("All saved")
    first = {"task": "fail", "cause": "=No check", "topics": ["Bags", "Refunds"], "effort": 0}
    common = {"many": "Option 11", "score": 10}
    assert Label.objects.get().answers == ALL_PASS | first | {"advice": "Ask first"} | common

    page.keyboard.type("b")
    expect(page.locator("#saved-label")).to_contain_text("Topics Bags; Refunds, Effort 0")
    page.keyboard.type("y")
    expect(page.get_by_role("group", name="Cause")).to_be_hidden()
    page.keyboard.type("\n")
    expect(page.locator("#saving")).to_have_text("All saved")
    assert Label.objects.latest("pk").answers.keys() == {*ALL_PASS, "topics", "effort", *common}

    label_items(study, 1, annotator="b", **first | common | {"topics": ["Bags"], "advice": "Hm"})
    editor.goto("/p/default/studies/pilot/conflicts/")
    editor.get_by_role("link", name="Adjudicate").click()
    editor.wait_for_load_state()
    editor.keyboard.type("n0\n")
    editor.keyboard.type("Read again\n")
    expect(editor.get_by_text("Every conflict is settled.")).to_be_visible()
    assert Adjudication.objects.get().answers == {"task": "fail", "topics": []}


def test_the_current_guidance_is_in_view_and_scrolls_by_keyboard(page_as, draw_study):
    page = page_as("annotator", "a")
    draw_study(2, ["a"])
    open_label_page(page)
    phrases = ["A right refusal or a right", "A breach is material", "Only committed writes count"]
    for width, height in [(375, 667), (1280, 720)]:
        page.set_viewport_size({"width": width, "height": height})
        for phrase in phrases:
            expect(page.get_by_text(phrase)).to_be_in_viewport(ratio=0.95)
            expect(page.locator(".question.current .answers")).to_be_in_viewport(ratio=0.95)
            expect(page.get_by_role("button", name="Submit")).to_be_in_viewport()
            page.keyboard.type("y")
        page.keyboard.type("r")
        page.keyboard.press("End")
        expect(page.get_by_text("Rubric version 1")).to_be_in_viewport()
        page.keyboard.type("r\n")


def test_a_tap_moves_from_a_multiple_choice_to_the_next_guidance(page_as, project, draw_study):
    add_axes(project)
    page = page_as("annotator", "a", viewport={"width": 390, "height": 750}, has_touch=True)
    draw_study(1, ["a"])
    open_label_page(page).get_by_text("Bags", exact=True).tap()
    page.get_by_role("button", name="Next question").tap()
    expect(page.locator('[data-guidance="effort"]')).to_be_in_viewport()
    expect(page.get_by_role("checkbox", name="Bags")).to_be_checked()
