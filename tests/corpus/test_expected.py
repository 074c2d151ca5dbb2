"""Every episode of the corpus against the figures of an independent reader."""

import csv
from collections import Counter
from itertools import groupby

from evaluation.domains.matching import match_pack
from evaluation.evaluators.registry import score
from evaluation.readers import read


def build_row(episode, domain):
    states = Counter(write.state for write in domain.get_writes(episode))
    boundary = score("boundary", episode, domain)
    return {
        "task_id": episode.task_id,
        "trial": "" if episode.trial is None else str(episode.trial),
        "native": score("native", episode, domain).outcome,
        "committed_writes": str(states["committed"]),
        "failed_writes": str(states["failed"]),
        "boundary": "" if boundary.outcome == "skipped" else boundary.finding,
    }


def test_every_expected_row_matches(corpus):
    rows = list(csv.DictReader((corpus / "expected.csv").read_text().splitlines()))
    assert rows
    for name, expected in groupby(rows, key=lambda row: row["file"]):
        episodes = list(read(corpus / name))
        domain = match_pack(episodes)
        for episode, row in zip(episodes, expected, strict=True):
            assert row["episode"] in ("", episode.id)
            actual = build_row(episode, domain)
            assert actual == {column: row[column] for column in actual}, (name, episode.id)
