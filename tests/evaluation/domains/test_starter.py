import pytest

from evaluation.domains.loading import builtin_packs, parse_pack
from evaluation.domains.starter import (
    ToolProposal,
    propose_from_counts,
    propose_tools,
    starter_pack,
)
from evaluation.episode import Tool
from tests.builders import call, episode


@pytest.mark.parametrize(
    ("name", "writes"),
    [
        ("get_refund_status", False),
        ("crm.listOrders", False),
        ("transfer_to_human_agents", False),
        ("transfer_funds", True),
        ("github__create_issue", True),
        ("get_or_create_user", True),
        ("check_in_patient", True),
        ("check_in_stock", False),
        ("finish_order", True),
        ("finish", False),
        ("frobnicate", True),
    ],
)
def test_a_name_suggests_whether_a_tool_writes(name, writes):
    assert propose_from_counts({name: 1})[0].writes is writes


@pytest.mark.parametrize("name", ["airline", "retail"])
def test_names_alone_find_a_builtin_packs_writing_tools(name):
    pack = builtin_packs()[name]
    proposals = propose_from_counts(dict.fromkeys(pack.writing_tools + pack.reading_tools, 1))
    assert [p.tool for p in proposals if p.writes] == sorted(pack.writing_tools)


def test_a_tools_own_hint_beats_its_name():
    tools = [Tool("get_ticket", read_only=False), Tool("run_report", read_only=True)]
    assert propose_tools([episode(call("get_ticket"), tools=tools)]) == [
        ToolProposal("get_ticket", True, "hint", 1),
        ToolProposal("run_report", False, "hint", 0),
    ]


def test_a_starter_pack_keeps_odd_names_as_text_and_has_the_generic_rules():
    domain = parse_pack(starter_pack("a: b", ["null", "x\nrules: []", "12"], ["#get"]))
    assert (domain.name, domain.reading_tools) == ("a: b", ["#get"])
    assert domain.writing_tools == ["12", "null", "x\nrules: []"]
    assert "known_identifiers" in {rule.id for rule in domain.rules}
