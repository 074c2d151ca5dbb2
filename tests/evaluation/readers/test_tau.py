import json

import msgspec
import pytest

from evaluation.episode import Action, Tool
from evaluation.readers import episode_sources, read
from evaluation.readers.formats import tau2

CANCEL = {"name": "cancel", "arguments": {"room": 4}}


def build_simulation(id="s1", **fields):
    return {
        "id": id,
        "task_id": "7",
        "termination_reason": "user_stop",
        "messages": [{"role": "user", "content": "Hello"}],
        **fields,
    }


def build_results(*simulations, gold=(), **environment):
    info = {"agent_info": {"llm": "m", "llm_args": {"api_key": "hush"}}}
    return {
        "info": {**info, "environment_info": environment},
        "tasks": [{"id": "7", "evaluation_criteria": {"actions": list(gold)}}],
        "simulations": list(simulations),
    }


def test_keys_raw_replies_and_call_ids_never_reach_an_episode(load_episodes):
    messages = [
        {"role": "assistant", "tool_calls": [{**CANCEL, "id": "hush1"}], "raw_data": {"a": "hush"}},
        {"role": "tool", "id": "hush1", "content": "done"},
    ]
    [episode] = load_episodes(build_results(build_simulation(messages=messages)))
    assert episode.steps[0].result == "done"
    assert b"hush" not in msgspec.json.encode(episode)


def test_results_sent_in_one_message_find_their_calls(load_episodes):
    calls = [{**CANCEL, "id": "a"}, {**CANCEL, "id": "b"}]
    answers = [
        {"role": "tool", "id": "b", "content": "no", "error": True},
        {"role": "tool", "id": "a", "content": "yes"},
    ]
    messages = [
        {"role": "assistant", "tool_calls": calls},
        {"role": "tool", "tool_messages": answers},
    ]
    [episode] = load_episodes([build_simulation(messages=messages)])
    actual = [(call.result, call.error, call.parallel) for call in episode.steps]
    assert actual == [("yes", False, False), ("no", True, True)]


def test_the_ticks_of_a_voice_run_become_turns(load_episodes, outline_steps):
    def build_chunk(role, text):
        return {"role": role, "content": text}

    ticks = [
        {"user_chunk": build_chunk("user", "Cancel ")},
        {"user_chunk": build_chunk("user", "it."), "agent_chunk": build_chunk("assistant", "Su")},
        {"user_chunk": build_chunk("user", None), "agent_chunk": build_chunk("assistant", "re.")},
        {"agent_tool_calls": [CANCEL], "agent_tool_results": [build_chunk("tool", "done")]},
        {"agent_chunk": build_chunk("assistant", "Done.")},
    ]
    [episode] = load_episodes(build_results(build_simulation(messages=None, ticks=ticks)))
    assert outline_steps(episode) == [
        "user: Cancel it.",
        "agent: Sure.",
        ("cancel", {"room": 4}, "done"),
        "agent: Done.",
    ]


def test_tool_definitions_are_kept(load_episodes):
    definitions = {"cancel": {"name": "cancel", "doc": "Cancels.", "params": {"type": "object"}}}
    [episode] = load_episodes(build_results(build_simulation(), tool_defs=definitions))
    assert episode.tools == [Tool("cancel", "Cancels.", {"type": "object"})]


@pytest.mark.parametrize("max_bytes", [0, 10**6], ids=["large run", "small run"])
def test_a_task_list_that_contradicts_a_later_episode_gives_no_gold(
    load_episodes, monkeypatch, max_bytes
):
    monkeypatch.setattr(tau2, "_MAX_IN_MEMORY_BYTES", max_bytes)
    scored = {"reward": 1, "action_checks": [{"action": CANCEL, "action_match": True}]}
    runs = build_simulation(), build_simulation("s2", reward_info=scored)
    gold = [Action("cancel", {"room": 4})]
    assert [episode.gold for episode in load_episodes(build_results(*runs, gold=[CANCEL]))] == [
        gold,
        gold,
    ]
    assert [episode.gold for episode in load_episodes(build_results(*runs))] == [None, gold]


def test_a_directory_is_one_run_named_after_it(save_file, tmp_path):
    save_file({**build_results(), "simulation_index": [{"id": "s1"}]}, name="june/results.json")
    for name in ("s1", "s2"):  # an unfinished run's index lags behind its files
        save_file(build_simulation(name), name=f"june/simulations/{name}.json")
    [source] = episode_sources(tmp_path)
    stream = read(source)
    assert (stream.name, [episode.id for episode in stream]) == ("june", ["s1", "s2"])


def test_an_index_entry_with_no_file_is_rejected(save_file, get_read_error):
    header = save_file(
        {**build_results(), "simulation_index": [{"id": "s9"}]}, name="june/results.json"
    )
    save_file(build_simulation(), name="june/simulations/s1.json")
    assert "simulations/s9.json" in get_read_error(header)


def test_a_truncated_simulation_file_is_named(save_file, get_read_error):
    header = save_file(build_results(), name="june/results.json")
    save_file(b'{"id": "s1", "mess', name="june/simulations/s1.json")
    assert "simulations/s1.json: The file is cut short" in get_read_error(header)


def test_a_bad_field_is_named_with_its_episode(save_file, get_read_error):
    path = save_file(
        build_results(build_simulation(), build_simulation("s2", messages=[{"role": 3}]))
    )
    assert get_read_error(path) == (
        "Simulation 2 (id s2): Expected `str`, got `int` in field `messages[0].role`."
    )


def test_identical_tau_bench_trials_stay_two_episodes_with_stable_ids(load_episodes):
    trial = {"task_id": 1, "traj": [{"role": "user", "content": "Hello"}]}
    first, second = load_episodes([trial, trial])
    assert first.id != second.id
    assert load_episodes([trial])[0].id == first.id


def test_calls_that_the_react_strategy_writes_as_text_are_calls(load_episodes, outline_steps):
    tools = json.dumps([{"type": "function", "function": {"name": "cancel"}}])
    respond = {"name": "respond", "arguments": {"content": "Done."}}
    turns = [
        ("system", f"Be fair.\n#Available tools\n{tools}\n# Instruction\nAct."),
        ("user", "Cancel it."),
        ("assistant", f"Thought:\nI may.\nAction:\n{json.dumps(CANCEL)}"),
        ("user", "API output: ok"),
        ("assistant", f"Action:\n{json.dumps(respond)}"),
        ("assistant", "Action: Bye"),
    ]
    [episode] = load_episodes(
        [{"task_id": 1, "traj": [{"role": r, "content": c} for r, c in turns]}]
    )
    assert (episode.policy, episode.tools) == ("Be fair.", [Tool("cancel")])
    assert outline_steps(episode)[1:] == [
        ("cancel", {"room": 4}, "ok"),
        "agent: Done.",
        "agent: Bye",
    ]


def test_speech_is_shown_as_its_words_and_never_as_sound(load_episodes, outline_steps):
    script = '<message uuid="u" active="0"><chunk id=0>Thanks.</chunk></message>'
    speech = {"role": "user", "is_audio": True, "audio_script_gold": script}
    ticks = [{"user_chunk": {**speech, "content": part}} for part in ("Canc", "el it.")]
    sound = {**speech, "content": "AAAA" * 50}
    messages = [sound, {**sound, "audio_script_gold": None}]
    assert outline_steps(load_episodes([build_simulation(messages=None, ticks=ticks)])[0]) == [
        "user: Cancel it."
    ]
    assert outline_steps(load_episodes([build_simulation(messages=messages)])[0]) == [
        "user: Thanks.",
        "user: [audio]",
    ]


def test_speaking_to_the_user_is_not_a_gold_call(load_episodes):
    actions = [{"name": "respond", "kwargs": {"content": "No."}}]
    [episode] = load_episodes([{"task_id": 1, "traj": [], "info": {"task": {"actions": actions}}}])
    assert episode.gold == []
