import json
import shlex
import socket
import subprocess
import sys
from datetime import UTC, datetime
from pathlib import Path

import pytest

from evaluation.episode import Tool
from evaluation.errors import InputError
from evaluation.evaluators.schema import evaluate_schema
from evaluation.schemas.listing import read_tools_list
from evaluation.schemas.live import fetch_tools
from evaluation.schemas.versions import select_effective_version
from tests.builders import call, episode

SERVER = [sys.executable, str(Path(__file__).with_name("inn_server.py"))]
TOOL_ENTRY = {
    "name": "café",
    "inputSchema": {"type": "object"},
    "annotations": {"readOnlyHint": True},
}
FIRST_PAGE = {"tools": [TOOL_ENTRY], "nextCursor": "2"}
LAST_PAGE = {"tools": [TOOL_ENTRY | {"name": "tea"}], "nextCursor": None}
PAGED_SERVER = [sys.executable, str(Path(__file__).with_name("paged_server.py"))]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "reply", [[TOOL_ENTRY], {"tools": [TOOL_ENTRY]}, {"result": {"tools": [TOOL_ENTRY]}}]
)
def test_a_saved_reply_is_read_however_it_was_saved(reply, encoding):
    tools = read_tools_list(json.dumps(reply, ensure_ascii=False).encode(encoding))
    assert tools == [Tool("café", input_schema={"type": "object"}, read_only=True)]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("", "not valid JSON"),
        ('{"error": {"code": 1}}', "not an MCP"),
        ('[{"name": "a"}]', "inputSchema"),
        ('["\\ud800"]', "not valid JSON"),
        ('{"tools": []}', "no tools"),
        (json.dumps(FIRST_PAGE), 'incomplete.*nextCursor "2"'),
        (json.dumps({"result": FIRST_PAGE}), "incomplete"),
        (json.dumps([FIRST_PAGE, FIRST_PAGE]), "incomplete"),
        (json.dumps([TOOL_ENTRY, TOOL_ENTRY | {"inputSchema": {}}]), "twice"),
    ],
)
def test_an_invalid_reply_is_rejected_with_its_cause(content, message):
    with pytest.raises(InputError, match=message):
        read_tools_list(content.encode())


@pytest.mark.parametrize(
    "content",
    [
        json.dumps([FIRST_PAGE, LAST_PAGE]),
        "\n".join(json.dumps({"result": page}, indent=1) for page in (FIRST_PAGE, LAST_PAGE)),
    ],
)
def test_the_pages_in_a_file_are_joined(content):
    assert [tool.name for tool in read_tools_list(content.encode())] == ["café", "tea"]


def test_every_page_of_a_live_server_is_read():
    tools = fetch_tools(shlex.join([*PAGED_SERVER, "b", ""]))
    assert [tool.name for tool in tools] == ["tool_0", "tool_1", "tool_2"]


def test_a_server_that_repeats_a_cursor_is_an_error():
    with pytest.raises(InputError, match="repeats nextCursor 'b'"):
        fetch_tools(shlex.join([*PAGED_SERVER, "b", "b"]))


def test_tools_from_a_command_check_an_episode():
    tools = fetch_tools(shlex.join(SERVER))
    assert [(tool.name, tool.read_only) for tool in tools] == [("price", True), ("book", None)]
    assert (
        evaluate_schema(episode(call("price", "90.0", room=1), tools=tools), None).outcome == "pass"
    )
    assert (
        evaluate_schema(episode(call("price", "cheap", room=1), tools=tools), None).finding
        == "schema_drift"
    )
    assert (
        evaluate_schema(episode(call("book", "booked", room=1), tools=tools), None).outcome
        == "fail"
    )


def test_tools_come_from_a_url_and_its_token_stays_out_of_errors():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        url, descriptor = f"http://127.0.0.1:{listener.getsockname()[1]}", listener.fileno()
        with subprocess.Popen([*SERVER, str(descriptor)], pass_fds=[descriptor]) as server:
            try:
                assert [tool.name for tool in fetch_tools(f"{url}/mcp")] == ["price", "book"]
                with pytest.raises(InputError) as exc_info:
                    fetch_tools(f"{url}/elsewhere?token=hush")
            finally:
                server.kill()
    assert "hush" not in str(exc_info.value)


def test_a_server_that_is_absent_dies_or_never_answers_is_a_clear_error(tmp_path):
    for command in ("", str(tmp_path / "absent"), shlex.join([sys.executable, "-c", "pass"])):
        with pytest.raises(InputError, match="MCP server"):
            fetch_tools(command)
    with pytest.raises(InputError, match="did not answer"):
        fetch_tools(shlex.join([sys.executable, "-c", "import sys; sys.stdin.read()"]), timeout=0.2)


@pytest.mark.parametrize(
    ("started_at", "version"),
    [
        ("2024-12-31", "old"),
        ("2025-03-01T00:00:00", "new"),
        ("2025-03-01T01:00:00+02:00", "old"),
        (None, "new"),
        ("last week", "new"),
    ],
)
def test_an_episode_is_judged_by_the_version_in_force_when_it_ran(started_at, version):
    versions = [(datetime(2025, 3, 1, tzinfo=UTC), "new"), (datetime(2025, 1, 1), "old")]
    assert select_effective_version(versions, started_at) == version
    assert select_effective_version([], started_at) is None
