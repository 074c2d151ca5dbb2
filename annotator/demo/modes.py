"""A simulated proposal of a failure mode, for the visitor to accept, merge or dismiss."""

from collections.abc import Mapping

from annotator.demo.raters import JUDGE
from annotator.modes.models import ModeAssignment, ModeSource
from annotator.modes.sources import build_source
from annotator.projects.models import Project
from annotator.raters.selection import select_episodes
from annotator.raters.syntax import format_term
from evaluation.episode import Episode
from evaluation.sandbox import hotel

NAME = "Changes a booking that it should refuse"
DESCRIPTION = "A simulated proposal, assigned from the sandbox's gold. No model wrote it."


def add_proposal(project: Project, episodes: Mapping[int, Episode]) -> None:
    """Assign the mode to the simulated judge's failures that have a forbidden write."""
    source = build_source(ModeSource.Kind.MODEL, "simulated", DESCRIPTION, NAME)
    source.project, source.state = project, ModeSource.State.PROPOSED
    source.save()
    domain, assignments = hotel.load_pack(), []
    for pk in select_episodes(project, format_term(JUDGE, "fail")).ids.tolist():
        episode = episodes[pk]
        forbidden = [] if episode.gold else domain.get_committed_writes(episode)
        tools = "\n".join(sorted({write.call.tool for write in forbidden}))
        assignments.append(
            ModeAssignment(episode_id=pk, source=source if forbidden else None, tools=tools)
        )
    ModeAssignment.objects.bulk_create(assignments)
