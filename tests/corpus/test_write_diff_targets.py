"""write-diff against tau2's own database check, wherever gold is known."""

import csv
from collections import defaultdict
from itertools import groupby
from statistics import mean

from evaluation.domains.matching import match_pack
from evaluation.evaluators.registry import score
from evaluation.readers import read
from evaluation.verdict import parse_outcome


def test_write_diff_agrees_with_the_database_check(corpus):
    rows = csv.DictReader((corpus / "expected.csv").read_text().splitlines())
    agreed = defaultdict(list)
    for name, expected in groupby(rows, key=lambda row: row["file"]):
        episodes = list(read(corpus / name))
        domain = match_pack(episodes)
        for episode, row in zip(episodes, expected, strict=True):
            if row["db_match"] and row["boundary"]:
                verdict = score("write-diff", episode, domain)
                agreed[domain.name].append(verdict.outcome is parse_outcome(row["db_match"]))
    assert mean(agreed["airline"]) >= 0.99
    assert mean(agreed["retail"]) >= 0.97
