import json
import tempfile

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotator.scoring.new_project import create_project
from annotator.transfer.release.creating import create_release
from tests.builders import episode, user

KEY = "sk-not-a-real-key"
SIMULATION = {"id": "s1", "task_id": "1", "messages": [{"role": "user", "content": "Hello"}]}
HEADER = {"info": {"agent_info": {"llm": "small", "llm_args": {"api_key": KEY}}}, "tasks": []}


def post_upload(client, files, query="", project="default"):
    """Upload `files`, and return the response's events merged into one dict."""
    contents = [
        content if isinstance(content, bytes) else content.encode() for content in files.values()
    ]
    manifest = json.dumps(
        [[path, len(content)] for path, content in zip(files, contents, strict=True)]
    )
    body = b"".join([manifest.encode(), b"\n", *contents])
    response = client.post(f"/p/{project}/data/upload/?{query}", body, "application/octet-stream")
    events = map(json.loads, b"".join(response.streaming_content).splitlines())
    return {name: value for event in events for name, value in event.items()}


@pytest.fixture
def reviewer(client_as):
    return client_as("reviewer")


def test_the_preview_counts_records_and_conversations_and_stores_nothing(project, reviewer):
    turns = [{"role": role, "content": str(n)} for n, role in enumerate(["user", "assistant"] * 3)]
    log = "\n".join(json.dumps({"messages": turns[:length]}) for length in (2, 4, 6))
    result = post_upload(reviewer, {"log.jsonl": log}, "preview")
    assert (result["kind"], result["state"]) == ("episodes", "ready")
    assert "3 records, 1 conversation" in result["message"]
    assert not project.episodes.exists()


def test_a_key_in_an_upload_reaches_neither_the_database_nor_stays_on_disk(
    project, reviewer, tmp_path, monkeypatch
):
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path))
    files = {"night/results.json": HEADER, "night/simulations/s1.json": SIMULATION}
    with CaptureQueriesContext(connection) as queries:
        result = post_upload(
            reviewer, {path: json.dumps(content) for path, content in files.items()}
        )
    assert result["message"] == "Added 1 episode to night (no pack)."
    sql = " ".join(query["sql"] for query in queries).lower()
    assert KEY not in sql
    assert KEY.encode().hex() not in sql
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("file_format", ["csv", "jsonl", "xlsx"])
def test_tables_are_told_apart_by_their_content(
    three_episodes, seed_verdicts, reviewer, read_export, file_format
):
    seed_verdicts("judge", three_episodes, ["pass"] * 3)
    assert post_upload(reviewer, {"a": "episode,annotator,task\ne0,a,yes"})["state"] == "done"
    for kind in ("verdicts", "labels"):
        result = post_upload(reviewer, {"data": read_export(kind, file_format)}, "preview")
        assert (result["kind"], result["state"]) == (kind, "ready")


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("../outside.json", "{}", "can't be a file's name"),
        ("empty.json", "", "empty"),
        ("notes.txt", "Some words about the run, and a few more besides.", "plain text"),
        ("sheet.csv", "id,grade\n1,A\n", "No column says what this table holds"),
    ],
)
def test_other_files_are_rejected_with_the_cause(reviewer, name, content, cause):
    result = post_upload(reviewer, {name: content})
    assert result["state"] == "failed"
    assert cause in result["message"]


def test_only_an_owner_restores_a_release(project, three_episodes, client_as, reviewer, tmp_path):
    create_release(project, None, tmp_path / "release.zip")
    files = {"release.zip": (tmp_path / "release.zip").read_bytes()}
    assert "only an owner" in post_upload(reviewer, files)["message"]
    owner = client_as("owner")
    create_project("new").members.create(user=project.members.get(role="owner").user, role="owner")
    assert post_upload(owner, files, project="new")["message"].startswith("Restored 3 episodes")


def test_the_page_lists_runs_fifty_at_a_time_the_newest_first(project, reviewer, seed_episodes):
    seed_episodes([episode(user("Hi"), run=f"run-{number}") for number in range(52)], run=None)
    pages = [reviewer.get("/p/default/data/", {"page": number}) for number in (1, 2)]
    listed = [[run.name for run, *_ in page.context["runs"]] for page in pages]
    assert (len(listed[0]), listed[1]) == (50, ["run-1", "run-0"])
    assert "?page=2" in pages[0].text
    rename_url = f"/p/default/data/runs/{project.runs.get(name='run-0').pk}/name/?page=2"
    assert rename_url in pages[1].text
    assert reviewer.post(rename_url, {"name": "oldest"}).url == "/p/default/data/?page=2"


def test_an_oversized_record_is_rejected_and_not_read_again_as_a_table(reviewer):
    record = b'{"score": 1, "messages": [], "extra": [%s0]}' % (b"{}," * 7_000_000)
    result = post_upload(reviewer, {"log.jsonl": record}, "preview")
    assert "decoded size is larger than the limit of 1 GB" in result["message"]
