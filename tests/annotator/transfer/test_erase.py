import json
from unittest.mock import Mock

import pytest
from django.db import connection

from annotator.episodes.models import AgentContext
from annotator.labeling.models import Label
from annotator.raters.selection import select_episodes
from annotator.scoring.models import Verdict
from annotator.transfer.erase import apply_erasure
from annotator.transfer.erase_plan import plan_erasure
from evaluation.errors import InputError
from tests.builders import agent, episode, user
from tests.fixtures.installation import wait_until


@pytest.mark.parametrize("where", ["", "  ", '""'])
def test_an_empty_filter_is_rejected(project, three_episodes, where):
    with pytest.raises(InputError, match="empty filter"):
        plan_erasure(project, where)


def test_an_episodes_labels_and_verdicts_are_erased_with_it(
    project, three_episodes, draw_study, get_labeller, run_jobs
):
    draw_study(3, ["a"])
    get_labeller("a").label_all()
    run_jobs()
    erasure = plan_erasure(project, "episode:e1")
    assert str(erasure) == "1 episode and 1 label"
    apply_erasure(project, None, erasure)
    assert (len(select_episodes(project, "human.task:pass")), Label.objects.count()) == (2, 2)
    assert set(Verdict.objects.values_list("episode__key", flat=True)) == {"e0", "e2"}
    apply_erasure(project, None, plan_erasure(project, "run:run"))
    assert (project.runs.count(), project.imports.count(), AgentContext.objects.count()) == (
        0,
        0,
        0,
    )


def test_superseded_episodes_are_erased_with_their_successor(project, seed_episodes):
    turns = [user("Hello"), agent("Hello."), user("I am Quill"), agent("Done."), user("Bye")]
    for length in (2, 3, 5):
        seed_episodes([episode(*turns[:length], id=f"form-{length}", conversation="c")])
    assert len(plan_erasure(project, "episode:form-2").ids) == 1
    erasure = plan_erasure(project, "episode:form-5")
    assert str(erasure) == "3 episodes (2 earlier forms) and 0 labels"
    apply_erasure(project, None, erasure)
    assert not project.episodes.exists()


def test_the_page_erases_only_what_it_showed(project, three_episodes, client_as, seed_episodes):
    owner, url = client_as("owner"), "/p/default/data/erase/"
    fingerprint = owner.get(url, {"where": "run:run"}).context["erasure"].fingerprint
    seed_episodes([episode(user("A later one"))])
    response = owner.post(url, {"where": "run:run", "shown": fingerprint})
    assert "has changed" in response.text
    assert project.episodes.count() == 4
    owner.post(url, {"where": "run:run", "shown": response.context["erasure"].fingerprint})
    assert project.episodes.count() == 0
    assert client_as("reviewer").get(url, {"where": "run:run"}).status_code == 403


def test_the_api_lists_matches_and_rejects_a_stale_fingerprint(project, client_as, seed_episodes):
    owner = client_as("owner")

    def post_erase(**body):
        url = "/api/projects/default/erase/"
        return owner.post(url, {"where": "Ada Po", **body}, "application/json")

    seed_episodes([episode(user("I am Ada Po."), id="a"), episode(user("I am Ada Pope."), id="b")])
    preview = post_erase().json()
    assert (preview["episodes"], preview["labels"], preview["erased"]) == (1, 0, False)
    assert preview["matches"][0]["mentions"] == [{"field": "step 1", "text": "I am Ada Po."}]
    seed_episodes([episode(user("Ada Po again."))])
    assert post_erase(confirm=True, fingerprint=preview["fingerprint"]).status_code == 400
    assert project.episodes.count() == 3
    post_erase(confirm=True, fingerprint=post_erase().json()["fingerprint"])
    assert project.episodes.get().key == "b"
    post_erase(where="episode:b", confirm=True)
    assert not project.episodes.exists()


def test_no_text_of_an_erased_episode_remains_on_disk(installation, write_file):
    def read_data_files():
        files = (path for path in (installation.directory / "data").rglob("*") if path.is_file())
        return b"".join(path.read_bytes() for path in files).lower()

    steps = [[{"type": "message", "role": "user", "text": text}] for text in ("Zyxwell", "Other")]
    lines = "\n".join(json.dumps({"id": f"e{n}", "steps": value}) for n, value in enumerate(steps))
    installation.run("import", "episodes", write_file(lines, "log.jsonl"))
    installation.run(
        "import", "labels", write_file("episode,annotator,task,note\ne0,a,no,Zyxwell rang")
    )
    installation.serve()
    wait_until(
        lambda: b"0zyxwell" in read_data_files() or b"\x07zyxwell" in read_data_files()
    )  # the search entry
    result = installation.run("erase", "--where", "Zyxwell", "--yes")
    assert "1 episode and 1 label" in result.stderr
    assert b"zyxwell" not in read_data_files()


def test_an_erasure_that_is_stopped_is_finished_by_the_same_filter(
    project, seed_episodes, monkeypatch
):
    turns = [user("Hello"), agent("Hello."), user("I am Quill"), agent("Done."), user("Bye")]
    for length in (2, 3, 5):
        seed_episodes([episode(*turns[:length], id=f"form-{length}", conversation="c")])
    monkeypatch.setattr("annotator.transfer.erase.EPISODES_PER_TRANSACTION", 1)
    interrupt_second_batch = Mock(side_effect=[None, KeyboardInterrupt, None, None])
    monkeypatch.setattr("annotator.transfer.erase.remove_from_index", interrupt_second_batch)
    with pytest.raises(KeyboardInterrupt):
        apply_erasure(project, None, plan_erasure(project, "episode:form-5"))
    assert (project.episodes.count(), len(select_episodes(project))) == (2, 1)
    apply_erasure(project, None, plan_erasure(project, "episode:form-5"))
    assert not project.episodes.exists()


@pytest.mark.parametrize("is_indexed", [False, True])
def test_a_worker_finishes_a_killed_erasure(
    project, seed_episodes, run_jobs, monkeypatch, is_indexed
):
    def dump_index():
        table = "search_words_data" if connection.vendor == "sqlite" else "search_words"
        with connection.cursor() as cursor:
            cursor.execute(f"SELECT * FROM {table}")
            return str(cursor.fetchall())

    seed_episodes([episode(user("I am Quillon"), id="gone", policy="Serve Quillon.")])
    if is_indexed:
        run_jobs()
    assert ("uillon" in dump_index()) == is_indexed
    with monkeypatch.context() as patch:
        patch.setattr("annotator.transfer.erase._delete_orphans", Mock())
        apply_erasure(project, None, plan_erasure(project, "episode:gone"))
    orphans = [AgentContext.objects, project.runs, project.imports]
    assert [rows.count() for rows in orphans] == [1, 1, 1]
    run_jobs()
    assert ([rows.count() for rows in orphans], "uillon" in dump_index()) == ([0, 0, 0], False)
