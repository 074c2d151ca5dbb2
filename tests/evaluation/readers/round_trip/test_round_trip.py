"""A conversation written in any dialect, inside any container, is read as the same episode."""

import json

import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from evaluation.readers import read
from tests.evaluation.readers.round_trip.container_writers import (
    CONTAINER_WRITERS,
    build_operations,
)
from tests.evaluation.readers.round_trip.conversations import (
    POLICY,
    RETRIED_CALLS,
    build_expected_steps,
    generate_conversations,
)
from tests.evaluation.readers.round_trip.dialect_writers import DIALECT_WRITERS


@pytest.mark.parametrize("dialect_name", DIALECT_WRITERS)
@settings(max_examples=12, derandomize=True, deadline=None)
@example(turns=RETRIED_CALLS, has_tool_spans=True)
@example(turns=RETRIED_CALLS, has_tool_spans=False)
@given(turns=generate_conversations(), has_tool_spans=st.booleans())
def test_every_container_gives_the_same_episode(
    tmp_path_factory, dialect_name, turns, has_tool_spans
):
    dialect = DIALECT_WRITERS[dialect_name]
    operations = build_operations(turns, dialect, has_tool_spans=has_tool_spans)
    path = tmp_path_factory.getbasetemp() / "round-trip.jsonl"
    for container_name, write_records in CONTAINER_WRITERS.items():
        path.write_text("\n".join(map(json.dumps, write_records(operations))))
        has_span_status = has_tool_spans and container_name != "request_log"
        expected_steps = build_expected_steps(turns, dialect, has_span_status=has_span_status)
        episodes = [
            (episode.policy, [replace(step, at=None) for step in episode.steps], episode.incomplete)
            for episode in read(path)
        ]
        assert episodes == [(POLICY, expected_steps, [])], container_name
