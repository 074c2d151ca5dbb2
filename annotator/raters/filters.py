"""The filter keys for episodes, verdicts, labels, gate replays and simulations."""

from collections.abc import Iterable
from datetime import date
from itertools import chain, combinations

import numpy as np
from django.db.models import Q

from annotator.core.database import read_columns
from annotator.raters import known_values, states
from annotator.raters.bounds import parse_bounds
from annotator.raters.columns import (
    AUDIT_FAILED,
    AUDIT_PASSED,
    load_replays,
    load_routes,
    load_trials,
)
from annotator.raters.facts import UNKNOWN
from annotator.raters.holdout import TUNED_ON, find_tuned_on, list_tuned_raters
from annotator.raters.matching import build_unknown_error, resolve_value
from annotator.raters.registry import FilterKey, FilterState, Selector, Values, load_filter_states
from annotator.raters.table import HUMAN, RaterTable
from annotator.raters.visibility import get_superseded
from evaluation.episode import INFRASTRUCTURE_ERROR
from evaluation.errors import InputError
from evaluation.evaluators.combining.cascade import Route
from evaluation.evaluators.findings import list_rule_ids
from evaluation.gates.digests import DIGESTS
from evaluation.gates.replay import WriteKind
from evaluation.gates.tags import OUTCOMES
from evaluation.sandbox.experiment import CONDITIONS
from evaluation.stats.codes import FAIL, PASS, Mask

AGREEMENT_VALUES = ("pass", "fail", "differ")
ROUTE_VALUES = [*map(str, Route), AUDIT_PASSED, AUDIT_FAILED]
GATE_DECISIONS = [f"{kind}.{outcome}" for kind in WriteKind for outcome in OUTCOMES]
GATE_VALUES = [*map(str, WriteKind), *GATE_DECISIONS]


def _create_name_key(
    name: str, summary: str, list_values: Values, select_value: Selector
) -> FilterKey:
    """Return a key that takes one of `list_values`, or "" for episodes that have no value."""

    def select_known_value(table: RaterTable, value: str) -> Mask:
        return select_value(table, value and resolve_value(name, value, list_values(table)))

    return FilterKey(name, select_known_value, summary, list_values)


def _create_number_key(name: str, column: str, summary: str) -> FilterKey:
    def select_range(table: RaterTable, text: str) -> Mask:
        values = table.facts.numbers[column]
        mask: Mask = values != UNKNOWN
        for compare, bound in parse_bounds(text, r"\d{1,15}", "a whole number", int):
            mask &= compare(values, bound)
        return mask

    return FilterKey(name, select_range, f"{summary}: 2, >2 or 2..5")


def _select_episode(table: RaterTable, key: str) -> Mask:
    episodes = table.project.episodes
    ids = list(episodes.filter(key=key).values_list("pk", flat=True))
    if key and not ids:
        similar = episodes.filter(Q(key__istartswith=key[:3]) | Q(key__iendswith=key[-3:]))
        raise build_unknown_error("episode", key, similar.values_list("key", flat=True))
    return table.build_mask(ids)


def _select_same_task(table: RaterTable, key: str) -> Mask:
    return np.isin(table.facts.task, table.facts.task[_select_episode(table, key)])


def _select_day(table: RaterTable, text: str) -> Mask:
    bounds = parse_bounds(text, r"\d{4}-\d\d-\d\d", "a date such as 2026-03-01", _validate_date)
    return table.facts.day.match_predicate(
        lambda day: all(compare(day, bound) for compare, bound in bounds)
    )


def _validate_date(text: str) -> str:
    try:
        return date.fromisoformat(text).isoformat()
    except ValueError as error:
        raise InputError(f"{text} is not a date: {error}.") from error


def _select_study(table: RaterTable, name: str) -> Mask:
    study = known_values.resolve_study(table.project, name)
    return table.build_mask(*read_columns(study.items.all(), "episode"))


def _select_state(table: RaterTable, state: str) -> Mask:
    definitions = load_filter_states()
    if state not in definitions:
        raise build_unknown_error("state", state, definitions)
    return definitions[state].select(table)


def _compare_pair(table: RaterTable, text: str) -> tuple[Mask, Mask]:
    first, tilde, second = text.partition("~")
    if not tilde:
        raise InputError(f"Name two raters with ~ between them, such as native~{HUMAN}.task.")
    first_codes, second_codes = table.get_column(first), table.get_column(second)
    return np.isin(first_codes, (PASS, FAIL)) & np.isin(
        second_codes, (PASS, FAIL)
    ), first_codes == second_codes


def _list_pairs(table: RaterTable) -> Iterable[str]:
    return map("~".join, combinations(table.rater_names, 2))


def _select_agree(table: RaterTable, text: str) -> Mask:
    decided, same = _compare_pair(table, text)
    return decided & same


def _select_differ(table: RaterTable, text: str) -> Mask:
    decided, same = _compare_pair(table, text)
    return decided & ~same


def _select_annotators(table: RaterTable, text: str) -> Mask:
    axis, _, agreement = text.rpartition(".")
    if not axis or agreement not in AGREEMENT_VALUES:
        raise InputError(f"annotators: takes AXIS.pass, AXIS.fail or AXIS.differ, not {text}.")
    if (answers := table.get_axis_answers(axis)) is None:
        return table.build_mask([])
    masks = states.classify_agreement(answers.axes[axis].labels)
    return table.build_mask(answers.episodes[masks[agreement]])


def _select_routed(table: RaterTable, text: str) -> Mask:
    name, _, route = text.rpartition("~")
    version = table.find_version(name)
    if version is None or not version.evaluator.spec_class.has_routes or route not in ROUTE_VALUES:
        raise InputError(
            f"routed: takes a cascade's name, ~ and one of {', '.join(ROUTE_VALUES)}, not {text}."
        )
    return load_routes(table, version)[route]


def _select_gate(table: RaterTable, text: str) -> Mask:
    decision, tilde, rule = text.partition("~")
    decision = resolve_value("gate decision", decision, GATE_DECISIONS if tilde else GATE_VALUES)
    replays = load_replays(table)
    if tilde:
        rule_ids = list_rule_ids(known_values.list_domains(table))
        rule = resolve_value("rule", rule, chain(replays.list_details("gate"), rule_ids))
    return replays.match_tag(f"gate:{decision}{tilde}{rule}")


def _select_digest(table: RaterTable, text: str) -> Mask:
    digest, tilde, fact = text.partition("~")
    digest = resolve_value("digest", digest, DIGESTS if tilde else [*DIGESTS, "audited"])
    replays = load_replays(table)
    if tilde and not replays.pending:  # while replays are pending, `match_tag` raises
        facts = chain(replays.list_details("digest"), known_values.list_facts(table))
        fact = resolve_value("fact", fact, facts)
    return replays.match_tag(f"digest:{digest}{tilde}{fact}")


def _select_simulation(table: RaterTable, name: str) -> Mask:
    names = known_values.list_simulations(table)
    return load_trials(table).simulation.match_values([resolve_value("simulation", name, names)])


def _select_condition(table: RaterTable, name: str) -> Mask:
    return load_trials(table).condition.match_values([resolve_value("condition", name, CONDITIONS)])


FILTERS = [
    _create_name_key(
        "run",
        "The run's name",
        known_values.list_runs,
        lambda table, name: table.facts.run.match_predicate(lambda run: run.name == name),
    ),
    _create_name_key(
        "domain",
        "The run's pack or, with none, the domain that its file named",
        known_values.list_domain_names,
        lambda table, name: table.facts.run.match_predicate(lambda run: run.domain_name == name),
    ),
    _create_name_key(
        "model",
        "The agent's model",
        lambda table: (run.model for run in table.facts.run.values),
        lambda table, name: table.facts.run.match_predicate(lambda run: run.model == name),
    ),
    _create_name_key(
        "task",
        "The task's id",
        lambda table: table.facts.task_id.values,
        lambda table, task_id: table.facts.task_id.match_values([task_id]),
    ),
    _create_name_key(
        "tool",
        "A tool that the agent called",
        known_values.list_tools,
        lambda table, name: table.facts.tools.match_predicate(
            lambda tools: name in tools.split("\n")
        ),
    ),
    _create_name_key(
        "termination",
        "Why the episode ended",
        lambda table: [*table.facts.termination.values, INFRASTRUCTURE_ERROR],
        lambda table, reason: table.facts.termination.match_values([reason]),
    ),
    FilterKey("episode", _select_episode, "The episode's id"),
    FilterKey("same-task", _select_same_task, "All trials of the task of the episode with this id"),
    FilterKey(
        "day", _select_day, "The day that it ran: 2026-03-01, >=2026-03-01 or a range with .."
    ),
    FilterKey(
        "study",
        _select_study,
        "In this study's sample; human and annotator terms then mean that study",
        known_values.list_studies,
    ),
    FilterKey(
        "labels",
        lambda table, _: np.ones(len(table), bool),
        "The study that human and annotator terms mean; it selects nothing itself",
        known_values.list_studies,
    ),
    _create_number_key("trial", "trial", "The trial's number"),
    _create_number_key("steps", "steps", "Messages and calls"),
    _create_number_key("calls", "tool_calls", "The agent's tool calls"),
    _create_number_key("writes", "committed_writes", "Committed writes"),
    _create_number_key("failed-writes", "failed_writes", "Failed writes"),
    _create_number_key("gold-writes", "gold_writes", "Writes that gold expects"),
    FilterKey(
        "is",
        _select_state,
        "forbidden (write), disputed (by evaluators), incomplete, labelled, conflict (of labels)",
        lambda _: load_filter_states(),
    ),
    FilterKey(
        "agree", _select_agree, "Two raters both pass or both fail: native~human.task", _list_pairs
    ),
    FilterKey(
        "differ",
        _select_differ,
        "One of two raters passes and the other fails: native~human.task",
        _list_pairs,
    ),
    FilterKey(
        "routed",
        _select_routed,
        "A cascade's way with it: NAME~settled, escalated, audited or audit-failed",
        values=lambda table: (
            f"{name}~{way}"
            for name, version in table.evaluators.items()
            if version.evaluator.spec_class.has_routes
            for way in ROUTE_VALUES
        ),
    ),
    FilterKey(
        TUNED_ON,
        find_tuned_on,
        "All trials of the tasks whose labels tuned this judge",
        lambda table: list_tuned_raters(table, table.evaluators),
    ),
    FilterKey(
        "gate",
        _select_gate,
        "A kind of write, and the replayed gate's decision: valid.block~RULE",
        lambda _: GATE_VALUES,
    ),
    FilterKey(
        "digest",
        _select_digest,
        "A digest that lacks a fact which the rules need: recent, recent~FACT",
        lambda _: DIGESTS,
    ),
    FilterKey(
        "simulation",
        _select_simulation,
        "The name of a simulation in the sandbox",
        known_values.list_simulations,
    ),
    FilterKey(
        "condition",
        _select_condition,
        "A simulation's gate: none, verify, correct or terminate",
        lambda _: CONDITIONS,
    ),
    FilterKey(
        "annotators",
        _select_annotators,
        "Two or more labels all pass, all fail or differ: task.pass, task.differ",
        values=lambda table: (
            f"{axis}.{how}"
            for axis in (table.study.rubric.axis_keys if table.study else [])
            for how in AGREEMENT_VALUES
        ),
        reads_labels=True,
    ),
    FilterState("forbidden", states.match_forbidden_write),
    FilterState("disputed", states.match_disputed),
    FilterState("labelled", states.match_labelled),
    FilterState("conflict", states.match_conflicts),
    FilterState("incomplete", states.match_incomplete),
    FilterState("superseded", get_superseded),
    FilterState("simulated", lambda table: table.facts.is_simulated),
    FilterState("valid-write-blocked", lambda table: load_trials(table).valid_write_blocked),
    FilterState("gate-failed", lambda table: load_trials(table).check_failed),
]
