"""Imports that read metadata keys, that hold incomplete episodes, or that cover a directory."""

import csv

import msgspec
import pytest
from typer.testing import CliRunner

from annotator.cli.main import app
from tests.annotator.transfer.helpers import select_keys
from tests.builders import episode, user

API_URL = "/api/projects/default/episodes/"
REASON = "A <tool> result has no call."


def encode_episodes(**fields_by_id):
    return msgspec.json.Encoder().encode_lines(
        [episode(user(key), id=key, **fields) for key, fields in fields_by_id.items()]
    )


TICKETS = encode_episodes(
    a={"metadata": {"case": {"id": 7}, "rating": 1, "resolved": True, "tags": ["x", "y"]}},
    b={"metadata": {"case": {"id": 7}, "rating": "4.5", "resolved": False}},
    c={"task_id": "own"},
)


@pytest.fixture
def post_episodes(client_as):
    client = client_as("reviewer")
    return lambda body, query="": client.post(f"{API_URL}?{query}", body, "application/jsonl")


def run_import(*arguments):
    return CliRunner().invoke(app, ["import", "episodes", *map(str, arguments)])


def test_a_metadata_key_becomes_the_task_id(project, post_episodes):
    response = post_episodes(TICKETS, "task_key=case.id")
    assert "case.id is missing from 1 episode" in response.json()["message"]
    assert select_keys(project, "task:7") == ["a", "b"]
    assert select_keys(project, "task:own") == ["c"]
    assert post_episodes(TICKETS, "task_key=meta.case.id").json()["known"] == 3
    assert post_episodes(encode_episodes(d={}), "task_key=case.id").json()["added"] == 1


def test_a_second_import_sets_the_task_ids_of_stored_episodes(project, post_episodes, read_export):
    post_episodes(TICKETS)
    identities = set(project.episodes.values_list("pk", "digest"))
    assert select_keys(project, "task:own") == ["c"]

    for key, expected in (("rating", ["1", "4.5", "own"]), ("case.id", ["7", "7", "own"])):
        assert post_episodes(TICKETS, f"task_key={key}").json()["changed"] == 2
        assert [row["task_id"] for row in read_export("episodes")] == expected

    assert select_keys(project, "task:7") == ["a", "b"]
    assert set(project.episodes.values_list("pk", "digest")) == identities
    for body in (TICKETS, read_export("episodes", "jsonl")):
        assert post_episodes(body).json()["message"] == "added 0 episodes; 3 were already there."
    assert post_episodes(encode_episodes(a={"task_id": "other"})).status_code == 400


def test_a_word_is_a_verdict_and_a_number_waits_for_a_threshold(project, post_episodes):
    message = post_episodes(TICKETS, "score_key=resolved&score_key=rating").json()["message"]
    assert "2 verdicts of resolved" in message
    assert "Scores of rating are not verdicts yet" in message
    assert select_keys(project, "resolved:fail") == ["b"]

    post_episodes(TICKETS, "score_key=rating&threshold=4&direction=higher")
    assert select_keys(project, "rating:fail") == ["a"]
    assert select_keys(project, "rating:pass") == ["b"]


def test_a_mapping_overrides_a_word(project, post_episodes):
    post_episodes(TICKETS, "score_key=resolved&map=true=fail&map=false=pass")
    assert select_keys(project, "resolved:fail") == ["a"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("task_key=case.di", "Did you mean case.id?"),
        ("score_key=ratng&preview", "Did you mean rating?"),
        ("task_key=tags", "the episode a has 2 values"),
    ],
)
def test_an_unusable_key_rejects_the_file(project, post_episodes, query, message):
    response = post_episodes(TICKETS, query)
    assert response.status_code == 400
    assert message in response.text
    assert not project.episodes.exists()


def test_incomplete_episodes_are_summarised_shown_and_exported(
    project, post_episodes, client_as, read_export
):
    body = encode_episodes(a={"incomplete": [REASON, "Other."]}, b={"incomplete": [REASON]}, c={})
    preview, result = post_episodes(body, "preview").json(), post_episodes(body).json()
    for message in (preview["message"], result["message"]):
        assert "2 episodes are incomplete" in message
        assert "has no call (2 episodes). Other (1 episode)." in message
    assert (result["incomplete"], result["incomplete_reasons"]) == (2, {REASON: 2, "Other.": 1})

    case_url = f"/p/default/episodes/{project.episodes.get(key='b').pk}/"
    assert "A &lt;tool&gt; result has no call." in client_as("reviewer").get(case_url).text
    rows = csv.DictReader(read_export("episodes", "csv").decode("utf-8-sig").splitlines())
    assert [row["incomplete"] for row in rows] == [f"{REASON} Other.", REASON, ""]
    assert [row["incomplete"] for row in read_export("episodes")][1:] == [[REASON], []]


def test_an_annotator_sees_the_reasons(seed_episodes, draw_study, get_labeller):
    seed_episodes([episode(user("Hello"), incomplete=["A span is missing."])])
    draw_study(1, ["a"])
    labeller = get_labeller("a")
    page = labeller.client.get(f"{labeller.page}{labeller.lease_next()}/")
    assert "A span is missing." in page.text


def test_a_directory_has_one_summary_and_names_its_rejected_files(project, write_file, tmp_path):
    write_file(encode_episodes(first={"incomplete": [REASON]}), "0.jsonl")
    for number in range(1, 7):
        fields = {"metadata": {"case": number, "resolved": "yes"}}
        write_file(encode_episodes(**{f"e{number}": fields}), f"{number}.jsonl")
    write_file("{", "damaged.json")

    result = run_import(tmp_path, "--task-key", "case", "--score-key", "resolved")

    [summary] = result.stdout.splitlines()
    assert summary.startswith(f"{tmp_path} (8 files, 1 rejected): added 7 episodes to 7 runs")
    assert "6 verdicts of resolved" in summary
    assert f"1 episode is incomplete (is:incomplete): {REASON}" in summary
    assert f"{tmp_path / 'damaged.json'}: " in result.stderr
    assert result.exit_code == 1
    assert select_keys(project, "task:3") == ["e3"]
    assert str(run_import(tmp_path, "--domain", "retial").exception).count("named retial") == 1
