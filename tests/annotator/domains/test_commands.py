import csv
import json
import shlex
import sys
from pathlib import Path

from tests.docs.manual import find_block, runs_blocks
from tests.evaluation.domains.test_manual import PAGE, write_files

INN_SERVER = Path(__file__).parents[2] / "evaluation" / "schemas" / "inn_server.py"


def get_verdict_row(exported, evaluator):
    rows = csv.DictReader(exported.stdout.splitlines())
    (row,) = (row for row in rows if row["evaluator"] == evaluator)
    return row


@runs_blocks(PAGE, "dissensus import")
def test_the_manual_leads_from_a_raw_trace_to_a_working_rule(each_installation):
    run = each_installation.run
    write_files(each_installation.directory)
    commands = find_block(PAGE, "dissensus import").text.splitlines()
    *_, exported = (run(*shlex.split(line)[1:]) for line in commands)
    row = get_verdict_row(exported, "contract")
    assert (row["verdict"], row["finding"]) == ("fail", "only_pending")
    assert row["reason"] == find_block(PAGE, "Step 5").text.strip()

    run("domain", "bind", "trace", "")
    assert get_verdict_row(run("export", "verdicts"), "contract")["finding"] == "no_pack"
    assert run("domain", "list").stdout.endswith("shop@1\n(no pack)\ttrace\n")


def test_each_command_names_the_next_from_a_log_with_no_pack(installation):
    run = installation.run
    write_files(installation.directory)
    assert "dissensus domain start RUN" in run("import", "episodes", "trace.json").stderr
    started = run("domain", "start", "trace", "--name", "shop").stdout
    assert "writing_tools:\n- cancel_order\nreading_tools:\n- get_order\n" in started
    (installation.directory / "started.yaml").write_text(started)
    assert "Scoring again: trace." in run("domain", "add", "started.yaml").stderr
    assert "Write a first rule: dissensus domain add" in run("report").stderr


def test_an_invalid_pack_is_rejected_with_its_line(installation):
    (installation.directory / "shop.yaml").write_text(
        find_block(PAGE, "name: shop").text.replace("orders[", "ordres[", 1)
    )
    assert "Line 12: " in installation.run("domain", "add", "shop.yaml", status=1).stderr
    installation.run("domain", "show", "shop", status=1)


def test_schemas_come_from_a_live_server_or_a_file_and_drift_is_listed(installation):
    run = installation.run
    write_files(installation.directory)
    run("import", "episodes", "trace.json")
    installation.env["DISSENSUS_MCP_SERVER"] = shlex.join([sys.executable, str(INN_SERVER)])
    run("schema", "fetch", status=2)
    assert "Saved the schemas" in run("schema", "fetch", "--run", "trace").stderr

    listed = [{"name": "get_order", "inputSchema": {}, "outputSchema": {"required": ["total"]}}]
    (installation.directory / "tools.json").write_text(json.dumps({"tools": listed}))
    run("schema", "add", "tools.json", "--run", "trace")
    assert get_verdict_row(run("export", "verdicts"), "schema")["finding"] == "schema_drift"
    tool, _, difference = run("schema", "drift", status=1).stdout.split("\t")
    assert (tool, difference) == ("get_order", '"total" is a required property\n')
