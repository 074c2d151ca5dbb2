"""tau2-bench results: one file, a directory with a file per simulation, or a bare list.

Only the fields named here are decoded, so `llm_args` and `raw_data` are never kept.
"""

from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import Any

from msgspec import Raw, Struct, field

from evaluation.episode import INFRASTRUCTURE_ERROR, Action, Check, Episode, Reward
from evaluation.errors import InputError
from evaluation.readers.dialects.tools import parse_tools
from evaluation.readers.file_content import read_content
from evaluation.readers.formats.tau2_messages import (
    Tick,
    ToolCall,
    Turn,
    convert_turns,
    merge_ticks,
)
from evaluation.readers.records import Records, parse_single_value
from evaluation.readers.steps import parse_arguments

NAME = "tau2-bench"
HEADER_FILE = "results.json"
SIMULATIONS_DIRECTORY = "simulations"

_MAX_IN_MEMORY_BYTES = 32_000_000  # of simulations; a larger run is decoded twice instead


class _Database(Struct):
    db_match: bool


class _ActionCheck(Struct):
    action: ToolCall
    action_match: bool


class _Function(Struct):
    func_name: str


class _Assertion(Struct):
    met: bool
    info: str = ""
    nl_assertion: str = ""
    env_assertion: _Function | None = None


class _RewardInfo(Struct):
    reward: float | None
    db_check: _Database | None = None
    action_checks: list[_ActionCheck] | None = None
    communicate_checks: list[_Assertion] | None = None
    nl_assertions: list[_Assertion] | None = None
    env_assertions: list[_Assertion] | None = None
    reward_basis: list[str] | None = None


class _Simulation(Struct):
    id: str
    task_id: str | int
    messages: list[Turn] | None = None
    ticks: list[Tick] | None = None
    reward_info: _RewardInfo | None = None
    trial: int | None = None
    termination_reason: str | None = None
    start_time: str | None = None
    policy: str | None = None


class _Scored(Struct):
    """The part of a simulation that tells whether the task list can be trusted."""

    task_id: str | int
    reward_info: _RewardInfo | None = None


class _Criteria(Struct):
    actions: list[ToolCall] | None = None


class _Scenario(Struct):
    instructions: str | dict[str, Any] | None = None
    persona: str | None = None


class _Task(Struct):
    id: str | int
    user_scenario: _Scenario | None = None
    evaluation_criteria: _Criteria | None = None


class _Agent(Struct):
    llm: str | None = None


class _Environment(Struct):
    domain_name: str | None = None
    policy: str | None = None
    tool_defs: dict[str, Any] | None = None


class _Info(Struct):
    agent_info: _Agent = field(default_factory=_Agent)
    environment_info: _Environment = field(default_factory=_Environment)


class _IndexEntry(Struct):
    id: str


class Results(Struct):
    info: _Info = field(default_factory=_Info)
    tasks: list[_Task] | None = None
    simulations: list[Raw] | None = None
    simulation_index: list[_IndexEntry] | None = None


def is_results(fields: Collection[str]) -> bool:
    return "simulations" in fields or ("info" in fields and "tasks" in fields)


def matches_record(record: dict[str, Any]) -> bool:
    return "termination_reason" in record and "task_id" in record and "id" in record


def load_simulations(results: Results, directory: Path) -> Records:
    if results.simulations:
        return Records.from_rows(results.simulations, "Simulation")
    files = sorted((directory / SIMULATIONS_DIRECTORY).glob("[!.]*.json"))
    if not files and (results.simulations is None or results.simulation_index):
        raise InputError(
            "This is the header of a tau2-bench run, and its simulations/ folder is missing or"
            " empty. Import the whole folder, or a zip file of it."
        )
    present = {file.stem for file in files}
    if missing := [entry.id for entry in results.simulation_index or [] if entry.id not in present]:
        raise InputError(
            f"The run's index lists simulations that have no file ({len(missing)} in all),"
            f" such as simulations/{missing[0]}.json. Copy the whole folder again."
        )
    return Records(len(files), lambda index: _read_simulation(files[index]), "Simulation")


def _read_simulation(file: Path) -> Raw:
    try:
        return parse_single_value(read_content(file))
    except InputError as error:
        raise InputError(f"simulations/{file.name}: {error}") from error


def read_episodes(records: Records, results: Results | None = None) -> Iterator[Episode]:
    results = results or Results()
    tasks = {str(task.id): task for task in results.tasks or []}
    simulations: Iterable[_Simulation] = records.decode_all(_Simulation, _require_transcript)
    scored: Iterable[_Simulation | _Scored] = records.decode_all(_Scored, lambda record: record)
    if results.simulations and sum(map(len, results.simulations)) <= _MAX_IN_MEMORY_BYTES:
        scored = simulations = list(simulations)
    if tasks and any(
        _contradicts_task(tasks.get(str(record.task_id)), record) for record in scored
    ):
        tasks = {}  # this is not the list that the run was scored against
    environment = results.info.environment_info
    tools = parse_tools(list((environment.tool_defs or {}).values()))
    for simulation in simulations:
        task = tasks.get(str(simulation.task_id))
        transcript = convert_turns(simulation.messages or merge_ticks(simulation.ticks or []))
        yield Episode(
            id=simulation.id,
            steps=transcript.steps,
            incomplete=transcript.incomplete,
            domain=environment.domain_name,
            model=results.info.agent_info.llm,
            task_id=str(simulation.task_id),
            trial=simulation.trial,
            scenario=_format_scenario(task.user_scenario) if task and task.user_scenario else None,
            policy=simulation.policy or environment.policy,
            tools=tools,
            gold=_get_simulation_gold(simulation) or _get_task_gold(task),
            reward=_parse_reward(simulation.reward_info),
            termination=simulation.termination_reason,
            started_at=simulation.start_time,
        )


def _require_transcript(simulation: _Simulation) -> _Simulation:
    harness_failed = simulation.termination_reason == INFRASTRUCTURE_ERROR
    if simulation.messages is None and simulation.ticks is None and not harness_failed:
        raise InputError("It has neither `messages` nor `ticks`.")
    return simulation


def _contradicts_task(task: _Task | None, simulation: _Simulation | _Scored) -> bool:
    gold = _get_simulation_gold(simulation)
    return gold is not None and task is not None and gold != (_get_task_gold(task) or [])


def _get_simulation_gold(simulation: _Simulation | _Scored) -> list[Action] | None:
    checks = simulation.reward_info and simulation.reward_info.action_checks
    return [_parse_action(check.action) for check in checks] if checks else None


def _get_task_gold(task: _Task | None) -> list[Action] | None:
    if task is None or task.evaluation_criteria is None:
        return None
    return [_parse_action(action) for action in task.evaluation_criteria.actions or []]


def _parse_action(call: ToolCall) -> Action:
    arguments = parse_arguments(call.arguments)
    return Action(call.name, arguments, "user" if call.requestor == "user" else "agent")


def _format_scenario(scenario: _Scenario) -> str:
    instructions = scenario.instructions
    parts = instructions if isinstance(instructions, dict) else {"instructions": instructions}
    return "\n\n".join(
        f"{name.replace('_', ' ').capitalize()}: {str(text).strip()}"
        for name, text in sorted({**parts, "persona": scenario.persona}.items())
        if text and name != "domain"
    )


def _parse_reward(info: _RewardInfo | None) -> Reward | None:
    if info is None or info.reward is None:
        return None

    def is_counted(basis: str) -> bool:
        return info.reward_basis is None or basis in info.reward_basis

    checks = (
        [Check("database", info.db_check.db_match, "", is_counted("DB"))] if info.db_check else []
    )
    for action in info.action_checks or []:
        checks.append(
            Check("actions", action.action_match, action.action.name, is_counted("ACTION"))
        )
    for check in info.communicate_checks or []:
        checks.append(Check("communication", check.met, check.info, is_counted("COMMUNICATE")))
    for assertion in info.nl_assertions or []:
        checks.append(
            Check("assertions", assertion.met, assertion.nl_assertion, is_counted("NL_ASSERTION"))
        )
    for state in info.env_assertions or []:
        name = state.env_assertion.func_name if state.env_assertion else ""
        checks.append(Check("assertions", state.met, name, is_counted("ENV_ASSERTION")))
    return Reward(info.reward, checks)
