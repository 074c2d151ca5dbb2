"""Error messages that name the likely type of a file that has no episodes."""

import re
from collections.abc import Collection

from evaluation.errors import InputError

_SIGNATURES = {
    b"%PDF": "a PDF document",
    b"\x89PNG": "an image",
    b"\xff\xd8\xff": "an image",
    b"PAR1": "a Parquet file",
    b"SQLite format": "an SQLite database",
    b"BZh": "a bzip2 archive",
    b"\xfd7zXZ": "an xz archive",
    b"7z\xbc\xaf": "a 7z archive",
    b"PK\x03\x04": "a zip file inside another archive",
    b"version https://git-lfs": "a Git LFS pointer (`git lfs pull` fetches the real file)",
    b"<": "HTML or XML",
}
SPREADSHEET_MESSAGE = (
    "The file looks like a spreadsheet, which may hold labels or verdicts, not episodes."
)


def require_json(head: bytes) -> None:
    text = head[:4096].lstrip()
    if not text or text.startswith((b"{", b"[")):
        return
    raise InputError(
        f"The file looks like {_describe_file_type(text)}. Episodes are read from JSON."
    )


def _describe_file_type(head: bytes) -> str:
    if head[257:262] == b"ustar":
        return "a tar archive (unpack it first)"
    for signature, kind in _SIGNATURES.items():
        if head.startswith(signature):
            return kind
    text = head.decode(errors="replace")
    if re.search("[\x00-\x08\x0e-\x1a]", text) or text.count("\ufffd") > len(text) / 10:
        return "binary data"
    columns = [column.strip('" ') for column in re.split("[,;\t]", text.lower().split("\n")[0])]
    if table := _describe_table([column.strip() for column in columns]):
        return f"a CSV table of {table}"
    is_table = len(columns) > 1 and all(len(column.split()) < 4 for column in columns)
    return "a CSV table" if is_table else "plain text"


def _describe_table(columns: Collection[str]) -> str:
    if "annotator" in columns:
        return "labels (use `dissensus import labels`)"
    if "verdict" in columns:
        return "verdicts (use `dissensus import verdicts`)"
    return ""


def build_unknown_format_error(fields: Collection[str]) -> InputError:
    if table := _describe_table(fields):
        return InputError(f"The file looks like a table of {table}, not episodes.")
    if "jsonrpc" in fields or "inputSchema" in fields:
        return InputError("The file looks like an MCP tools list or reply, not episodes.")
    if "tools" in fields and set(fields) <= {
        "tools",
        "nextCursor",
        "_meta",
        "server_info",
        "serverInfo",
    }:
        return InputError("The file looks like an MCP tools list, not episodes.")
    if ("choices" in fields and "question" not in fields) or {"custom_id", "response"} <= {*fields}:
        return InputError("The file holds a model's replies without the requests that they answer.")
    if "resourceMetrics" in fields:
        return InputError("The file holds OpenTelemetry metrics. Export the spans instead.")
    if "user_scenario" in fields:
        return InputError("The file looks like a tau2-bench task list, not the results of a run.")
    field_list = f" Its fields are: {', '.join(name[:40] for name in list(fields)[:8])}."
    return InputError(
        f"The file is JSON, but in no known episode format.{field_list if fields else ''}"
        ' A chat log needs its conversation under "messages".'
    )
