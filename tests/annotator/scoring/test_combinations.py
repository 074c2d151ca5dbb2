import json
import random

import numpy as np
import pytest

from annotator.episodes.loading import load_episode
from annotator.labeling.models import Item, Rubric
from annotator.monitoring.suites.missing_verdicts import find_missing_verdicts
from annotator.raters.selection import select_episodes
from annotator.reports.tuning import build_router_examples, select_preview_episodes
from annotator.scoring.judging import create_planner
from annotator.scoring.models import Router, Verdict
from annotator.scoring.training import start_training
from annotator.scoring.verdicts import remove_verdicts
from annotator.transfer.import_labels import import_labels
from annotator.transfer.options import ImportOptions
from evaluation.errors import InputError
from tests.builders import agent, episode, user
from tests.fake_model_server import build_verdict_reply
from tests.fixtures.judges import list_outcomes


@pytest.fixture
def rows(seed_episodes):
    return seed_episodes([episode(user(f"Question {number}")) for number in range(4)])


def test_a_hybrid_follows_its_members_and_waits_for_all_of_them(
    rows, create_evaluator, seed_verdicts, run_jobs
):
    seed_verdicts("a", rows, ["pass", "fail", "pass", "fail"])
    b = seed_verdicts("b", rows, ["pass", "pass", None, None])
    both = create_evaluator("both", kind="hybrid", members=["a", "b"])
    nested = create_evaluator("nested", kind="hybrid", members=["both", "a"])
    run_jobs()
    assert list_outcomes(both) == list_outcomes(nested) == ["pass", "fail"]
    seed_verdicts("b", rows, [None, None, "fail", None])
    assert list_outcomes(both) == list_outcomes(nested) == ["pass", "fail", "fail"]
    remove_verdicts(b.verdicts.filter(episode=rows[0]))
    assert list_outcomes(both) == list_outcomes(nested) == ["fail", "fail"]


def test_a_hybrid_takes_the_majority_of_a_members_repeats(rows, create_evaluator, seed_verdicts):
    seed_verdicts("a", rows, ["pass"] * 4)
    seed_verdicts("b", rows, ["fail", "fail", "error", "pass"])
    both = create_evaluator("both", kind="hybrid", members=["a", "b"])
    seed_verdicts("b", rows, ["pass", "pass", "pass", "pass"], repeat=1)
    seed_verdicts("b", rows, ["pass", None, None, "fail"], repeat=2)
    assert list_outcomes(both) == ["pass", "unsure", "pass", "pass"]


def test_a_hybrid_comes_back_with_its_rules_and_never_calls_its_judge(
    rows, create_evaluator, start_provider, run_evaluator, run_jobs, project
):
    server, judge = start_provider(build_verdict_reply("fail")), create_evaluator("judge")
    both = create_evaluator("both", kind="hybrid", members=["contract", "judge"])
    run_evaluator(judge, rows[:3])
    remove_verdicts(Verdict.objects.filter(version__evaluator__name="contract"))
    assert list_outcomes(both) == []
    project.request_scoring()
    run_jobs()
    assert (list_outcomes(both), len(server.requests)) == (["fail"] * 3, 3)


def test_a_cascade_asks_only_what_is_open_and_keeps_its_calls_to_itself(
    project, rows, create_evaluator, seed_verdicts, start_provider, run_evaluator
):
    server, judge = (
        start_provider(build_verdict_reply("fail")),
        create_evaluator("judge", repeats=2),
    )
    seed_verdicts("rules", rows, ["pass", "fail", "unsure", None])
    cascade = create_evaluator(
        "c", kind="cascade", judge="judge", first_stage=["rules"], audit_share=1
    )
    assert create_planner(cascade).forecast_cost([row.pk for row in rows])[:2] == (3, 3)
    run_evaluator(cascade)
    assert list_outcomes(cascade) == ["pass", "pass", "fail", "fail", "fail", "fail"]
    assert len(server.requests) == cascade.charges.count() == 3  # one audit, and two repeats
    assert not judge.verdicts.exists()
    assert not judge.charges.exists()
    assert list(select_episodes(project, "routed:c~audit-failed").ids) == [rows[0].pk]
    assert list(select_episodes(project, "routed:c~escalated").ids) == [rows[2].pk]


def test_a_failed_audit_leaves_the_pass_and_is_asked_again_with_the_errors(
    project, rows, create_evaluator, seed_verdicts, start_provider, run_evaluator
):
    server, ids = (
        start_provider(build_verdict_reply("perhaps"), build_verdict_reply("fail")),
        [row.pk for row in rows],
    )
    create_evaluator("judge")
    seed_verdicts("rules", rows, ["pass", "pass", "fail", "fail"])
    cascade = create_evaluator(
        "c", kind="cascade", judge="judge", first_stage=["rules"], audit_share=1
    )
    assert "can be retried: 1 audit error" in run_evaluator(cascade).message
    assert create_planner(cascade).find_pending(ids) == ([], 0)
    assert not find_missing_verdicts(select_episodes(project).table, "c", np.array(ids)).any()
    run_evaluator(cascade, retry_errors=True)
    assert (list_outcomes(cascade), len(server.requests)) == (["pass", "pass", "fail", "fail"], 3)
    assert len(select_episodes(project, "routed:c~audit-failed")) == 2
    assert create_planner(cascade, retry_errors=True).find_pending(ids) == ([], 0)


def mark_as_holdout(project, rows):
    rubric = Rubric.objects.create(project=project, version=99, axes=[])
    study = project.studies.create(name="final", rubric=rubric, is_holdout=True)
    Item.objects.bulk_create(Item(study=study, episode=row, position=0) for row in rows)


def test_no_trial_of_a_holdout_task_enters_a_preview(project, seed_episodes):
    rows = seed_episodes([episode(user("Hi"), task_id=task) for task in "aab"])
    mark_as_holdout(project, rows[:1])
    assert select_preview_episodes(select_episodes(project), 10) == [rows[2].pk]
    with pytest.raises(InputError, match="holdout task"):
        select_preview_episodes(select_episodes(project, "task:a"), 10)


def test_a_cascade_sends_the_whole_trace_whatever_its_judge_sees_alone(create_evaluator):
    create_evaluator("judge", sees=["tool_calls"])
    cascade = create_evaluator("c", kind="cascade", judge="judge")
    assert {"conversation", "tool_calls"} <= set(create_planner(cascade).judge.sees)


@pytest.fixture
def routed_cascade(seed_episodes, create_evaluator, seed_verdicts):
    """The rules pass everything, and long episodes tend to have failed."""
    rng = random.Random(0)
    turns = [rng.choice([1, 5]) for _ in range(220)]
    rows = seed_episodes(
        [episode(*[agent("Hm.")] * n, task_id=str(i // 2)) for i, n in enumerate(turns)]
    )
    seed_verdicts("rules", rows, ["pass"] * len(rows))
    seed_verdicts("truth", rows, ["fail" if rng.random() < n / 6 else "pass" for n in turns])
    create_evaluator("judge")
    spec = {"kind": "cascade", "judge": "judge", "first_stage": ["rules"], "audit_share": 0}
    return rows, lambda threshold=0.6: create_evaluator(
        "c", **spec, router={"threshold": threshold}
    )


def test_a_router_sends_the_passes_that_it_doubts_by_out_of_fold_confidence(
    project, routed_cascade, start_provider, run_evaluator, run_jobs
):
    server = start_provider(build_verdict_reply("fail"))
    rows, cascade = routed_cascade
    with pytest.raises(InputError, match="isn't trained"):
        create_planner(cascade())
    mark_as_holdout(project, rows[:1])
    start_training(cascade(), None, *build_router_examples(select_episodes(project), "truth"))
    run_jobs()
    router = Router.objects.get()
    assert set(router.episodes) == {row.pk for row in rows[2:]}
    assert set(json.loads(router.model)["folds"]) == {row.task_key for row in rows[2:]}

    run_evaluator(cascade(0.5))  # a new threshold keeps the router
    long = [row.pk for row in rows if len(load_episode(row).steps) == 5]
    assert set(select_episodes(project, "routed:c~escalated").ids) == set(long)

    request_count, previous_outcomes = len(server.requests), list_outcomes(cascade(0.5))
    start_training(cascade(0.5), None, *build_router_examples(select_episodes(project), "truth"))
    run_jobs()
    assert cascade(0.5).pinned_name == "c@3"
    assert (list_outcomes(cascade(0.5)), len(server.requests)) == (previous_outcomes, request_count)


def test_training_is_rejected_with_too_few_episodes_outside_the_holdout(project, routed_cascade):
    mark_as_holdout(project, routed_cascade[0][:22])
    with pytest.raises(InputError, match=r"there are 198\. Another 22 belong to holdout"):
        build_router_examples(select_episodes(project), "truth")


def test_an_owner_edits_a_cascade_and_trains_it_on_peoples_labels(
    project, routed_cascade, client_as, run_jobs, tmp_path
):
    rows, cascade = routed_cascade
    lines = [f"{row.key},a,{'fail' if row.steps > 1 else 'pass'}" for row in rows[:210]]
    (tmp_path / "labels.csv").write_text("\n".join(["episode,annotator,task", *lines]))
    import_labels(project, tmp_path / "labels.csv", ImportOptions(study="pilot"))
    client, page = client_as("owner"), f"/p/default/evaluators/{cascade().evaluator_id}/"
    form = {"first_stage": "rules@1", "judge": "judge@1", "audit_share": 0, "threshold": 0.7}
    assert "Saved as c@2." in client.post(f"{page}edit/", form, follow=True).text
    train = f"/p/default/evaluators/versions/{cascade(0.7).pk}/train/"
    assert "there are 0" in client.post(train, {"reference": "human.policy"}, follow=True).text
    client.post(train, {"reference": "human.task"})
    run_jobs()
    response = client.get(page)
    assert response.context["measure"].reference.rater == "human.task"
    assert "Trained on human.task in the study pilot, on 210 episodes" in response.text
    project.studies.update(is_holdout=True)
    assert (
        "210 of the episodes that it was trained on are now in a holdout" in client.get(page).text
    )


def test_a_member_may_have_combining_marks_in_its_name(rows, create_evaluator, seed_verdicts):
    seed_verdicts("ผู้ตัดสิน", rows, ["pass"] * len(rows))
    assert (
        create_evaluator("both", kind="hybrid", members=["ผู้ตัดสิน", "native"]).members[0] == "ผู้ตัดสิน@1"
    )
