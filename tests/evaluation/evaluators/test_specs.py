import msgspec
import pytest

from evaluation.errors import InputError
from evaluation.evaluators.specs import load_spec, parse_spec

JUDGE = {"name": "j", "kind": "judge", "model": "gpt-4.1"}
HYBRID = {"name": "h", "kind": "hybrid", "members": ["contract", "j@2"]}
CASCADE = {"name": "c", "kind": "cascade", "judge": "j"}


def test_a_judge_parses_from_yaml():
    spec = parse_spec(
        "{name: judge-policy, kind: judge, model: gpt-4.1,"
        " sees: [conversation, tool_calls, policy], repeats: 3}"
    )
    assert (spec.model, spec.repeats, spec.provider) == ("gpt-4.1", 3, "openai")
    assert spec.sees == ["conversation", "tool_calls", "policy"]


def test_a_preset_chooses_what_is_seen():
    assert parse_spec(JUDGE | {"preset": "tool-calls"}).sees == ["tool_calls"]


@pytest.mark.parametrize("fields", [JUDGE | {"prices": {"input": 1, "output": 2}}, HYBRID, CASCADE])
def test_a_stored_spec_parses_back(fields):
    spec = parse_spec(fields)
    assert parse_spec(msgspec.to_builtins(spec)) == spec


@pytest.mark.parametrize(
    ("fields", "field"),
    [
        ({"name": "j"}, "kind"),
        (JUDGE | {"kind": "oracle"}, "kind"),
        ({"name": "j", "kind": "judge"}, "model"),
        (JUDGE | {"name": "two words"}, "name"),
        (JUDGE | {"name": "j\n"}, "name"),
        (JUDGE | {"sees": ["gold"]}, "sees"),
        (JUDGE | {"sees": ["policy"]}, "sees"),
        (JUDGE | {"repeats": 0}, "repeats"),
        (JUDGE | {"axis": "Two words"}, "axis"),
        (JUDGE | {"prices": {"input": 1}}, "prices"),
        (JUDGE | {"base_url": "somewhere"}, "base_url"),
        (HYBRID | {"members": ["contract"]}, "members"),
        (HYBRID | {"members": ["contract", "h@1"]}, "members"),
        (CASCADE | {"audit_share": 5}, "audit_share"),
    ],
)
def test_an_error_names_the_field(fields, field):
    with pytest.raises(InputError, match=f"field {field} ") as raised:
        parse_spec(fields)
    assert raised.value.field == field


@pytest.mark.parametrize(
    "text",
    [
        "",
        "[1]",
        "{a: [",
        "!!python/name:str",
        "[" * 600,
        "a: &a 1\nb: *a",
        "a: !!bool x",
        "#" * 200_000,
    ],
    ids=lambda text: text[:12],
)
def test_invalid_spec_text_is_rejected(text):
    with pytest.raises(InputError, match="The spec is not valid"):
        parse_spec(text)


def test_pinning_fills_in_current_versions_and_keeps_named_ones():
    current = {"contract": "contract@1", "schema": "schema@4", "j": "j@3"}
    assert parse_spec(HYBRID).pin_members(current | {"j@2": "j@2"}).members == ["contract@1", "j@2"]
    cascade = parse_spec(CASCADE).pin_members(current)
    assert cascade.member_names == ["contract@1", "schema@4", "j@3"]
    with pytest.raises(InputError, match="no evaluator j@2"):
        parse_spec(HYBRID).pin_members(current)


@pytest.mark.parametrize(
    ("kind", "expected_reads_gold"),
    [("native", True), ("contract", False), ("imported", None), ("removed-plug-in", False)],
)
def test_a_kind_without_fields_ignores_its_stored_spec(kind, expected_reads_gold):
    spec = load_spec(kind, {"members": ["native@1"]})
    assert (spec.reads_gold, spec.member_names) == (expected_reads_gold, [])
