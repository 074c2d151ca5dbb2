"""The SQL statements that run for every label.

The ORM takes about five times longer to build them than the database takes to run them.
"""

from datetime import datetime
from typing import Any
from uuid import UUID

from django.db import connection

from annotator.labeling.models import Study

_SELECT_CONTEXTS = f"""
    SELECT person.id, member.role,
           study.id, study.name, study.kind, study.labels_per_episode, study.shows_scenario,
           study.margin IS NOT NULL AND study.stopped_at IS NULL, person.next_item_position
    FROM labeling_participant person
    JOIN labeling_study study ON study.id = person.study_id
    JOIN projects_member member
      ON member.project_id = study.project_id AND member.user_id = person.user_id
    WHERE person.user_id = %(user)s AND person.excluded_reason = ''
      AND study.kind <> '{Study.Kind.IMPORTED}'
"""
SELECT_MEMBER_CONTEXTS = f"{_SELECT_CONTEXTS} AND member.id = %(member)s ORDER BY study.id DESC"
SELECT_SEAT_BY_NAME = f"""{_SELECT_CONTEXTS}
      AND study.name = %(study)s
      AND study.project_id = (SELECT id FROM projects_project WHERE name = %(project)s)
"""
SELECT_ASSIGNMENT_CONTEXT = f"""{_SELECT_CONTEXTS}
      AND person.id = (SELECT participant_id FROM labeling_assignment WHERE "key" = %(key)s)
"""
LOCK_STUDY = "SELECT 1 FROM labeling_study WHERE id = %(id)s FOR NO KEY UPDATE"

_FROM_OPEN_ITEMS = """
    FROM labeling_item item
    WHERE item.study_id = %(study)s
      AND item.position >= (
          SELECT next_item_position FROM labeling_participant
          WHERE id = %(participant)s AND excluded_reason = ''
            AND (SELECT stopped_at FROM labeling_study WHERE id = %(study)s) IS NULL
      )
      AND (SELECT count(slot_index) FROM labeling_assignment WHERE item_id = item.id) < %(places)s
      AND NOT EXISTS (
          SELECT 1 FROM labeling_assignment
          WHERE item_id = item.id AND participant_id = %(participant)s
            AND (slot_index IS NOT NULL OR skip_reason <> '')
      )
"""
SELECT_FIRST_OPEN_ITEM = f"""
    SELECT id, episode_id, position {_FROM_OPEN_ITEMS} ORDER BY position LIMIT 1
"""
COUNT_OPEN_ITEMS = f"SELECT count(*) {_FROM_OPEN_ITEMS}"
SELECT_OCCUPIED_SLOTS = """
    SELECT slot_index FROM labeling_assignment WHERE item_id = %(item)s AND slot_index IS NOT NULL
"""

SELECT_LEASES = """
    SELECT held.id, held.participant_id, held.lease_expires_at < %(now)s, held."key",
           item.episode_id
    FROM labeling_assignment held
    JOIN labeling_item item ON item.id = held.item_id
    WHERE held.participant_id IN (SELECT id FROM labeling_participant WHERE study_id = %(study)s)
      AND held.lease_expires_at IS NOT NULL
    ORDER BY held.started_at IS NULL
"""
RENEW_LEASE = """
    UPDATE labeling_assignment
    SET lease_expires_at = %(until)s, started_at = coalesce(started_at, %(started)s)
    WHERE "key" = %(key)s
"""
# The row exists already if the participant's earlier lease on this item expired.
ACQUIRE_LEASE = """
    INSERT INTO labeling_assignment
        ("key", item_id, participant_id, slot_index, slot_count, lease_expires_at, started_at)
    VALUES (%(key)s, %(item)s, %(participant)s, %(place)s, %(places)s, %(until)s, %(started)s)
    ON CONFLICT (item_id, participant_id) DO UPDATE
    SET slot_index = excluded.slot_index, lease_expires_at = excluded.lease_expires_at,
        started_at = excluded.started_at
    RETURNING "key"
"""
ADVANCE_PARTICIPANT = """
    UPDATE labeling_participant SET next_item_position = %(to)s WHERE id = %(participant)s
"""
SELECT_PACKED_EPISODE = """
    SELECT transcript.content, context.content, project.redaction_json
    FROM episodes_transcript transcript
    JOIN episodes_agentcontext context ON context.id = transcript.agent_context_id
    JOIN projects_project project ON project.id = context.project_id
    WHERE transcript.episode_id = %(episode)s
"""

SELECT_ASSIGNMENT = """
    SELECT own.id, own.item_id, own.slot_index, own.latest_id, own.lease_expires_at IS NOT NULL,
           own.started_at, episode.steps, rubric.axes, rubric.version
    FROM labeling_assignment own
    JOIN labeling_participant person ON person.id = own.participant_id
    JOIN labeling_item item ON item.id = own.item_id
    JOIN episodes_episode episode ON episode.id = item.episode_id
    JOIN labeling_study study ON study.id = item.study_id
    JOIN labeling_rubric rubric ON rubric.id = study.rubric_id
    WHERE own."key" = %(key)s AND person.id = %(participant)s AND person.excluded_reason = ''
"""
SET_LATEST_LABEL = """
    UPDATE labeling_assignment
    SET latest_id = %(label)s, slot_index = %(place)s, lease_expires_at = NULL, skip_reason = ''
    WHERE id = %(id)s
"""


def run_query(statement: str, **parameters: object) -> list[tuple[Any, ...]]:
    """Execute `statement` with named `parameters`, and return its rows, if any."""
    with connection.cursor() as cursor:
        cursor.execute(statement, {name: _adapt_value(value) for name, value in parameters.items()})
        return list(cursor.fetchall()) if cursor.description else []


def _adapt_value(value: object) -> Any:
    if isinstance(value, datetime):
        return connection.ops.adapt_datetimefield_value(value)
    return value.hex if isinstance(value, UUID) else value
