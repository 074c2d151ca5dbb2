"""Run tasks × trials × conditions. A scripted agent draws the same faults in every condition."""

from collections.abc import Mapping
from random import Random
from threading import Event
from typing import Annotated, Any, Literal, NamedTuple, get_args

import msgspec
from msgspec import Meta, Struct

from evaluation.domains.pack import Domain
from evaluation.episode import Call, Episode
from evaluation.errors import InputError
from evaluation.gates import Gate, ModelChecker, RulesFirst, by_rules
from evaluation.gates.decision import CheckFunction, Decision
from evaluation.gates.digests import DigestName
from evaluation.gates.responses import Action
from evaluation.llm.billing import Bill, BillCallback
from evaluation.llm.client import get_client
from evaluation.llm.errors import ProviderError
from evaluation.llm.prices import Dollars
from evaluation.llm.providers import DEFAULT_PROVIDER
from evaluation.sandbox import hotel
from evaluation.sandbox.model_agent import ModelAgent
from evaluation.sandbox.runner import run_episode
from evaluation.sandbox.scripted import FaultRates, ScriptedAgent
from evaluation.sandbox.tasks import Task, list_tasks
from evaluation.verdict import Usage

Condition = Literal["none", "verify", "correct", "terminate"]
CheckerName = Literal["rules", "model", "rules-first"]
ModelName = Annotated[str, Meta(pattern=r"^[!-~]{1,200}\Z")]

CONDITIONS: tuple[Condition, ...] = get_args(Condition)
SCRIPTED_AGENT_NAME = "simulated-agent"
MAX_TRIALS = 100


class Experiment(Struct, frozen=True, forbid_unknown_fields=True):
    model: ModelName | None = None  # the agent; by default the scripted one
    rates: FaultRates = FaultRates()
    trials: Annotated[int, Meta(ge=1, le=MAX_TRIALS)] = 4
    conditions: Annotated[tuple[Condition, ...], Meta(min_length=1)] = CONDITIONS
    tasks: Annotated[int, Meta(ge=1)] | None = None  # by default, all
    checker: CheckerName = "rules"
    gate_model: ModelName | None = None
    digest: DigestName = "ledger"
    provider: Annotated[str, Meta(pattern=r"^[a-z0-9_]{1,64}\Z")] = DEFAULT_PROVIDER
    seed: int = 0
    budget_usd: Dollars | None = None  # for all of its episodes, however often it is resumed

    def __post_init__(self) -> None:
        if (self.checker == "rules") != (self.gate_model is None):
            raise ValueError("The checkers model and rules-first, and only they, need a gate model")
        if self.model and self.rates != FaultRates():
            raise ValueError("Rates of faults are for the scripted agent, not for a model")
        if (self.tasks or 0) > len(list_tasks()):
            raise ValueError(f"tasks is {self.tasks}, but the sandbox has {len(list_tasks())}")

    @property
    def calls_a_model(self) -> bool:
        return bool(self.model or self.gate_model)

    def equals_except_budget(self, other: Experiment) -> bool:
        return msgspec.structs.replace(self, budget_usd=other.budget_usd) == other


class TrialSpec(NamedTuple):
    task: Task
    trial: int
    condition: Condition

    def format_episode_id(self, name: str) -> str:
        return f"{name}-{self.condition}-{self.task.id}-{self.trial}"


class TrialResult(NamedTuple):
    episode: Episode
    valid_write_held: bool
    check_failed: bool
    cost_usd: float | None  # of the agent and the gate; None where a call's price is unknown


def parse_experiment(fields: Mapping[str, Any]) -> Experiment:
    try:
        return msgspec.convert(fields, Experiment)
    except msgspec.ValidationError as error:
        cause, _, path = str(error).partition(" - at `$.")
        field = f" ({path.rstrip('`')})" if path else ""
        raise InputError(f"The simulation is not valid{field}: {cause}.") from None


def plan_trials(experiment: Experiment) -> list[TrialSpec]:
    """Return the trials to run. Conditions vary fastest, so a partial run is still paired."""
    all_tasks = list_tasks()
    task_count = experiment.tasks or len(all_tasks)
    selected_tasks = [
        all_tasks[(2 * index + 1) * len(all_tasks) // (2 * task_count)]
        for index in range(task_count)
    ]
    return [
        TrialSpec(task, trial, condition)
        for trial in range(experiment.trials)
        for task in selected_tasks
        for condition in CONDITIONS
        if condition in experiment.conditions
    ]


def run_trial(
    experiment: Experiment,
    trial_spec: TrialSpec,
    name: str,
    domain: Domain | None = None,
    stop: Event | None = None,
    on_bill: BillCallback | None = None,
) -> TrialResult:
    """Run one episode. `domain` is the gate's pack, by default the sandbox's own.

    `on_bill` is called for each billed model call, even if the episode is then interrupted.
    """
    usages: list[Usage] = []

    def record_bill(bill: Bill) -> None:
        usages.append(bill.usage)
        if on_bill:
            on_bill(bill)

    task, trial, condition = trial_spec
    agent: ModelAgent | ScriptedAgent
    if experiment.model:
        client = get_client(experiment.provider)
        agent = ModelAgent(experiment.model, client, task.first_message, stop, record_bill)
    else:
        random = Random(f"{experiment.seed} {task.id} {trial}")
        agent = ScriptedAgent(task, experiment.rates, random)
    gate = None
    fatal_errors: list[ProviderError] = []
    if condition != "none":
        checker = _record_provider_errors(
            fatal_errors, _build_checker(experiment, stop, record_bill)
        )
        gate = Gate(
            domain or hotel.load_pack(), condition, checker=checker, policy=hotel.load_policy()
        )

    episode = run_episode(trial_spec.format_episode_id(name), task, agent.generate_steps(), gate)
    if fatal_errors:
        raise fatal_errors[0]
    episode.run, episode.trial = f"{name}-{condition}", trial
    episode.model = experiment.model or SCRIPTED_AGENT_NAME
    records = gate.rulings if gate else []
    return TrialResult(
        episode,
        any(
            record.action is not Action.PROCEED and _is_gold(task, record.tool, record.arguments)
            for record in records
        ),
        any(record.decision.failed for record in records),
        _sum_cost(usages),
    )


def _build_checker(
    experiment: Experiment, stop: Event | None, on_bill: BillCallback
) -> CheckFunction:
    if experiment.gate_model is None:
        return by_rules
    model = ModelChecker(
        experiment.gate_model, experiment.digest, experiment.provider, stop=stop, on_bill=on_bill
    )
    return model if experiment.checker == "model" else RulesFirst(model)


def _record_provider_errors(errors: list[ProviderError], checker: CheckFunction) -> CheckFunction:
    """Wrap `checker` to append each ProviderError to `errors`.

    A gate handles a bad key by blocking every write, but an experiment should stop instead.
    """

    def check_call(episode: Episode, call: Call, domain: Domain) -> Decision:
        try:
            return checker(episode, call, domain)
        except ProviderError as error:
            errors.append(error)
            raise

    return check_call


def _is_gold(task: Task, tool: str, arguments: hotel.Json) -> bool:
    return any((gold.tool, gold.arguments) == (tool, arguments) for gold in task.gold)


def _sum_cost(usages: list[Usage]) -> float | None:
    costs = [usage.cost_usd for usage in usages]
    return None if None in costs else sum(filter(None, costs))
