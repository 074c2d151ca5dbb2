from datetime import timedelta

import pytest
from django.db.models import F

from annotator.episodes.runs import rename_run
from annotator.ingest.models import LiveJudge
from tests.builders import episode, user
from tests.fake_model_server import build_verdict_reply


@pytest.fixture
def judge(start_provider, create_evaluator):
    start_provider(build_verdict_reply("pass"))
    return create_evaluator("judge")


@pytest.fixture
def configure_judge(judge, client_as):
    client, url = client_as("owner"), f"/p/default/evaluators/{judge.evaluator_id}/live/"
    return lambda **form: client.post(url, {"percent": 100, "daily_budget_usd": 5} | form).text


@pytest.fixture
def add_episodes(seed_episodes, run_jobs):
    def add(count, run="live"):
        rows = seed_episodes([episode(user("Hello")) for _ in range(count)], run)
        run_jobs()
        return rows

    return add


def test_only_new_matching_episodes_are_judged_while_it_is_on(judge, configure_judge, add_episodes):
    add_episodes(1)
    configure_judge(where="run:live")
    add_episodes(1, run="other")
    expected = add_episodes(2) + add_episodes(1)
    configure_judge(stop="true")
    add_episodes(1)
    assert {verdict.episode for verdict in judge.verdicts.all()} == set(expected)


def test_a_fraction_is_sampled(judge, configure_judge, seed_episodes, run_jobs):
    configure_judge(percent=25)
    seed_episodes([episode(user("Hello"), id=f"sampled-{number}") for number in range(40)])
    run_jobs()
    assert 4 <= judge.verdicts.count() <= 16


def test_the_budget_holds_across_arrivals_and_edits_and_renews_daily(
    project, judge, configure_judge, add_episodes
):
    configure_judge(daily_budget_usd=0.35)
    for _ in range(3):
        add_episodes(15)
    first_day_count = project.charges.count()
    assert 0 < first_day_count <= 35
    configure_judge(stop="true")
    configure_judge(daily_budget_usd=0.35)
    add_episodes(5)
    assert project.charges.count() == first_day_count

    project.jobs.update(created_at=F("created_at") - timedelta(days=1))
    add_episodes(2)
    assert project.charges.count() == first_day_count + 2


def test_a_mistyped_filter_is_rejected_and_kept_in_the_form(configure_judge):
    page = configure_judge(where="contrct:fail")
    assert 'value="contrct:fail"' in page
    assert "contract" in page
    assert not LiveJudge.objects.exists()


def test_the_filter_follows_a_renamed_run(configure_judge, add_episodes):
    [row] = add_episodes(1)
    configure_judge(where="run:live")
    rename_run(row.run, "production")
    assert LiveJudge.objects.get().where == "run:production"
