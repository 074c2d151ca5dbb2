"""Real judges' raw replies, through the command, a worker, the client and the parser."""

import csv
import io
import json

from evaluation.evaluators.judge.request import build_request
from evaluation.evaluators.specs import JudgeSpec
from evaluation.readers import read
from evaluation.verdict import parse_outcome
from tests.fake_model_server import FakeModelServer, build_reply


def test_the_recorded_replies_give_the_recorded_verdicts(corpus, installation):
    path = corpus / "tau2" / "airline_gpt-4o.json"
    specs = [JudgeSpec(name="any", model="any", preset=p) for p in ("policy", "conversation")]
    episode_by_prompt = {
        build_request(spec, episode)["messages"][1]["content"]: episode.id
        for episode in read(path)
        for spec in specs
    }
    lines = (corpus / "judge" / "airline_gpt-4o_replies.jsonl").read_text("utf-8").splitlines()
    replies = {(row["evaluator"], row["episode"]): row for row in map(json.loads, lines)}
    names = sorted({name for name, _ in replies})

    def get_recorded_reply(body):
        row = replies[body["model"], episode_by_prompt[body["messages"][1]["content"]]]
        return build_reply(row["reply"], tokens=(row["input_tokens"], row["output_tokens"]))

    installation.run("import", "episodes", path)
    for name in names:
        preset = "conversation" if name.endswith("no-policy") else "policy"
        spec = {"name": name, "kind": "judge", "model": name, "preset": preset}
        (installation.directory / name).write_text(json.dumps(spec))
        installation.run("evaluator", "add", name)
    with FakeModelServer(get_recorded_reply) as server:
        installation.env |= server.environment
        installation.run("evaluate", *names)

    exported = csv.DictReader(io.StringIO(installation.run("export", "verdicts").stdout))
    rows_by_key = {(row["evaluator"], row["episode"]): row for row in exported}
    with (corpus / "judge" / "airline_gpt-4o_verdicts.csv").open(encoding="utf-8") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == len(server.requests) == 200
    for row in rows:
        actual = rows_by_key[row["evaluator"], row["episode"]]
        assert actual["verdict"] == parse_outcome(row["verdict"])
        assert (actual["reason"], actual["input_tokens"]) == (row["reason"], row["input_tokens"])
