import pytest

from annotator.core.database import write_transaction
from annotator.gating.simulations import add_simulation, store_trials
from annotator.raters.sampling import plan_sample
from annotator.raters.selection import select_episodes
from evaluation.sandbox.experiment import Experiment, plan_trials, run_trial
from tests.builders import episode

SIMULATED_COUNT = 3


@pytest.fixture
def simulated_key(project):
    experiment = Experiment(trials=1)
    with write_transaction():
        simulation = add_simulation(project, experiment, "trial")
    chosen_cells = [cell for cell in plan_trials(experiment) if cell.condition == "none"]
    trials = [
        (cell, run_trial(experiment, cell, "trial")) for cell in chosen_cells[:SIMULATED_COUNT]
    ]
    store_trials(simulation, trials)
    return trials[0][1].episode.id


def test_a_project_with_only_simulations_shows_them(project, simulated_key):
    assert len(select_episodes(project)) == SIMULATED_COUNT


def test_simulated_episodes_match_only_where_requested(project, seed_episodes, simulated_key):
    seed_episodes([episode()], run="real")
    expected = {
        "": 1,
        "-run:real": 0,
        "steps:>0": 0,
        "-is:simulated": 1,
        "is:simulated": 3,
        "simulation:trial": 3,
        "condition:none": 3,
        "run:trial-none": 3,
        "domain:hotel-sandbox": 3,
        "is:simulated OR run:real": 4,
        f"episode:{simulated_key} OR steps:>=0": 2,
    }
    assert {where: len(select_episodes(project, where)) for where in expected} == expected
    assert len(select_episodes(project, with_superseded=True)) == 4
    assert len(select_episodes(project, with_superseded=True, with_simulated=False)) == 1
    seed_episodes([episode(id="other")], run="own hotel", domain="hotel-sandbox")
    assert len(select_episodes(project, "domain:hotel-sandbox")) == 1


def test_reports_and_samples_leave_out_simulated_episodes(
    project, seed_episodes, simulated_key, client_as
):
    [row] = seed_episodes([episode()], run="real")
    reviewer = client_as("reviewer")
    assert reviewer.get("/p/default/").context["report"].episodes.n == 1
    assert "3 simulated</a> left out" in reviewer.get("/p/default/episodes/").text
    [quota] = plan_sample(project, size=10).quotas
    assert quota.frame.tolist() == [row.pk]
