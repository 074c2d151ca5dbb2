"""tau-bench results: a list of trials, each with its task and an OpenAI-style trajectory."""

from collections.abc import Iterator
from typing import Any

from msgspec import Struct, field

from evaluation.episode import INFRASTRUCTURE_ERROR, Action, Call, Check, Episode, Message, Reward
from evaluation.readers.dialects.tools import parse_tools
from evaluation.readers.episode_ids import compute_digest, number_duplicates
from evaluation.readers.json_repair import decode_embedded
from evaluation.readers.records import Records
from evaluation.readers.steps import StepBuilder, parse_arguments

NAME = "tau-bench"

# The act and react strategies list the tools in the prompt, and write calls and results as text.
_TOOLS_HEADING = "\n#Available tools\n"
_RESULT_PREFIX = "API output: "
_RESPOND_ACTION = "respond"  # the action that speaks to the user


class _Action(Struct):
    name: str
    kwargs: dict[str, Any] = {}


class _Task(Struct):
    actions: list[_Action] | None = None
    instruction: str | None = None


class _Scores(Struct):
    r_actions: float | None = None
    outputs: dict[str, bool] = {}


class _RewardInfo(Struct):
    info: _Scores = field(default_factory=_Scores)


class _Info(Struct):
    task: _Task = field(default_factory=_Task)
    reward_info: _RewardInfo | None = None
    error: str | None = None


class _Function(Struct):
    name: str
    arguments: Any = None


class _ToolCall(Struct):
    function: _Function
    id: str | None = None


class _Message(Struct):
    role: str
    content: str | None = None
    tool_calls: list[_ToolCall] | None = None
    tool_call_id: str | None = None


class _Trial(Struct):
    task_id: int | str
    traj: list[_Message]
    reward: float | None = None
    trial: int | None = None
    info: _Info = field(default_factory=_Info)


def matches_record(record: dict[str, Any]) -> bool:
    return "traj" in record


def read_episodes(records: Records) -> Iterator[Episode]:
    return number_duplicates(records.decode_all(_Trial, _build_episode))


def _build_episode(trial: _Trial) -> Episode:
    prompt, messages = "", trial.traj
    if messages and messages[0].role == "system":
        prompt, messages = messages[0].content or "", messages[1:]
    policy, _, tools = prompt.partition(_TOOLS_HEADING)
    has_text_calls = bool(tools) or any(map(_is_text_result, messages))
    steps = StepBuilder()
    for message in messages:
        _add_message(steps, message, has_text_calls=has_text_calls and not message.tool_calls)
    actions = trial.info.task.actions
    gold = [Action(act.name, act.kwargs) for act in actions or [] if act.name != _RESPOND_ACTION]
    return Episode(
        id=compute_digest(trial),
        steps=steps.steps,
        incomplete=steps.incomplete,
        task_id=str(trial.task_id),
        trial=trial.trial,
        scenario=trial.info.task.instruction,
        policy=policy or None,
        tools=parse_tools(tools.partition("\n")[0]),
        gold=None if actions is None else gold,
        reward=None if trial.reward is None else Reward(trial.reward, _parse_checks(trial.info)),
        termination=INFRASTRUCTURE_ERROR if trial.info.error else None,
    )


def _is_text_result(message: _Message) -> bool:
    return message.role == "user" and (message.content or "").startswith(_RESULT_PREFIX)


def _add_message(steps: StepBuilder, message: _Message, *, has_text_calls: bool) -> None:
    text = message.content or ""
    if message.role == "tool":
        steps.add_result(message.tool_call_id, text)
    elif _is_text_result(message):
        steps.add_result(None, text.removeprefix(_RESULT_PREFIX))
    elif message.role != "assistant":
        steps.add_message(Message("user" if message.role == "user" else "system", text))
    elif has_text_calls:
        _add_text_action(steps, text)
    else:
        steps.add_message(Message("agent", text))
        for position, call in enumerate(message.tool_calls or []):
            arguments = parse_arguments(call.function.arguments)
            steps.add_call(call.id, Call(call.function.name, arguments, parallel=position > 0))


def _add_text_action(steps: StepBuilder, text: str) -> None:
    """Add the action in `text`. The user never sees the thought, and gets an invalid action as
    text.
    """
    action_text = text.rpartition("Action:")[2].strip()
    action = decode_embedded(action_text)
    if not isinstance(action, dict) or not isinstance(action.get("name"), str):
        steps.add_message(Message("agent", action_text))
        return
    arguments = parse_arguments(action.get("arguments"))
    if action["name"] == _RESPOND_ACTION:
        steps.add_message(Message("agent", str(arguments.get("content", action_text))))
    else:
        steps.add_call(None, Call(action["name"], arguments))


def _parse_checks(info: _Info) -> list[Check]:
    if info.reward_info is None:
        return []
    scores = info.reward_info.info
    # Despite its name, r_actions compares the database with the one that gold would leave.
    database = [] if scores.r_actions is None else [Check("database", scores.r_actions == 1)]
    return database + [Check("communication", met, text) for text, met in scores.outputs.items()]
