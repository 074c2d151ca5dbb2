"""What is exported from one project and imported into another exports the same again."""

from itertools import count

import msgspec
import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from annotator.episodes.loading import load_episode
from annotator.episodes.packs import find_pack
from annotator.episodes.storage import store_episodes
from annotator.scoring.new_project import create_project
from annotator.transfer.import_episodes import import_episodes
from annotator.transfer.import_labels import import_labels
from annotator.transfer.import_verdicts import import_verdicts
from annotator.transfer.options import ImportOptions
from evaluation.episode import Action, Call, Check, Episode, Message, Reward, Tool
from evaluation.tables.writing import FORMATS
from tests.builders import episode, user

few_examples = settings(
    max_examples=15,
    phases=[Phase.explicit, Phase.generate],
    suppress_health_check=list(HealthCheck),
)
project_numbers = count()

# Importing replaces a NUL, so no stored text has one.
letters = st.characters(codec="utf-8", exclude_characters="\0")
text = st.text(letters, max_size=12) | st.sampled_from(["=1+1", "'@a", "a\r\nb", "\u2028", " a "])
name = st.text(st.characters(categories=["L", "N", "P", "S"]), min_size=1, max_size=8)
floats = st.floats(allow_nan=False, allow_infinity=False)
values = st.recursive(
    st.none() | st.booleans() | st.integers(-(2**63), 2**63) | floats | text,
    lambda inner: st.lists(inner, max_size=2) | st.dictionaries(text, inner, max_size=2),
    max_leaves=4,
)
objects = st.dictionaries(text, values, max_size=2)
optional_text = st.none() | text
steps = st.builds(
    Message, st.sampled_from(["user", "agent"]), text, optional_text, optional_text
) | st.builds(
    Call,
    text,
    objects,
    optional_text,
    st.booleans(),
    st.sampled_from(["user", "agent"]),
    st.booleans(),
)
episodes = st.builds(
    Episode,
    id=name,
    steps=st.lists(steps, min_size=1, max_size=3),
    trial=st.none() | st.integers(0, 9),
    tools=st.lists(st.builds(Tool, text, text, objects), max_size=2),
    gold=st.none() | st.lists(st.builds(Action, text, objects), max_size=2),
    reward=st.none() | st.builds(Reward, floats, st.lists(st.builds(Check), max_size=2)),
    **dict.fromkeys(["final_state", "gold_state"], st.none() | objects),
    **dict.fromkeys(
        ["model", "task_id", "scenario", "policy", "termination", "started_at"], optional_text
    ),
    metadata=objects,
)


def create_seeded_project(*stored, **options):
    project = create_project(f"project-{next(project_numbers)}")
    store_episodes(project, stored, source="test", default_name="run", **options)
    return project


@few_examples
@given(originals=st.lists(episodes, min_size=1, max_size=3, unique_by=lambda original: original.id))
def test_episodes_lose_nothing(read_export, write_file, originals):
    first, second = create_seeded_project(*originals), create_seeded_project()
    lines = read_export("episodes", "jsonl", of=first)
    import_episodes(second, write_file(lines), ImportOptions())
    restored = [load_episode(row) for row in second.episodes.order_by("pk")]
    assert restored == [msgspec.structs.replace(original, run="run") for original in originals]
    assert read_export("episodes", "jsonl", of=second) == lines
    assert import_episodes(first, write_file(lines), ImportOptions()).known == len(originals)


def test_a_run_keeps_the_pack_that_it_was_given_and_the_domain_that_it_named(
    project, read_export, write_file
):
    pack = find_pack(project, "retail")
    named = episode(user("Hi"), domain="airline")
    store_episodes(project, [named], source="test", default_name="run", pack=pack)
    other = create_seeded_project()
    import_episodes(other, write_file(read_export("episodes", "jsonl")), ImportOptions())
    assert other.runs.get().pack.name == "retail"
    assert load_episode(other.episodes.get()).metadata == {"source_domain": "airline"}


answer = st.sampled_from(["pass", "fail", "unsure"])
labels = st.fixed_dictionaries(
    {
        "annotator": name,
        "task": answer,
        "policy": st.none() | answer,
        "note": text,
        "steps": st.sampled_from([[], [1]]),
    }
)
verdicts = st.fixed_dictionaries(
    {
        "evaluator": st.sampled_from(["judge", "gpt-4.1/strict"]),
        "verdict": answer | st.sampled_from(["skipped", "error"]),
        "reason": text,
        "repeat": st.integers(0, 3),
        "steps": st.lists(st.integers(1, 9), max_size=2),
        "cost_usd": st.none() | st.sampled_from([0.0, 1e-07, 0.25, 1250.5]),
        "details": objects,
    }
)


@pytest.mark.parametrize("file_format", FORMATS)
@pytest.mark.parametrize(
    ("kind", "importer", "rows", "free_text"),
    [("labels", import_labels, labels, "note"), ("verdicts", import_verdicts, verdicts, "reason")],
    ids=["labels", "verdicts"],
)
@settings(few_examples, max_examples=8)
@given(data=st.data())
def test_ratings_lose_nothing(
    read_export, write_file, file_format, kind, importer, rows, free_text, data
):
    by_episode = data.draw(st.dictionaries(name, rows, min_size=1, max_size=4))
    stored = [episode(user("Hi"), id=key) for key in by_episode]
    first, second = create_seeded_project(*stored), create_seeded_project(*stored)
    records = [{"episode": key, **row} for key, row in by_episode.items()]
    importer(first, write_file(msgspec.json.encode(records)), ImportOptions())
    content = read_export(kind, file_format, of=first)
    importer(second, write_file(content), ImportOptions())
    assert read_export(kind, of=second) == read_export(kind, of=first)
    assert importer(first, write_file(content), ImportOptions()).known == len(records)
    written = [row[free_text] for row in read_export(kind, of=second)]
    assert written == [row[free_text] for row in records]
