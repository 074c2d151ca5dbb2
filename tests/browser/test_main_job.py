"""From an empty installation to exported labels, as a team would do it."""

import csv
import json
import re

import pytest
from playwright.sync_api import expect

from tests.fixtures.app import PASSWORD

SIZE = 6


def create_account(page, link, name):
    page.goto(link)
    page.get_by_label("Username").fill(name)
    page.locator("[name=password1]").fill(PASSWORD)
    page.locator("[name=password2]").fill(PASSWORD)
    page.get_by_role("button", name="Continue").click()


def open_section(page, section):
    page.get_by_role("navigation", name="Sections").get_by_role("link", name=section).click()


def label_all(page, get_keys):
    """Label every episode, and return what the server sent meanwhile."""
    received = []
    page.on("requestfinished", lambda request: received.append(request.response()))
    open_section(page, "Label")
    page.get_by_role("link", name="Start").click()
    for number in range(SIZE):
        expect(page.locator("#count")).to_have_text(re.compile(rf"^{number}\b"))
        expect(page.locator("episode-transcript")).to_be_visible()
        for key in (*get_keys(number), "Enter"):
            page.keyboard.press(key)
    expect(page.get_by_text("Nothing is left for you")).to_be_visible()
    expect(page.locator("#saving")).to_have_text(re.compile("saved", re.I))
    responses = [
        response
        for response in received
        if "/static/" not in response.url and response.status == 200
    ]
    return "".join(
        response.url + response.text()
        for response in responses
        if response.request.resource_type != "document"
    )


@pytest.fixture
def run_file(corpus):
    return corpus / "tau2" / "airline_gpt-4o.json"


@pytest.mark.unmigrated
def test_the_main_job(corpus, run_file, each_installation, new_page):
    server = each_installation.serve()
    owner, colleague = new_page(each_installation.url), new_page(each_installation.url)
    create_account(owner, server.stdout.readline().strip(), "owner")

    open_section(owner, "Data")
    files = [run_file, corpus / "judge" / "airline_gpt-4o_verdicts.csv"]
    owner.get_by_label("Choose files").set_input_files(files)
    owner.get_by_role("button", name="Import 2 files").click()
    expect(owner.get_by_text("2 imported")).to_be_visible()

    open_section(owner, "Settings")
    owner.get_by_role("button", name="Make an invitation link").click()
    create_account(colleague, owner.get_by_label("Invitation link").input_value(), "colleague")

    owner.goto("/p/default/studies/-/new/")
    owner.get_by_label("Episodes", exact=True).fill(str(SIZE))
    owner.get_by_label("Name", exact=True).fill("pilot")
    owner.get_by_label("owner (owner)").check()
    owner.get_by_label("colleague (annotator)").check()
    owner.get_by_role("button", name="Draw the study").click()

    label_all(owner, lambda number: "nyy")
    received = label_all(colleague, lambda number: "nny" if number < 2 else "nyy")
    ids = [simulation["id"] for simulation in json.loads(run_file.read_bytes())["simulations"]]
    assert "episode-transcript" in received
    assert not [secret for secret in (*ids, "gpt-4o", "call_", "reward") if secret in received]

    report = json.loads(each_installation.run("report", "--format", "json").stdout)
    assert report["evaluators"]["native"]["pass"] == 23
    assert report["annotators"]["policy"]["agreement"] == pytest.approx(4 / SIZE)

    owner.goto("/p/default/")
    expect(owner.get_by_role("heading", name="Evaluators against")).to_be_visible()
    owner.get_by_role(
        "link", name=re.compile("passed 4 of the 4 episodes with a forbidden")
    ).first.click()
    expect(owner.locator("[data-count]")).to_have_text("4")
    owner.get_by_role("combobox", name="Filter").fill("human.task:fail gpt-4o-no-policy:pass")
    owner.keyboard.press("Enter")
    owner.wait_for_url(re.compile("human.task"))
    owner.locator("tbody .opening a").first.click()
    expect(owner.get_by_role("region", name="gpt-4o-no-policy")).to_contain_text("pass")
    for text in ("colleague", "could see verdicts"):
        expect(owner.get_by_role("region", name="Human verdict")).to_contain_text(text)
    for text in ("native", "boundary"):
        expect(owner.get_by_role("complementary", name="Review and details")).to_contain_text(text)

    owner.goto("/p/default/data/")
    with owner.expect_download() as download:
        owner.get_by_role("button", name=re.compile("Download.* labels")).click()
    labels = list(csv.DictReader(download.value.path().read_text("utf-8-sig").splitlines()))
    assert len(labels) == 2 * SIZE
    assert {row["episode"] for row in labels} <= set(ids)
    assert {(row["study"], row["task"], row["commitment"]) for row in labels} == {
        ("pilot", "fail", "pass")
    }
