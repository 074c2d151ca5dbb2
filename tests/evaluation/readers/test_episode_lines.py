import jsonschema_rs
import msgspec
import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.episode import Action, Call, Check, Episode, Message, Reward, Score, Tool
from evaluation.readers import json_schema, read
from evaluation.verdict import Outcome

texts = st.text(st.characters(codec="utf-8", exclude_characters="\0"), max_size=8)
maybe_texts = st.none() | texts
numbers = st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | numbers | texts,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(texts, inner, max_size=2),
    max_leaves=3,
)
objects = st.dictionaries(texts, values, max_size=2)
actors = st.sampled_from(["agent", "user"])
steps = st.builds(Message, actors, texts, maybe_texts, maybe_texts) | st.builds(
    Call, texts, objects, maybe_texts, st.booleans(), actors, st.booleans(), state=maybe_texts
)
checks = st.builds(Check, st.just("database"), st.booleans(), texts, st.booleans())
scores = st.builds(Score, texts, st.none() | st.sampled_from(Outcome), texts, numbers | maybe_texts)
episodes = st.builds(
    Episode,
    id=texts.filter(str.strip),
    steps=st.lists(steps, max_size=3),
    run=maybe_texts,
    trial=st.none() | st.integers(0, 99),
    policy=maybe_texts,
    tools=st.lists(st.builds(Tool, texts, texts, st.none() | objects), max_size=1),
    gold=st.none() | st.lists(st.builds(Action, texts, objects, actors), max_size=1),
    reward=st.none() | st.builds(Reward, numbers, st.lists(checks, max_size=1)),
    final_state=st.none() | objects,
    gold_state=st.none() | objects,
    metadata=objects,
    scores=st.lists(scores, max_size=1),
    conversation=maybe_texts,
)
validator = jsonschema_rs.validator_for(json_schema())


@given(st.lists(episodes, min_size=1, max_size=2))
def test_what_is_written_fits_the_schema_and_reads_back_unchanged(tmp_path_factory, written):
    path = tmp_path_factory.getbasetemp() / "round-trip.jsonl"
    path.write_bytes(msgspec.json.Encoder().encode_lines(written))
    assert list(read(path)) == written
    for episode in written:
        validator.validate(msgspec.json.decode(msgspec.json.encode(episode)))


def test_an_export_with_its_summary_fields_reads_as_the_episode(load_episodes):
    line = {"episode": "a", "steps": [], "run": None, "tool_calls": 0, "failed_writes": None}
    assert validator.is_valid(line)
    assert load_episodes(line, {**line, "id": "a"}) == [Episode("a", [])] * 2


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"golds": []}, "Unknown field `golds`"),
        ({"episode": "b"}, "`id` and `episode` differ"),
        ({"id": " "}, "`id` is empty"),
        ({"steps": [{"type": "call", "tool": "a"}]}, "field `arguments` in field `steps[0]`"),
    ],
)
def test_a_line_that_would_lose_data_is_rejected(save_file, get_read_error, fields, cause):
    assert cause in get_read_error(save_file({"id": "a", "steps": [], **fields}))
