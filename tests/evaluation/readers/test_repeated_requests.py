"""Request logs in which one conversation has several records, none of which begins another."""

import pytest


def build_request(texts, reply_id=None, **fields):
    """Return a record with a message for each letter. Capitals are the agent's."""
    *messages, reply = [
        {"role": "assistant" if t.isupper() else "user", "content": t} for t in texts
    ]
    response = {"id": reply_id, "choices": [{"message": reply}]}
    return {"messages": messages, "response": response} | fields


@pytest.mark.parametrize(
    ("windows", "expected"),
    [
        (["aAbB", "AbBcC", "cCdD"], ["aAbBcCdD"]),
        (["cCdD", "aAbB", "bBcC"], ["aAbBcCdD"]),
        (["aAbB", "aBcC", "aCdD"], ["aAbBcCdD"]),
        (["aAbB", "aAbC"], ["aAbB", "aAbC"]),
        (["aAbB", "aB"], ["aAbB", "aB"]),
        (["aA", "aA"], ["aA", "aA"]),
    ],
    ids=["sliding", "unordered", "pinned opening", "branches", "same ending", "trials"],
)
def test_the_overlapping_windows_of_a_session_are_joined(load_episodes, windows, expected):
    episodes = load_episodes(*(build_request(texts, session_id="s") for texts in windows))
    assert ["".join(step.text for step in episode.steps) for episode in episodes] == expected


def test_a_result_whose_call_is_outside_the_window_is_not_repeated(load_episodes, outline_steps):
    first, second = build_request("aA", session_id="s"), build_request("AbB", session_id="s")
    call = {"role": "assistant", "tool_calls": [{"id": "c", "function": {"name": "look"}}]}
    result = {"role": "tool", "tool_call_id": "c", "content": "ok"}
    first["messages"] += [call, result]
    second["messages"].insert(0, result)
    [episode] = load_episodes(first, second)
    assert outline_steps(episode)[1:] == [("look", {}, "ok"), "agent: A", "user: b", "agent: B"]
    assert episode.incomplete == []


def test_a_request_that_is_logged_twice_under_one_reply_id_counts_once(load_episodes):
    records = [build_request("aA", "r1", attempt=number) for number in (1, 2)]
    assert len(load_episodes(*records)) == 1
    assert len(load_episodes(*records, build_request("aA", "r2"), build_request("bB", "r1"))) == 3
