"""`dissensus evaluate`, with real workers."""

import json
import os
import pty
import signal
import sqlite3
import subprocess
from collections import Counter
from contextlib import closing
from threading import Event

import msgspec

from tests.builders import episode, user
from tests.fake_model_server import (
    FAKE_API_KEY,
    FakeModelServer,
    build_disconnect,
    build_html_response,
    build_http_error,
    build_reply,
    build_verdict_reply,
)
from tests.fixtures.installation import COMMAND, wait_until
from tests.operations.leases import backdate_leases

SPEC = "{name: judge, kind: judge, model: gpt-4.1, preset: conversation}"


def import_episodes(installation, count, run="first"):
    lines = [msgspec.json.encode(episode(user(f"{run} {number}"))) for number in range(count)]
    (installation.directory / f"{run}.jsonl").write_bytes(b"\n".join(lines))
    installation.run("import", "episodes", f"{run}.jsonl")


def add_judge(installation):
    (installation.directory / "judge.yaml").write_text(SPEC)
    assert installation.run("evaluator", "add", "judge.yaml").stdout == "judge@1\n"


def export_verdicts(installation, evaluator="judge"):
    lines = installation.run("export", "verdicts", "--format", "jsonl").stdout.splitlines()
    return [row for row in map(json.loads, lines) if row["evaluator"] == evaluator]


def test_a_command_with_a_key_judges_beside_a_worker_without_one(each_installation):
    installation = each_installation
    import_episodes(installation, 8)
    add_judge(installation)
    installation.serve()
    assert "OPENAI_API_KEY" in installation.run("evaluate", "judge", status=1).stderr
    late = build_reply('{"verdict": "fail"}', delay=3)
    error_responses = (
        build_http_error(429, retry_after=0.1),
        build_http_error(500, FAKE_API_KEY),
        late,
        build_html_response(),
        build_disconnect(),
    )
    with FakeModelServer(*error_responses, build_verdict_reply("pass")) as server:
        installation.env |= server.environment | {"OPENAI_TIMEOUT": "1"}
        installation.run("evaluate", "judge")
    assert [row["verdict"] for row in export_verdicts(installation)] == ["pass"] * 8
    assert len(server.requests) >= 8 + len(error_responses)  # a busy machine may time out once more
    files = [path for path in (installation.directory / "data").rglob("*") if path.is_file()]
    assert not any(FAKE_API_KEY.encode() in path.read_bytes() for path in files)


def test_a_stuck_judge_holds_nothing_up_and_killing_its_worker_loses_nothing(installation):
    import_episodes(installation, 10)
    add_judge(installation)
    released = Event()

    def block_until_released(_):
        released.wait(90)
        return build_verdict_reply("pass")

    with FakeModelServer(*[build_verdict_reply("pass")] * 4, block_until_released) as server:
        installation.env |= server.environment | {"OPENAI_CONCURRENCY": "2"}
        worker = installation.start("worker")
        wait_until(lambda: installation.start("worker", "--check").wait() == 0)
        command = installation.start("evaluate", "judge")
        wait_until(lambda: len(server.requests) >= 6)
        import_episodes(installation, 3, "second")
        assert len(export_verdicts(installation, "native")) == 13
        worker.kill()
        worker.wait()
        backdate_leases(installation)
        released.set()
        assert command.wait(90) == 0
    assert [row["verdict"] for row in export_verdicts(installation)] == ["pass"] * 10
    request_counts = Counter(request.body["messages"][1]["content"] for request in server.requests)
    assert Counter(request_counts.values()) == {
        1: 8,
        2: 2,
    }  # only the two in flight were asked again


def test_an_interrupt_stores_the_calls_in_flight_and_spends_no_more(installation):
    import_episodes(installation, 30)
    add_judge(installation)
    with FakeModelServer(delay=1) as server:
        installation.env |= server.environment | {"OPENAI_CONCURRENCY": "2"}
        command = installation.start("evaluate", "judge")
        wait_until(lambda: server.requests)
        command.send_signal(signal.SIGINT)
        assert command.wait(60) == 1
        assert len(export_verdicts(installation)) == len(server.requests) < 30


def run_in_terminal(installation, *arguments, typed_input=""):
    controller, terminal = pty.openpty()
    try:
        os.write(controller, typed_input.encode())
        options = {"env": installation.env, "capture_output": True, "text": True, "timeout": 120}
        return subprocess.run([*COMMAND, *arguments], stdin=terminal, **options)
    finally:
        os.close(controller)
        os.close(terminal)


def test_a_terminal_prompts_unless_a_budget_or_yes_is_given(installation):
    import_episodes(installation, 1)
    add_judge(installation)
    with FakeModelServer(
        build_http_error(400, "You have reached your specified API usage limits.")
    ) as server:
        installation.env |= server.environment
        declined = run_in_terminal(installation, "evaluate", "judge", typed_input="\n")
        assert "1 call, about $" in declined.stderr
        assert (declined.returncode, server.requests) == (1, [])
        for options, typed_input in ([], "y\n"), (["--yes"], ""), (["--budget", "1"], ""):
            result = run_in_terminal(
                installation, "evaluate", "judge", *options, typed_input=typed_input
            )
            assert ("[y/N]" in result.stderr) == bool(typed_input)
            assert (result.returncode, "quota or credit" in result.stderr) == (1, True)
    assert len(server.requests) == 3


def test_a_cancelled_job_is_charged_for_its_timed_out_attempt(installation):
    import_episodes(installation, 1)
    add_judge(installation)
    with FakeModelServer(
        build_reply("Late", delay=60), build_http_error(429, retry_after=100)
    ) as server:
        installation.env |= server.environment | {"OPENAI_TIMEOUT": "1"}
        command = installation.start("evaluate", "judge")
        wait_until(lambda: len(server.requests) == 2)
        command.send_signal(signal.SIGINT)
        assert command.wait(60) == 1
    [database_path] = (installation.directory / "data").glob("*.sqlite3")
    with closing(sqlite3.connect(database_path)) as database:
        [(cost_usd, unmetered)] = database.execute(
            "SELECT cost_usd, unmetered_count FROM scoring_charge"
        )
    assert (cost_usd, unmetered > 0) == (None, True)
