"""Seed the demo project. A second run, or one after a crash, adds only what is missing."""

from collections.abc import Mapping
from datetime import timedelta

from annotator.core.database import write_transaction
from annotator.demo import raters
from annotator.demo.history import generate_episodes, list_week_starts
from annotator.demo.modes import add_proposal
from annotator.demo.owners import add_installation_owners, add_owner
from annotator.demo.studies import FINISHED_STUDY, add_studies
from annotator.episodes.storage import store_episodes
from annotator.gating.replays import replay_pending
from annotator.gating.simulations import add_simulation, get_sandbox_pack, store_trials
from annotator.monitoring.models import MonitorMeasure
from annotator.monitoring.monitors import create_monitor
from annotator.monitoring.suites.freezing import freeze_suite
from annotator.projects.models import Project, Role, User
from annotator.scoring.local_scoring import score_batch
from annotator.scoring.models import IMPORTED
from annotator.scoring.new_project import create_project
from annotator.scoring.pending import plan_scoring_round
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.scoring.versions import add_version
from evaluation.episode import Episode
from evaluation.errors import InputError
from evaluation.sandbox.experiment import Experiment, plan_trials, run_trial

DEFAULT_PROJECT_NAME = "demo"
SIMULATION, EXPERIMENT = "simulated-gate", Experiment(trials=2)


def seed_demo(name: str = DEFAULT_PROJECT_NAME, *, by: User | None = None) -> Project:
    with write_transaction():
        project = _claim_project(name, by)
        if _is_seeded(project):
            return project
        simulation = add_simulation(project, EXPERIMENT, SIMULATION)

    last_day = project.created_at.date() - timedelta(days=1)
    history = list(generate_episodes(last_day))
    pack = get_sandbox_pack(project)
    store_episodes(project, history, source="the simulated demo", default_name=name, pack=pack)
    trials = [(cell, run_trial(EXPERIMENT, cell, SIMULATION)) for cell in plan_trials(EXPERIMENT)]
    for _, result in trials:
        result.episode.started_at = history[0].started_at
    store_trials(simulation, trials)

    by_key = {
        episode.id: episode for episode in (*history, *(result.episode for _, result in trials))
    }
    keys = project.episodes.values_list("pk", "key")
    episodes = {pk: by_key[key] for pk, key in keys if key in by_key}
    # A worker would score and replay them too, but the suite and first page need them now.
    score_batch(project, list(episodes), lambda done: None)
    with write_transaction():
        project.lock_row()
        if not _is_seeded(project):  # a concurrent call may have seeded it
            _add_judge(project, episodes)
            add_studies(project, episodes, list_week_starts(last_day))
            raters.add_reviews(project, episodes)
            add_proposal(project, episodes)
            _add_monitor(project)
            freeze_suite(project, None, name="simulated-suite", study=FINISHED_STUDY, axis="task")
    replay_pending(project, lambda done, total: None)
    project.refresh_from_db()
    plan_scoring_round(project)  # finds no pending verdict, and records that
    return project


def _is_seeded(project: Project) -> bool:
    return project.studies.filter(name=FINISHED_STUDY).exists()


def _claim_project(name: str, by: User | None) -> Project:
    """Create the project `name`, or mark an unused one as a demo. It keeps its own members."""
    is_new = not Project.objects.filter(name=name).exists()
    project = create_project(name)
    if not (is_new or project.is_demo):
        is_owner = by is None or project.members.filter(user=by, role=Role.OWNER).exists()
        if not is_owner or project.imports.exists() or project.studies.exists():
            raise InputError(
                f"The project {name} is in use, and simulated data is never mixed into real data."
                " Choose another: dissensus demo --project NAME"
            )
    if is_new or project.is_demo:
        add_installation_owners(project)
    if by:
        add_owner(project, by)
    project.is_demo = True
    project.save(update_fields=["is_demo"])
    return project


def _add_monitor(project: Project) -> None:
    """Add a monitor whose drift is visible but above the threshold, so that it sends no alert."""
    measure = MonitorMeasure(raters.JUDGE, "native")
    create_monitor(project, None, measure, name="Simulated judge", threshold=0.6, minimum=30)


def _add_judge(project: Project, episodes: Mapping[int, Episode]) -> None:
    version = add_version(project, raters.JUDGE, IMPORTED, {})
    store_verdicts(
        [
            NewVerdict(version.pk, pk, verdict, repeat)
            for pk, episode in episodes.items()
            for repeat, verdict in enumerate(raters.simulate_verdicts(episode))
        ]
    )
