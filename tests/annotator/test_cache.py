"""After any write, each cached value equals the one that an empty cache computes."""

import dataclasses
import re
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import unquote

import numpy as np
import pytest
from django.contrib import messages
from django.db import connection, models, transaction
from django.test import Client
from django.urls import resolve, reverse

import annotator
from annotator.core import cache
from annotator.domains.gold import find_suspect_gold, has_gold
from annotator.domains.tool_usage import find_unknown_tools
from annotator.domains.write_results import group_write_results
from annotator.episodes.packs import find_pack
from annotator.modes.catalog import ModeCatalog
from annotator.monitoring.schema_failures import list_checked_tools
from annotator.projects.models import Project
from annotator.raters.columns import load_replays, load_routes, load_trials
from annotator.raters.holdout import find_tuned_on
from annotator.raters.selection import select_episodes
from annotator.raters.visibility import get_latest_rows
from annotator.reports.common.sampling import Sampling
from annotator.reports.common.scope import Scope
from annotator.reports.evaluators.costs import compute_episode_costs, get_spending
from annotator.reports.evaluators.summary import summarise_evaluator
from annotator.reports.runs.corrected import LabelledFrame
from annotator.reports.verdicts.metrics import count_verdicts, list_gold_warnings
from annotator.review.suspects import find_suspect_labels
from tests.annotator.mutating_requests import (
    MUTATING_REQUESTS,
    READ_ONLY_ROUTES,
    add_imported_study,
)
from tests.fake_model_server import build_verdict_reply
from tests.security.routes import build_urls, iter_routes
from tests.security.seeded_project import SeededProject

pytestmark = pytest.mark.slow


def fill_cache(project_name):
    """Request each kind of cached value of the project."""
    project = Project.objects.get(name=project_name)
    select_episodes(project, "Cancel")
    scope = Scope(select_episodes(project, ""), links=False)
    table = scope.table
    for load in (find_suspect_gold, load_replays, load_trials, find_unknown_tools):
        load(table)
    group_write_results(table, find_pack(project, "airline"))
    list_checked_tools(table, scope.mask)
    compute_episode_costs(table, table.versions)
    count_verdicts(scope)
    list_gold_warnings(scope)
    ModeCatalog(table)
    has_gold(project)
    get_latest_rows(table)
    for version in table.versions:
        find_tuned_on(table, version.pinned_name)
    spent = get_spending(table)
    for version in table.evaluators.values():
        summarise_evaluator(scope, version, spent)
        if version.evaluator.kind == "cascade":
            load_routes(table, version)
    for study in project.studies.select_related("rubric"):
        study_scope = Scope(select_episodes(project, "", study.name), links=False)
        find_suspect_labels(study_scope.table, "task")
        frame = Sampling(study_scope, study, study_scope.table.answers).frame
        labels = LabelledFrame(frame, np.zeros(len(table)))
        for name in table.evaluators:
            labels.has_seen_labels(name)


def normalize(value):
    """Return `value` as nested lists of strings, which compare by content."""
    match value:
        case np.ndarray():
            return repr(value.tolist())
        case models.Model():
            return [repr(field.value_from_object(value)) for field in value._meta.concrete_fields]
        case dict():
            return sorted(map(normalize, value.items()), key=repr)
        case list() | tuple():
            return [normalize(item) for item in value]
        case _ if dataclasses.is_dataclass(value):
            return [normalize(getattr(value, field.name)) for field in dataclasses.fields(value)]
    return repr(value)


def find_stale_keys(project_name):
    """Return the keys whose cached value differs from a newly computed one."""
    fill_cache(project_name)
    cached_entries = dict(cache.entries)
    cache.entries.clear()
    fill_cache(project_name)
    return [
        key
        for key, entry in cache.entries.items()
        if key not in cached_entries
        or normalize(entry.value) != normalize(cached_entries[key].value)
    ]


@contextmanager
def capture_writes():
    """Yield a list that collects each statement that changes a row."""
    statements = []

    def execute_and_record(execute, sql, params, many, context):
        result = execute(sql, params, many, context)
        verb = sql.split()[0]
        if verb == "INSERT" or (verb in ("UPDATE", "DELETE") and context["cursor"].rowcount > 0):
            statements.append(sql)
        return result

    with connection.execute_wrapper(execute_and_record):
        yield statements


def check_request(world, request, url, run_jobs):
    """Send `request`, run the jobs that follow from it, and return a list of the problems."""
    if request.prepare:
        request = request._replace(**request.prepare(world))
    arguments = resolve(unquote(url)).kwargs
    arguments |= {name: value for name, value in request.url_arguments.items() if name in arguments}
    url = f"{reverse(request.route, kwargs=arguments)}?{request.query}"
    project_name = arguments.get("project", world.project.name)
    client = Client()
    if request.user:
        client.force_login(world.users[request.user])
    fill_cache(project_name)
    with capture_writes() as writes:
        response = getattr(client, request.method.lower())(
            url, request.data or {}, request.content_type, headers=request.headers
        )
        body = response.getvalue()
    errors = [
        str(message)
        for message in messages.get_messages(response.wsgi_request)
        if message.level == messages.ERROR
    ]
    if response.status_code >= 400 or errors or not writes:
        return [f"Status {response.status_code}, {len(writes)} writes: {errors or body[:200]}"]
    stale_keys = find_stale_keys(project_name)
    if request.runs_jobs:
        with capture_writes() as writes:
            run_jobs()
        if writes:
            stale_keys += find_stale_keys(project_name)
    return [f"The cached value {key} is stale." for key in stale_keys]


@pytest.fixture
def world(project, add_user, seed_episodes, run_jobs, start_provider):
    start_provider(build_verdict_reply("fail"))
    world = SeededProject(project, add_user, seed_episodes, run_jobs, visible="text", hidden="id")
    run_jobs()
    world.client = Client()
    world.client.force_login(world.users["owner"])
    return world


def test_no_mutating_request_leaves_a_stale_value(world, run_jobs):
    urls_by_user = {name: build_urls(world, name) for name in ("owner", "annotator")}
    problems = []
    for request in MUTATING_REQUESTS:
        url = urls_by_user[request.user or "owner"][request.route]
        with transaction.atomic():
            problems += [
                f"{request.route}: {problem}"
                for problem in check_request(world, request, url, run_jobs)
            ]
            transaction.set_rollback(True)
        cache.entries.clear()  # they have rows that the rollback removed
        world.project.refresh_from_db()
    assert not problems, "\n".join(problems)


def test_each_route_and_cached_value_is_covered(world):
    covered_methods = {(request.route, request.method) for request in MUTATING_REQUESTS}
    routes = {route for route, _ in covered_methods} | set(READ_ONLY_ROUTES.split())
    assert routes == {name for name, _ in iter_routes()}
    api_methods = {
        (name, method)
        for name, url in build_urls(world, "owner").items()
        for method in ("POST", "PUT", "PATCH", "DELETE")
        if hasattr(getattr(resolve(unquote(url)).func, "cls", None), method.lower())
    }
    assert api_methods - covered_methods == {("api-gate-check", "POST")}

    add_imported_study(world)
    cache.entries.clear()
    fill_cache(world.project.name)
    source = "".join(path.read_text() for path in Path(annotator.__file__).parent.rglob("*.py"))
    key_names = set(re.findall(r'get_or_compute\(\s*\("([^"]+)"', source))
    assert key_names
    assert key_names - {key[0] for key in cache.entries} == set()
