"""One conversation is one current episode, however its parts are spread over imports."""

import json
import random
from itertools import permutations

import msgspec
import pytest
from django.utils import timezone

from annotator.episodes import span_batches, trace_merging
from annotator.episodes.loading import load_episode
from annotator.episodes.merging import store_entries, store_spans
from annotator.episodes.models import SpanBatch
from annotator.episodes.storage import store_episodes
from annotator.projects.models import Project
from annotator.transfer.erase import apply_erasure, plan_erasure
from annotator.transfer.import_episodes import import_episodes
from annotator.transfer.options import ImportOptions
from evaluation.errors import InputError
from evaluation.readers import read
from evaluation.readers.assembly.conversations import group_spans
from evaluation.readers.formats.otel import parse_otlp
from evaluation.readers.spans import unpack_spans
from tests.annotator.transfer.helpers import select_keys
from tests.builders import agent, call, episode, user
from tests.evaluation.readers.span_builders import (
    DONE,
    FIRST_TRACE,
    REQUEST,
    SECOND_TRACE,
    SURE,
    YES,
    build_span,
    call_message,
    chat_span,
    result_message,
    text_message,
    tool_span,
)


@pytest.fixture
def write_records(write_file):
    return lambda records: write_file("\n".join(map(json.dumps, records)), "log.jsonl")


@pytest.fixture
def import_records(project, write_records):
    def import_records(*records, into=project, **options):
        return import_episodes(into, write_records(records), ImportOptions(**options))

    return import_records


def load_current(project):
    return [load_episode(row) for row in project.episodes.filter(superseded_by=None).order_by("pk")]


def build_turn(trace, *children, session="session"):
    """Return a root span, which alone has the session, and `children` under it."""
    root = build_span({"session.id": session, "user.id": "u-1"}, trace)
    root["start_time"] = children[0]["start_time"] - 0.5
    for child in children:
        child["attributes"].pop("gen_ai.conversation.id", None)
        child |= {"trace_id": trace, "parent_id": root["span_id"]}
    return [*children, root]


def build_two_turns(session="session"):
    history = [REQUEST, SURE, YES]
    return [
        *build_turn(FIRST_TRACE, chat_span([REQUEST], SURE), session=session),
        *build_turn(
            SECOND_TRACE,
            chat_span(history, call_message()),
            tool_span(),
            chat_span([*history, call_message(), result_message()], DONE),
            session=session,
        ),
    ]


def build_request(*texts, **fields):
    """Return a logged request whose texts alternate roles, and end with the reply."""
    roles = ["user", "assistant"] * len(texts)
    messages = [{"role": r, "content": t} for r, t in zip(roles[-len(texts) :], texts, strict=True)]
    return {
        "messages": messages[:-1],
        "response": {"choices": [{"message": messages[-1]}]},
    } | fields


@pytest.mark.parametrize("session", ["session", None])
@pytest.mark.parametrize("seed", range(3))
def test_spans_imported_one_at_a_time_in_any_order_end_as_the_whole_episode(
    project, import_records, write_records, session, seed
):
    spans = build_two_turns(session)
    [expected] = read(write_records(spans))
    for span in random.Random(seed).sample(spans, len(spans)):
        import_records(span)
    [actual] = load_current(project)
    assert (actual.steps, actual.metadata) == (expected.steps, expected.metadata)
    assert actual.incomplete == []
    batch_count = SpanBatch.objects.count()
    assert [import_records(*part).added for part in (spans, spans[:1], spans[3:])] == [0, 0, 0]
    assert SpanBatch.objects.count() == batch_count


def test_a_trace_is_incomplete_until_its_root_arrives_and_stays_in_its_run(project, import_records):
    child, root = build_turn(FIRST_TRACE, chat_span([REQUEST], SURE))
    import_records(child)
    assert select_keys(project, "is:incomplete") == [FIRST_TRACE]
    import_records(root)
    assert (len(select_keys(project)), select_keys(project, "is:incomplete")) == (1, [])
    assert project.runs.count() == 1


def test_trials_that_reuse_a_session_id_are_not_joined(project, import_records):
    for trace, reply in ((FIRST_TRACE, SURE), (SECOND_TRACE, DONE)):
        import_records(chat_span([REQUEST], reply, trace=trace))
    assert [len(current.steps) for current in load_current(project)] == [2, 2]


def test_turns_without_history_are_joined_by_their_session_in_a_named_run(project):
    for trace, request, reply in ((SECOND_TRACE, REQUEST, SURE), (FIRST_TRACE, YES, DONE)):
        spans = parse_otlp(chat_span([request], reply, trace=trace))
        store_spans(project, spans, source="OTLP", run_name="live")
    assert [len(current.steps) for current in load_current(project)] == [4]
    assert list(span_batches.find_stored_traces(project, [FIRST_TRACE, "other"])) == [FIRST_TRACE]


@pytest.mark.parametrize("trace", ["1", FIRST_TRACE])
def test_unrelated_traces_with_the_same_ids_are_not_joined(project, import_records, trace):
    for reply in (SURE, DONE):
        import_records(chat_span([REQUEST], reply, trace=trace, span_id="1"))
    assert [len(current.steps) for current in load_current(project)] == [2, 2]


def test_a_session_past_the_size_limit_continues_in_a_new_episode(
    project, import_records, monkeypatch
):
    monkeypatch.setattr(trace_merging, "is_within_size_limit", lambda merged: len(merged.steps) < 4)
    import_records(chat_span([REQUEST], SURE), run="live")
    import_records(chat_span([YES], DONE, trace=SECOND_TRACE), run="live")
    assert [len(current.steps) for current in load_current(project)] == [2, 2]


def test_spans_stored_by_another_import_meanwhile_are_merged(project, import_records):
    first, second = chat_span([REQUEST], call_message()), tool_span()
    entries = group_spans(parse_otlp(first))
    steps = store_entries(project, entries, source="first", default_name="first")
    next(steps)  # it has merged, and written nothing
    import_records(second)
    list(steps)
    [current] = load_current(project)
    assert [getattr(step, "result", None) for step in current.steps] == [None, "ok"]


def test_stored_spans_hold_no_credential_and_are_erased(project, import_records):
    span = chat_span([REQUEST], call_message())
    span["attributes"] |= {"metadata": json.dumps({"api_key": "hunter2", "note": "sk-" + "x" * 20})}
    answered = chat_span([REQUEST, call_message(), result_message("ok")], DONE)
    import_records(span, answered, tool_span("ok, for Zoë Quill"))
    import_records(build_span({"user.id": "zoe"}, SECOND_TRACE))
    stored = repr([unpack_spans(batch.content) for batch in SpanBatch.objects.all()])
    assert ("hunter2" in stored, "sk-x" in stored, "Zoë Quill" in stored) == (False, False, True)
    apply_erasure(project, None, plan_erasure(project, '"Zoë Quill"'))
    assert (project.episodes.count(), SpanBatch.objects.count()) == (0, 0)


def test_spans_without_a_step_are_reported_and_expire(import_records):
    summary = import_records(build_span({}, FIRST_TRACE))
    assert "1 trace had no message or tool call" in summary.format_message()
    SpanBatch.objects.update(created_at=timezone.now() - span_batches.RETENTION)
    import_records(build_span({}, SECOND_TRACE))
    assert SpanBatch.objects.get().trace_key == span_batches.hash_key(SECOND_TRACE)


@pytest.mark.parametrize("order", list(permutations(range(3))))
def test_a_sliding_window_over_several_imports_is_one_episode(project, import_records, order):
    texts = list("abcdefgh")
    windows = [build_request(*texts[start : start + 4], session_id="s") for start in (0, 2, 4)]
    for index in order:
        import_records(windows[index])
    assert [[step.text for step in current.steps] for current in load_current(project)] == [texts]
    assert [import_records(*part).added for part in (windows, windows[:1], windows[1:])] == [0] * 3


@pytest.mark.parametrize(
    "records",
    [
        [chat_span([REQUEST], DONE)],
        [chat_span([REQUEST], DONE, trace="ticket-7")],
        [build_request("Cancel it.", "Done.", id="c" * 32)],
    ],
    ids=["unique trace id", "derived id", "request log"],
)
def test_a_better_reading_supersedes_an_outdated_one_which_keeps_its_labels(
    project, import_records, write_records, draw_study, get_labeller, read_export, records
):
    [outdated] = read(write_records(records))
    outdated.steps += [user("misread")]
    outdated.id = outdated.id if len(outdated.id) == 32 else "d" * 24
    store_episodes(project, [outdated], source="log", default_name="log")
    draw_study(1, ["a"])
    get_labeller("a").save_label()
    assert [import_records(*records).added for _ in range(2)] == [1, 0]
    assert [len(current.steps) for current in load_current(project)] == [2]
    assert [row["episode"] for row in read_export("labels")] == [outdated.id]
    assert project.runs.count() == 1


def test_a_sample_whose_derived_id_changes_with_its_reading_is_superseded(
    project, import_records, write_records
):
    messages = [{"role": "user", "content": "Hi"}]
    log = {"eval": {}, "samples": [{"id": 1, "messages": messages}]}
    [outdated] = read(write_records([log]))
    outdated.id, outdated.steps = "d" * 24, [*outdated.steps, call("misread")]
    store_episodes(project, [outdated], source="log", default_name="log")
    import_records(log)
    assert [len(current.steps) for current in load_current(project)] == [1]


def test_an_unchanged_reading_is_kept_and_later_spans_join_it(
    project, import_records, write_records
):
    spans = build_two_turns()
    store_episodes(project, read(write_records(spans[:2])), source="log", default_name="log")
    assert import_records(*spans[:2]).added == 0
    import_records(*spans[2:])
    assert [len(current.steps) for current in load_current(project)] == [5]


def test_a_late_span_does_not_replace_an_episode_that_has_no_stored_spans(
    project, import_records, write_records
):
    spans = [chat_span([REQUEST], call_message()), tool_span()]
    store_episodes(project, read(write_records(spans[:1])), source="log", default_name="log")
    import_records(spans[1])
    assert FIRST_TRACE in select_keys(project)
    import_records(spans[0])
    assert len(load_current(project)) == 1


def test_a_request_that_was_stored_twice_is_counted_once_after_a_new_import(
    project, import_records
):
    request = build_request("Hi", "Hello")
    request["response"]["id"] = reply_id = "chatcmpl-" + "a" * 24
    copies = [episode(user("Hi"), agent("Hello"), id=key) for key in (reply_id, f"{reply_id}-2")]
    store_episodes(project, copies, source="log", default_name="log")
    assert import_records(request, request).added == 0
    assert select_keys(project) == [reply_id]


def test_an_id_that_the_same_reader_stored_with_other_content_is_rejected(import_records):
    import_records(build_request("Hi", "Hello", id="c" * 32))
    with pytest.raises(InputError, match="other content"):
        import_records(build_request("Hi", "Goodbye", id="c" * 32))


def test_exported_versions_supersede_each_other_again_and_form_no_cycle(project, import_records):
    import_records(tool_span(start_time=9e8))
    import_records(chat_span([text_message("user", "Go.")], call_message()))
    lines = [msgspec.to_builtins(load_episode(row)) for row in project.episodes.order_by("pk")]
    other = Project.objects.create(name="other")
    import_records(*lines, into=other)
    assert [current.id for current in load_current(other)] == [lines[1]["id"]]
    cycle = [{"id": a, "steps": [], "supersedes": [b]} for a, b in ("xy", "yx")]
    import_records(*cycle, into=other)
    assert len(load_current(other)) == 2
