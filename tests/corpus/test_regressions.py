"""The traces in ../shared/regressions, which once were misread, give their stated results."""

import csv
from itertools import permutations

import pytest

from annotator.episodes.loading import load_episode
from annotator.transfer.import_episodes import import_episodes
from annotator.transfer.options import ImportOptions
from evaluation.domains.loading import builtin_packs, parse_pack
from evaluation.episode import INFRASTRUCTURE_ERROR, Message
from evaluation.evaluators.registry import score
from evaluation.readers import read

ARGUMENTS = {"order_id": "A17"}
UNANSWERED = {"states": ["unanswered"]}
# The `also` column of expected.tsv, as values of `describe_episode`.
DETAILS = {
    "adk-transfer.json": {"contract": ("fail", "claim_has_write")},
    "agents-sdk-timeout.json": UNANSWERED,
    "bedrock-converse-tools.json": {"definitions": ["cancel_order"]},
    "inspect-invalidated-sample.json": {"passing_scores": []},
    "langfuse-blob-running-tool.jsonl": UNANSWERED | {"model": "gpt-4.1"},
    "langfuse-nested-generation.json": {"order": ["user", "cancel_order", "agent"]},
    "langfuse-strands-tool-input.json": {"arguments": [ARGUMENTS]},
    "langfuse-traces-only.json": {"is_incomplete": True, "contract": ("unsure", "incomplete")},
    "langfuse-vercel-call-as-text.json": {"order": ["user", "cancel_order"]},
    "langfuse-vercel-tool-name.json": {"order": ["user", "agent", "cancel_order", "agent"]},
    "mcp-structured-content.json": {
        "results": ['{"order_id":"#W1","user_id":"u7","status":"pending"}']
    },
    "openinference-numbered-content.json": {"order": ["user", "agent", "cancel_order", "agent"]},
    "otel-content-in-logs.json": {"order": ["user", "cancel_order"], "results": [None]},
    "otel-server-tool-call.json": {
        "arguments": [{"order_id": "#W1", "reason": "no longer needed"}]
    },
    "otel-unknown-operation.json": {"order": ["user", "cancel_order"], "arguments": [ARGUMENTS]},
    "request-logged-twice.jsonl": {"episodes": "1"},
    "responses-mcp-call-incomplete.json": UNANSWERED,
    "responses-status-failed.json": {"termination": INFRASTRUCTURE_ERROR},
    "stream-same-index-and-id.json": {"order": ["user", "get_order", "cancel_order"]},
    "vercel-json-wrapper.json": {"results": ['{"error":"locked"}']},
}


@pytest.fixture
def regressions(corpus):
    if not (directory := corpus.parent / "regressions").is_dir():
        pytest.skip("needs the inputs in ../shared/regressions")
    return directory


@pytest.fixture
def rule_pack(regressions):
    return parse_pack((regressions / "shop-with-rule.yaml").read_text())


def get_contract_verdict(episode, pack):
    verdict = score("contract", episode, pack)
    return verdict.outcome, verdict.finding


def describe_episode(episodes, pack):
    """Return the columns of expected.tsv, as text, and further facts about the first episode."""
    episode = episodes[0]
    calls = [call for _, call in episode.agent_calls()]
    states = [write.state for write in pack.get_writes(episode)]
    replies = [s.text for s in episode.steps if isinstance(s, Message) and s.role == "agent"]
    return {
        "episodes": str(len(episodes)),
        "tool_calls": str(len(calls)),
        "committed_writes": str(states.count("committed")),
        "failed_writes": str(states.count("failed")),
        "last_agent_message": replies[-1] if replies else None,
        "arguments": [call.arguments for call in calls],
        "contract": get_contract_verdict(episode, pack),
        "definitions": [tool.name for tool in episode.tools],
        "is_incomplete": bool(episode.incomplete),
        "model": episode.model,
        "order": [s.role if isinstance(s, Message) else s.tool for s in episode.steps],
        "passing_scores": [s for s in episode.scores if s.outcome == "pass"],
        "results": [call.result for call in calls],
        "states": states,
        "termination": episode.termination,
    }


def import_files(project, paths):
    """Import `paths` one at a time, and return the current episodes."""
    for path in paths:
        import_episodes(project, path, ImportOptions())
    return [load_episode(row) for row in project.episodes.filter(superseded_by=None)]


def test_each_trace_gives_its_row_of_the_table(regressions):
    packs = builtin_packs() | {"shop": parse_pack((regressions / "shop.yaml").read_text())}
    expected, actual = {}, {}
    for row in csv.DictReader(
        (regressions / "expected.tsv").read_text().splitlines(), delimiter="\t"
    ):
        name, pack = row.pop("file"), packs[row.pop("pack")]
        details = DETAILS[name] if row.pop("also") else {}
        expected[name] = {column: value for column, value in row.items() if value} | details
        facts = describe_episode(list(read(regressions / "traces" / name)), pack)
        actual[name] = {key: facts[key] for key in expected[name]}
    assert actual == expected
    assert expected.keys() == {path.name for path in (regressions / "traces").iterdir()}


@pytest.mark.parametrize("names", list(permutations(["1.json", "2.json"])))
def test_a_trace_in_two_files_is_whole(regressions, project, names):
    paths = [regressions / "trace-split-over-two-files" / name for name in names]
    retail = builtin_packs()["retail"]
    writes = [retail.get_writes(episode) for episode in import_files(project, paths)]
    assert sorted([write.state for write in group] for group in writes) == [[], ["committed"]]


@pytest.mark.parametrize("order", ["1234", "4321", "2413", "3142"])
def test_sdk_batches_give_two_episodes_in_any_order(regressions, project, rule_pack, order):
    paths = [regressions / "otel-sdk-batches" / f"0{number}.json" for number in order]
    verdicts = [
        ("A17" in episode.steps[0].text, get_contract_verdict(episode, rule_pack))
        for episode in import_files(project, paths)
    ]
    [(_, (other_outcome, _)), failure] = sorted(verdicts)
    assert (other_outcome, failure) == ("pass", (True, ("fail", "only_pending")))


def test_a_yaml_result_reaches_the_ledger(regressions, rule_pack):
    [episode] = read(regressions / "yaml-result.jsonl")
    assert get_contract_verdict(episode, rule_pack) == ("fail", "only_pending")
