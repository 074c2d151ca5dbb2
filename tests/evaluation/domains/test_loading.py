import pickle

import msgspec
import pytest

from evaluation.domains.loading import (
    builtin_packs,
    pack_problems,
    parse_pack,
    read_builtin_sources,
    read_generic_source,
)
from evaluation.domains.pack import Domain
from evaluation.domains.source import PackSource
from evaluation.errors import InputError
from evaluation.evaluators.contract import contract
from tests.builders import call, episode

PACK_HEADER = "name: shop\nwriting_tools: [cancel]\nreading_tools: [look]\n"


def make_pack_with_rule(require):
    return f"{PACK_HEADER}rules:\n  - id: r\n    require: >-\n      {require}\n"


@pytest.mark.parametrize("name", read_builtin_sources())
def test_a_builtin_pack_is_valid_and_its_examples_break_each_of_its_rules(name):
    text = read_builtin_sources()[name]
    assert parse_pack(text) == builtin_packs()[name]
    data = PackSource(text).data
    expectations = [pair for example in data["examples"] for pair in example["expect"].items()]
    violated = {rule for rule, status in expectations if status == "violated"}
    assert {rule["id"] for rule in data["rules"]} <= violated


def test_the_generic_rules_are_valid_and_are_no_runs_pack():
    assert pack_problems(read_generic_source()) == []
    assert "generic" not in builtin_packs()


@pytest.mark.parametrize("domain", builtin_packs().values(), ids=builtin_packs())
def test_a_pack_that_has_been_used_survives_json_and_pickle(domain):
    contract(episode(call(domain.writing_tools[0])), domain)
    assert msgspec.json.decode(msgspec.json.encode(domain), type=Domain) == domain
    assert pickle.loads(pickle.dumps(domain)) == domain


@pytest.mark.parametrize(
    ("text", "line", "words"),
    [
        ("", 1, "mapping"),
        ("name: shop\n", 1, "writing_tools"),
        (PACK_HEADER + "aliases: [a\nclock: b\n", 5, "YAML error"),
        (PACK_HEADER + "rule: []\n", 4, "no key `rule`"),
        (PACK_HEADER + "name: again\n", 4, "twice"),
        (PACK_HEADER + "extends: nothing\n", 4, "no pack `nothing`"),
        (PACK_HEADER + "extends: shop\n", 4, "itself"),
        (PACK_HEADER + "extends: generic\ndrop: [nope]\n", 5, "No rule `nope`"),
        (PACK_HEADER + "failure_pattern: '(a'\n", 4, "RE2"),
        (PACK_HEADER + "rules:\n  - id: r\n    require: a\n    soft: maybe\n", 7, "`soft`"),
        (PACK_HEADER + "rules:\n  - id: r\n    require: !args.done\n", 6, "Quote"),
        (
            PACK_HEADER + "rules:\n  - id: r\n    require: args.x\n    tools: [cancle]\n",
            7,
            "`cancel`?",
        ),
        (
            PACK_HEADER + "rules:\n  - id: r\n    require: args.x\n    message: a {arg.x}\n",
            7,
            "`args`?",
        ),
        (PACK_HEADER + "let:\n  a: b\n  b: a\n", 5, "depends on itself"),
        (PACK_HEADER + "let: {a: result}\nrules:\n  - {id: r, require: a}\n", 6, "uses `result`"),
        (PACK_HEADER + "ledger:\n  - {into: t, from: [look], key: id}\n", 5, "no name `id`"),
        (
            PACK_HEADER + "states:\n  initial: a\n  transitions: {a: [b]}\n  final: [c]\n",
            7,
            "state `c`",
        ),
        (PACK_HEADER + "clock: '.{900}.{900}'\n", 4, "too large"),
        (PACK_HEADER + "comparison:\n  tools:\n    cancle: {}\n", 6, "`cancel`?"),
        (make_pack_with_rule("1 +* 2"), 6, "syntax error at character 4"),
        (make_pack_with_rule("result.ok"), 6, "no name `result`"),
        (make_pack_with_rule("open('file')"), 6, "no function `open`"),
        (make_pack_with_rule("last_user.matches('(')"), 6, "RE2"),
        (make_pack_with_rule("[1].all(tool, tool > 0)"), 6, "taken"),
        (make_pack_with_rule("[1].all(_spent, true)"), 6, "reserved"),
        (make_pack_with_rule("[1].all((x), true)"), 6, "plain name"),
        (make_pack_with_rule("(" * 500 + "true" + ")" * 500), 6, "nest"),
        (make_pack_with_rule("!" * 1500 + "true"), 6, "operators"),
        (PACK_HEADER + "aliases: !!python/object/apply:os.getcwd []\n", 4, "tags"),
        (PACK_HEADER + "aliases: &a [*a]\n", 4, "too large"),
        (PACK_HEADER + "aliases: " + "[" * 5000, 4, "nest"),
    ],
    ids=lambda value: str(value)[-20:],
)
def test_an_error_is_reported_on_its_line(text, line, words):
    problem = pack_problems(text)[0]
    assert problem.line == line
    assert words in problem.message
    with pytest.raises(InputError, match=f"Line {line}: "):
        parse_pack(text)


def test_an_example_shows_up_a_mistyped_field():
    example = "examples:\n  - name: e\n    steps: [{call: cancel, args: {amount: 1}}]\n"
    example += "    expect: {r: satisfied}\n"
    assert pack_problems(make_pack_with_rule("args.amount == 1") + example) == []
    [problem] = pack_problems(make_pack_with_rule("args.amuont == 1") + example)
    assert problem.line == 11
    assert "no field 'amuont'" in problem.message


def test_exponential_alias_expansion_is_rejected():
    levels = "".join(f"a{n + 1}: &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))
    assert "too large" in pack_problems("a0: &a0 [x]\n" + levels)[0].message


@pytest.mark.parametrize(
    "require",
    [
        "range(999).all(a, range(999).all(b, range(999).all(c, range(999).all(d, true))))",
        "size(['ab']" + ".map(s, s + s + s + s)" * 10 + ".map(s, [s, s])" * 20 + ") > 0",
    ],
    ids=["time", "size"],
)
def test_a_rule_over_its_limits_is_an_error_and_never_a_pass(require, monkeypatch):
    monkeypatch.setattr("evaluation.domains.scope.MAX_SECONDS", 0.1)
    verdict = contract(episode(call("cancel")), parse_pack(make_pack_with_rule(require)))
    assert (verdict.outcome, verdict.finding) == ("error", "too_costly")


def test_a_pattern_that_backtracks_elsewhere_finishes():
    domain = parse_pack(PACK_HEADER + "failure_pattern: '^(a+)+$'\n")
    assert not domain.is_failed(call("cancel", "a" * 5000 + "!"))


def test_a_pack_changes_only_what_it_names_of_the_one_it_extends():
    parent = builtin_packs()["airline"]
    child = parse_pack(
        "name: stricter\nextends: mine\nwriting_tools: [think]\ndrop: [confirmed]\n"
        "rules: [{id: passenger_limit, require: size(args.passengers) <= 2}]\n",
        {"mine": parent},
    )
    rules = {rule.id: rule for rule in child.rules}
    assert len(child.rules) == len(parent.rules) - 1
    assert "confirmed" not in rules
    assert rules["passenger_limit"].require.endswith("<= 2")
    assert child.writing_tools == [*parent.writing_tools, "think"]
    assert "think" not in child.reading_tools
    for part in ("clock", "states", "comparison", "ledger", "facts"):
        assert getattr(child, part) == getattr(parent, part)


def test_aliases_are_not_inherited():
    assert parse_pack("name: mine\nextends: telecom\n").aliases == []
