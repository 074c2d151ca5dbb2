import io
import json
import zipfile
import zlib
from compression import zstd

import pytest

from evaluation.verdict import Outcome

HEADER = {"eval": {"run_id": "r", "task": "hotel", "model": "m"}, "plan": {}}


def build_sample(epoch=1, **scores):
    call = {"id": "c", "function": "cancel", "arguments": {"room": 4}}
    return {
        "id": 7,
        "epoch": epoch,
        "messages": [
            {"role": "user", "content": "attachment://1f"},
            {"role": "assistant", "content": "", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "c", "content": "", "error": {"message": "Timeout"}},
        ],
        "attachments": {"1f": "Cancel it."},
        "scores": {name: {"value": value} for name, value in scores.items()},
    }


def build_zstd_archive(members, **overrides):
    """Return a zip file with two zstd frames per member, which `zipfile` can't write itself."""
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, value in members.items():
            content = json.dumps(value).encode()
            entry = zipfile.ZipInfo(name)
            archive.writestr(entry, zstd.compress(content[:10]) + zstd.compress(content[10:]))
            entry.compress_type = zipfile.ZIP_ZSTANDARD
            entry.file_size, entry.CRC = len(content), zlib.crc32(content)
            for field, override in overrides.items():
                setattr(entry, field, override)
    return buffer.getvalue()


@pytest.mark.parametrize("overrides", [{"CRC": 0}, {"file_size": 5}, {"compress_size": 25}])
def test_a_zstd_member_that_contradicts_its_entry_is_rejected(save_file, get_read_error, overrides):
    assert "damaged" in get_read_error(
        save_file(build_zstd_archive({"header.json": HEADER}, **overrides))
    )


def test_an_inspect_log_reads_the_same_as_json_and_as_a_zstd_archive(load_episodes, outline_steps):
    [episode] = load_episodes({**HEADER, "samples": [build_sample()]})
    assert outline_steps(episode) == ["user: Cancel it.", ("cancel", {"room": 4}, "Timeout")]
    assert (episode.task_id, episode.trial, episode.steps[1].error) == ("7", 0, True)
    archive = build_zstd_archive({"header.json": HEADER, "samples/7_epoch_1.json": build_sample()})
    assert load_episodes(archive) == [episode]


def test_only_scores_that_are_plainly_pass_or_fail_get_an_outcome(load_episodes):
    samples = [
        build_sample(1, grade="C", match=0, f1=1),
        build_sample(2, grade="P", match=1, f1=0.4),
    ]
    first, second = load_episodes({**HEADER, "samples": samples})
    assert first.id != second.id
    assert [score.outcome for score in first.scores] == [Outcome.PASS, Outcome.FAIL, None]
    assert [score.outcome for score in second.scores] == [None, Outcome.PASS, None]
    assert [score.value for score in second.scores] == ["P", 1, 0.4]


def test_an_inspect_log_without_samples_is_rejected(save_file, get_read_error):
    assert "no samples" in get_read_error(save_file(HEADER))


def test_atif_results_find_their_calls_and_others_stay_visible(load_episodes, outline_steps):
    calls = [{"tool_call_id": id, "function_name": id, "arguments": {}} for id in "ab"]
    results = [
        {"source_call_id": "b", "content": "second"},
        {"source_call_id": "a", "content": "first"},
        {"content": "Disk almost full"},
    ]
    steps = [
        {"source": "system", "message": "Be fair."},
        {"source": "user", "message": [{"type": "image", "source": {"path": "a.png"}}]},
        {"source": "agent", "tool_calls": calls, "observation": {"results": results}},
    ]
    [episode] = load_episodes({"schema_version": "ATIF-v1.6", "steps": steps})
    assert episode.policy == "Be fair."
    assert outline_steps(episode) == [
        "user: [image]",
        ("a", {}, "first"),
        ("b", {}, "second"),
        "system: Disk almost full",
    ]


def tool_event(id, function, result, **fields):
    return {"event": "tool", "id": id, "function": function, "result": result, **fields}


@pytest.mark.parametrize("nested", [False, True])
def test_calls_of_an_inspect_sub_agent_are_kept_and_those_of_a_scorer_are_not(
    load_episodes, outline_steps, nested
):
    sub_events = [
        tool_event("h", "refund", "attachment://2e", arguments={"sum": 9}),
        tool_event("s", "submit", "Done"),
    ]
    hand_off = tool_event("c", "cancel", "", agent="helper")
    events = [{**hand_off, "events": sub_events}] if nested else [hand_off, *sub_events]
    logged = build_sample() | {
        "events": [*events, {"type": "scorer"}, tool_event("g", "grade", "A")]
    }
    logged["attachments"]["2e"] = "Sent"
    logged["messages"] += [{"role": "user", "content": text} for text in ("Sent", "Thanks.")]
    [episode] = load_episodes({**HEADER, "samples": [logged]})
    assert outline_steps(episode)[2:] == [("refund", {"sum": 9}, "Sent"), "user: Thanks."]


def test_an_embedded_atif_sub_agent_follows_the_step_that_refers_to_it(
    load_episodes, outline_steps
):
    def build_step(tool, **result):
        call = {"tool_call_id": "c", "function_name": tool, "arguments": {}}
        results = [{"source_call_id": "c", **result}]
        return {"source": "agent", "tool_calls": [call], "observation": {"results": results}}

    user_step = {"source": "user", "message": "Cancel it."}
    sub_steps = [
        {"source": "user", "message": "Room 4"},
        build_step("cancel", content="no", extra={"is_error": True}),
    ]
    sub_agent = {
        "trajectory_id": "h",
        "steps": [{**user_step, "is_copied_context": True}, *sub_steps],
    }
    hand_over = build_step(
        "delegate", content="Failed.", subagent_trajectory_ref=[{"trajectory_id": "h"}]
    )
    steps = [user_step, hand_over, {"source": "agent", "message": "Sorry."}]
    [episode] = load_episodes(
        {"schema_version": "ATIF-v1.7", "steps": steps, "subagent_trajectories": [sub_agent]}
    )
    assert outline_steps(episode) == [
        "user: Cancel it.",
        ("delegate", {}, "Failed."),
        "system: To a sub-agent: Room 4",
        ("cancel", {}, "no"),
        "agent: Sorry.",
    ]
    assert episode.steps[3].error
