"""One fixture per page: set up what its examples need, `yield`, then assert on the results.

Their parameters are pytest fixtures. A page whose examples need nothing has no fixture.
"""

import json
import re
import shutil
import socket
import subprocess
import sys
from contextlib import contextmanager
from importlib import import_module
from pathlib import Path
from zipfile import ZipFile

from annotator.projects.models import Project
from annotator.projects.tokens import issue_token
from annotator.scoring.versions import find_version
from evaluation.episode import Score
from tests.docs.files import build_cancellations, write_episodes, write_labels, write_verdicts
from tests.docs.manual import ROOT
from tests.fake_judge import FakeJudge
from tests.fake_model_server import FakeModelServer, build_verdict_reply

MCP_SERVER = ROOT / "tests/evaluation/schemas/inn_server.py"
PAGE_FIXTURES = {}


def register_fixture(page):
    return lambda function: PAGE_FIXTURES.setdefault(page, contextmanager(function))


def add_labelled_episodes(terminal, count):
    """Import episodes, the verdicts of `judge`, and the labels of the study `pilot`."""
    episodes = build_cancellations(count)
    write_episodes("run.jsonl", episodes)
    write_verdicts("judge.csv", episodes)
    write_labels("first.xlsx", episodes)
    terminal.run_commands("dissensus import episodes run.jsonl")
    terminal.run_commands("dissensus import verdicts judge.csv")
    terminal.run_commands("dissensus import labels first.xlsx")


@contextmanager
def serve_fake_model(terminal, answer):
    with FakeModelServer(answer) as server:
        for name, value in server.environment.items():
            terminal.set_variable(name, value)
        yield server


@register_fixture("README.md")
def set_up_readme(terminal, project):
    write_episodes("results.json", build_cancellations(120))
    yield
    assert project.studies.get(name="pilot").items.count() == 100
    assert "write-diff" in terminal.get_output("dissensus report")
    assert Path("labels.csv").read_text(encoding="utf-8-sig").startswith("episode,")


@register_fixture("docs/api.md")
def set_up_api(terminal, add_user, live_server):
    terminal.set_variable("TOKEN", issue_token(add_user("reviewer", "reviewer"), "manual"))
    terminal.substitutions["http://127.0.0.1:8000"] = live_server.url
    terminal.substitutions["curl "] = "curl --fail-with-body --write-out '\\n' "
    write_episodes("batch.jsonl", build_cancellations(3))
    yield
    _, listing = map(json.loads, terminal.get_output("curl").splitlines())
    assert listing.keys() >= {"next", "results"}
    assert Project.objects.get().runs.get(name="live").episodes.count() == 3


@register_fixture("docs/data.md")
def set_up_data(terminal, project):
    results = build_cancellations(6)
    write_episodes("results/run.jsonl", results)
    write_episodes(
        "logs.jsonl.gz", build_cancellations(1, request_text="This is Mia Li. Cancel it.")
    )
    write_episodes("traces.json", build_cancellations(2, scores=[Score("toxicity", value=0.9)]))
    metadata = {"ticket": {"id": 7}, "rating": 5}
    write_episodes("tickets.jsonl", build_cancellations(1, metadata=metadata))
    write_verdicts("judge.csv", results)
    write_labels("first.xlsx", results)
    write_labels("second.xlsx", results)
    yield
    assert [row.decoded.outcome for row in _load_verdicts(project, "toxicity")] == ["fail", "fail"]
    assert b"second" in ZipFile("labels.xlsx").read("xl/worksheets/sheet1.xml")
    assert Project.objects.get(name="restored").episodes.count() == 10
    assert project.episodes.filter(task_id="7", run__name="tickets").exists()
    assert [row.decoded.outcome for row in _load_verdicts(project, "rating")] == ["pass"]
    assert project.runs.get(name="gpt-4.1-baseline").episodes.count() == 7


@register_fixture("docs/aligning.md")
def set_up_aligning(terminal, project, label_tasks, create_evaluator):
    label_tasks(range(40))
    create_evaluator("judge")
    with serve_fake_model(terminal, FakeJudge()):
        yield
    assert "About 83 calls" in terminal.get_output("--estimate")
    assert "judge@2 is better than judge@1" in terminal.get_output(
        "align judge --study pilot --budget"
    )
    assert "on 16 of 16 tuning episodes" in terminal.get_output("evaluator score")
    assert find_version(project, "judge").name == "1"


@register_fixture("docs/erasing.md")
def set_up_erasing(terminal, project):
    names = ("Mia Li", "Mia Lindgren")
    write_episodes(
        "log.jsonl", [build_cancellations(1, request_text=f"This is {name}.")[0] for name in names]
    )
    terminal.run_commands("dissensus import episodes log.jsonl")
    yield
    assert project.episodes.get().first_message_preview == "This is Mia Lindgren."


@register_fixture("docs/evaluators.md")
def set_up_evaluators(terminal, project):
    add_labelled_episodes(terminal, 200)  # the fewest that train a router
    terminal.substitutions["--budget 5"] = "--budget 5 --where task:task-1"
    with serve_fake_model(terminal, build_verdict_reply("pass")):
        yield
    assert "600 calls" in terminal.get_output("--estimate")
    assert [row.decoded.outcome for row in _load_verdicts(project, "judge-policy")] == ["pass"] * 3
    assert "200" in terminal.get_output("evaluator train")


@register_fixture("docs/formats.md")
def set_up_formats(project, capsys):
    write_episodes("requests.jsonl.gz", build_cancellations(2))
    yield
    assert capsys.readouterr().out.endswith("2 records, 2 conversations\n")
    assert project.episodes.get().key == "chat-1041"


@register_fixture("docs/gates.md")
def set_up_gates(terminal):
    # Only the first simulation, whose figures the page gives, runs at its full size.
    for option in ("--trials 8", "--trials 1", "--digest recent"):
        terminal.substitutions[option] = f"{option} --tasks 2"
    with serve_fake_model(terminal, build_verdict_reply("pass")) as server:
        yield
    assert server.requests
    assert "failed" not in terminal.get_output("--checker model")
    page = (ROOT / "docs/gates.md").read_text(encoding="utf-8")
    documented = re.findall(r"([\d.]+)% \((\d+–\d+)\)", page)
    printed = re.findall(r"([\d.]+)% +(\d+–\d+)", terminal.get_output("simulate"))
    assert documented
    assert {(float(a), b) for a, b in documented} <= {(float(a), b) for a, b in printed}


@register_fixture("docs/labelling.md")
def set_up_labelling(project, seed_episodes):
    seed_episodes(build_cancellations(130), domain="airline")
    yield
    assert project.studies.get(name="pilot").items.filter(round_number=1).count() == 120
    assert project.studies.get(name="pilot").items.filter(round_number=2).count() == 10


@register_fixture("docs/monitoring.md")
def set_up_monitoring(terminal):
    add_labelled_episodes(terminal, 6)
    Path("evals").mkdir()
    Path("evals/pack.yaml").write_text("{name: shop, writing_tools: [cancel_order]}")
    Path("evals/judge.yaml").write_text("{name: judge, kind: judge, model: gpt-4.1}")
    with serve_fake_model(terminal, build_verdict_reply("fail")) as server:
        yield
    assert len(server.requests) == 6
    assert 'failures="0"' in Path("core.xml").read_text()


@register_fixture("docs/redaction.md")
def set_up_redaction(seed_episodes):
    seed_episodes(build_cancellations(1, request_text="I am mia@example.com."))
    yield
    assert "I am [EMAIL_1]." in Path("redacted.jsonl").read_text()


@register_fixture("docs/reports.md")
def set_up_reports(terminal):
    add_labelled_episodes(terminal, 6)
    yield
    assert json.loads(terminal.get_output("--format json"))["study"] == "pilot"
    assert "Against native" in Path("report.html").read_text(encoding="utf-8")


@register_fixture("docs/reviewing.md")
def set_up_reviewing(terminal):
    add_labelled_episodes(terminal, 6)
    yield


@register_fixture("docs/schemas.md")
def set_up_schemas(terminal, project, seed_episodes):
    import_module("mcp.client.stdio")  # it keeps the standard error that it finds, so not Typer's
    seed_episodes(build_cancellations(1), run="pilot")
    Path("shop.yaml").write_text("{name: shop, writing_tools: [book]}")
    terminal.run_commands("dissensus domain add shop.yaml")
    Path("tools.json").write_text('{"tools": [{"name": "book", "inputSchema": {}}]}')
    shutil.copy(MCP_SERVER, "shop_server.py")
    terminal.set_variable("SHOP_KEY", "made-up")
    with socket.create_server(("127.0.0.1", 0)) as listener:
        port, handle = listener.getsockname()[1], listener.fileno()
        terminal.substitutions["https://mcp.example.com"] = f"http://127.0.0.1:{port}"
        command = [sys.executable, MCP_SERVER, str(handle)]
        with subprocess.Popen(command, pass_fds=[handle]) as server:
            try:
                yield
            finally:
                server.kill()
    assert [row.count for row in project.tool_lists.order_by("pk")] == [1, 2, 2]


def _load_verdicts(project, evaluator):
    return find_version(project, evaluator).verdicts.all()
