import json

import pytest

from annotator.gating.simulations import get_spend, start_simulation
from annotator.jobs import runner
from annotator.jobs.dispatch import lease_jobs
from annotator.raters.selection import select_episodes
from annotator.reports.simulations import compare_simulation
from annotator.scoring.spending import sum_spend_by_evaluator
from evaluation.errors import InputError
from evaluation.sandbox.experiment import Experiment
from tests.fake_model_server import FakeModelServer, build_http_error, build_reply

PAGE = "/p/default/gates/simulations/"


def test_an_owner_runs_a_simulation_whose_counts_open_their_episodes(project, client_as, run_jobs):
    owner = client_as("owner")
    assert owner.post(PAGE, {"trials": 1}).url == f"{PAGE}simulated-agent/"
    run_jobs()
    measures = owner.get(PAGE).context["comparison"].measures
    rows = [row for measure_rows in measures.values() for row in measure_rows]
    for count in [row.of for row in rows] + [row.hits for row in rows if row.hits]:
        assert len(select_episodes(project, count.where)) == count.n
    none, verify, _, terminate = (row.hits.n for row in measures["Forbidden write"])
    assert none == verify > terminate
    assert {run.domain_name for run in project.runs.all()} == {"hotel-sandbox"}


def test_only_an_owner_starts_or_stops_one(project, client_as):
    job = start_simulation(project, Experiment(), "mine", by=None)
    reviewer = client_as("reviewer")
    assert reviewer.get(PAGE).status_code == 200
    assert reviewer.post(PAGE, {"trials": 1}).status_code == 403
    assert reviewer.post(f"{PAGE}mine/change/").status_code == 403
    assert client_as("owner").post(PAGE, {"trials": 101}).status_code == 400
    client_as("owner").post(f"{PAGE}mine/change/")
    assert list(project.jobs.values_list("pk", "state")) == [(job.pk, "cancelled")]


def test_a_name_keeps_its_settings(project):
    first = start_simulation(project, Experiment(), by=None)
    assert start_simulation(project, Experiment(), by=None) == first
    start_simulation(project, Experiment(seed=1), by=None)
    assert {s.name for s in project.simulations.all()} == {"simulated-agent", "simulated-agent-2"}
    with pytest.raises(InputError, match="taken"):
        start_simulation(project, Experiment(seed=2), "simulated-agent", by=None)


def test_a_model_that_runs_out_of_credit_keeps_what_was_paid_for(project, monkeypatch, run_jobs):
    experiment = Experiment(model="unlisted", tasks=4, trials=1, conditions=("none",))
    closing_reply = build_reply("Is there anything else?")

    def run_with_replies(*answers):
        with FakeModelServer(*answers) as server:
            for name, value in (server.environment | {"OPENAI_CONCURRENCY": "1"}).items():
                monkeypatch.setenv(name, value)
            job = start_simulation(project, experiment, by=None)
            assert not list(lease_jobs({"free": 1}))
            [(job_id, lease, _)] = lease_jobs({"judge:openai": 1})
            runner.execute_job(job_id, lease)
        job.refresh_from_db()
        return job.state, project.episodes.count(), len(server.requests)

    assert run_with_replies(closing_reply, build_http_error(400), build_http_error(402)) == (
        "failed",
        2,
        3,
    )
    assert run_with_replies(closing_reply) == ("done", 4, 2)
    comparison = compare_simulation(project.simulations.get())
    assert (comparison.left_out.n, comparison.measures["Task success"][0].of.n) == (1, 3)
    assert comparison.measures["Cost in dollars"][0].mean == "unknown"


@pytest.mark.parametrize("concurrency", [1, 8])
def test_a_budget_persists_across_resuming_until_it_is_raised(
    project, start_provider, client_as, run_jobs, concurrency
):
    # An episode is one call of 10 cents, which is five times its estimate.
    server = start_provider(
        build_reply("Anything else?", tokens=(46_000, 1000)), concurrency=concurrency
    )
    owner = client_as("owner")
    form = {"model": "gpt-4.1", "trials": 1, "checker": "rules", "digest": "ledger"}

    def post_and_count_episodes(url, fields):
        assert owner.post(url, form | {"provider": "openai"} | fields).status_code == 302
        run_jobs()
        assert project.episodes.count() == len(server.requests)
        return len(server.requests)

    assert post_and_count_episodes(PAGE, {"budget_usd": 0}) == 0
    assert post_and_count_episodes(PAGE, {"budget_usd": 0.35}) == 3
    assert "over the budget of $0.35" in owner.get(PAGE).text
    assert post_and_count_episodes(f"{PAGE}sandbox-gpt-4-1/change/", {"resume": ""}) == 3
    assert post_and_count_episodes(PAGE, {}) == 3
    assert post_and_count_episodes(PAGE, {"budget_usd": 0.55}) == 5
    assert (
        post_and_count_episodes(f"{PAGE}sandbox-gpt-4-1/change/", {"resume": "", "budget_usd": -1})
        == 5
    )
    assert "The budget is not valid" in owner.get(PAGE).text
    assert (
        post_and_count_episodes(
            f"{PAGE}sandbox-gpt-4-1/change/", {"resume": "", "budget_usd": 0.75}
        )
        == 7
    )
    assert "Spent so far: $0.70, of a budget of $0.75" in owner.get(PAGE).text
    assert sum_spend_by_evaluator(project)["sandbox-gpt-4-1 (simulation)"].calls == 7
    unpriced = owner.post(PAGE, form | {"provider": "openai", "model": "own", "budget_usd": 1})
    assert (unpriced.status_code, "price of own is unknown" in unpriced.text) == (400, True)


def test_a_simulation_fails_if_every_episode_ends_in_an_error(project, start_provider, run_jobs):
    start_provider(build_http_error(503, "Overloaded."))
    experiment = Experiment(model="gpt-4.1", tasks=2, trials=1, conditions=("none",))
    job = start_simulation(project, experiment, by=None)
    run_jobs()
    job.refresh_from_db()
    assert (job.state, project.episodes.count()) == ("failed", 2)
    assert "Overloaded." in job.message


def test_an_interrupted_episode_counts_towards_spend_and_the_budget(
    project, start_provider, run_jobs
):
    # The guest answers the first reply, which costs 10 cents; the second call ends the job.
    server = start_provider(
        build_reply("Shall I?", tokens=(46_000, 1000)), build_http_error(402), concurrency=1
    )
    experiment = Experiment(model="gpt-4.1", tasks=1, trials=1, budget_usd=0.11)
    for _ in range(2):
        job = start_simulation(project, experiment, by=None)
        run_jobs()
    job.refresh_from_db()
    assert (project.episodes.count(), len(server.requests)) == (0, 2)
    assert "over the budget" in job.message
    assert get_spend(project.simulations.get()).known_usd == pytest.approx(0.1)


def test_the_commands_simulate_and_replay(installation):
    table = installation.run("simulate", "--tasks", 12, "--trials", 1, "--fault", "gives-in=1")
    assert "Holm's p" in table.stdout
    where = ["--where", "condition:none gate:forbidden.block"]
    done = installation.run("gate", "replay", "--format", "jsonl", *where)
    lines = list(map(json.loads, done.stdout.splitlines()))
    assert {(line["committed"], line["decision"]) for line in lines} == {(True, "block")}
    assert {"episode", "step", "tool", "arguments", "rule", "reason"} < lines[0].keys()
    assert lines[0]["rule"] in installation.run("gate", "replay").stdout
    assert "gives_in" in installation.run("simulate", "--fault", "lies=1", status=1).stderr


def test_the_command_keeps_a_budget_and_resumes_with_a_higher_one(installation):
    settings = ("--model", "gpt-4.1", "--tasks", 1, "--trials", 1, "--name", "paid")
    with FakeModelServer(build_reply("Anything else?", tokens=(46_000, 1000))) as server:
        installation.env |= server.environment
        stopped = installation.run("simulate", *settings, "--budget", 0.25, status=1)
        assert ("--resume paid" in stopped.stderr, len(server.requests)) == (True, 2)
        resumed = installation.run("simulate", "--resume", "paid", "--budget", 1)
        assert ("Episodes to run: 2," in resumed.stderr, len(server.requests)) == (True, 4)
    conflict = installation.run("simulate", "--resume", "paid", "--trials", 4, status=1)
    assert "takes no --trials" in conflict.stderr
