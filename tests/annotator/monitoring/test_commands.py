"""Monitors and suites, tested through real processes."""

import subprocess
import sys
from xml.etree import ElementTree

import msgspec

from tests.annotator.monitoring.factories import make_booking
from tests.fake_model_server import FakeModelServer, Response, build_verdict_reply
from tests.fixtures.installation import Installation, wait_until

CREATE_MONITOR_SCRIPT = """
from annotator.cli.context import open_project
project = open_project("default")
from annotator.monitoring.monitors import MonitorMeasure, create_monitor
create_monitor(project, None, MonitorMeasure(tool="book"), name="book", threshold=0.2, minimum=10)
"""


def test_several_workers_deliver_an_alert_once(each_installation):
    installation = each_installation

    def import_day(day, returns):
        lines = (msgspec.json.encode(make_booking(day, returns=returns)) for _ in range(10))
        (installation.directory / f"{day}.jsonl").write_bytes(b"\n".join(lines))
        installation.run("import", "episodes", f"{day}.jsonl")

    with FakeModelServer(Response("ok")) as receiver:
        installation.env |= {"DISSENSUS_WEBHOOK_URL": receiver.url, "NO_PROXY": "127.0.0.1"}
        installation.start("worker")
        installation.start("worker")
        import_day(1, returns="two")
        subprocess.run(
            [sys.executable, "-c", CREATE_MONITOR_SCRIPT], env=installation.env, check=True
        )
        wait_until(lambda: receiver.requests)
        import_day(2, returns=2)
        wait_until(lambda: receiver.requests[-1].body["event"] == "cleared")
    assert [request.body["event"] for request in receiver.requests] == ["raised", "cleared"]


def test_a_suite_imported_on_an_empty_runner_detects_a_worse_judge(installation, tmp_path):
    good, bad = make_booking(1), make_booking(1, seats="two")
    files = {
        "episodes.jsonl": "\n".join(msgspec.json.encode(item).decode() for item in (good, bad)),
        "labels.csv": f"episode,annotator,task\n{good.id},first,pass\n{bad.id},first,fail",
        "verdicts.csv": f"episode,evaluator,verdict\n{good.id},judge,pass\n{bad.id},judge,fail",
    }
    for name, content in files.items():
        (tmp_path / name).write_text(content)
        installation.run("import", name.partition(".")[0], name)
    assert "Froze 2 episodes" in installation.run("suite", "create", "core").stderr
    assert installation.run("check", "core").stdout.endswith("Passed.\n")

    directory = tmp_path / "runner"
    directory.mkdir()
    (directory / "core.json").write_text(installation.run("suite", "export", "core").stdout)
    exported = installation.run("export", "episodes", "--where", "suite:core", "--format", "jsonl")
    (directory / "core.jsonl").write_text(exported.stdout)
    (directory / "judge.yaml").write_text(
        "{name: judge, kind: judge, model: m, preset: conversation}"
    )

    with FakeModelServer(build_verdict_reply("pass")) as model:
        runner = Installation(directory, **model.environment)
        runner.run("import", "episodes", "core.jsonl")
        runner.run("suite", "import", "core.json")
        runner.run("evaluator", "add", "judge.yaml")
        before_judging = runner.run("check", "core", status=1).stdout
        assert "schema@1: pass" in before_judging
        assert "Run `dissensus evaluate judge --where suite:core`" in before_judging
        assert not model.requests
        runner.run("evaluate", "judge", "--where", "suite:core")
        judged = runner.run("check", "core", "--junit", "reports/core.xml", status=1).stdout
    assert f"regressed {bad.id}: was fail, is pass" in judged
    failures = ElementTree.parse(directory / "reports/core.xml").findall(".//testcase[failure]")
    assert [item.get("name") for item in failures] == ["regressions", f"episode {bad.id}"]
