"""Apply a pack's rules: to one proposed call, or to a whole episode, with the same code."""

from collections.abc import Iterable
from functools import partial
from typing import Any, Self

from evaluation.domains.evidence import discount_violation
from evaluation.domains.expressions import Value
from evaluation.domains.history import History
from evaluation.domains.pack import Domain, WriteState
from evaluation.domains.result_parsing import parse_result
from evaluation.domains.results import RuleResult, Status
from evaluation.domains.scope import Scope, TooCostlyError
from evaluation.domains.sections import Rule, RulePhase
from evaluation.domains.states import Transition
from evaluation.episode import Call, Episode, Message, Step

__all__ = ["Checker", "check_write"]


class Checker:
    """Checks calls incrementally. It has no access to later steps or to gold."""

    def __init__(
        self, domain: Domain, policy: str | None = None, started_at: str | None = None
    ) -> None:
        self.domain = domain
        self._history = History(domain, policy, started_at)

    @classmethod
    def from_episode(cls, episode: Episode, domain: Domain, step_count: int | None = None) -> Self:
        """Return a checker that has observed the first `step_count` steps, by default all."""
        checker = cls(domain, episode.policy, episode.started_at)
        for step in episode.steps[:step_count]:
            checker.observe(step)
        return checker

    def observe(self, step: Step) -> None:
        """Add the next step. A call comes with its result."""
        self._history.add_step(step)

    def check(self, call: Call) -> list[RuleResult]:
        """Return the result of each rule that applies to `call` as the next step.

        `call.result` is ignored.
        """
        history = self._history
        scope = _build_call_scope(history, call)
        step = history.length + 1
        results = _apply_rules(
            _select_rules(self.domain, "before", call.tool), scope, step, history
        )
        pending = (earlier.tool for _, earlier in history.pending_calls)
        results += history.state_tracker.check_call(step, call.tool, pending)
        return results + _check_tool_is_listed(self.domain, step, call)

    def ledger(self, before: Call | None = None) -> dict[str, dict[str, Any]]:
        """Return the ledger's tables as JSON data.

        Pass the next call, if any, as `before`: a parallel call has not seen the latest results.
        """
        return self._get_history_before(before).ledger.to_json()

    def moves(self, before: Call | None = None) -> list[Transition]:
        """Return the state machine's transitions so far."""
        return list(self._get_history_before(before).state_tracker.transitions)

    def state(self, before: Call | None = None) -> str | None:
        return self._get_history_before(before).state_tracker.state or None

    def build_scope(self, call: Call) -> Scope:
        """Return the scope in which the rules for `call` are evaluated."""
        return _build_call_scope(self._history, call)

    def _get_history_before(self, before: Call | None) -> History:
        if not (before and before.parallel):
            self._history.flush_pending_calls()
        return self._history


def check_write(so_far: Episode, call: Call, domain: Domain) -> list[RuleResult]:
    results = Checker.from_episode(so_far, domain).check(call)
    return [discount_violation(r, domain, call) for r in results] if so_far.incomplete else results


def check_episode(episode: Episode, domain: Domain) -> list[RuleResult]:
    history = History(domain, episode.policy, episode.started_at)
    message_rules = _select_rules(domain, "message")
    checked_tools = {*domain.writing_tools}.union(*(rule.tools for rule in domain.rules))
    facts_from = history if episode.incomplete else None
    results = []
    for number, step in episode.enumerate_steps():
        if isinstance(step, Call) and step.by == "agent" and step.tool in checked_tools:
            results += _check_recorded_call(history, episode, number, step)
        elif isinstance(step, Message) and step.role == "agent" and message_rules:
            history.flush_pending_calls()
            scope = history.build_scope(text=step.text)
            results += _apply_rules(message_rules, scope, number, facts_from)
        history.add_step(step)
    history.flush_pending_calls()
    for number, call in episode.agent_calls():
        results += [
            r for r in _check_tool_is_listed(domain, number, call) if domain.is_successful(call)
        ]
    end_rules = _select_rules(domain, "end")
    results += _apply_rules(end_rules, history.build_scope(), history.length, facts_from)
    results += history.state_tracker.get_results(history.length)
    if not episode.incomplete:
        return results
    calls = dict(episode.agent_calls())
    return [discount_violation(result, domain, calls.get(result.step)) for result in results]


def _check_recorded_call(
    history: History, episode: Episode, number: int, call: Call
) -> list[RuleResult]:
    domain = history.domain
    lazy_variables = {
        "result": partial(parse_result, call.result),
        "said_after": partial(_get_agent_text_after, episode, number),
    }
    scope = _build_call_scope(history, call, **lazy_variables)
    facts_from = history if episode.incomplete else None
    results = _apply_rules(_select_rules(domain, "before", call.tool), scope, number, facts_from)
    state = domain.get_write_state(call)
    if state is WriteState.COMMITTED:
        after_rules = _select_rules(domain, "after", call.tool)
        return results + _apply_rules(after_rules, scope, number, facts_from)
    if state is WriteState.FAILED:
        # Nothing changed, so only a clear attempt at what is forbidden is worth listing.
        results = [r for r in results if r.status is Status.VIOLATED and not r.soft]
        for result in results:
            result.stopped = True
    return results


def _check_tool_is_listed(domain: Domain, step: int, call: Call) -> list[RuleResult]:
    """Return an unknown result if the pack doesn't list the tool, which may write unchecked."""
    if not domain.reading_tools or domain.is_known_tool(call.tool):
        return []
    message = f"The {domain.name} pack doesn't say whether {call.tool} writes."
    return [RuleResult("known_tool", Status.UNKNOWN, step, message)]


def _get_agent_text_after(episode: Episode, step_number: int) -> str:
    steps = episode.steps[step_number:]
    return "\n".join(s.text for s in steps if isinstance(s, Message) and s.role == "agent")


def _build_call_scope(history: History, call: Call, **variables: Any) -> Scope:
    if not call.parallel:
        history.flush_pending_calls()
    return history.build_scope(tool=call.tool, args=call.arguments, **variables)


def _select_rules(domain: Domain, phase: RulePhase, tool: str | None = None) -> list[Rule]:
    return [
        r
        for r in domain.rules
        if r.at == phase and (tool is None or domain.is_tool_covered(r.tools, tool))
    ]


def _apply_rules(
    rules: Iterable[Rule], scope: Scope, step: int, facts_from: History | None = None
) -> list[RuleResult]:
    results = []
    for rule in rules:
        condition = _evaluate_condition(scope, rule.when) if rule.when else Value(True)
        if condition.value is False:
            continue
        requirement = _evaluate_condition(scope, rule.require)
        result = _build_result(rule, scope, step, condition, requirement)
        if facts_from:
            fields, lookups = (
                condition.fields | requirement.fields,
                condition.lookups | requirement.lookups,
            )
            result.facts = [
                facts_from.ledger.get_fact(*lookup, fields) for lookup in sorted(lookups)
            ]
        results.append(result)
    return results


def _evaluate_condition(scope: Scope, source: str) -> Value:
    result = scope.evaluate(source)
    if result.missing or isinstance(result.value, bool):
        return result
    return result._replace(value=None, missing="the expression gives neither true nor false")


def _build_result(
    rule: Rule, scope: Scope, step: int, condition: Value, requirement: Value
) -> RuleResult:
    if requirement.value is True:  # then it doesn't matter whether the rule applies
        return RuleResult(rule.id, Status.SATISFIED, step, soft=rule.soft)
    if missing := condition.missing or requirement.missing:
        message = f"Can't check {rule.id}: {missing}."
        return RuleResult(rule.id, Status.UNKNOWN, step, message, rule.soft)
    message = (
        scope.render_template(rule.message).value or f"The rule {rule.id} requires: {rule.require}"
    )
    return RuleResult(rule.id, Status.VIOLATED, step, message, rule.soft)


def render_write_facts(episode: Episode, domain: Domain) -> dict[int, list[tuple[str, str]]]:
    """Return (label, text) facts by the step number of each write, omitting unknown facts."""
    checker = Checker(domain, episode.policy, episode.started_at)
    facts: dict[int, list[tuple[str, str]]] = {
        write.step: [] for write in domain.get_writes(episode)
    }
    try:
        for number, step in episode.enumerate_steps():
            if number in facts and isinstance(step, Call):
                facts[number] = _render_known_facts(domain, step.tool, checker.build_scope(step))
            checker.observe(step)
    except TooCostlyError:
        pass  # the transcript is still worth reading, and `contract` reports the pack
    return facts


def _render_known_facts(domain: Domain, tool: str, scope: Scope) -> list[tuple[str, str]]:
    texts = [
        (fact.label, scope.render_template(fact.text))
        for fact in domain.facts
        if domain.is_tool_covered(fact.tools, tool)
        and (fact.when is None or scope.evaluate(fact.when).value is True)
    ]
    return [(label, text.value) for label, text in texts if not text.missing]
