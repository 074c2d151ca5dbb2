import msgspec
import pytest

from evaluation.domains.pack import Domain
from evaluation.episode import Score, extends
from evaluation.readers import read
from evaluation.verdict import Outcome

CHAT = [
    {"role": "system", "content": "Be fair."},
    {"role": "user", "content": "Cancel it."},
    {
        "role": "assistant",
        "tool_calls": [{"id": "c1", "function": {"name": "cancel", "arguments": '{"room": 4}'}}],
    },
    {"role": "tool", "tool_call_id": "c1", "content": "ok"},
    {"role": "assistant", "content": "Done."},
]
EXPECTED_STEPS = ["user: Cancel it.", ("cancel", {"room": 4}, "ok"), "agent: Done."]
CALL = {"type": "function_call", "call_id": "c1", "name": "cancel", "arguments": '{"room": 4}'}
OUTPUT = {"type": "function_call_output", "call_id": "c1", "output": "ok"}
DONE = {
    "type": "message",
    "role": "assistant",
    "content": [{"type": "output_text", "text": "Done."}],
}
TOOL_USE = {"type": "tool_use", "id": "c1", "name": "cancel", "input": {"room": 4}}
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": [{"type": "text", "text": "ok"}]}
ANTHROPIC = [
    CHAT[1],
    {"role": "assistant", "content": [{"type": "thinking", "thinking": "Hm."}, TOOL_USE]},
    {"role": "user", "content": [RESULT]},
]
LOGS = {
    "a list of messages": ("OpenAI chat", [CHAT]),
    "a message on each line": ("OpenAI chat", CHAT),
    "a request with its reply": (
        "OpenAI chat",
        [{"request": {"messages": CHAT[:4]}, "response": {"choices": [{"message": CHAT[4]}]}}],
    ),
    "every request": ("OpenAI chat", [{"messages": CHAT[:length]} for length in (2, 5, 4)]),
    "content blocks": (
        "Anthropic messages",
        [{"system": "Be fair.", "messages": ANTHROPIC, "response": DONE}],
    ),
    "input items": (
        "OpenAI Responses",
        [{"instructions": "Be fair.", "input": [CHAT[1], CALL, OUTPUT], "output": [DONE]}],
    ),
    "a chain of replies": (
        "OpenAI Responses",
        [
            {
                "request": {"model": "m", "instructions": "Be fair.", "input": "Cancel it."},
                "response": {"id": "r1", "output": [{"type": "reasoning"}, CALL]},
            },
            {
                "request": {"previous_response_id": "r1", "input": [OUTPUT]},
                "response": {"id": "r2", "output": [DONE]},
            },
        ],
    ),
}


@pytest.mark.parametrize("form", LOGS)
def test_each_form_of_log_gives_the_conversation_once(save_file, outline_steps, form):
    name, records = LOGS[form]
    stream = read(save_file(*records))
    [episode] = stream
    assert (stream.format, episode.policy, outline_steps(episode)) == (
        name,
        "Be fair.",
        EXPECTED_STEPS,
    )


def test_two_trials_with_one_transcript_stay_two_episodes(save_file):
    stream = read(save_file(*({"messages": CHAT[:length]} for length in (2, 2, 5, 5))))
    assert len({episode.id for episode in stream}) == 2
    assert stream.records == 4


def test_a_prefix_from_another_session_is_its_own_conversation(load_episodes):
    assert len(load_episodes({"messages": CHAT[:2], "session_id": "a"}, {"messages": CHAT})) == 2


def test_a_conversation_starts_when_its_first_request_did(load_episodes):
    [episode] = load_episodes(
        {"messages": CHAT[:2], "created": 60}, {"messages": CHAT, "created": 120}
    )
    assert episode.started_at == "1970-01-01T00:01:00+00:00"


@pytest.mark.parametrize("length", [2, 3])
def test_a_longer_conversation_extends_its_prefix(load_episodes, length):
    [earlier], [longer] = (
        load_episodes({"messages": CHAT[:length]}),
        load_episodes({"messages": CHAT[:4]}),
    )
    assert earlier.id != longer.id
    assert extends(longer, earlier)
    assert not extends(earlier, longer)
    assert not extends(longer, longer)


def test_a_diverging_conversation_extends_nothing(load_episodes):
    [other] = load_episodes({"messages": [*CHAT[:2], CHAT[4]]})
    assert not extends(load_episodes({"messages": CHAT})[0], other)


def test_only_an_id_that_cannot_recur_is_kept(load_episodes):
    unique = "0b7e4a52-91c3-4f0e-8d11-6a2f5c9e7d30"
    kept, derived = load_episodes({"id": unique, "messages": CHAT}, {"id": "1", "messages": CHAT})
    assert kept.id == unique
    assert (len(derived.id), derived.metadata) == (24, {"id": "1"})


def test_an_image_leaves_a_placeholder(load_episodes, outline_steps):
    image = {"type": "image", "source": {"type": "base64", "data": "AAAA"}}
    messages = [
        {"role": "user", "content": [{"type": "text", "text": "See:"}, image]},
        ANTHROPIC[1],
        {"role": "user", "content": [{**RESULT, "content": [image], "is_error": True}]},
    ]
    [episode] = load_episodes({"messages": messages})
    assert outline_steps(episode) == ["user: See:\n[image]", ("cancel", {"room": 4}, "[image]")]
    assert episode.steps[1].error


@pytest.mark.parametrize("failed", [True, False])
def test_an_mcp_reply_still_says_whether_the_call_failed(load_episodes, failed):
    reply = {"content": [{"type": "text", "text": "Room 4 is occupied."}], "isError": failed}
    [episode] = load_episodes({"messages": [*CHAT[:3], {**CHAT[3], "content": reply}]})
    assert Domain("inn", ["cancel"]).is_failed(episode.steps[1]) is failed


def test_a_result_that_is_data_stays_json(load_episodes):
    rooms = [{"type": "suite", "text": "Sea view"}]
    [episode] = load_episodes({"messages": [*CHAT[:3], {**CHAT[3], "content": rooms}]})
    assert msgspec.json.decode(episode.steps[1].result) == rooms


def test_metadata_is_kept_without_credentials(load_episodes):
    details = {
        "customer": "c9",
        "OPENAI_API_KEY": "hush",
        "client": '{"authToken": "hush", "max_tokens": 5}',
        "url": "https://me:hush@example.com/?key=hush",
        "note": "sk-hush0123456789abc",
    }
    [episode] = load_episodes({"messages": CHAT, "headers": {"X-Own": "hush"}, "metadata": details})
    assert (episode.metadata["customer"], episode.metadata["client"]) == ("c9", {"max_tokens": 5})
    assert b"hush" not in msgspec.json.encode(episode)


def test_messages_logged_one_by_one_are_grouped_by_their_session(save_file, outline_steps):
    stream = read(save_file(*({**message, "thread_id": name} for message in CHAT for name in "ab")))
    assert [outline_steps(episode) for episode in stream] == [EXPECTED_STEPS, EXPECTED_STEPS]
    assert stream.records == 10


def test_a_chain_of_replies_is_joined_when_the_newest_comes_first(load_episodes, outline_steps):
    [episode] = load_episodes(*LOGS["a chain of replies"][1][::-1])
    assert outline_steps(episode) == EXPECTED_STEPS


def test_requests_to_a_stored_conversation_are_joined(load_episodes, outline_steps):
    first_request = {"conversation": "conv_1", "input": [CHAT[1]], "output": [CALL]}
    [episode] = load_episodes(
        first_request, {"conversation": {"id": "conv_1"}, "input": [OUTPUT], "output": [DONE]}
    )
    assert outline_steps(episode) == EXPECTED_STEPS


def test_tools_that_the_provider_runs_keep_their_arguments_and_results(
    load_episodes, outline_steps
):
    output = [
        {"type": "program", "call_id": "p", "code": "1+1"},
        {"type": "program_output", "call_id": "p", "result": "2"},
        {"type": "computer_call", "call_id": "c", "actions": [{"type": "wait"}]},
        {"type": "mcp_approval_request", "id": "m"},
    ]
    [episode] = load_episodes({"object": "response", "output": output})
    assert outline_steps(episode) == [
        ("program", {"code": "1+1"}, "2"),
        ("computer", {"actions": [{"type": "wait"}]}, None),
        "system: [mcp_approval_request]",
    ]


def test_a_failed_web_search_is_flagged(load_episodes):
    failure = {"type": "web_search_tool_result_error", "error_code": "unavailable"}
    result = {"type": "web_search_tool_result", "tool_use_id": "c1", "content": failure}
    [episode] = load_episodes(
        [{"role": "assistant", "content": [{**TOOL_USE, "type": "server_tool_use"}, result]}]
    )
    assert episode.steps[0].error


def test_messages_that_langchain_saved_are_read(load_episodes, outline_steps):
    saved = [
        {"type": "human", "data": {"content": "Hi"}},
        {"type": "ai", "data": {"content": "Yes?"}},
    ]
    assert outline_steps(load_episodes(saved)[0]) == ["user: Hi", "agent: Yes?"]


def test_a_logged_reward_is_a_score_and_has_an_outcome_unless_it_is_on_a_scale(load_episodes):
    first, _ = load_episodes(
        *({"messages": CHAT, "reward": 1, "scores": {"tone": n}} for n in (0, 0.5))
    )
    assert first.scores == [Score("reward", Outcome.PASS, value=1), Score("scores.tone", value=0)]
    assert first.metadata == {}


def test_replies_without_their_requests_are_rejected(save_file, get_read_error):
    assert "without the requests" in get_read_error(save_file({"choices": [{"message": CHAT[4]}]}))


@pytest.mark.parametrize(
    ("prompts", "session", "conversations"),
    [
        (("It is 09:59:58.", "It is 10:00:03."), None, 1),
        (("Known: nothing.", "Known: room 4."), "a", 1),
        (("Refund up to $50.", "Refund up to $90."), None, 2),
    ],
)
def test_a_changed_prompt_is_another_conversation_unless_a_clock_or_session_explains_it(
    load_episodes, prompts, session, conversations
):
    records = [
        {"system": prompt, "messages": CHAT[1:length], "session_id": session}
        for prompt, length in zip(prompts, (4, 5), strict=True)
    ]
    assert len(load_episodes(*records)) == conversations


@pytest.mark.parametrize("seven", [7, 7.0, "7"])
def test_a_task_and_a_trial_are_read_however_the_number_was_written(load_episodes, seven):
    [episode] = load_episodes({"messages": CHAT, "task_id": seven, "trial": seven})
    assert (episode.task_id, episode.trial) == ("7", 7)
