"""The per-write judge and rule drafting against llama.cpp's server.

    python -m benchmarks.llama_writes MODEL.gguf [--server PATH/TO/llama-server]

It shows the protocol, and nothing about quality.
"""

import argparse
import sys

from benchmarks.drafting import build_starter, draft_rules
from benchmarks.llama_judge import KEY, SPEC, build_cancellation, run_llama_server
from evaluation.domains.loading import parse_pack
from evaluation.evaluators.judge.judging import judge_episode
from evaluation.evaluators.specs import parse_spec
from evaluation.llm.client import Client
from evaluation.llm.providers import Provider

MAX_REPLY_TOKENS = 700  # a model this small may never end its list of rules


class RecordingClient(Client):
    """Limits each reply's length, and keeps the replies."""

    def __init__(self, provider):
        super().__init__(provider)
        self.replies = []

    def complete(self, body, **options):
        reply = super().complete({"max_completion_tokens": MAX_REPLY_TOKENS} | body, **options)
        print(f"  {reply.fault or 'reply'}, {reply.usage}: {reply.text[:160]!r}")
        self.replies.append(reply)
        return reply


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="the model as a GGUF file")
    parser.add_argument("--server", default="llama-server")
    arguments = parser.parse_args()
    episodes = [build_cancellation("flexible"), build_cancellation("basic")]
    starter = build_starter(episodes)
    with run_llama_server(arguments.server, arguments.model, context_tokens=6144) as url:
        client = RecordingClient(Provider("llama", url, KEY, concurrency=1, timeout=900))
        spec = parse_spec(SPEC | {"preset": "per-write"})
        verdict = judge_episode(spec, episodes[1], parse_pack(starter), client=client)
        print(f"per-write: {verdict.outcome}, {verdict.details['writes']}")
        state = draft_rules(starter, episodes, client, spec.model, max_round_count=1)
    for rule in state.rules:
        print(f"{rule.id}: {rule.errors or 'valid'}")
    is_accepted = all(r.fault in ("", "cut_off") and not r.dropped for r in client.replies)
    sys.exit(0 if is_accepted and verdict.outcome != "error" else 1)


if __name__ == "__main__":
    main()
