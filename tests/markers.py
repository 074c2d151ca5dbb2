"""Marks tests as `database` or `slow` by the fixtures that they use, and runs slow files first."""

from collections import Counter

import pytest

DATABASE_FIXTURES = {"db", "transactional_db", "live_server"}
SLOW_FIXTURES = {
    "browser",
    "corpus",
    "each_installation",
    "earlier_schema",
    "installation",
    "services",
    "team_installation",
}


@pytest.hookimpl(wrapper=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if DATABASE_FIXTURES & set(item.fixturenames) or item.get_closest_marker("django_db"):
            item.add_marker("database")
        if SLOW_FIXTURES & set(item.fixturenames):
            item.add_marker("slow")
    yield
    # A worker takes one file at a time, so a slow file that starts last leaves the others idle.
    slow_counts = Counter(item.path for item in items if item.get_closest_marker("slow"))
    items.sort(key=lambda item: (-slow_counts[item.path], item.path))


@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item):
    """Fail a test that requests the database at run time: the PostgreSQL pass would omit it."""
    yield
    if DATABASE_FIXTURES & set(item.fixturenames) and not item.get_closest_marker("database"):
        pytest.fail(f"{item.name} uses the database, so it needs `db` among its parameters.")
