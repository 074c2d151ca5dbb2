"""The demo's two studies: one with a finished round for each week, and one for visitors."""

from collections.abc import Mapping
from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta
from random import Random

from annotator.demo import raters
from annotator.demo.history import AGENTS
from annotator.labeling.adjudication import adjudicate_item, list_open_conflicts
from annotator.labeling.answers import load_study_answers
from annotator.labeling.label_history import list_differing_axes, load_label_histories
from annotator.labeling.labels import save_label
from annotator.labeling.leasing import lease_next_assignment
from annotator.labeling.models import Study
from annotator.labeling.participant_context import get_participant_or_404
from annotator.labeling.participants import add_participant
from annotator.labeling.rounds import add_round
from annotator.labeling.studies import create_study
from annotator.projects.members import add_member
from annotator.projects.models import Member, Project, Role
from annotator.raters.extending import plan_round
from annotator.raters.sampling import plan_sample
from annotator.raters.selection import select_episodes
from annotator.raters.syntax import format_term
from evaluation.episode import Episode

FINISHED_STUDY, ROUND_SIZE = "simulated-labels", 36
OPEN_STUDY, OPEN_SIZE = "your-turn", 12
AGENT_FILTER = format_term("run", *AGENTS)
SIMULATED_USERNAMES = {*raters.ANNOTATORS, raters.ADJUDICATOR}


def add_studies(project: Project, episodes: Mapping[int, Episode], week_starts: list[date]) -> None:
    """Create and label both studies. Call it in a transaction."""
    members = [add_member(project, name, Role.ANNOTATOR) for name in raters.ANNOTATORS]
    open_study = _create_demo_study(project, OPEN_STUDY, OPEN_SIZE, members, AGENT_FILTER)
    _label_all_items(open_study, members[0], episodes)
    finished_study = _create_weekly_study(project, members, week_starts)
    for member in members:
        _label_all_items(finished_study, member, episodes)
    _adjudicate_conflicts(finished_study, episodes)
    open_study.participants.filter(user=members[1].user).delete()  # frees a slot for the visitor
    for member in project.members.select_related("user"):
        enrol_in_open_study(member)


def enrol_in_open_study(member: Member) -> None:
    name = member.user.username
    study = member.project.studies.filter(name=OPEN_STUDY).exclude(participants__name=name).first()
    if study and name not in SIMULATED_USERNAMES:
        add_participant(study, name, by=None)


def _create_weekly_study(project: Project, members: list[Member], week_starts: list[date]) -> Study:
    """Create a study with a round for each week, as if it was drawn when that week ended."""
    week_ends = [start + timedelta(weeks=1) for start in week_starts]
    filters = [f"{AGENT_FILTER} {format_term('day', f'<{end}')}" for end in week_ends]
    study = _create_demo_study(project, FINISHED_STUDY, ROUND_SIZE, members, filters[0])
    for where in filters[1:]:
        matches = select_episodes(project, where).ids
        add_round(study, plan_round(study, ROUND_SIZE, matches=matches), by=None)
    drawn_times = [min(datetime.combine(end, time(), UTC), study.created_at) for end in week_ends]
    for number, drawn_at in enumerate(drawn_times, start=1):
        study.rounds.filter(number=number).update(created_at=drawn_at)
    study.created_at = drawn_times[0]
    study.save(update_fields=["created_at"])
    return study


def _create_demo_study(
    project: Project, name: str, size: int, members: list[Member], where: str
) -> Study:
    """Create a study of both agents, whose first round is drawn from `where`."""
    plan = replace(plan_sample(project, where, size=size, design="run"), where=AGENT_FILTER)
    names = [member.user.username for member in members]
    return create_study(project, plan, name=name, annotators=names, by=None, seed=size)


def _label_all_items(study: Study, member: Member, episodes: Mapping[int, Episode]) -> None:
    name, context = member.user.username, get_participant_or_404(member, study.name)
    rng = Random(name)
    while lease := lease_next_assignment(context):
        answers = raters.simulate_label(name, episodes[lease.episode])
        save_label(context, lease.key, answers=answers, seconds=rng.uniform(25, 90))


def _adjudicate_conflicts(study: Study, episodes: Mapping[int, Episode]) -> None:
    """Adjudicate two thirds of the conflicts, and leave the rest for the visitor."""
    by = add_member(study.project, raters.ADJUDICATOR, Role.REVIEWER).user
    conflicts = list_open_conflicts(load_study_answers(study))
    for item in study.items.filter(pk__in=conflicts[len(conflicts) // 3 :]):
        axes = list_differing_axes(load_label_histories([item.pk])[item.pk], study.rubric)
        truth = raters.compute_ground_truth(episodes[item.episode_id])
        answers = {axis: raters.format_outcome(truth[axis]) for axis in axes}
        adjudicate_item(item, answers=answers, reason="Simulated, from the sandbox's gold.", by=by)
