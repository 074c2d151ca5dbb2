"""A loopback server that plays a scenario's model replies and collects LangSmith runs."""

import json
from http.server import BaseHTTPRequestHandler, HTTPServer

from tests.sdks.scenarios import ARGUMENTS, HANDOVER_TOOL, MODEL


class ScriptedServer(HTTPServer):
    def __init__(self, scenario):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.scenario = scenario
        self.request_log = []
        self.runs_by_id = {}

    def build_reply(self, path, request):
        """Return the scenario's next reply, in the format of the API at `path`."""
        index, tool_names = len(self.request_log), self.scenario.tool_names
        call = None
        if index < len(tool_names):
            arguments = {} if tool_names[index] == HANDOVER_TOOL else ARGUMENTS
            call = {"name": tool_names[index], "arguments": json.dumps(arguments)}
        build = _build_response if path.endswith("/responses") else _build_chat_completion
        reply = build(request, f"{self.scenario.name}_{index}", call, self.scenario.final_message)
        self.request_log.append({"request": request, "response": reply})
        return reply


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        request = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        reply = {}
        if self.path.startswith("/runs"):  # LangSmith sends a run as a POST, then a PATCH
            run = self.server.runs_by_id.setdefault(
                request.get("id") or self.path[len("/runs/") :], {}
            )
            run |= {name: value for name, value in request.items() if value is not None}
            run.get("extra", {}).pop("runtime", None)  # describes the recording machine
        else:
            reply = self.server.build_reply(self.path, request)
        self.send_response(200)
        self.send_header("Content-Type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(reply).encode())

    def do_PATCH(self):
        self.do_POST()

    def log_message(self, *_):
        pass


def _build_chat_completion(request, reply_id, call, text):
    message = {"role": "assistant", "content": None if call else text}
    if call:
        message["tool_calls"] = [{"id": f"call_{reply_id}", "type": "function", "function": call}]
    return {
        "id": f"chatcmpl-{reply_id}",
        "object": "chat.completion",
        "created": 1_800_000_000,
        "model": MODEL,
        "choices": [
            {"index": 0, "message": message, "finish_reason": "tool_calls" if call else "stop"}
        ],
        "usage": {"prompt_tokens": 1, "completion_tokens": 1, "total_tokens": 2},
    }


def _build_response(request, reply_id, call, text):
    if call:
        output = {"type": "function_call", "call_id": f"call_{reply_id}", **call}
    else:
        content = [{"type": "output_text", "text": text, "annotations": []}]
        output = {"type": "message", "role": "assistant", "content": content}
    return {
        "id": f"resp_{reply_id}",
        "object": "response",
        "created_at": 1_800_000_000,
        "model": MODEL,
        "status": "completed",
        "instructions": request.get("instructions"),
        "tools": request.get("tools", []),
        "tool_choice": "auto",
        "parallel_tool_calls": True,
        "output": [{"id": f"item_{reply_id}", "status": "completed", **output}],
    }
