"""Time every page and route that answers a GET, and the other requests that people wait for."""

import statistics
import time
from functools import partial
from importlib.metadata import version
from pathlib import Path

import django
import httpx
from django.urls import reverse

from benchmarks.scale.timing import measure_seconds, print_timing, time_cold_and_warm
from tests.fixtures.installation import Installation
from tests.operations.steps import ANSWERS
from tests.security.routes import iter_routes

PAGES, API = "/p/default", "/api/projects/default"
LISTS = [
    "where=domain:airline+native:fail",
    "where=differ:native~human.task&sort=-steps",
    "where=is:disputed+tool:cancel_reservation&sort=run&page=9",
    "where=contract:missing_evidence+steps:>20&sort=task",
    "where=study:imported+is:conflict",
    "where=gate:forbidden.block",
]
SEARCHES = ["refund", "wheelchair", '"gift card"', '"cancel my order"']
NOT_TIMED = {"release", "api-release"}  # the command's figure stands for them


def time_routes(http: httpx.Client) -> None:
    print(f"{'':76} {'first':>12} {'later':>12}")
    print_timing(
        "the first overview, which loads the project",
        measure_seconds(partial(http.get, f"{PAGES}/")),
    )
    episode = http.get(f"{API}/episodes/?limit=1").json()["results"][0]
    absent = []
    for name, url in _build_urls(http, episode).items():
        started = time.perf_counter()
        try:
            http.get(url)
        except httpx.HTTPStatusError as error:
            absent += [] if error.response.status_code in (302, 405) else [name]
            continue
        first = time.perf_counter() - started
        later = [measure_seconds(partial(http.get, url)) for _ in range(3 if first < 3 else 1)]
        print_timing(url, first, statistics.median(later))
    print("With nothing to show in this installation:", *absent)
    for query in [*LISTS, *(f"where={text}" for text in SEARCHES)]:
        time_cold_and_warm(f"list: {query}", partial(http.get, f"{PAGES}/episodes/?{query}"))
    write = {"domain": "airline", "tool": "cancel_reservation", "arguments": {}, "steps": []}
    time_cold_and_warm("a gate's check", partial(http.post, f"{API}/gate/check/", json=write))
    for number in range(2):
        row = {"episode": episode["episode"], "annotator": f"simulated-{number}", **ANSWERS}
        http.post(f"{API}/labels/", json=[row])
        overview = measure_seconds(partial(http.get, f"{PAGES}/"))
    print_timing("the overview, just after a label in the largest study", overview)


def time_labelling_under_load(installation: Installation, http: httpx.Client, source: Path) -> None:
    importing, times = installation.start("import", "episodes", source), []
    while importing.poll() is None or len(times) < 100:
        times.append(measure_seconds(partial(save_and_next, http)))
        time.sleep(0.2)  # slowly enough that scoring isn't paused
    percentiles = statistics.quantiles(times, n=20)
    print_timing(
        "save and next during an import and scoring: p50, p95", percentiles[9], percentiles[18]
    )


def save_and_next(http: httpx.Client) -> str:
    assignment = http.post(f"{API}/studies/live/next/").json()["assignment"]
    http.put(f"/api/assignments/{assignment}/label/", json={"answers": ANSWERS})
    return str(assignment)


def _build_urls(http: httpx.Client, episode: dict[str, str]) -> dict[str, str]:
    """Return a URL for every route. In a new database, each first object has the key 1."""
    django.setup()
    assignment = http.post(f"{API}/studies/live/next/").json()["assignment"]
    runs = [row["run"] for row in http.get(f"{API}/runs/?limit=2").json()["results"]]
    values = {"project": "default", "study": "imported", "name": "named", "kind": "labels"}
    values |= {"key": assignment, "assignment": assignment, "format_name": "html"}
    special = {
        **{name: {"study": "live"} for name in ("label", "label-queue", "label-sheet")},
        "plotly": {"version": version("plotly")},
        "new-evaluator": {"kind": "judge"},
        "api-episode": {"key": episode["episode"]},
    }
    queries = {
        "export": "?format=csv",
        "erase": "?where=task:0",
        "api-sample": "?size=200&design=verdicts",
        "api-compare-runs": f"?first={runs[0]}&second={runs[-1]}",
        "api-compare-evaluators": "?first=native&second=contract",
        "filter-suggestions": "?typed=contract:",
    }
    return {
        name: reverse(
            name, kwargs={p: (values | special.get(name, {})).get(p, 1) for p in parameters}
        )
        + queries.get(name, "")
        for name, parameters in sorted(iter_routes(), key=lambda route: route[0] != "overview")
        if name not in NOT_TIMED
    }
