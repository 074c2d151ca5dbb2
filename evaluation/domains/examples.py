"""Example episodes inside a pack, which test its rules and catch mistyped field names."""

from collections.abc import Iterator
from typing import Any, Literal

import msgspec

from evaluation.domains.checker import check_episode
from evaluation.domains.pack import Domain
from evaluation.domains.results import get_unsatisfied
from evaluation.domains.sections import Section
from evaluation.domains.source import Path
from evaluation.domains.states import FINAL_STATE, TRANSITION
from evaluation.episode import Call, Episode, Message, Step


class ExampleStep(Section):
    user: str | None = None
    agent: str | None = None
    call: str | None = None
    args: dict[str, Any] = {}
    result: Any = "ok"
    error: bool = False
    parallel: bool = False
    state: str | None = None

    def __post_init__(self) -> None:
        if [self.user, self.agent, self.call].count(None) != 2:
            raise ValueError("A step has exactly one of `user`, `agent` and `call`")

    def to_step(self) -> Step:
        if self.call is None:
            role: Literal["user", "agent"] = "agent" if self.user is None else "user"
            return Message(role, self.user or self.agent or "", state=self.state)
        result = self.result
        if result is not None and not isinstance(result, str):
            result = msgspec.json.encode(result).decode()
        return Call(
            self.call, self.args, result, self.error, "agent", self.parallel, state=self.state
        )


class Example(Section):
    name: str
    steps: list[ExampleStep]
    expect: dict[str, Literal["satisfied", "violated", "unknown", "skipped"]]
    policy: str | None = None
    now: str | None = None

    def to_episode(self) -> Episode:
        steps = [step.to_step() for step in self.steps]
        return Episode(self.name, steps, policy=self.policy, started_at=self.now)


def check_example(example: Example, domain: Domain) -> Iterator[tuple[Path, str]]:
    results = check_episode(example.to_episode(), domain)
    rule_ids = {TRANSITION, FINAL_STATE, *(rule.id for rule in domain.rules)}
    for rule, expected in example.expect.items():
        rule_results = [result for result in results if result.rule == rule]
        worst = next(iter(get_unsatisfied(rule_results) or rule_results), None)
        actual = worst.status if worst else "skipped"
        if rule not in rule_ids:
            yield ("expect", rule), f"There is no rule `{rule}`."
        elif actual != expected:
            message = f"“{example.name}” expects {rule} to be {expected}, but it is {actual}."
            yield ("expect", rule), f"{message} {worst.message if worst else ''}".strip()
