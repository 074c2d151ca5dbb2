import re

import pytest
from django.db import connection, transaction
from django.test import Client
from django.test.utils import CaptureQueriesContext

from annotator.projects.members import add_member, find_member, remove_member
from annotator.projects.models import Project
from annotator.projects.tokens import issue_token
from tests.security.routes import (
    ACCESS,
    ACCESS_LEVELS,
    ANNOTATOR,
    ANONYMOUS,
    LEVEL_NAMES,
    NON_MEMBER,
    build_urls,
    get_required_level,
    iter_routes,
)
from tests.security.seeded_project import SeededProject

METHODS = ("GET", "POST", "PUT", "PATCH", "DELETE")
CLIENTS = {checks: Client(enforce_csrf_checks=checks) for checks in (False, True)}
HIDDEN = "not4annotators"


@pytest.fixture
def seeded(project, add_user, seed_episodes, run_jobs):
    return SeededProject(
        project, add_user, seed_episodes, run_jobs, visible="readable", hidden=HIDDEN
    )


def send_request(user, method, url, **options):
    """Return the response, its text, and whether it wrote to the database. Roll it back."""
    with transaction.atomic():
        client = CLIENTS[options.pop("checks_csrf", False)]
        client.cookies.clear()
        if user:
            client.force_login(user)
        with CaptureQueriesContext(connection) as queries:
            response = client.generic(method, url, **options)
            text = response.getvalue().decode(errors="replace")
        transaction.set_rollback(True)
    wrote = any(re.match(r"\s*(INSERT|UPDATE|DELETE)", query["sql"]) for query in queries)
    return response, text, wrote


def is_denied(response):
    to_sign_in = response.status_code == 302 and response.url.startswith("/sign-in/?next=")
    return to_sign_in or response.status_code in (401, 403, 404)


def test_the_table_knows_every_route():
    assert sorted(name for name, _ in iter_routes()) == sorted(ACCESS)


@pytest.mark.slow
@pytest.mark.parametrize("level", ACCESS_LEVELS, ids=LEVEL_NAMES)
def test_every_route_and_method_admits_exactly_whom_the_table_says(seeded, level):
    user, mismatches = seeded.users.get(LEVEL_NAMES[level]), []
    for name, url in build_urls(seeded, LEVEL_NAMES[level]).items():
        for method in METHODS:
            if (name, method) == ("demo", "POST") and level not in (ANONYMOUS, ANNOTATOR):
                continue  # it needs an owner of any project, and has tests of its own
            response, _, wrote = send_request(user, method, url)
            if response.status_code == 405:
                continue
            is_allowed = level >= get_required_level(name, method) and name != "demo"
            if is_denied(response) == is_allowed or (wrote and not is_allowed):
                mismatches.append((name, method, response.status_code))
    assert mismatches == []


def test_another_projects_objects_are_not_reachable_through_ones_own(seeded):
    reached = []
    for name, parameters in iter_routes():
        object_parameters = set(parameters) - {"project", "kind", "format_name", "version"}
        if "project" in parameters and object_parameters:
            url = build_urls(seeded, "owner")[name].replace("/default/", "/other/")
            for method in METHODS:
                response, _, wrote = send_request(
                    seeded.users[LEVEL_NAMES[NON_MEMBER]], method, url
                )
                if response.status_code not in (400, 404, 405) or wrote:
                    reached.append((name, method, response.status_code))
    assert reached == []


def test_a_session_changes_nothing_without_its_csrf_token(seeded):
    admitted = [
        (name, method)
        for name, url in build_urls(seeded, "owner").items()
        for method in METHODS[1:]
        if send_request(seeded.users["owner"], method, url, checks_csrf=True)[0].status_code
        not in (401, 403, 405)
    ]
    assert admitted == []


@pytest.mark.parametrize("by_token", [False, True])
def test_an_annotator_finds_nothing_unblinded_at_any_url(seeded, by_token):
    user = seeded.users["annotator"]
    route_urls = build_urls(seeded, "annotator")
    headers = {"Authorization": f"Bearer {issue_token(user)}"} if by_token else {}
    readable, leaking = set(), set()
    for name, url in route_urls.items():
        if name in ("plotly", "schema", "episode-schema"):
            continue  # the same for every installation
        for method in METHODS:
            response, text, _ = send_request(
                None if by_token else user, method, url, headers=headers
            )
            text = f"{text} {response.headers}".replace(url, "")
            if "readable" in text:
                readable.add(name)
            if re.search(f"{HIDDEN}|premature|correct_action|reward", text):
                leaking.add(name)
    assert readable >= ({"api-next"} if by_token else {"api-next", "label-sheet", "difference"})
    assert leaking == set()


@pytest.mark.parametrize("by_token", [False, True])
def test_a_removed_member_reaches_nothing_in_the_project(seeded, by_token):
    user, route_urls = seeded.users["reviewer"], build_urls(seeded, "reviewer")
    add_member(Project.objects.get(name="other"), "reviewer", "reviewer")
    headers = {"Authorization": f"Bearer {issue_token(user)}"} if by_token else {}
    remove_member(find_member(seeded.project, "reviewer"), by=None)
    reached = []
    for name, url in route_urls.items():
        for method in METHODS if ACCESS[name][0] >= ANNOTATOR else ():
            response, _, wrote = send_request(
                None if by_token else user, method, url, headers=headers
            )
            if wrote or not (is_denied(response) or response.status_code == 405):
                reached.append((name, method, response.status_code))
    assert reached == []


def test_a_reviewer_does_see_the_hidden_text(seeded):
    pages = build_urls(seeded, "reviewer")
    assert HIDDEN in send_request(seeded.users["reviewer"], "GET", pages["case"])[1]
