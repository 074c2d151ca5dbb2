"""Every block of the manual runs, page by page and in order, unless a table here says why not.

Shell and Python blocks run as they are. Any other kind fails until it is listed.
"""

import inspect
import shlex
import shutil
import tomllib
from contextlib import nullcontext
from importlib import import_module
from pathlib import Path

import pytest

from evaluation.domains.loading import pack_problems
from evaluation.evaluators.registry import ENTRY_POINT_GROUP
from tests.docs.fixtures import PAGE_FIXTURES
from tests.docs.manual import PAGES, find_block, list_blocks

NOT_RUN = {
    ("README.md", "make run"): "make builds the environment that these tests run in",
    ("CONTRIBUTING.md", "make test"): "these commands are what runs the tests",
    ("docs/architecture.md", "trace file"): "a diagram",
    ("docs/operations.md", "printf"): "needs a Docker daemon and a registry",
}

_PACKS = "evaluation/domains/test_manual.py"
_PYTHON = "evaluation/test_python_page.py"
_GATE = "evaluation/gates/test_gate.py"
_GATE_RECIPES = "evaluation/gates/test_recipes.py"
_OPERATIONS = "docs/test_operations.py"
RUN_ELSEWHERE = {
    ("docs/gates.md", "from evaluation"): _GATE,
    ("docs/gates.md", "Error: a policy check"): _GATE,
    ("docs/gates.md", "# shop_agent.py"): _GATE_RECIPES,
    ("docs/gates.md", "# shop_server.py"): _GATE_RECIPES,
    ("docs/labelling.md", "POST /api/"): "docs/test_mentions.py",
    ("docs/operations.md", "DISSENSUS_URL="): _OPERATIONS,
    ("docs/operations.md", "dissensus serve"): _OPERATIONS,
    ("docs/operations.md", "dissensus backup"): _OPERATIONS,
    ("docs/packs.md", '{"messages"'): _PACKS,
    ("docs/packs.md", "name: shop"): _PACKS,
    ("docs/packs.md", "dissensus import"): "annotator/domains/test_commands.py",
    ("docs/packs.md", "Step 5"): _PACKS,
    ("docs/packs.md", "from pathlib"): _PACKS,
    ("docs/python.md", "from evaluation.domains"): _PYTHON,
    ("docs/python.md", "from evaluation.verdict"): _PYTHON,
}

# The definitions that the manual's pack fragments depend on.
BASE_PACK = """
name: inn
writing_tools: [select_room, pay, confirm, exchange_items]
ledger: [{into: reservations, from: [confirm], key: it.id}]
let: {reservation: "reservations[args.id]"}
"""


def run_commands(text, terminal):
    terminal.run_commands(text)


def run_python(text):
    exec(text, {})


def run_curl(text, terminal, installation):
    if not shutil.which("curl"):
        pytest.skip("needs curl")
    terminal.run_in_bash(text, installation.env)


def run_ci_script(text, terminal, installation):
    terminal.run_in_bash(text, installation.env)


def write_judge_file(text):
    """Write the block to the file that its first line, a comment, names."""
    Path(text.splitlines()[0].removeprefix("# ")).write_text(text)


def add_evaluator_spec(text, terminal):
    Path("spec.yaml").write_text(text)
    terminal.run_commands("dissensus evaluator add spec.yaml")


def import_episode_line(text, terminal):
    Path("line.jsonl").write_text(text.replace("\n", ""))
    terminal.run_commands("dissensus import episodes line.jsonl")


def run_filter(text, terminal):
    terminal.run_commands(f"dissensus export episodes --where {shlex.quote(text.strip())}")


def post_gate_request(text, client_as):
    route = "/api/projects/default/gate/check/"
    result = client_as("reviewer").post(route, text, content_type="application/json").json()
    assert result.keys() == {"decision", "rule", "reason", "failed", "action", "message"}
    assert (result["failed"], result["action"]) == (False, "correct")


def check_pack_fragment(text):
    assert pack_problems(BASE_PACK + text) == []


def check_entry_point(text):
    [target] = tomllib.loads(text)["project"]["entry-points"][ENTRY_POINT_GROUP].values()
    example = find_block("docs/python.md", "from evaluation.verdict")
    assert f"def {target.split(':')[1]}(" in example.text


RUNNERS_BY_LANGUAGE = {"sh": run_commands, "python": run_python}
RUNNERS_BY_BLOCK = {
    ("docs/aligning.md", "# draft.yaml"): write_judge_file,
    ("docs/api.md", "API="): run_curl,
    ("docs/evaluators.md", "# judge.yaml"): write_judge_file,
    ("docs/evaluators.md", "{name:"): add_evaluator_spec,
    ("docs/formats.md", '{"id"'): import_episode_line,
    ("docs/gates.md", '{"domain"'): post_gate_request,
    ("docs/labelling.md", "dissensus user"): run_commands,
    ("docs/monitoring.md", "export DISSENSUS_DATA"): run_ci_script,
    ("docs/packs.md", "states:"): check_pack_fragment,
    ("docs/packs.md", "results:"): check_pack_fragment,
    ("docs/packs.md", "facts:"): check_pack_fragment,
    ("docs/packs.md", "comparison:"): check_pack_fragment,
    ("docs/python.md", "[project.entry-points"): check_entry_point,
    ("docs/reviewing.md", "judge:pass"): run_filter,
}


def list_runnable_blocks(page):
    return [
        example for example in list_blocks(page) if not example.find_entry(NOT_RUN | RUN_ELSEWHERE)
    ]


@pytest.mark.slow
@pytest.mark.parametrize("page", [page for page in PAGES if list_runnable_blocks(page)])
def test_a_reader_can_follow_the_page(page, request, transactional_db, terminal):
    def call_with_fixtures(function, *arguments):
        fixtures = list(inspect.signature(function).parameters)[len(arguments) :]
        return function(*arguments, *map(request.getfixturevalue, fixtures))

    with call_with_fixtures(PAGE_FIXTURES[page]) if page in PAGE_FIXTURES else nullcontext():
        for example in list_runnable_blocks(page):
            runner = example.find_entry(RUNNERS_BY_BLOCK) or RUNNERS_BY_LANGUAGE.get(
                example.language
            )
            assert runner, f"Say in {Path(__file__).name} how to run this:\n{example.text}"
            call_with_fixtures(runner, example.text)


def test_the_tables_name_only_what_exists():
    for page, start in NOT_RUN | RUN_ELSEWHERE:
        find_block(page, start)  # exactly one, so that no new block hides behind an old reason


@pytest.mark.parametrize(("page", "prefix"), RUN_ELSEWHERE)
def test_a_block_that_runs_elsewhere_has_a_test(page, prefix):
    path = RUN_ELSEWHERE[page, prefix]
    module = import_module(f"tests.{path.removesuffix('.py').replace('/', '.')}")
    tests = [value for name, value in vars(module).items() if name.startswith("test_")]
    assert any((page, prefix) in getattr(test, "manual_blocks", ()) for test in tests), (
        f"No test in {path} has @runs_blocks({page!r}, {prefix!r})."
    )
