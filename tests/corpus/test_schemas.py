from evaluation.evaluators.schema import evaluate_schema
from evaluation.readers import read
from evaluation.schemas.drift import watch_drift
from evaluation.schemas.listing import read_tools_list
from tests.builders import call, episode


def test_a_real_tools_list_checks_calls(corpus):
    tools = read_tools_list((corpus / "formats/mcp-tools-list-filesystem.json").read_bytes())
    assert {tool.name: tool.read_only for tool in tools}["write_file"] is False
    assert (
        evaluate_schema(episode(call("read_file", "text", path="a"), tools=tools), None).outcome
        == "pass"
    )
    assert (
        evaluate_schema(episode(call("write_file", "done", path="a"), tools=tools), None).outcome
        == "fail"
    )


def test_no_run_drifts_within_itself(corpus):
    paths = sorted(corpus.glob("tau[12]/*.json"))
    assert paths
    for path in paths:
        episodes = sorted(read(path), key=lambda item: item.started_at or "")
        assert watch_drift({}, episodes)[1] == [], path.name
