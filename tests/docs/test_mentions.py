"""The commands, options, filters, routes and names in the manual's sentences and tables exist."""

import pkgutil
import re

from django.urls import resolve
from typer.main import get_command

from annotator.cli.main import app
from annotator.raters.registry import load_filter_keys
from annotator.raters.selection import select_episodes
from tests.builders import episode
from tests.docs.manual import PAGES, ROOT, find_block, list_code_spans, runs_blocks
from tests.security.seeded_project import SeededProject

OPTION = r"--[a-z][a-z-]*"


def find_spans(pattern):
    """Return the inline code that matches `pattern`. No match means that it is stale."""
    matches = sorted(
        {span for page in PAGES for span in list_code_spans(page) if re.fullmatch(pattern, span)}
    )
    assert matches
    return matches


def collect_options(command):
    names = {
        name for parameter in command.params for name in parameter.opts + parameter.secondary_opts
    }
    return names.union(["--help"], *map(collect_options, getattr(command, "commands", {}).values()))


def test_commands_exist_with_their_options():
    for span in find_spans(r"(dissensus|suite) .+"):
        command, words = get_command(app), span.removeprefix("dissensus").split()
        while words and hasattr(command, "commands"):
            command = command.commands[words.pop(0)]
        assert set(re.findall(OPTION, span)) <= collect_options(command), span


def test_options_exist():
    named = set(re.findall(OPTION, " ".join(find_spans(f"{OPTION}.*"))))
    assert named - collect_options(get_command(app)) == set()


def test_filters_are_understood(project, add_user, seed_episodes, run_jobs, create_evaluator):
    seeded = SeededProject(project, add_user, seed_episodes, run_jobs, visible="a", hidden="b")
    create_evaluator("judge")  # a second version
    create_evaluator("cheap", kind="cascade", judge="judge")
    metadata = {"user_id": "u17", "customer": {"tier": ["gold", "silver"]}, "tags": ["beta"]}
    seed_episodes([episode(metadata=metadata | {"latency_ms": 1, "rating": 1, "region": "eu"})])
    run_jobs()
    placeholders = {
        "meta.KEY:VALUE": "meta.tags:beta",
        "human.AXIS:VALUE": "human.task:fail",
        "NAME:": "judge:",
        "annotator.NAME": "annotator.owner",
        "study:NAME": "study:pilot",
        "labels:NAME": "labels:pilot",
        "tuned-on:NAME": "tuned-on:judge",
        ":NAME": ":named",
        ":ID": f":{seeded.rows[0].key}",
        ":TOOL": ":cancel_reservation",
    }
    term = r"-?[\w.@-]+:[^\s/]+"
    for where in find_spans(f"{term}( {term})*"):
        for placeholder, value in placeholders.items():
            where = where.replace(placeholder, value)
        select_episodes(project, where)
    assert {key.rstrip(":") for key in find_spans(r"[\w-]+:")} - load_filter_keys().keys() == set()


@runs_blocks("docs/labelling.md", "POST /api/")
def test_routes_exist_with_their_methods():
    labelling = find_block("docs/labelling.md", "POST /api/").text.splitlines()
    for span in (
        find_spans(r"(GET|POST|PUT|PATCH|DELETE) \S+|/api/.*(?<!/P/)(?<!/PROJECT/)") + labelling
    ):
        method, path = re.match(r"([A-Z]*) *([^\s?]+)", span).groups()
        path = path.replace("assignments/ID", "assignments/00000000-0000-4000-8000-000000000000")
        path = re.sub(r"\b(ID|ITEM)\b", "1", path)
        view = resolve(path if path.startswith("/") else f"/api/projects/P/{path}").func
        assert not method or hasattr(view.cls, method.lower()), span


def test_python_names_exist():
    for span in find_spans(r"(evaluation|annotator)\.[\w.]+(\(.*\))?"):
        pkgutil.resolve_name(span.split("(")[0])


def test_files_and_scripts_exist():
    directory = r"(?:annotator|benchmarks|docker|evaluation|tests)"
    for span in find_spans(rf"(python |pytest )?{directory}/(?!.*NAME).*"):
        assert (ROOT / re.search(rf"{directory}/\S*", span)[0]).exists(), span
    for span in find_spans(r"python -m benchmarks\..+"):
        name = span.split()[2].replace(".", "/")
        assert (ROOT / f"{name}.py").exists() or (ROOT / name / "__main__.py").exists(), span
