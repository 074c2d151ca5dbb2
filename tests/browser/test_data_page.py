import json

from playwright.sync_api import expect

from annotator.transfer.export_tables import find_counted_labels
from annotator.transfer.import_labels import import_labels
from annotator.transfer.options import ImportOptions
from tests.builders import episode, user
from tests.fixtures.browser import find_accessibility_violations

HOSTILE = "<img src=x onerror=alert(1)>"


def test_a_directory_of_episodes_and_labels_is_imported_and_exported(page_as, project, tmp_path):
    directory = tmp_path / "results"
    (directory / "night/simulations").mkdir(parents=True)
    (directory / "night/results.json").write_text(json.dumps({"info": {}, "tasks": []}))
    for key in ("s1", "s2"):
        simulation = {"id": key, "task_id": key, "messages": [{"role": "user", "content": key}]}
        (directory / f"night/simulations/{key}.json").write_text(json.dumps(simulation))
    (directory / "labels.csv").write_text(f"episode,annotator,task\ns1,a,yes\ns2,a,{HOSTILE}\n")

    page = page_as("reviewer")
    page.goto("/p/default/data/")
    page.get_by_label("Choose a folder").set_input_files(directory)
    expect(page.get_by_text("2 records, 2 conversations")).to_be_visible()
    assert not project.episodes.exists()
    page.get_by_role("button", name="Import 2 files").click()
    expect(page.get_by_role("status")).to_have_text("1 imported, 1 refused")
    assert not find_accessibility_violations(page)

    page.get_by_label(f"“{HOSTILE}” means").select_option(label="fail")
    page.get_by_role("button", name="Import 1 file").click()
    expect(page.get_by_text("Added 2 labels to the study imported.")).to_be_visible()
    expect(page.get_by_role("option", name="imported")).to_be_attached()
    with page.expect_download() as download:
        page.get_by_role("button", name="Download individual labels").click()
    assert download.value.path().read_text().splitlines()[2] == "s2,imported,a,fail,,,,"


def test_a_dropped_run_is_renamed_and_erased(page_as, project):
    page = page_as("owner")
    page.goto("/p/default/data/")
    line = json.dumps({"id": "e", "steps": [{"type": "message", "role": "user", "text": "Hi"}]})
    dropped = page.evaluate_handle(
        "line => { const held = new DataTransfer();"
        " held.items.add(new File([line], 'log.jsonl')); return held; }",
        line,
    )
    page.dispatch_event(".dropzone", "drop", {"dataTransfer": dropped})
    page.get_by_role("button", name="Import 1 file").click()
    page.get_by_label("Rename log").click()
    page.get_by_label("New name of log").fill("baseline")
    page.get_by_role("button", name="Save").click()
    expect(page.get_by_text("The run is now named baseline.")).to_be_visible()
    page.get_by_label("Filter of the episodes to erase").fill("run:baseline")
    page.get_by_role("button", name="Review").click()
    expect(page.get_by_text("1 episode and 0 labels would go")).to_be_visible()
    page.get_by_role("button", name="Erase for good").click()
    expect(page.get_by_text("Erased 1 episode and 0 labels.")).to_be_visible()
    assert not project.episodes.exists()


def test_a_corrected_sheet_is_previewed_then_replaces_the_labels(
    page_as, project, seed_episodes, tmp_path
):
    seed_episodes([episode(user("Hi"), id=key) for key in ("e0", "e1")])
    (path := tmp_path / "labels.csv").write_text("episode,annotator,task\ne0,a,pass\ne1,a,fail\n")
    import_labels(project, path, ImportOptions())
    path.write_text("episode,annotator,task\ne0,a,pass\n")
    page = page_as("reviewer")
    page.goto("/p/default/data/")
    page.get_by_label("Choose files").set_input_files(path)
    expect(page.get_by_text("Stays: e1, a: task fail")).to_be_visible()
    page.get_by_label("--replace").check()
    expect(page.get_by_text("would withdraw 1 label")).to_be_visible()
    page.get_by_role("button", name="Import 1 file").click()
    expect(page.get_by_text("withdrew 1 label")).to_be_visible()
    assert find_counted_labels(project, None).count() == 1
