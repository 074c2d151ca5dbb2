"""Dashboards that slice by a metadata key."""

import csv

import pytest

from evaluation.episode import INFRASTRUCTURE_ERROR
from tests.annotator.reports.test_drill_down import follow_every_link
from tests.builders import episode


@pytest.fixture
def tagged_episodes(seed_episodes, seed_verdicts):
    """Six episodes with each list of tags. The judge fails those of the first list."""
    tag_lists = [["vip", "a, b"], ["a, b"], []]
    episodes = [
        episode(metadata={"tags": tags, "ticket": f"{number} {tags}"})
        for tags in tag_lists
        for number in range(6)
    ]
    failed = episode(metadata={"tags": ["vip"]}, termination=INFRASTRUCTURE_ERROR)
    rows = seed_episodes([*episodes, failed])
    seed_verdicts("judge", rows, ["fail"] * 6 + ["pass"] * 12 + [None])
    seed_verdicts("expert", rows, ["pass"] * 18 + [None])


def read_table(client, page, **query):
    query |= {"meta": "tags", "evaluator": "judge", "csv": "by-metadata"}
    text = client.get(f"/p/default/{page}/", query).content.decode("utf-8-sig")
    return list(csv.DictReader(text.splitlines()))


def test_pass_rates_count_an_episode_under_each_of_its_values(tagged_episodes, reviewer):
    rows = [(row["Value"], row["Episodes"], row["Failed"]) for row in read_table(reviewer, "runs")]
    assert rows == [("a, b", "12", "6"), ("vip", "6", "6"), ("(no value)", "6", "0")]


def test_slices_are_ordered_by_agreement(tagged_episodes, reviewer):
    rows = read_table(reviewer, "slices", reference="expert")
    counts = [(row["Slice"], row["Compared"], row["Differ"]) for row in rows]
    assert counts == [("vip", "6", "6"), ("a, b", "12", "6"), ("(no value)", "6", "0")]


def test_every_count_links_to_its_episodes(tagged_episodes, reviewer):
    query = {"meta": "tags", "evaluator": "judge", "reference": "expert"}
    filtered = query | {"where": "judge:fail OR -meta.tags:vip"}
    assert follow_every_link(reviewer, [("runs/", query), ("slices/", filtered)]) > 12


def test_an_unusable_key_is_explained(tagged_episodes, reviewer):
    query = {"meta": "ticket", "reference": "expert"}
    assert "No value of this key has 5" in reviewer.get("/p/default/slices/", query).text
    assert "Did you mean tags?" in reviewer.get("/p/default/runs/", {"meta": "tgs"}).text
