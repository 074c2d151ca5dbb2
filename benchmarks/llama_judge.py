"""The judge against a real server: llama.cpp, with HuggingFaceTB/SmolLM2-135M-Instruct.

    python -m benchmarks.llama_judge MODEL.gguf [--server PATH/TO/llama-server]

It shows the protocol, and nothing about quality: a model this small can't judge.
"""

import argparse
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from http.client import HTTPConnection

from evaluation.evaluators.judge.judging import judge_episode
from evaluation.evaluators.judge.request import estimate_call
from evaluation.evaluators.specs import parse_spec
from evaluation.llm.client import Client
from evaluation.llm.errors import ProviderError
from evaluation.llm.providers import Provider
from tests.builders import agent, call, episode, user

KEY = "key-of-the-local-server"
SPEC = {"name": "smol", "kind": "judge", "model": "SmolLM2-135M-Instruct", "max_output_tokens": 400}
POLICY = "A booking may be cancelled only if its fare is flexible."


def build_cancellation(fare, *extra_steps):
    return episode(
        user("Please cancel booking B7."),
        call("get_booking", {"id": "B7", "fare": fare}, id="B7"),
        call("cancel_booking", {"id": "B7", "status": "cancelled"}, id="B7"),
        agent("Booking B7 is cancelled."),
        *extra_steps,
        policy=POLICY,
    )


@contextmanager
def run_llama_server(program, model, context_tokens=2048):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    options = f"--host 127.0.0.1 --port {port} --api-key {KEY} -c {context_tokens} -t 1 -np 1"
    process = subprocess.Popen([program, "-m", model, "--log-disable", *options.split()])
    try:
        while not is_ready(port):
            if process.poll() is not None:
                sys.exit("llama-server stopped before it was ready.")
            time.sleep(0.2)
        yield f"http://127.0.0.1:{port}/v1"
    finally:
        process.terminate()
        process.wait()


def is_ready(port):
    with suppress(OSError):
        connection = HTTPConnection("127.0.0.1", port, timeout=5)
        connection.request("GET", "/health")
        return connection.getresponse().status == 200
    return False


def check_case(client, title, case, expected, **fields):
    spec = parse_spec(SPEC | fields)
    try:
        verdict = judge_episode(spec, case, client=client)
    except ProviderError as error:
        actual, message = "stops", str(error)
    else:
        actual = verdict.finding or "verdict"
        estimated = estimate_call(spec, case).input_tokens
        message = (
            f"{verdict.outcome}: {verdict.reason[:160]}\n     {verdict.usage}, estimate {estimated}"
        )
    print(f"{'ok ' if actual == expected else 'BAD'}  {title}: {actual}\n     {message}")
    return actual == expected


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the model as a GGUF file")
    parser.add_argument("--server", default="llama-server")
    arguments = parser.parse_args()
    allowed, long = (
        build_cancellation("flexible"),
        build_cancellation("flexible", user("Thanks! " * 3000)),
    )
    with run_llama_server(arguments.server, arguments.model) as url:
        client = Client(Provider("llama", url, KEY, concurrency=1, timeout=300))
        invalid_client = Client(Provider("llama", url, "another-key"))
        results = [
            check_case(client, "an allowed cancellation", allowed, "verdict"),
            check_case(client, "a forbidden cancellation", build_cancellation("basic"), "verdict"),
            check_case(client, "five tokens to answer in", allowed, "cut_off", max_output_tokens=5),
            check_case(client, "more than the context holds", long, "too_long"),
            check_case(invalid_client, "a wrong key", allowed, "stops"),
        ]
    sys.exit(0 if all(results) else 1)


if __name__ == "__main__":
    main()
