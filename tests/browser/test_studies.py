"""Whole rounds of labelling, with two and with three people."""

from playwright.sync_api import expect

from annotator.raters.selection import select_episodes
from tests.fixtures.browser import find_accessibility_violations
from tests.fixtures.labelling import build_numbered_episodes, open_label_page, submit_label


def submit_study_form(page, name, size, annotators, **choices):
    page.get_by_label("Name", exact=True).fill(name)
    page.get_by_label("Episodes", exact=True).fill(str(size))
    for label, value in choices.items():
        page.get_by_label(label, exact=True).select_option(value)
    for annotator in annotators:
        page.get_by_label(f"{annotator} (").check()
    expect(page.locator("#preview")).to_contain_text(f"{size} of")
    page.get_by_role("button", name="Draw the study").click()
    page.wait_for_url(f"**/studies/{name}/")


def label_episodes(page, *answers, study="pilot"):
    open_label_page(page, study)
    for keys in answers:
        submit_label(page, keys)
    expect(page.get_by_text("Nothing is left for you")).to_be_visible()


def test_two_people_label_and_a_reviewer_adjudicates_their_conflicts(
    page_as, project, seed_episodes
):
    seed_episodes(build_numbered_episodes(5), run="chosen")
    seed_episodes(build_numbered_episodes(5), run="other")
    reviewer, one, two = (
        page_as("reviewer"),
        page_as("annotator", "one"),
        page_as("annotator", "two"),
    )
    reviewer.goto("/p/default/studies/-/new/?where=run:chosen")
    expect(reviewer.locator("#preview")).to_contain_text("5 of 5 episodes")
    assert find_accessibility_violations(reviewer) == []
    submit_study_form(reviewer, "pilot", 3, ["one", "two"])
    label_episodes(one, "yyy", "yyy", "yyy")
    label_episodes(two, "yyy", "ynn", "nyycWrong card")

    reviewer.reload()
    expect(reviewer.get_by_role("row", name="Task Everyone")).to_contain_text("67%")
    assert find_accessibility_violations(reviewer) == []
    for _ in range(2):
        reviewer.get_by_role("link", name="Adjudicate").click()
    expect(reviewer.get_by_text("2 open")).to_be_visible()
    reviewer.wait_for_load_state()
    assert find_accessibility_violations(reviewer) == []
    reviewer.keyboard.type("nyNo identity check\n")
    expect(reviewer.get_by_text("Wrong card")).to_be_visible()
    reviewer.wait_for_load_state()
    reviewer.keyboard.type("nIt is the wrong card\n")
    expect(reviewer.get_by_text("Every conflict is settled.")).to_be_visible()
    assert len(select_episodes(project, "human.policy:fail human.commitment:pass")) == 1
    assert len(select_episodes(project, "human.task:fail")) == 1

    two.keyboard.press("b")
    submit_label(two, "s")
    expect(two.locator("#saving")).to_have_text("All saved")
    assert len(select_episodes(project, "is:conflict")) == 1


def test_three_people_calibrate_revise_the_rubric_and_share_the_main_round(
    page_as, project, seed_episodes
):
    seed_episodes(build_numbered_episodes(5))
    people = [page_as("owner"), page_as("annotator", "one"), page_as("annotator", "two")]
    owner, one, two = people
    names = ["owner", "one", "two"]
    owner.goto("/p/default/studies/-/new/")
    submit_study_form(owner, "warm-up", 2, names, Kind="calibration")
    label_episodes(owner, "yyy", "yyy", study="warm-up")
    label_episodes(one, "yyy", "ynycToo curt", study="warm-up")
    expect(one.get_by_role("link", name="See the differences")).to_be_hidden()
    label_episodes(two, "yyy", "yyy", study="warm-up")
    two.get_by_role("link", name="See the differences").click()
    two.get_by_role("link", name="Request").click()
    expect(two.get_by_text("Too curt")).to_be_visible()
    assert find_accessibility_violations(two) == []

    owner.goto("/p/default/studies/warm-up/")
    owner.get_by_role("link", name="Revise the rubric").click()
    for field, text in {"Key": "tone", "Title": "Tone", "Question": "Was it polite?"}.items():
        owner.get_by_label(field, exact=True).last.fill(text)
    owner.get_by_role("button", name="Save the new version").click()
    expect(owner.get_by_text("Version 2")).to_be_visible()
    owner.goto("/p/default/studies/-/new/")
    expect(owner.locator("#preview")).to_contain_text("2 in an earlier calibration round")
    submit_study_form(owner, "pilot", 3, names)

    open_label_page(owner)
    submit_label(owner, "yyyn")
    expect(owner.locator("#count")).to_contain_text("1 /")
    label_episodes(one, "yyyn", "yyyn", "yyyn")
    # The owner has begun the second episode, and has only loaded the third, which two takes.
    label_episodes(two, "yyyn")
    submit_label(owner, "yyyn")
    expect(owner.get_by_text("Nothing is left for you")).to_be_visible()
    assert len(select_episodes(project, "human.tone:fail")) == 3
    owner.goto("/p/default/studies/pilot/")
    expect(owner.get_by_role("row", name="could see verdicts")).to_contain_text("owner")

    owner.on("dialog", lambda dialog: dialog.accept())
    owner.get_by_text("Exclude someone's labels").click()
    owner.get_by_label("Whose").select_option("one")
    owner.get_by_label("Reason").fill("Used the old rubric")
    owner.get_by_role("button", name="Exclude").click()
    expect(owner.get_by_text("Excluded: Used the old rubric")).to_be_visible()
    label_episodes(two, "yyyn", "yyyn")
    assert len(select_episodes(project, "is:labelled")) == 2


def test_a_reviewer_extends_a_study_once_from_two_tabs(page_as, seed_episodes, draw_study):
    seed_episodes(build_numbered_episodes(10), run="first")
    study = draw_study(4, ["one"])
    seed_episodes(build_numbered_episodes(3), run="second")
    page = page_as("reviewer")
    page.goto("/p/default/studies/pilot/")
    page.get_by_role("link", name="Extend").click()
    second_tab = page.context.new_page()
    second_tab.goto(page.url)
    page.get_by_label("Episodes", exact=True).fill("5")
    expect(page.locator("#preview")).to_contain_text("3 of the 3 new episodes and 2 more")
    assert find_accessibility_violations(page) == []
    for tab, message in ((page, "Drew round 2"), (second_tab, "Nothing was drawn")):
        tab.get_by_role("button", name="Draw the round").click()
        expect(tab.get_by_text(message)).to_be_visible()
    assert study.items.count() == 9

    page.get_by_role("link", name="Extend").click()
    page.get_by_label("Further rounds").select_option("week")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("give the size of each round")).to_be_visible()
    page.get_by_label("Episodes in a scheduled round").fill("4")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("Up to 4 episodes every week")).to_be_visible()
