import json

import pytest

from annotator.labeling.participants import exclude_participant
from annotator.transfer.import_labels import import_labels
from annotator.transfer.options import ImportOptions
from tests.builders import call, episode

LABELS = "episode,annotator,task\ne0,a,pass\ne0,b,pass\ne1,a,pass\ne1,b,fail\n"


@pytest.fixture
def ratings(project, three_episodes, seed_verdicts, write_file):
    seed_verdicts("judge", three_episodes, ["fail", "pass", None])
    import_labels(
        project, write_file("episode,annotator,task\ne2,c,fail\n"), ImportOptions(study="older")
    )
    import_labels(project, write_file(LABELS), ImportOptions())


def get_columns(rows, *names):
    return [tuple(row[name] for name in names) for row in rows]


def test_episodes_are_summarised_in_the_contracts_columns(seed_episodes, read_export):
    steps = [call("cancel_reservation"), call("book_reservation", "Error: full"), call("think")]
    seed_episodes([episode(*steps, id="e", task_id="4", trial=0)], domain="airline")
    header, row = read_export("episodes", "csv").decode().splitlines()
    assert header.startswith("episode,run,domain,task_id,trial,tool_calls,committed_writes,failed")
    assert row.startswith("e,run,airline,4,0,3,1,1")


def test_a_filter_chooses_the_episodes_whose_rows_are_exported(ratings, read_export):
    rows = read_export("verdicts", where="human.task:pass")
    assert get_columns(rows, "episode", "evaluator", "version", "repeat", "verdict") == [
        ("e0", "judge", "1", 0, "fail")
    ]
    assert read_export("verdicts", "csv", where="trial:9").count(b"\n") == 1


def test_labels_come_from_every_study_unless_one_is_named(ratings, read_export):
    assert len(read_export("labels")) == 5
    for options in ({"study": "older"}, {"where": "study:older"}):
        assert get_columns(read_export("labels", **options), "episode", "annotator") == [
            ("e2", "c")
        ]


def test_human_verdicts_show_an_unadjudicated_difference_as_a_conflict(ratings, read_export):
    assert get_columns(read_export("human-verdicts"), "episode", "study", "task", "policy") == [
        ("e0", "imported", "pass", None),
        ("e1", "imported", "conflict", None),
    ]


def test_the_wide_table_has_every_evaluator_beside_the_people(ratings, read_export):
    assert get_columns(
        read_export("wide"), "episode", "judge", "human.task", "annotator.b.task"
    ) == [
        ("e0", "fail", "pass", "pass"),
        ("e1", "pass", "conflict", "fail"),
        ("e2", None, None, None),
    ]


def test_an_excluded_persons_labels_are_in_no_table(
    project, ratings, read_export, client_as, write_file
):
    exclude_participant(project.studies.get(name="imported"), "b", "Guessed.", by=None)
    assert [row["annotator"] for row in read_export("labels")] == ["c", "a", "a"]
    listed = client_as("reviewer").get("/api/projects/default/labels/").json()["results"]
    assert listed == read_export("labels")
    assert [row["task"] for row in read_export("human-verdicts")] == ["pass", "pass"]
    assert "annotator.b.task" not in read_export("wide")[0]
    summary = import_labels(
        project, write_file("episode,annotator,task\ne2,b,fail\n"), ImportOptions()
    )
    assert "b is excluded from imported" in summary.format_message()


def test_the_command_waits_for_the_counts_of_a_changed_pack(installation, write_file):
    step = {"type": "call", "tool": "ship", "arguments": {}, "result": "Shipped."}
    log = write_file(json.dumps({"id": "e", "steps": [step]}), "log.jsonl")
    installation.run("domain", "add", write_file("name: shop\nwriting_tools: [pay]\n", "shop.yaml"))
    installation.run("import", "episodes", log, "--domain", "shop")
    installation.run(
        "domain", "add", write_file("name: shop\nwriting_tools: [pay, ship]\n", "shop.yaml")
    )
    exported = installation.run("export", "episodes", "--format", "jsonl").stdout
    assert json.loads(exported)["committed_writes"] == 1
