"""Write an archive of made-up data with a released version, for test_earlier_data.py.

    source .ci/services
    python -m tests.operations.generate_earlier_data CHECKOUT NAME

CHECKOUT is that version's source tree. The archive, earlier_data/NAME.tar.xz, holds the same data
as a data directory, a PostgreSQL dump, a backup, a release and a suite file.
"""

import json
import os
import sqlite3
import subprocess
import sys
import tarfile
from contextlib import chdir, closing
from pathlib import Path
from tempfile import TemporaryDirectory

import psycopg

from evaluation.episode import Action, Reward
from tests.builders import agent, call, episode, user
from tests.docs.files import write_episodes, write_labels, write_verdicts
from tests.fake_model_server import FakeModelServer, build_verdict_reply
from tests.fixtures.installation import Installation, create_database
from tests.operations.steps import run_python
from tests.operations.test_earlier_data import ARCHIVE_DIRECTORY, EXPORT_KINDS

INPUT_FILES = {
    "shop.yaml": """
name: shop
extends: generic
writing_tools: [cancel_order]
reading_tools: [get_order]
ledger: [{into: orders, from: [get_order], key: it.order_id}]
rules:
  - id: only_pending
    tools: [cancel_order]
    require: orders[args.order_id].status == 'pending'
    message: The order is not pending.
""",
    "tools.json": """{"tools": [
  {"name": "get_order", "inputSchema": {"type": "object"}},
  {"name": "cancel_order", "inputSchema": {"type": "object", "required": ["reason"]}}
]}""",
    "judge.yaml": "{name: model-judge, kind: judge, model: gpt-4.1, preset: conversation}",
    "cascade.yaml": "{name: cheap, kind: cascade, judge: model-judge, audit_share: 0.5}",
    "hybrid.yaml": "{name: either, kind: hybrid, members: [native, model-judge]}",
}
COMMANDS = """
domain add shop.yaml
import episodes orders.jsonl --domain shop
import episodes chats.jsonl
schema add tools.json --domain shop
import verdicts judge.csv
user add owner --role owner
user add first --role annotator
import labels first.xlsx
evaluator add judge.yaml
evaluator add cascade.yaml
evaluator add hybrid.yaml
evaluate model-judge --budget 5
evaluate cheap --budget 5
simulate --model gpt-4.1 --tasks 1 --trials 1 --conditions none,correct
suite create core --where run:orders --axis task --evaluator judge --min-recall 0.9
user token owner
"""
# No command sets a password or adds a monitor.
PYTHON_SOURCE = """
from annotator.cli.context import open_project
project = open_project("default")
from annotator.monitoring.models import Measure
from annotator.projects.models import User
owner = User.objects.get(username="owner")
owner.set_password("a long test password")
owner.save()
measure = Measure(first="native", second="model-judge")
project.monitors.create(name="agreement", watches=measure._asdict(), threshold=0.99, minimum=2)
"""
RUNNER_SOURCE = """
import json
from typer.testing import CliRunner
from annotator.cli.main import app
outputs = []
for command in {commands!r}:
    result = CliRunner().invoke(app, command.split(), catch_exceptions=False)
    assert result.exit_code == 0, (command, result.output)
    outputs.append(result.stdout)
print(json.dumps(outputs))
"""


def run_commands(installation, commands):
    """Run `commands` in one process, and return the standard output of each."""
    return json.loads(run_python(installation, RUNNER_SOURCE.format(commands=commands)).stdout)


def build_order_episode(index):
    """Return an episode that cancels an order. Every third order has been shipped already."""
    arguments, is_pending = {"order_id": f"A{index}"}, index % 3 > 0
    status = "pending" if is_pending else "shipped"
    return episode(
        user("Please cancel my order from the café."),
        call("get_order", {**arguments, "status": status}, **arguments),
        agent(f"Shall I cancel A{index}?"),
        user("Yes."),
        call("cancel_order", arguments, **arguments, **({"reason": "late"} if index % 2 else {})),
        id=f"order-{index}",
        task_id=f"task-{index}",
        policy="Cancel only pending orders.",
        gold=[Action("cancel_order", arguments)] if is_pending else [],
        reward=Reward(int(is_pending)),
    )


def populate_installation(installation):
    """Run COMMANDS on made-up input files, and return the owner's API token."""
    orders = [build_order_episode(index) for index in range(9)]
    write_episodes("orders.jsonl", orders)
    write_episodes("chats.jsonl", [episode(user("Hello."), agent("Good day."), id="chat")])
    write_verdicts("judge.csv", orders)
    write_labels("first.xlsx", orders)
    for name, content in INPUT_FILES.items():
        Path(name).write_text(content)
    with FakeModelServer(build_verdict_reply("fail"), build_verdict_reply("pass")) as server:
        installation.env |= server.environment
        installation.start("worker")  # otherwise each command starts its own
        *_, token = run_commands(installation, COMMANDS.strip().splitlines())
    run_python(installation, PYTHON_SOURCE)
    return token.strip()


def dump_postgresql(directory, source_directory):
    """Restore backup.sqlite3 into a new PostgreSQL database, and return that database's dump."""
    with create_database(os.environ["TEST_DATABASE_URL"]) as url:
        installation = Installation(directory, DATABASE_URL=url, PYTHONPATH=source_directory)
        # The search builds the full-text index.
        run_commands(installation, ["restore backup.sqlite3", "export episodes --where café"])
        with psycopg.connect(url) as database:
            database.execute("DELETE FROM jobs_worker")
        command = ["pg_dump", "--inserts", "--no-owner", "--no-privileges", url]
        lines = subprocess.check_output(command, text=True).splitlines(keepends=True)
    return "".join(line for line in lines if not line.startswith(("\\restrict", "\\unrestrict")))


def remove_machine_details(member):
    return member.replace(uid=0, gid=0, uname="", gname="", mtime=0, deep=False)


def write_archive(source_directory, archive_name):
    with TemporaryDirectory() as directory, chdir(directory):
        installation = Installation(Path(directory), PYTHONPATH=source_directory)
        token = populate_installation(installation)
        installation.stop()
        commands = {f"{kind}.jsonl": f"export {kind} --format jsonl" for kind in EXPORT_KINDS}
        commands["suite.json"] = "suite export core"
        *texts, _, _ = run_commands(
            installation,
            [*commands.values(), "release release.zip --real-names", "backup backup.sqlite3"],
        )
        outputs = dict(zip(commands, texts, strict=True)) | {"token.json": json.dumps(token)}
        databases = ["backup.sqlite3", "data/dissensus.sqlite3"]
        for path in databases:
            with closing(sqlite3.connect(path, autocommit=True)) as database:
                database.execute("DELETE FROM jobs_worker")  # a worker's name has the hostname
                database.execute("VACUUM")
        outputs["postgresql.sql"] = dump_postgresql(Path(directory), source_directory)
        for name, content in outputs.items():
            Path(name).write_text(content)
        with tarfile.open(ARCHIVE_DIRECTORY / f"{archive_name}.tar.xz", "w:xz") as archive:
            for path in (*databases, "release.zip", *outputs):
                archive.add(path, filter=remove_machine_details)


if __name__ == "__main__":
    write_archive(str(Path(sys.argv[1]).resolve()), sys.argv[2])
