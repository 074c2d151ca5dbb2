import csv
import gzip
import io
import re

import pytest
from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from annotator.raters.selection import select_episodes
from annotator.reports.formats.rendering import render_report
from tests.annotator.reports.factories import add_study

DASHBOARDS = ["", "statistics/", "pairwise/", "slices/", "compare/", "runs/", "runs/compare/"]
PAGES = [*DASHBOARDS, "report.json", "report.html"]


def get_statuses(client, **query):
    return {client.get(f"/p/default/{page}", query).status_code for page in PAGES}


def test_annotators_see_no_dashboard(populated_project, client_as):
    assert get_statuses(client_as("annotator")) == {403}


def test_every_page_renders_at_each_stage_of_a_project(
    project, store_episodes, seed_verdicts, reviewer
):
    assert get_statuses(reviewer) == {200}
    episodes = store_episodes(2, "x") + store_episodes(1, "y")
    assert get_statuses(reviewer) == {200}
    seed_verdicts("first", episodes, ["pass", "unsure", None])
    assert get_statuses(reviewer) == {200}
    seed_verdicts("second", episodes, ["error", None, "fail"])
    assert get_statuses(reviewer) == {200}
    frame = [[row.pk for row in episodes]]
    for name, answers in {
        "none": {},
        "half": {"a": "pass"},
        "doubt": {"a": "unsure", "b": "unsure"},
    }.items():
        add_study(project, {episodes[0].pk: answers}, name=name, strata=frame)
        assert get_statuses(reviewer, study=name) == {200}
        assert get_statuses(reviewer, study=name, reference="human") == {200}


@pytest.mark.parametrize(
    "where", ["task:3 -task:3", "task:3 trial:0", "is:conflict", "-is:labelled"]
)
def test_every_page_renders_under_a_narrow_filter(populated_project, reviewer, where):
    assert get_statuses(reviewer, where=where) == {200}


@pytest.mark.parametrize(
    "query",
    [
        {"where": "nope:pass"},
        {"study": "nope"},
        {"reference": "nope"},
        {"reference": "annotator.nope"},
    ],
)
def test_an_unknown_name_is_rejected_by_name(populated_project, reviewer, query):
    assert get_statuses(reviewer, **query) == {400}
    assert "nope" in str(reviewer.get("/p/default/", query).context["error"])


def test_queries_do_not_grow_with_runs_or_evaluators(
    populated_project, store_episodes, seed_verdicts, reviewer
):
    def count_queries():
        get_statuses(reviewer)
        with CaptureQueriesContext(connection) as captured:
            for page in ("", "runs/", "report.json"):
                reviewer.get(f"/p/default/{page}")
        return len(captured)

    before = count_queries()
    for index in range(3):
        seed_verdicts(f"more-{index}", store_episodes(3, f"run-{index}"), ["pass", "fail", "pass"])
    assert count_queries() == before


def test_every_table_downloads_with_the_figures_of_the_json(
    populated_project, reviewer, get_report
):
    tables = {}
    for page in DASHBOARDS:
        for key in re.findall(r'href="\?csv=([^"]+)"', reviewer.get(f"/p/default/{page}").text):
            response = reviewer.get(f"/p/default/{page}?csv={key}")
            tables[key] = list(csv.DictReader(io.StringIO(response.text)))
            assert tables[key]
            assert all(None not in (*row, *row.values()) for row in tables[key])
    assert len(tables) > 16
    [row] = [row for row in tables["against-task"] if row["Evaluator"] == "native"]
    native = get_report()["against_humans"][0]
    shown = [float(row[key]) for key in ("Agreement", "Agreement low", "kappa")]
    assert shown == [native[key] for key in ("agreement", "low", "kappa")]
    assert reviewer.get("/p/default/?csv=nope").status_code == 404


def test_a_name_is_escaped_in_html_csv_and_terminal_output(
    project, store_episodes, seed_verdicts, reviewer
):
    seed_verdicts("judge", store_episodes(2, "=1+1 </script><img src=x>\x1b[2J"), ["pass", "fail"])
    assert "<img src=x>" not in reviewer.get("/p/default/runs/").text
    assert "<img src=x>" not in reviewer.get("/p/default/report.html").text
    assert "'=1+1" in reviewer.get("/p/default/runs/?csv=runs-judge").text
    assert "\x1b" not in render_report(select_episodes(project), "", "text")


def test_the_text_report_has_the_findings_the_tables_and_the_methods(populated_project, get_report):
    text = render_report(select_episodes(populated_project), "", "text")
    native = get_report()["against_humans"][0]
    assert re.search(rf"native \(reads gold\) +{native['n']} .* {native['agreement']:.0%} \(", text)
    for part in ("with a forbidden write", "pass^2", "Where each evaluator is worst", "GREG"):
        assert part in text


def test_the_filters_in_the_json_select_what_it_counted(populated_project, get_report):
    report = get_report(where="trial:>0", reference="native")
    counted = [*report["patterns"], *report["worst_slices"]]
    assert {entry["by"] for entry in report["worst_slices"]} == {"run", "task", "tool", "length"}
    assert all(
        len(select_episodes(populated_project, entry["where"])) == entry["n"] for entry in counted
    )


def test_plotly_is_compressed_cached_and_only_on_chart_pages(populated_project, reviewer):
    url = re.search(r'name="plotly" content="([^"]+)"', reviewer.get("/p/default/").text)[1]
    response = Client().get(url, headers={"Accept-Encoding": "gzip"})
    assert "immutable" in response["Cache-Control"]
    assert gzip.decompress(response.content) == Client().get(url).content
    assert "plotly" not in reviewer.get("/p/default/settings/").text


def test_an_unknown_name_in_a_dashboard_link_is_an_error(store_episodes, seed_verdicts, reviewer):
    episodes = store_episodes(2, "policy-a") + store_episodes(2, "policy-b")
    seed_verdicts("judge", episodes, ["pass", "fail"] * 2)
    api = "/api/projects/default/"
    pair = {"first": "policy-b", "second": "policy-aa"}
    for url, query, expected in [
        ("/p/default/runs/compare/", pair, "Did you mean policy-a?"),
        ("/p/default/runs/compare/", {"first": "gone", "where": "run:policy-a"}, "named gone"),
        ("/p/default/runs/compare/", {"evaluator": "jugde"}, "Did you mean judge?"),
        ("/p/default/runs/", {"axis": "tsak"}, "Did you mean task?"),
        ("/p/default/runs/", {"evaluator": "jugde"}, "Did you mean judge?"),
        ("/p/default/slices/", {"evaluator": "jugde"}, "Did you mean judge?"),
        ("/p/default/slices/", {"axis": "tone"}, "no axis named tone"),
        ("/p/default/compare/", {"second": "judge@9"}, "Did you mean judge@1?"),
        ("/p/default/", {"axis": "tsak"}, "Did you mean task?"),
        ("/p/default/", {"study": "gone"}, "no study named gone"),
        ("/p/default/", {"reference": "gone"}, "gone can"),
        (reverse("api-compare-runs", args=["default"]), pair, "Did you mean policy-a?"),
        (f"{api}report/", {"study": "gone"}, "no study named gone"),
    ]:
        response = reviewer.get(url, query)
        assert (response.status_code, expected in response.text) == (400, True), (url, query)


def test_a_comparison_says_when_the_filter_excludes_a_requested_run(store_episodes, get_page_text):
    for run in "abc":
        store_episodes(1, run)
    assert "isn't available" not in get_page_text("runs/compare/", first="c", second="a")
    text = get_page_text("runs/compare/", first="c", second="b", where="-run:c")
    assert "c isn't available with this filter and these choices, so the page shows a." in text
