"""Every count, bar, cell and point links to exactly the episodes that it counts."""

import json
import re
from html import unescape

import numpy as np
import pytest

from tests.annotator.reports.factories import add_study

LIST_URL = "/p/default/episodes/?"


def find_table_links(page):
    matches = re.findall(r'<a class="count" href="([^"]+)">([\d,]+)</a>', page)
    matches += re.findall(r'<a href="([^"]+)" title="Open ([\d,]+) ', page)
    return [(unescape(url), count) for url, count in matches]


def find_finding_links(page):
    matches = re.findall(r'<a href="([^"]+)">\s*<span><strong>.*\s*<small>([\d,]+) ', page)
    return [(unescape(url), count) for url, count in matches]


def find_chart_links(page):
    for figure in re.findall(r'<script type="application/json">(.*?)</script>', page):
        for trace in json.loads(figure)["data"]:
            urls, tooltips = (np.ravel(trace.get(key, [])) for key in ("customdata", "hovertext"))
            if "meta" in trace:
                urls = [trace["meta"]["rowurls"][row] for row in trace["y"]]
            for url, tooltip in zip(urls, tooltips, strict=True):
                if url:
                    yield str(url), re.search(r"Click for ([\d,]+) episode", tooltip)[1]
                else:
                    assert not tooltip or "\n0 episodes" in tooltip


def follow_every_link(client, pages):
    claims = set()
    for path, query in pages:
        response = client.get(f"/p/default/{path}", query)
        assert response.status_code == 200
        page = response.text
        in_markup = [*find_table_links(page), *find_finding_links(page)]
        assert in_markup
        assert len(in_markup) + 1 == page.count(f'href="{LIST_URL}')  # and "See the episodes"
        claims.update(in_markup, find_chart_links(page))
    for url, expected_count in claims:
        assert url.startswith(LIST_URL)
        assert client.get(url).context["count"] == int(expected_count.replace(",", "")), url
    return len(claims)


def test_every_link_on_every_page_finds_the_count_that_it_showed(populated_project, reviewer):
    pages = ["", "statistics/", "pairwise/", "slices/", "compare/", "runs/", "runs/compare/"]
    assert follow_every_link(reviewer, [(page, {}) for page in pages]) > 200


@pytest.mark.parametrize(
    "query",
    [
        {"reference": "annotator.c d", "where": "trial:<2 -judge:unsure OR writes:>0"},
        {"reference": "task", "where": "writes:>0"},
        {"where": "human.task:fail"},
    ],
    ids=["an annotator, filtered", "an evaluator named like a filter", "a filter on labels"],
)
def test_links_keep_the_filter_and_the_reference(populated_project, reviewer, query):
    assert follow_every_link(reviewer, [("", query), ("statistics/", query)]) > 30


def test_links_keep_to_the_study_that_was_shown(populated_project, reviewer):
    newer = {row.pk: {"z": "fail"} for row in populated_project.episodes.all()[:20]}
    add_study(populated_project, newer, name="newer", kind="imported")
    assert follow_every_link(reviewer, [("compare/", {"study": "pilot"})]) > 20
