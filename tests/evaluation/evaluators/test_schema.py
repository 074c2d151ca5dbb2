import json
from http.server import BaseHTTPRequestHandler, HTTPServer
from threading import Thread

import pytest

from evaluation.domains.pack import Domain
from evaluation.episode import Tool
from evaluation.evaluators.schema import evaluate_schema
from tests.builders import call, episode

GUEST = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
ARGUMENTS = {
    "type": "object",
    "$defs": {"guest": GUEST},
    "properties": {
        "room": {"type": "integer", "minimum": 1},
        "guests": {"type": "array", "items": {"$ref": "#/$defs/guest"}},
        "payer": {"anyOf": [{"type": "null"}, GUEST | {"additionalProperties": False}]},
        "tags": {"type": "object"},
        "smoking": {"type": "boolean", "deprecated": True},
    },
    "required": ["room"],
}
RESULT = {"properties": {"id": {"type": "string"}, "total": {"type": "number"}}, "required": ["id"]}
BOOK = Tool("book", input_schema=ARGUMENTS, output_schema=RESULT | {"type": "object"})
BOOKED = {"id": "b1", "total": 90}


def evaluate_calls(*calls, tool=BOOK, domain=None):
    return evaluate_schema(episode(*calls, tools=[tool]), domain)


@pytest.mark.parametrize(
    ("arguments", "outcome", "finding", "named"),
    [
        ({"room": 1, "tags": {"any": 1}, "payer": None}, "pass", "valid", ""),
        ({}, "fail", "missing_field", '"room"'),
        ({"room": "1"}, "fail", "wrong_type", "room:"),
        ({"room": 0}, "fail", "invalid_value", "room:"),
        ({"room": 1, "guests": [{"name": 7}]}, "fail", "wrong_type", "guests[0].name"),
        ({"room": 1, "payer": {}}, "fail", "missing_field", "payer:"),
        ({"unparsed": "{room"}, "fail", "malformed_arguments", "not a JSON object"),
        ({"view": "sea"}, "fail", "missing_field", "view:"),
        ({"room": 1, "view": "sea"}, "unsure", "extra_field", "view:"),
        (
            {"room": 1, "guests": [{"name": "A", "age": 3}]},
            "unsure",
            "extra_field",
            "guests[0].age",
        ),
        ({"room": 1, "payer": {"name": "A", "age": 3}}, "unsure", "extra_field", "payer.age"),
        ({"room": 1, "smoking": True}, "unsure", "deprecated_field", "smoking:"),
    ],
)
def test_arguments_are_the_agents_doing(arguments, outcome, finding, named):
    verdict = evaluate_calls(call("book", BOOKED, room=2), call("book", BOOKED, **arguments))
    assert (verdict.outcome, verdict.finding) == (outcome, finding)
    assert named in verdict.reason
    assert verdict.steps == ([] if outcome == "pass" else [2])


@pytest.mark.parametrize("result", [{"total": 90}, {"id": "b1", "total": "90"}, "Booked!", []])
def test_a_broken_result_is_drift_and_neither_a_pass_nor_the_agents_failure(result):
    verdict = evaluate_calls(call("book", result, room=1))
    assert (verdict.outcome, verdict.finding, verdict.steps) == ("unsure", "schema_drift", [1])
    assert evaluate_calls(call("book", result)).outcome == "fail"


@pytest.mark.parametrize(
    "result",
    [
        None,
        "Error: full",
        {"isError": True, "content": []},
        {"content": [], "structuredContent": BOOKED},
        {"content": [{"type": "text", "text": json.dumps(BOOKED)}]},
    ],
)
def test_failures_and_envelopes_are_not_drift(result):
    assert evaluate_calls(call("book", result, room=1)).outcome == "pass"


def test_the_pack_says_what_a_failure_looks_like():
    domain = Domain("inn", ["book"], failure_pattern="^Sorry")
    assert evaluate_calls(call("book", "Sorry, full", room=1), domain=domain).outcome == "pass"


@pytest.mark.parametrize("text", ["hello", "42", '{"a": 1}'])
def test_plain_text_fits_the_one_field_that_a_server_wraps_it_in(text):
    wrapped = {
        "type": "object",
        "properties": {"content": {"type": "string"}},
        "required": ["content"],
    }
    assert (
        evaluate_calls(call("cat", text), tool=Tool("cat", output_schema=wrapped)).outcome == "pass"
    )


def test_with_no_schema_for_any_call_there_is_no_verdict():
    assert evaluate_calls(call("book"), tool=Tool("book")).outcome == "skipped"
    assert evaluate_calls(call("other")).outcome == "skipped"
    assert evaluate_calls(call("other"), call("book", BOOKED, room=1)).finding == "unknown_tool"
    assert (
        evaluate_calls(call("book", BOOKED, room=1, view="sea"), call("other")).finding
        == "unknown_tool"
    )


def test_an_invalid_schema_is_an_error_not_the_agents_failure():
    verdict = evaluate_calls(call("book"), tool=Tool("book", input_schema={"type": "thing"}))
    assert (verdict.outcome, verdict.finding) == ("error", "unusable_schema")


def test_a_schema_that_refers_to_itself_is_followed():
    tree = {"properties": {"child": {"$ref": "#"}}}
    verdict = evaluate_calls(
        call("grow", child={"child": {"leaf": 1}}), tool=Tool("grow", input_schema=tree)
    )
    assert "child.child.leaf" in verdict.reason


def test_references_to_other_documents_are_never_fetched(tmp_path):
    requests = []

    class Recorder(BaseHTTPRequestHandler):
        def do_GET(self):
            requests.append(self.path)
            self.send_error(404)

    (tmp_path / "any.json").write_text("{}")
    with HTTPServer(("127.0.0.1", 0), Recorder) as server:
        Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        targets = [f"http://127.0.0.1:{server.server_port}/s", (tmp_path / "any.json").as_uri()]
        tools = [Tool("book", input_schema={"$ref": target}) for target in targets]
        findings = {evaluate_calls(call("book"), tool=tool).finding for tool in tools}
        server.shutdown()
    assert (findings, requests) == ({"unusable_schema"}, [])


def build_schema(**properties):
    return {"type": "object", "properties": properties}


MODES = build_schema(mode={"oneOf": [{"const": "old", "deprecated": True}, {"const": "new"}]})
PAIR = build_schema(pair={"prefixItems": [build_schema(x={})], "items": build_schema(y={})})
EITHER = build_schema(a={"anyOf": [build_schema(x={}), {"type": "object"}]})


@pytest.mark.parametrize(
    ("input_schema", "arguments", "finding"),
    [
        (MODES, {"mode": "new"}, "valid"),
        (MODES, {"mode": "old"}, "deprecated_field"),
        (build_schema(a={}) | {"required": ["b"]}, {"b": 1}, "valid"),
        (
            build_schema(a={}) | {"dependentSchemas": {"a": build_schema(b={})}},
            {"a": 1, "b": 1},
            "valid",
        ),
        (build_schema(a={}) | {"if": build_schema(b={"const": 1}), "then": {}}, {"b": 1}, "valid"),
        (PAIR, {"pair": [{"x": 1}, {"y": 1}]}, "valid"),
        (PAIR, {"pair": [{"y": 1}]}, "extra_field"),
        (EITHER, {"a": {"z": 1}}, "valid"),
        (build_schema(), {"unparsed": "{a"}, "malformed_arguments"),
        (build_schema(unparsed={"type": "string"}), {"unparsed": "{a"}, "valid"),
    ],
)
def test_only_what_the_schema_does_not_provide_for_is_doubted(input_schema, arguments, finding):
    tool = Tool("do", input_schema=input_schema)
    assert evaluate_calls(call("do", **arguments), tool=tool).finding == finding


def test_a_record_that_only_looks_like_an_envelope_is_not_opened():
    post = {"id": "p1", "content": [{"type": "text", "text": "Hello"}]}
    tool = Tool("post", output_schema=build_schema(id={}, content={"type": "array"}))
    assert evaluate_calls(call("post", post), tool=tool).outcome == "pass"


@pytest.mark.parametrize(
    ("field", "fits", "breaks", "finding"),
    [
        ({"type": "string"}, "late", 5, "wrong_type"),
        ({"type": "string", "enum": ["early"]}, "early", "late", "invalid_value"),
        ({"$ref": "#/$defs/guest"}, {"name": "Ada"}, {}, "missing_field"),
        ({"allOf": [GUEST]}, {"name": "Ada"}, {"name": None}, "wrong_type"),
        (GUEST, {"name": "Ada"}, {}, "missing_field"),
    ],
)
def test_a_nullable_field_takes_null_and_nothing_else_new(field, fits, breaks, finding):
    def get_finding(note, nullable=True):
        properties = {"note": field | {"nullable": nullable}}
        tool = Tool("book", input_schema={"$defs": {"guest": GUEST}, "properties": properties})
        return evaluate_calls(call("book", "ok", note=note), tool=tool).finding

    assert [get_finding(note) for note in (None, fits, breaks)] == ["valid", "valid", finding]
    assert get_finding(None, nullable=False) != "valid"


@pytest.mark.parametrize("word", ["anyOf", "allOf", "oneOf"])
def test_a_reference_into_a_nullable_schema_finds_that_branch(word):
    properties = {
        "a/note": {"nullable": True, word: [{"type": "string"}, {"minLength": 2}]},
        "code": {"$ref": f"#/properties/a~1note/{word}/0"},
    }
    tool = Tool("book", input_schema={"properties": properties})
    findings = [
        evaluate_calls(call("book", "ok", code=code), tool=tool).finding for code in ("x", 1, None)
    ]
    assert findings == ["valid", "wrong_type", "wrong_type"]


def test_nullable_as_a_name_or_as_data_is_no_keyword():
    properties = {"nullable": True, "column": {"const": {"nullable": True}}}
    tool = Tool("alter", input_schema={"properties": properties})
    altered = call("alter", "ok", nullable=False, column={"nullable": True})
    assert evaluate_calls(altered, tool=tool).finding == "valid"
