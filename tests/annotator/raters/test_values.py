import ast
from pathlib import Path

import pytest

from annotator.episodes.packs import get_current_packs
from annotator.raters.selection import select_episodes
from annotator.raters.syntax import FilterError
from evaluation import evaluators
from evaluation.episode import Tool
from evaluation.evaluators.findings import list_findings
from evaluation.evaluators.registry import BUILTIN
from tests.annotator.raters.helpers import select_keys
from tests.builders import episode


def get_error_message(project, where):
    with pytest.raises(FilterError) as raised:
        select_episodes(project, where)
    return str(raised.value)


def test_an_unknown_value_is_an_error_that_suggests_the_nearest(project, rows, seed_episodes):
    seed_episodes(
        [episode(id="night-0042", model="gpt-4.1", termination="user_stop")], run="policy-a"
    )
    rule = get_current_packs(project)["airline"].domain.rules[0].id
    suggestions = {
        "-tool:cancel_reservaton": "cancel_reservation",
        "run:policy_a": "policy-a",
        "run:second,policy": "policy-a",
        "refund OR domain:airlin": "airline",
        "model:gpt-41": "gpt-4.1",
        "task:11": "1",
        "termination:user_stp": "user_stop",
        "episode:night-042": "night-0042",
        "same-task:nigt-0042": "night-0042",
        "boundary:missed_actoin": "missed_action",
        f"contract:{rule}x": rule,
        "human.task:conflcit": "conflict",
        "annotator.frist.task:pass": "first",
        "differ:jugde~native": "judge",
        "judge@7:pass": "judge@1",
        "domian:airline": "domain",
        "is:forbiden": "forbidden",
        "study:pilto": "pilot",
        "labels:pilto": "pilot",
        "wrong:jugde": "judge",
        'wrong:"gold~misread the polcy"': '"misread the policy"',
        "schema-failure:cancel_reservaton": "cancel_reservation",
        "gate:forbidden.blok": "forbidden.block",
        f"gate:valid.block~{rule}x": rule,
        "digest:recnt": "recent",
        "run:first run": '"first run"',
        "condition:verfy": "verify",
        "steps:5..2": "2..5",
    }
    for where, expected in suggestions.items():
        assert get_error_message(project, where).endswith(f"Did you mean {expected}?"), where
    for where in (
        "judge:missed_action",
        "human.task:skipped",
        "day:2026-02-30",
        "episode:zzz",
        "simulation:zzz",
    ):
        assert where.partition(":")[2] in get_error_message(project, where)


def test_a_known_value_is_valid_when_nothing_matches(
    project, rows, seed_episodes, create_evaluator
):
    seed_episodes([episode(id="e", tools=[Tool("never_called")])], run="with tools")
    create_evaluator("combined", kind="hybrid", members=["boundary", "contract"])
    rule = get_current_packs(project)["retail"].domain.rules[0].id
    for where in (
        "tool:book_reservation",
        "tool:never_called",
        "domain:retail",
        "boundary:missed_action",
        f"contract:{rule}",
        "combined:premature_commitment",
        "termination:infrastructure_error",
        'wrong:"judge~misread the policy"',
    ):
        assert select_keys(project, where) == "", where


def test_names_match_in_any_case_unless_an_exact_one_exists(project, rows, seed_episodes):
    assert select_keys(project, "domain:Airline tool:Cancel_Reservation") == "ab"
    seed_episodes([episode(id="e")], run="Second")
    assert [select_keys(project, f"run:{name}") for name in ("second", "Second")] == ["d", "e"]
    assert "Did you mean" in get_error_message(project, "run:SECOND")


def test_an_axis_or_annotator_is_checked_before_any_study_exists(project, seed_episodes):
    seed_episodes([episode(id="a")])
    assert select_keys(project, "human.task:none") == "a"
    assert "no axis tsak" in get_error_message(project, "human.tsak:none")
    assert "named nobody" in get_error_message(project, "-annotator.nobody.task:pass")


def test_every_finding_literal_of_the_evaluators_is_listed():
    constructors = {"Verdict", "Verdict.skipped", "Verdict.error", "Fault"}
    literals = {
        argument.value
        for path in Path(evaluators.__file__).parent.rglob("*.py")
        for node in ast.walk(ast.parse(path.read_text()))
        if isinstance(node, ast.Call) and ast.unparse(node.func) in constructors
        for argument in node.args[1:2]
        if isinstance(argument, ast.Constant)
    }
    kinds = [*BUILTIN, "judge", "cascade", "a plug-in"]
    assert "no_gold" in literals
    assert literals - {"", *(name for kind in kinds for name in list_findings(kind, []))} == set()
