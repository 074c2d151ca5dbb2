import random
from html import unescape

import pytest
from django.utils.html import strip_tags

from tests.annotator.reports.factories import add_scored_runs, add_stratified_study, make_episodes


@pytest.fixture
def reviewer(client_as):
    return client_as("reviewer")


@pytest.fixture
def get_report(reviewer):
    """Return a function that gets the report's JSON: get_report(where="native:fail")."""

    def get_content(**query):
        response = reviewer.get("/api/projects/default/report/", query)
        assert response.status_code == 200, response.content
        return response.json()

    return get_content


@pytest.fixture
def get_page_text(reviewer):
    """Return a function that gets a page's text: get_page_text("runs/", evaluator="judge")."""

    def get_content(page="", **query):
        response = reviewer.get(f"/p/default/{page}", query)
        assert response.status_code == 200
        return " ".join(unescape(strip_tags(response.text)).split())

    return get_content


@pytest.fixture
def store_episodes(seed_episodes):
    """Return a function that stores episodes of one task each, for plain Wilson intervals."""
    return lambda count, run="run", **fields: seed_episodes(make_episodes(count, **fields), run=run)


@pytest.fixture
def populated_project(project, seed_episodes):
    """Two runs, four evaluators, and a stratified study of three annotators with open conflicts."""
    truth = add_scored_runs(project, seed_episodes, random.Random(0))
    add_stratified_study(project, truth, 70, annotators=("a", "b", "c d"))
    return project
