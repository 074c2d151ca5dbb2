import sys
import time

import msgspec
import pytest

from evaluation.domains.changes import affects_write_counts, get_affected_kinds
from evaluation.domains.inheritance import resolve_with_descendants
from evaluation.domains.loading import pack_problems, parse_pack
from evaluation.domains.source import PackError
from evaluation.domains.starter import build_child_pack
from evaluation.errors import InputError
from evaluation.isolation import MAX_MEMORY_BYTES, run_isolated

SHOP = "name: shop\nwriting_tools: [pay]\naliases: [store]\n"


@pytest.mark.parametrize(
    ("head", "line"),
    [
        ("name: Shop", 1),
        ("name: store", 1),
        ("name: generic", 1),
        (f"name: {'x' * 101}", 1),
        ('name: "a\\0b"', 1),
        ("name: inn\naliases: [shop]", 2),
    ],
)
def test_a_name_must_be_usable_and_no_other_packs(head, line):
    known = {"shop": (SHOP, msgspec.json.encode(parse_pack(SHOP)).decode())}
    with pytest.raises(PackError, match=f"Line {line}: "):
        resolve_with_descendants(f"{head}\nwriting_tools: []\n", known)


@pytest.mark.parametrize(
    "entry", ["pya: {}", "pay: {replaces: [pya]}", "pay: {ordered_with: [pya]}"]
)
def test_a_comparison_names_only_writing_tools(entry):
    ((line, message),) = pack_problems(f"{SHOP}comparison:\n  tools:\n    {entry}\n")
    assert (line, message) == (6, "There is no writing tool `pya` here. Did you mean `pay`?")


@pytest.mark.parametrize(
    ("edit", "kinds", "recount"),
    [
        ("facts: [{label: a, text: b}]", [], False),
        ("rules: [{id: a, require: 'true'}]", ["contract"], False),
        ("comparison: {deterministic: true}", ["write-diff"], False),
        ("failure_pattern: oops", ["boundary", "write-diff", "contract", "schema"], True),
    ],
)
def test_an_edit_affects_the_evaluators_that_read_it(edit, kinds, recount):
    packs = parse_pack(SHOP), parse_pack(SHOP + edit)
    assert (get_affected_kinds(*packs), affects_write_counts(*packs)) == (kinds, recount)


def test_a_new_child_pack_inherits_its_parents_rules():
    assert "own_order" in [rule.id for rule in parse_pack(build_child_pack("retail")).rules]


def test_a_check_over_the_time_or_memory_limit_is_stopped():
    with pytest.raises(InputError, match="stopped after"):
        run_isolated(time.sleep, 60, timeout=0.2)
    if sys.platform == "linux":
        with pytest.raises(InputError, match="out of memory"):
            run_isolated(bytearray, MAX_MEMORY_BYTES)
