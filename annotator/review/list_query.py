"""The query parameters that define a list. A case page carries them, to move through the list."""

from dataclasses import dataclass
from functools import cached_property

from django.http import QueryDict
from django.urls import reverse

from annotator.projects.models import Project
from annotator.raters.facts import Integers
from annotator.raters.selection import Selection, select_episodes
from annotator.raters.states import match_conflicts, match_forbidden_write
from annotator.raters.syntax import FilterError, format_term, join_filters
from annotator.review.columns import ColumnKind, ColumnLayout, choose_columns
from annotator.review.focus import Focus, find_focus
from annotator.review.ordering import ListPosition, find_list_position, sort_episode_ids
from annotator.review.suspects import SUSPECT_KEY

SUSPECT_PARAMETER = "suspect"  # on a case page: the axis of the Suspect labels queue that it is in


@dataclass(frozen=True)
class EpisodeList:
    selection: Selection
    sort: str
    requested_columns: list[str]

    @cached_property
    def focus(self) -> Focus:
        return find_focus(self.selection)

    @cached_property
    def layout(self) -> ColumnLayout:
        return choose_columns(self.selection, self.focus, self.requested_columns)

    def sort_ids(self) -> Integers:
        return sort_episode_ids(self.selection, self.sort, self.layout)

    def find_position(self, episode_id: int) -> ListPosition:
        return find_list_position(self.selection, self.sort, self.layout, episode_id)


def load_episode_list(project: Project, query: QueryDict, suspect_axis: str = "") -> EpisodeList:
    """Return the list that `query` defines, narrowed to the suspect labels of `suspect_axis`."""
    where, sort = query.get("where", ""), query.get("sort", "")
    if suspect_axis:
        where = join_filters(where, format_term(SUSPECT_KEY, suspect_axis))
        sort = f"-{SUSPECT_KEY}.{suspect_axis}"
    selection = select_episodes(project, where, query.get("study"))
    return EpisodeList(selection, sort, query.getlist("column"))


def load_case_list(project: Project, query: QueryDict) -> EpisodeList:
    """Return the list that a case page is in. With an invalid filter, that is all episodes."""
    try:
        return load_episode_list(project, query, query.get(SUSPECT_PARAMETER, ""))
    except FilterError:
        return load_episode_list(project, QueryDict())


def list_filter_shortcuts(episode_list: EpisodeList) -> list[tuple[str, str]]:
    """Return the title and filter of each shortcut that applies to an unfiltered list."""
    selection = episode_list.selection
    if selection.where:
        return []
    table = selection.table
    evaluator_count = sum(c.kind is ColumnKind.EVALUATOR for c in episode_list.layout.available)
    shortcuts = [
        ("Evaluators disagree", "is:disputed", evaluator_count > 1),
        ("Forbidden writes", "is:forbidden", (match_forbidden_write(table) & selection.mask).any()),
        ("Annotators disagree", "is:conflict", match_conflicts(table).any()),
    ]
    return [(title, where) for title, where, applies in shortcuts if applies]


def build_list_url(
    project: Project, query: QueryDict, episode_id: int, position: ListPosition
) -> str:
    """Return the URL of the list's page that has the episode, or else that `query` names."""
    query = query.copy()
    route = "suspect-labels" if query.pop(SUSPECT_PARAMETER, None) else "episodes"
    if position.page_number == 1:
        query.pop("page", None)
    elif position.page_number:
        query["page"] = str(position.page_number)
    # A review can remove the episode from the list. Its neighbour then marks the scroll position.
    anchor_id = episode_id if position.number else position.next or position.previous
    fragment = f"episode-{anchor_id}" if anchor_id else None
    return reverse(route, args=[project.name], query=query, fragment=fragment)
