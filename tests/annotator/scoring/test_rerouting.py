"""A cascade shows no verdict from an earlier first stage, and never pays twice for an answer."""

import pytest

from annotator.raters.table import RaterTable
from annotator.reports.evaluators.costs import compute_episode_costs
from annotator.scoring.judging import create_planner
from annotator.scoring.models import OutdatedVerdict, Verdict
from annotator.scoring.rerouting import find_episodes_to_reroute, reroute_outdated
from annotator.scoring.spending import sum_spend_by_evaluator
from annotator.scoring.verdicts import NewVerdict, remove_verdicts, store_verdicts
from tests.annotator.domains import shop
from tests.builders import episode, user
from tests.fake_model_server import build_verdict_reply
from tests.fixtures.judges import list_outcomes

CASCADE = {"kind": "cascade", "judge": "judge", "first_stage": ["rules"], "audit_share": 0}
INITIAL_OUTCOMES = ["pass", "pass", "unsure", "unsure"]


@pytest.fixture
def rows(seed_episodes):
    return seed_episodes([episode(user(f"Question {number}")) for number in range(4)])


@pytest.fixture
def server(start_provider):
    return start_provider(build_verdict_reply("fail"))


@pytest.fixture
def rules(rows, seed_verdicts):
    return seed_verdicts("rules", rows, INITIAL_OUTCOMES)


@pytest.fixture
def cascade(rules, create_evaluator, server, run_evaluator):
    create_evaluator("judge")
    version = create_evaluator("c", **CASCADE)
    run_evaluator(version)
    return version


@pytest.fixture
def replace_rules(project, rows, rules, seed_verdicts):
    def replace_rules(new_outcomes):
        remove_verdicts(rules.verdicts.all())
        seed_verdicts("rules", rows, new_outcomes)
        reroute_outdated(project, find_episodes_to_reroute(project))

    return replace_rules


def test_removing_first_stage_verdicts_withdraws_dependent_verdicts(
    cascade, rules, create_evaluator, run_jobs
):
    hybrid = create_evaluator("both", kind="hybrid", members=["c", "native"])
    run_jobs()
    assert list_outcomes(hybrid) == list_outcomes(cascade) == ["pass", "pass", "fail", "fail"]
    remove_verdicts(rules.verdicts.all())
    assert list_outcomes(hybrid) == list_outcomes(cascade) == []


def test_a_pack_edit_updates_a_cascade_with_no_call(
    project, seed_episodes, create_evaluator, server, run_evaluator, run_jobs
):
    shop.add_pack(project, shop.BASE_PACK + shop.RULE.replace("== 'pending'", "!= 'lost'"))
    seed_episodes(
        [shop.make_cancel_episode("shipped"), shop.make_cancel_episode("pending")], domain="shop"
    )
    create_evaluator("judge")
    version = create_evaluator("c", kind="cascade", judge="judge", audit_share=1)
    run_evaluator(version)
    assert (list_outcomes(version), len(server.requests)) == (["pass", "pass"], 2)
    shop.add_pack(project, shop.STRICT_PACK)
    run_jobs()
    assert (list_outcomes(version), len(server.requests)) == (["fail", "pass"], 2)


def test_only_a_new_request_is_paid_for(project, cascade, replace_rules, server, run_evaluator):
    replace_rules(["fail", "unsure", "unsure", "pass"])
    assert (list_outcomes(cascade), len(server.requests)) == (["fail", "fail", "pass"], 2)
    assert find_episodes_to_reroute(project) == set()
    run_evaluator(cascade)
    assert (list_outcomes(cascade), len(server.requests)) == (["fail", "fail", "fail", "pass"], 3)
    replace_rules(INITIAL_OUTCOMES)
    assert (list_outcomes(cascade), len(server.requests)) == (["pass", "pass", "fail", "fail"], 3)
    assert OutdatedVerdict.objects.count() == 1  # the answer about rows[1]


def test_a_repeat_that_changes_the_majority_withdraws_the_verdict(cascade, rows, seed_verdicts):
    seed_verdicts("rules", rows, ["fail", "pass", None, None], repeat=1)
    assert set(cascade.verdicts.values_list("episode", flat=True)) == {row.pk for row in rows[1:]}


def test_an_answer_in_flight_during_a_change_is_not_stored_as_current(cascade, rows, replace_rules):
    late_verdict = cascade.verdicts.get(episode=rows[2]).decoded
    replace_rules(["pass", "pass", "error", "pass"])
    store_verdicts([NewVerdict(cascade.pk, rows[2].pk, late_verdict)])
    assert list_outcomes(cascade) == ["pass"] * 3


def test_a_new_version_reuses_answers_and_audits(
    project, cascade, rows, create_evaluator, server, run_evaluator
):
    audited = create_evaluator("c", **CASCADE | {"audit_share": 1})
    assert create_planner(audited).forecast_cost([row.pk for row in rows]).calls == 2
    run_evaluator(audited)
    reseeded = create_evaluator("c", **CASCADE | {"audit_share": 1, "seed": 1})
    run_evaluator(reseeded)
    assert (list_outcomes(reseeded), len(server.requests)) == (["pass", "pass", "fail", "fail"], 4)
    assert reseeded.verdicts.get(episode=rows[0]).decoded.details["audit"] == "fail"
    assert sum_spend_by_evaluator(project)["c"].known_usd == pytest.approx(0.04)


def test_a_reused_answer_counts_in_the_cost_per_episode(
    project, rows, create_evaluator, server, run_evaluator
):
    create_evaluator("judge")
    for seed in range(2):  # with no pack, every episode is escalated
        run_evaluator(version := create_evaluator("c", kind="cascade", judge="judge", seed=seed))
    assert len(server.requests) == 4
    assert compute_episode_costs(RaterTable(project), [version]) == pytest.approx([0.01] * 4)


def test_a_new_judge_version_reuses_no_answer(cascade, rows, create_evaluator):
    create_evaluator("judge", prompt="Be strict.")
    assert (
        create_planner(create_evaluator("c", **CASCADE))
        .forecast_cost([row.pk for row in rows])
        .calls
        == 2
    )


def test_the_migration_withdraws_outdated_verdicts(
    project, cascade, rules, rows, create_evaluator, run_jobs, rerun_migrations
):
    hybrid = create_evaluator("both", kind="hybrid", members=["c", "native"])
    run_jobs()
    rescored = rules.verdicts.get(episode=rows[2])
    Verdict.objects.filter(pk=rescored.pk).delete()
    rescored.pk = None
    rescored.save()
    rerun_migrations("scoring", "0003")
    assert list_outcomes(hybrid) == list_outcomes(cascade) == ["pass", "pass", "fail"]
    reroute_outdated(project, find_episodes_to_reroute(project))
    assert list_outcomes(hybrid) == list_outcomes(cascade) == ["pass", "pass", "fail", "fail"]


def test_the_migration_charges_earlier_simulations(project, rows, rerun_migrations):
    job = project.jobs.create(kind="simulate", state="done")
    simulation = project.simulations.create(name="trial", spec={}, job=job)
    flags = {"condition": "none", "valid_write_blocked": False, "check_failed": False}
    for row, cost_usd in zip(rows, [0.25, 0.5, 0, None], strict=True):
        simulation.trials.create(episode=row, cost_usd=cost_usd, **flags)
    rerun_migrations("scoring", "0003")
    spent = sum_spend_by_evaluator(project)["trial (simulation)"]
    assert (spent.calls, str(spent)) == (3, "$0.75, and 1 of unknown cost")
