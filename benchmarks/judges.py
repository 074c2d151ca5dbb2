"""Recorded judges, the rules and their combinations against native scoring, and concurrency.

    python -m benchmarks.judges [CORPUS]

The recorded replies are served by a fake server, so no model is called. They were written to
other prompts, and without a cascade's reason. Their tokens are charged at the model's list price.
"""

import argparse
import json
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory

from evaluation.domains.matching import match_pack
from evaluation.evaluators.combining.cascade import (
    build_cascade_verdict,
    combine_first_stage,
    route_episode,
)
from evaluation.evaluators.combining.costs import compute_cost_per_detection, sum_costs
from evaluation.evaluators.combining.hybrid import build_hybrid_verdict
from evaluation.evaluators.judge.judging import judge_episode
from evaluation.evaluators.registry import score
from evaluation.evaluators.specs import CascadeSpec, JudgeSpec
from evaluation.readers import read
from tests.fake_model_server import FakeModelServer, build_reply
from tests.fixtures.installation import Installation

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"
SPEC = JudgeSpec(name="recorded", model="gpt-4o-2024-11-20")
NO_POLICY_SPEC = JudgeSpec(name="recorded", model=SPEC.model, preset="conversation")
CALL_COUNT, LATENCY, CONCURRENCY = 500, 0.2, 16


def replay_judges(corpus, episodes):
    """Return each recorded judge's verdicts by episode id, through the real client and parser."""
    lines = (corpus / "judge" / "airline_gpt-4o_replies.jsonl").read_text("utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    by_id = {episode.id: episode for episode in episodes}
    answers = [
        build_reply(r["reply"], tokens=(r["input_tokens"], r["output_tokens"])) for r in rows
    ]
    judges = {}
    with FakeModelServer(*answers) as server:
        client = server.client()
        for row in rows:
            spec = NO_POLICY_SPEC if row["evaluator"].endswith("no-policy") else SPEC
            verdict = judge_episode(spec, by_id[row["episode"]], client=client)
            judges.setdefault(row["evaluator"], {})[row["episode"]] = verdict
    return judges


def iter_combinations(name, judged, rules):
    spec = CascadeSpec(name="cascade", judge=name)
    routings = {key: route_episode(spec, key, rules[key]) for key in judged}
    cascaded = {key: build_cascade_verdict(routings[key], judged[key]) for key in judged}
    hybrids = {key: build_hybrid_verdict({**rules[key], name: judged[key]}) for key in judged}
    yield name, judged, judged
    yield "  hybrid with the rules", hybrids, judged
    yield "  cascade after the rules", cascaded, cascaded


def print_row(name, verdicts, billed, native):
    failures = {key for key in native if native[key] == "fail"}
    passes = {key for key in native if native[key] == "pass"}
    alarms = {key for key in verdicts if verdicts[key].outcome == "fail"}
    caught, false_alarms = len(alarms & failures), len(alarms & passes)
    spent = sum_costs(verdict.usage for verdict in billed.values())
    costs = [spent.usd, compute_cost_per_detection(spent.usd, caught)]
    print_cells(
        name,
        f"{caught}/{len(failures)} {caught / len(failures):4.0%}",
        f"{false_alarms}/{len(passes)} {false_alarms / len(passes):4.0%}",
        spent.calls,
        *("–" if usd is None else f"${usd:.4f}" for usd in costs),
    )


def print_cells(name, *cells):
    print(f"{name:27}", *(f"{cell:>14}" for cell in cells))


def print_accuracy(corpus, episodes):
    domain = match_pack(episodes)
    native = {episode.id: score("native", episode, domain).outcome for episode in episodes}
    rules = {
        episode.id: {kind: score(kind, episode, domain) for kind in ("contract", "schema")}
        for episode in episodes
    }
    for kind, verdict in (pair for members in rules.values() for pair in members.items()):
        if verdict.outcome == "error":
            raise SystemExit(f"{kind}: {verdict.reason}")
    print(f"{len(episodes)} episodes, with native scoring as the reference")
    print_cells("", "failure recall", "false alarms", "model calls", "cost", "per catch")
    first = {key: combine_first_stage(members) for key, members in rules.items()}
    print_row("rules (contract, schema)", first, {}, native)
    for name, judged in replay_judges(corpus, episodes).items():
        for row in iter_combinations(name, judged, rules):
            print_row(*row, native)


def print_concurrency(path, episodes):
    """Time a judging job from its first request to its end, with a real worker and SQLite."""
    spec = {
        "name": "timed",
        "kind": "judge",
        "model": SPEC.model,
        "repeats": CALL_COUNT // len(episodes),
    }
    with TemporaryDirectory() as directory, FakeModelServer(delay=LATENCY) as server:
        environment = server.environment | {"OPENAI_CONCURRENCY": str(CONCURRENCY)}
        installation = Installation(Path(directory), **environment)
        (installation.directory / "judge.yaml").write_text(json.dumps(spec))
        installation.run("import", "episodes", path.resolve())
        installation.run("evaluator", "add", "judge.yaml")
        installation.run("evaluate")
        started = time.monotonic()
        installation.run("evaluate", "timed")
        ended, clock_offset = time.monotonic(), time.time() - time.monotonic()
        with closing(
            sqlite3.connect(installation.directory / "data" / "dissensus.sqlite3")
        ) as database:
            query = "SELECT done, finished_at FROM jobs_job WHERE kind = 'judging'"
            [(stored, finished_at)] = database.execute(query)
    took = (
        datetime.fromisoformat(f"{finished_at}Z").timestamp() - clock_offset - server.requests[0].at
    )
    ideal = CALL_COUNT * LATENCY / CONCURRENCY
    print(
        f"\n{stored} calls of {LATENCY * 1000:.0f} ms, at most {server.max_in_flight} at once:"
        f" {took:.2f} s, {took / ideal:.2f} times the ideal {ideal:.2f} s."
        f"\nThe whole command, with starting and stopping its own worker: {ended - started:.2f} s"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("corpus", nargs="?", type=Path, default=CORPUS)
    corpus = parser.parse_args().corpus
    path = corpus / "tau2" / "airline_gpt-4o.json"
    episodes = list(read(path))
    print_accuracy(corpus, episodes)
    print_concurrency(path, episodes)


if __name__ == "__main__":
    main()
