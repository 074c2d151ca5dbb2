from datetime import timedelta
from itertools import count

import pytest
from django.db import connection
from django.db.models import F

from annotator.domains.saving import choose_pack
from annotator.episodes.loading import load_episode
from annotator.raters.selection import select_episodes
from annotator.transfer.erase import apply_erasure, plan_erasure
from tests.annotator.ingest.otlp import build_span, build_trace, get_trace_id


def load_current(project):
    rows = project.episodes.filter(pk__in=select_episodes(project).ids.tolist()).order_by("pk")
    return list(map(load_episode, rows))


def test_a_finished_trace_becomes_a_scored_episode(project, send_spans, run_jobs):
    send_spans(build_trace(), {"service.name": "support", "dissensus.run": "canary"})
    run_jobs()
    row = project.episodes.get()
    assert (row.run.name, row.run.pack.name, row.incomplete) == ("canary", "airline", None)
    assert row.verdicts.filter(version__evaluator__name="contract").exists()
    assert not project.fragments.exists()


def test_a_trace_waits_for_its_root_until_the_timeout(project, send_spans, run_jobs):
    root, *children = build_trace()
    send_spans(children)
    run_jobs()
    assert not project.episodes.exists()

    timeout = timedelta(seconds=300)
    project.fragments.update(due_at=F("due_at") - timeout, received_at=F("received_at") - timeout)
    run_jobs()
    assert load_current(project)[0].incomplete

    send_spans([root])
    run_jobs()
    [current] = load_current(project)
    assert current.incomplete == []


@pytest.mark.parametrize("order", [(0, 1, 2), (2, 0, 1), (1, 0, 0, 2, 1)])
def test_late_and_repeated_spans_end_as_one_episode(project, send_spans, run_jobs, order):
    spans = build_trace()
    for index in order:
        send_spans([spans[index]])
        run_jobs()
    [current] = load_current(project)
    assert (len(current.steps), current.incomplete) == (3, [])
    assert not project.fragments.exists()


@pytest.mark.parametrize("is_late", [False, True])
def test_a_downstream_service_does_not_choose_the_run(project, send_spans, run_jobs, is_late):
    server_span = build_span(0, 7, {"user.id": "u7"}) | {"kind": 2}
    if is_late:
        send_spans(build_trace())
        run_jobs()
    send_spans([server_span], {"service.name": "orders-api"})
    if not is_late:
        send_spans(build_trace())
    run_jobs()
    [current] = load_current(project)
    assert current.metadata["user_id"] == "u7"
    assert [run.name for run in project.runs.all()] == ["support"]


def test_hexadecimal_ids_are_case_insensitive(project, send_spans, run_jobs):
    send_spans(build_trace())
    send_spans([span | {"traceId": span["traceId"].upper()} for span in build_trace()])
    run_jobs()
    assert project.episodes.get().key == get_trace_id(0)


def test_a_later_turn_supersedes_the_conversation(project, send_spans, run_jobs):
    for number, text in enumerate(("First", "Second")):
        send_spans(build_trace(number, text, session="chat"))
        run_jobs()
    [current] = load_current(project)
    assert len(current.steps) == 6


def test_a_run_gets_its_pack_once_its_tools_fit_one(project, send_spans, run_jobs):
    send_spans(build_trace(0, "Hello")[:2])
    run_jobs()
    assert project.runs.get().pack is None
    send_spans(build_trace(1))
    run_jobs()
    assert project.runs.get().pack.name == "airline"
    assert project.episodes.latest("pk").committed_writes == 1

    choose_pack(project.runs.get(), None, None)
    send_spans(build_trace(2, "Again"))
    run_jobs()
    assert project.runs.get().pack is None


def test_a_trace_that_cannot_be_stored_is_kept_and_blocks_no_other(
    project, send_spans, run_jobs, client_as, monkeypatch
):
    send_spans(build_trace(0, "long " * 2000) + build_trace(1, "Second"))
    monkeypatch.setattr("evaluation.readers.limits.MAX_EPISODE_BYTES", 5000)
    run_jobs()
    assert project.episodes.filter(key=get_trace_id(1)).exists()
    assert project.fragments.get().trace_id == get_trace_id(0)
    assert "1 trace could not be stored" in client_as("reviewer").get("/p/default/data/").text


def test_erasing_reaches_waiting_spans(project, send_spans, run_jobs):
    send_spans(build_trace(0, "I am Mia Li.", session="chat"))
    run_jobs()
    send_spans(build_trace(1, "And another thing.", session="chat")[1:])
    send_spans(build_trace(2, "Mia Li again.")[1:])
    send_spans(build_trace(3, "I am Noah Kim.")[1:])

    erasure = plan_erasure(project, "Mia Li")
    assert str(erasure) == "1 episode and 0 labels, plus 2 waiting traces"
    apply_erasure(project, None, erasure)
    assert [row.trace_id for row in project.fragments.all()] == [get_trace_id(3)]


def test_erasing_reaches_what_was_assembled_after_it_was_listed(project, send_spans, run_jobs):
    send_spans(build_trace(0, "I am Mia Li.", session="chat"))
    run_jobs()
    send_spans(build_trace(1, "Mia Li here."))
    erasure = plan_erasure(project, "Mia Li")
    send_spans(build_trace(2, "And another thing.", session="chat") + build_trace(3, "Other"))
    run_jobs()
    apply_erasure(project, None, erasure)
    assert [row.key for row in project.episodes.all()] == [get_trace_id(3)]


def test_erasing_reaches_what_was_assembled_while_a_command_waited(project, send_spans, run_jobs):
    send_spans(build_trace(0, "I am Mia Li.") + build_trace(1, "Other"))
    project.episode_cutoff = 0
    run_jobs()
    [row] = plan_erasure(project, "Mia Li").episodes
    assert row.identity.key == get_trace_id(0)


def test_the_database_work_of_an_arrival_ignores_the_size_of_the_project(
    project, send_spans, run_jobs
):
    def count_instructions(number):
        """Return how many instructions SQLite runs to store, score and select one episode."""
        counter, is_sqlite = count(), connection.vendor == "sqlite"
        select_episodes(project, "contract:none")
        if is_sqlite:  # PostgreSQL has no such counter
            connection.connection.set_progress_handler(lambda: next(counter) < 0, 1)
        try:
            send_spans(build_trace(number, f"Request {number}"))
            run_jobs()
            assert not select_episodes(project, "contract:none")
        finally:
            if is_sqlite:
                connection.connection.set_progress_handler(None, 1)
        return next(counter)

    count_instructions(0)
    small_project_count = count_instructions(1)
    send_spans([*build_trace(number, f"Request {number}") for number in range(2, 302)])
    run_jobs()
    assert count_instructions(302) <= small_project_count + 600  # a scan takes 3 or more a row


def test_the_data_page_counts_a_conversation_once(client_as, send_spans, run_jobs):
    root, chat, tool_run = build_trace()
    for spans in ([root, chat], [tool_run]):
        send_spans(spans)
        run_jobs()
    [(run, episode_count, _)] = client_as("reviewer").get("/p/default/data/").context["runs"]
    assert (run.episodes.count(), episode_count) == (2, 1)
