"""Look up a member's participation in a study, which authorises every labelling operation."""

from typing import NamedTuple
from uuid import UUID

from django.http import Http404

from annotator.labeling import sql
from annotator.projects.access import get_member_or_404
from annotator.projects.models import Member, User


class ParticipantContext(NamedTuple):
    """A participant's id and role, with the id and settings of their study."""

    participant: int
    role: str
    study: int
    name: str
    kind: str
    places: int  # labels per episode
    shows_scenario: bool
    is_seeking_margin: bool  # the study has a margin, and has not reached it
    next_item_position: int


def list_participations(member: Member) -> list[ParticipantContext]:
    """Return a context for each study that `member` labels in, newest study first."""
    rows = sql.run_query(sql.SELECT_MEMBER_CONTEXTS, user=member.user_id, member=member.pk)
    return [ParticipantContext(*row) for row in rows]


def get_participant_or_404(member: Member, study_name: str) -> ParticipantContext:
    """Return `member`'s context in `study_name`.

    Raises Http404 for a non-participant, so that the response doesn't reveal the study.
    """
    for context in list_participations(member):
        if context.name == study_name:
            return context
    raise Http404("You don't label in a study of that name.")


def get_seat_or_404(user: User, project_name: str, study_name: str) -> ParticipantContext:
    """Return the context of `user` in `study_name`. One query checks the membership too."""
    names = {"project": project_name, "study": study_name}
    if rows := sql.run_query(sql.SELECT_SEAT_BY_NAME, user=user.pk, **names):
        return ParticipantContext(*rows[0])
    return get_participant_or_404(
        get_member_or_404(user, project_name), study_name
    )  # raises the specific Http404


def get_assignee_or_404(user: User, key: UUID) -> ParticipantContext:
    """Return `user`'s context in the study of the assignment `key`.

    Raises Http404 for anyone but the assignee, so that the response doesn't reveal the assignment.
    """
    if rows := sql.run_query(sql.SELECT_ASSIGNMENT_CONTEXT, user=user.pk, key=key):
        return ParticipantContext(*rows[0])
    raise Http404("You have no assignment with that id.")
