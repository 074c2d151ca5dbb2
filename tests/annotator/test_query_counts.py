"""Each route's query count has an upper bound, and must not grow with the project.

To regenerate the bounds: pytest tests/annotator/test_query_counts.py --update-query-counts
"""

import json
from pathlib import Path

from django.db import connection
from django.test import Client
from django.test.utils import CaptureQueriesContext

from annotator.scoring.models import IMPORTED
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.scoring.versions import add_version
from evaluation.verdict import Outcome, Verdict
from tests.security.routes import build_urls
from tests.security.seeded_project import SeededProject

BASELINE_PATH = Path(__file__).with_name("query_counts.json")


def count_queries_by_route(world):
    """Return the SELECT count of each route's second request, when the cache is warm."""
    client, counts = Client(), {}
    client.force_login(world.users["owner"])
    for name, url in build_urls(world, "owner").items():
        if client.get(url).status_code == 200:
            with CaptureQueriesContext(connection) as captured:
                client.get(url).getvalue()
            counts[name] = sum(query["sql"].split()[0] == "SELECT" for query in captured)
    return counts


def grow_project(world, seed_episodes, run_jobs):
    """Add runs, episodes and evaluators."""
    for run in range(1, 4):
        episodes = [world.build_episode(10 * run + number) for number in range(4)]
        rows = seed_episodes(episodes, f"more {run}", "airline")
        version = add_version(world.project, f"judge-{run}", IMPORTED, {})
        store_verdicts([NewVerdict(version.pk, row.pk, Verdict(Outcome.FAIL)) for row in rows])
    run_jobs()


def test_no_route_exceeds_its_baseline(project, add_user, seed_episodes, run_jobs, request):
    world = SeededProject(project, add_user, seed_episodes, run_jobs, visible="text", hidden="name")
    small_project_counts = count_queries_by_route(world)
    if request.config.getoption("--update-query-counts"):
        BASELINE_PATH.write_text(json.dumps(small_project_counts, indent=2, sort_keys=True) + "\n")
    baseline = json.loads(BASELINE_PATH.read_text())
    assert small_project_counts.keys() == baseline.keys()
    assert find_increases(small_project_counts, baseline) == {}

    grow_project(world, seed_episodes, run_jobs)
    assert find_increases(count_queries_by_route(world), small_project_counts) == {}


def find_increases(counts, limits):
    return {
        route: (count, limits[route]) for route, count in counts.items() if count > limits[route]
    }
