import time

import msgspec
import pytest

from annotator.episodes import staging
from annotator.episodes.runs import rename_run
from annotator.episodes.storage import store_episodes
from annotator.raters.selection import select_episodes
from annotator.reports.studies import summarise_study
from annotator.transfer.import_episodes import import_episodes
from annotator.transfer.options import ImportOptions
from evaluation.episode import Message, Score
from evaluation.errors import InputError
from evaluation.readers.assembly.completeness import MISSING_CALLS
from evaluation.readers.episode_ids import compute_digest, find_unique_id
from evaluation.tables.cells import OutcomeMapping
from evaluation.verdict import Outcome
from tests.annotator.transfer.helpers import select_keys
from tests.builders import agent, call, episode, user

TURNS = [user("Hello"), agent("Hello."), user("Cancel it"), agent("Done."), user("Thanks")]


@pytest.fixture
def run_import(project, write_file):
    def run_import(*episodes, **options):
        path = write_file(msgspec.json.Encoder().encode_lines(episodes), "log.jsonl")
        return import_episodes(project, path, ImportOptions(**options))

    return run_import


def build_prefix(length, **fields):
    return episode(*TURNS[:length], **{"id": f"form-{length}", "conversation": "c", **fields})


@pytest.mark.parametrize("order", [(2, 4, 5), (5, 2, 4), (4, 5, 2)])
def test_a_conversation_counts_once_in_whatever_order_its_forms_arrive(project, run_import, order):
    for length in order:
        run_import(build_prefix(length))
    assert select_keys(project) == ["form-5"]
    assert sorted(select_keys(project, "is:superseded")) == ["form-2", "form-4"]


def test_a_log_that_has_grown_stays_in_its_run_and_labels_stay_with_the_earlier_form(
    project, run_import, draw_study, get_labeller, read_export
):
    run_import(build_prefix(2))
    draw_study(1, ["a"])
    get_labeller("a").save_label()
    assert run_import(build_prefix(4)).notes == [
        "Longer forms superseded 1 episode.",
        "The labels of 1 superseded episode are kept, but count only in reports with the filter"
        " study:pilot.",
    ]
    assert project.runs.count() == 1
    assert [row["episode"] for row in read_export("labels")] == ["form-2"]
    assert select_keys(project, "study:pilot human.task:pass") == ["form-2"]


def test_labels_of_a_superseded_episode_stay_in_the_studys_agreement_and_reports_say_so(
    run_import, draw_study, get_labeller, client_as
):
    run_import(build_prefix(2))
    study = draw_study(1, ["a", "b"])
    for name in "ab":
        get_labeller(name).save_label()
    run_import(build_prefix(4))
    assert summarise_study(study).agreement[0].compared == 1
    assert "without 1 labelled episode" in client_as("owner").get("/p/default/").context["summary"]


def test_a_call_that_has_got_its_result_supersedes_the_unanswered_one(project, run_import):
    run_import(episode(call("look", None), id="waiting", conversation="c"))
    run_import(episode(call("look", "found"), id="answered", conversation="c"))
    assert select_keys(project) == ["answered"]


def test_conversations_that_only_begin_alike_are_all_kept(project, run_import):
    other_way = episode(*TURNS[:2], user("Book it"), id="other-way", conversation="c", model="x")
    run_import(
        build_prefix(4, model="x"),
        other_way,
        build_prefix(2, model="y"),
        build_prefix(3, conversation="d"),
    )
    assert select_keys(project, "is:superseded") == []


def test_recorded_scores_become_verdicts_once_they_are_unambiguous(project, run_import):
    scores = [Score("native", Outcome.PASS), Score("toxicity", value=1.0), Score("tone", value=4.0)]
    scored = episode(user("Hi"), id="e", scores=scores)
    assert "Scores of tone, toxicity are not verdicts yet" in run_import(scored).format_message()
    assert select_keys(project, "recorded-native:pass") == ["e"]
    scale = OutcomeMapping({}, 0.5, "lower")
    with pytest.raises(InputError, match="tone and toxicity both have scores"):
        run_import(scored, scale=scale)
    assert (
        "gave 1 verdict of toxicity"
        in run_import(scored, scale=scale, rater="toxicity").format_message()
    )
    assert select_keys(project, "toxicity:fail") == ["e"]


def test_a_rejected_file_leaves_no_verdict_or_evaluator(project, run_import):
    scored = episode(user("Hi"), id="e", scores=[Score("judge", Outcome.PASS)])
    with pytest.raises(InputError):
        run_import(scored, episode(user("Other"), id="e"))
    assert not project.evaluators.filter(name="judge").exists()


def test_a_renamed_run_is_found_by_its_new_name_and_still_grows(project, run_import, seed_episodes):
    first = episode(user("One"))
    run_import(first)
    rename_run(project.runs.get(), "baseline")
    run_import(first, episode(user("Two")))
    assert len(select_episodes(project, "run:baseline")) == 2
    [other] = seed_episodes([episode(user("Three"))], run="other")
    with pytest.raises(InputError, match="already a run named baseline"):
        rename_run(other.run, "baseline")


def test_an_import_renews_its_lease_while_its_reader_is_slow(
    transactional_db, project, monkeypatch
):
    monkeypatch.setattr(staging, "IMPORT_LEASE", staging.IMPORT_LEASE / 160)
    monkeypatch.setattr("annotator.episodes.storage.BATCH_SIZE", 1)

    def read_slowly():
        yield episode(user("At once"))
        first_expiry = project.imports.get().lease_expires_at
        while project.imports.get().lease_expires_at == first_expiry:
            time.sleep(0.01)
        yield episode(user("At last"))

    assert store_episodes(project, read_slowly(), source="slow", default_name="run").added == 2


@pytest.mark.parametrize("trace_id", ["a" * 32, "ticket-7"], ids=["unique id", "derived id"])
def test_a_trace_stored_under_other_masking_rules_is_recognised(
    project, run_import, write_file, trace_id
):
    timestamp = "2026-01-01T00:00:00+00:00"

    def import_trace(trace_id):
        arguments = {"ticket_key": "T-7", "url": "/a?ticket_key=7", "id": "sk_live_0123456789"}
        trace = {"id": trace_id, "timestamp": timestamp, "input": arguments, "output": "Done."}
        observation = {"id": "o", "type": "SPAN", "startTime": timestamp}
        path = write_file(
            msgspec.json.encode(trace | {"observations": [observation]}), "trace.json"
        )
        import_episodes(project, path, ImportOptions())

    text = '{"url":"/a?ticket_[removed]","id":"sk_live_0123456789"}'
    steps = [Message("user", text, timestamp), Message("agent", "Done.", timestamp)]
    stored_id = find_unique_id(trace_id) or compute_digest(trace_id, steps)
    fields = {"conversation": trace_id, "started_at": timestamp, "incomplete": [MISSING_CALLS]}
    run_import(episode(*steps, id=stored_id, **fields))
    import_trace(trace_id)
    assert select_keys(project) == [stored_id]
    import_trace("ticket-8")
    assert project.episodes.count() == 2


def test_a_change_to_an_unmasked_argument_is_rejected(run_import):
    run_import(episode(user('{"question":"Why?"}'), id="same", conversation="c"))
    with pytest.raises(InputError, match="other content"):
        run_import(episode(user('{"question":"How?"}'), id="same", conversation="c"))


def test_a_longer_form_supersedes_one_stored_under_other_masking_rules(project, run_import):
    run_import(episode(user('{"question":"Why?"}'), id="old", conversation="c"))
    first_message = user('{"question":"Why?","ticket_key":"T-7"}')
    run_import(episode(first_message, agent("Done."), id="new", conversation="c"))
    assert select_keys(project) == ["new"]
