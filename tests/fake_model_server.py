"""A local OpenAI-compatible server with scripted answers, for tests and benchmarks.

    with FakeModelServer(build_http_error(429), build_verdict_reply("pass"), delay=0.2) as server:
        os.environ.update(server.environment)    # or: server.client().complete(body)
        ...
        server.requests[0].body

Answers are given in order, and the last one repeats. An answer is a `Response`, the text of a
reply, or a function from the request's body to either.
"""

import json
import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from evaluation.llm.client import Client
from evaluation.llm.providers import Provider

FAKE_API_KEY = "sk-stand-in-0123456789abcdef"


@dataclass
class Response:
    body: dict | str | None  # text is sent as it is; None drops the connection
    status: int = 200
    headers: dict = field(default_factory=dict)
    delay: float = 0


@dataclass
class Request:
    path: str
    headers: dict
    body: dict
    at: float


def build_reply(text, *, tokens=(100, 20), finish_reason="stop", delay=0, **message):
    """Return a chat completion. `tokens` is (input, output), or None to omit the usage."""
    message = {"role": "assistant", "content": text, **message}
    body = {"choices": [{"index": 0, "message": message, "finish_reason": finish_reason}]}
    if tokens:
        body["usage"] = {"prompt_tokens": tokens[0], "completion_tokens": tokens[1]}
    return Response({"object": "chat.completion", **body}, delay=delay)


def build_verdict_reply(outcome, reason="As scripted.", **fields):
    return build_reply(json.dumps({"reason": reason, "verdict": outcome, **fields}))


def build_tool_call_reply(tool, /, **arguments):
    function = {"name": tool, "arguments": json.dumps(arguments)}
    calls = [{"id": f"call-{tool}", "type": "function", "function": function}]
    return build_reply(None, finish_reason="tool_calls", tool_calls=calls)


def build_http_error(status, message="Something went wrong.", *, code=None, retry_after=None):
    headers = {} if retry_after is None else {"Retry-After": str(retry_after)}
    return Response({"error": {"message": message, "code": code}}, status, headers)


def build_html_response():
    return Response("<html>Gateway says hello</html>")


def build_disconnect():
    return Response(None)


class FakeModelServer(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, *answers, delay=0):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.answers = list(answers) or [build_verdict_reply("pass")]
        self.delay = delay
        self.requests = []
        self.max_in_flight = 0
        self.url = f"http://127.0.0.1:{self.server_port}/v1"
        self.environment = {"OPENAI_BASE_URL": self.url, "OPENAI_API_KEY": FAKE_API_KEY}
        self._in_flight = 0
        self._lock = threading.Lock()
        self._closing = threading.Event()

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self._closing.set()
        self.shutdown()
        self.server_close()

    def client(self, **settings):
        """Return a client of this server with a minimal back-off between retries."""
        return Client(Provider("openai", self.url, FAKE_API_KEY, **settings), backoff=0.001)

    def build_response(self, request):
        with self._lock:
            self.requests.append(request)
            self._in_flight += 1
            self.max_in_flight = max(self.max_in_flight, self._in_flight)
            answer = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        answer = answer(request.body) if callable(answer) else answer
        response = build_reply(answer) if isinstance(answer, str) else answer
        self._closing.wait(self.delay + response.delay)
        with self._lock:
            self._in_flight -= 1
        return response


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
        headers = {name.lower(): value for name, value in self.headers.items()}
        response = self.server.build_response(Request(self.path, headers, body, time.monotonic()))
        if response.body is None:
            self.close_connection = True
            return
        text = response.body if isinstance(response.body, str) else json.dumps(response.body)
        content = text.encode()
        self.send_response(response.status)
        default_headers = {"Content-Type": "application/json", "Content-Length": str(len(content))}
        for name, value in (default_headers | response.headers).items():
            self.send_header(name, value)
        self.end_headers()
        self.wfile.write(content)

    def handle(self):
        with suppress(ConnectionError):  # the client timed out, or was killed
            super().handle()

    def log_message(self, *_):
        pass
