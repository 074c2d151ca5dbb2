"""Conversations that only begin the same way stay separate episodes."""

import json

import pytest

from annotator.episodes.loading import load_episode
from annotator.transfer.import_episodes import import_episodes
from annotator.transfer.options import ImportOptions
from tests.evaluation.readers.span_builders import (
    DONE,
    REQUEST,
    SURE,
    YES,
    call_message,
    chat_span,
    result_message,
    tool_span,
)

SHORT, LONG = {"messages": [REQUEST, SURE]}, {"messages": [REQUEST, SURE, YES, DONE]}


@pytest.fixture
def import_file(project, write_file):
    def import_file(name, *records, **options):
        path = write_file("\n".join(map(json.dumps, records)), f"{name}.jsonl")
        import_episodes(project, path, ImportOptions(**options))

    return import_file


def list_current(project):
    """Return the step count and user id of each current episode."""
    episodes = map(load_episode, project.episodes.filter(superseded_by=None))
    return sorted((len(e.steps), e.metadata.get("user_id")) for e in episodes)


def build_sessionless_span(history, reply, trace, user_id=None, **fields):
    span = chat_span(history, reply, trace=trace * 32, **fields)
    span["attributes"] |= {"gen_ai.conversation.id": None, "user.id": user_id}
    return span


@pytest.mark.parametrize(
    ("short_fields", "long_fields", "run", "expected_count"),
    [
        ({}, {}, None, 1),
        ({"user": "a"}, {"user": "a"}, None, 1),
        ({"session_id": "s"}, {"session_id": "s"}, "other", 1),
        ({"user": "a"}, {"user": "b"}, None, 2),
        ({"tools": [{"name": "cancel"}]}, {"tools": [{"name": "book"}]}, None, 2),
        ({"task_id": "t"}, {"task_id": "t"}, None, 2),
        ({}, {}, "other", 2),
    ],
)
def test_a_longer_request_in_another_file_supersedes_only_its_own_conversation(
    project, import_file, short_fields, long_fields, run, expected_count
):
    import_file("first", SHORT | short_fields)
    import_file("second", LONG | long_fields, run=run)
    assert len(list_current(project)) == expected_count


def test_a_grown_log_supersedes_within_its_named_run(project, import_file):
    for run in ("baseline", "candidate"):
        import_file(run, SHORT | {"note": run}, run=run)
    import_file("grown", LONG, run="candidate")
    assert project.episodes.get(superseded_by__isnull=False).run.name == "candidate"


@pytest.mark.parametrize("is_one_file", [True, False])
@pytest.mark.parametrize("is_trace", [True, False])
def test_a_later_turn_joins_its_own_user(project, import_file, is_one_file, is_trace):
    records = [SHORT | {"user": name} for name in "abc"] + [LONG | {"user": "b"}]
    if is_trace:
        records = [build_sessionless_span([REQUEST], SURE, name, name) for name in "abc"]
        records.append(build_sessionless_span([REQUEST, SURE, YES], DONE, "d", "b"))
    for index, part in enumerate([records] if is_one_file else [records[:3], records[3:]]):
        import_file(f"day-{index}", *part)
    assert list_current(project) == [(2, "a"), (2, "c"), (4, "b")]


def test_a_trace_does_not_continue_one_whose_tool_ran_later(project, import_file):
    first = build_sessionless_span([REQUEST], call_message(), "a")
    second = build_sessionless_span([REQUEST, call_message(), result_message()], DONE, "b")
    import_file("first", first, tool_span())
    import_file("second", second)
    assert list_current(project) == [(2, None), (3, None)]


def test_a_longer_trial_with_the_same_session_id_supersedes_nothing(project, import_file):
    import_file("first", chat_span([REQUEST], SURE))
    turns = [([REQUEST], SURE), ([REQUEST, SURE, YES], DONE)]
    import_file("second", *(chat_span(*turn, trace="b" * 32) for turn in turns))
    assert list_current(project) == [(2, None), (4, None)]


def test_a_span_joins_only_the_closer_of_two_traces_that_share_an_id(project, import_file):
    import_file("first", build_sessionless_span([REQUEST], SURE, "a", "first", span_id="1"))
    import_file("second", build_sessionless_span([REQUEST], DONE, "a", "second", span_id="1"))
    import_file("late", tool_span())
    assert list_current(project) == [(2, "first"), (3, "second")]


def test_a_trace_whose_only_span_is_damaged_is_an_episode_until_it_is_corrected(
    project, import_file
):
    span = tool_span()
    import_file("damaged", span | {"start_time": "noon"})
    assert project.episodes.get().incomplete == "A span is damaged."
    import_file("corrected", span)
    assert list_current(project) == [(1, None)]
    assert project.episodes.get(superseded_by=None).incomplete is None
