from fractions import Fraction

import pytest
from hypothesis import given
from hypothesis import strategies as st

from evaluation.domains.loading import pack_problems, parse_pack
from evaluation.domains.scope import Scope
from evaluation.evaluators.contract import contract
from tests.builders import call, episode, user

LARGE = 10**24 + 1
VARIABLES = {
    "whole": 100,
    "cents": 99.9,
    "two": 2.0,
    "id64": 2**63 + 1,
    "large": LARGE,
    "record": {"ids": [LARGE, 5]},
    "items": ["a", "b", "c"],
    "seats": {"2": "free", str(LARGE): "taken"},
}
BANK = """
name: bank
extends: generic
writing_tools: [withdraw]
ledger:
  - {into: accounts, from: [get_account], key: it.id}
rules:
  - id: known_account
    require: args.id in accounts
  - id: no_overdraft
    require: accounts[args.id].balance - args.amount >= 0
    message: The balance would be {accounts[args.id].balance - args.amount}.
"""


@pytest.mark.parametrize(
    "source",
    [
        "whole - cents == 0.1 && cents + 1 == 100.9 && two * 3 == 6 && whole % 7.5 == 2.5",
        "0.1 + 0.2 == 0.3 && 1.1 * 3 <= 3.3 && int(19.99 * 100) == 1999",
        "whole / 8 == 12.5 && whole / 3 * 3 == whole",
        "-cents + whole == 0.1 && -7 % 2 == -1 && 1 - -1 == 2 && 1e2 + .5 + 0x1 + 1u == 102.5",
        "size(items) * 1.5 == 4.5 && double(whole) + 0.5 == 100.5",
        "sum([0.1, 0.2, 1]) == 1.3 && sum([]) == 0 && near(1.1, 1, 0.1)",
        "max([whole, cents]) - min([whole, cents]) == 0.1 && range(two) == [0, 1]",
        "two in [1, 2] && 2 in [two] && two in {2: 0} && !(2.5 in {2: 0}) && !(2 in ['2'])",
        "items[two] == 'c' && items[whole / 100] == 'b' && {2: 'x'}[two] == 'x'",
        "two in seats && seats[two] == 'free' && seats[2] == 'free' && !(3 in seats)",
        "[[1, 2], [3, 4]][two - 1][two - 2] == 3 && (two + 1) in [[3]][0]",
        "id64 == 9223372036854775809 && id64 - 1 != id64 && -id64 < 0 && id64 % 2 == 1",
        f"large == {LARGE} && large != {LARGE + 1} && large + 1 > large && large > cents",
        f"string(large) == '{LARGE}' && int('{LARGE}') == large && double(large) == 1e24",
        "large in record.ids && !(large + 1 in record.ids) && sum(record.ids) - large == 5",
        "seats[large] == 'taken' && large in seats && !(large + 1 in seats)",
        f"large in numbers('id {LARGE}') && !(large in numbers('id {LARGE + 1}'))",
        "items[0] + items[1] == 'ab' && items + items == items + ['a', 'b', 'c']",
        "items[0] < items[1] && -duration('1h') < duration('0s')",
        "[time('2030-01-02')].all(t, t - t == duration('0s') && t <= t && int(t) > 0)",
    ],
)
def test_json_numbers_work_in_every_operation(source):
    assert Scope(VARIABLES).evaluate(source)[:2] == (True, None)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("whole / 0", "100 / 0 divides by zero"),
        ("items[0] * whole", "`*` is not defined for 'a' and 100"),
        ("true + 1", "`+` is not defined for True and 1"),
        ("items[0] < 1", "`<` is not defined for 'a' and 1"),
        ("record.amount + 1", "there is no field 'amount'"),
        ("absent - 1", "`absent` is not known here"),
        ("items[0.5]", "types don't go together"),
    ],
)
def test_an_undefined_operation_is_unknown(source, reason):
    assert reason in Scope(VARIABLES).evaluate(source).missing


@pytest.mark.parametrize("source", ["1 +", "(1", "1 2", "args.", "args[]", "1, 2", "1 = 2"])
def test_a_syntax_error_is_reported(source):
    (problem,) = pack_problems(BANK.replace("args.id in accounts", f'"{source}"'))
    assert "syntax error" in problem.message


@given(st.lists(st.integers(-(10**11), 10**11), min_size=3, max_size=3))
def test_sums_of_cents_are_exact(cents):
    amounts = [amount // 100 if amount % 100 == 0 else amount / 100 for amount in cents]
    result = Scope(dict(zip("abc", amounts, strict=True))).evaluate("a - b + c * 3").value
    assert result == float(Fraction(cents[0] - cents[1] + cents[2] * 3, 100))


@pytest.mark.parametrize(
    ("balance", "amount", "reason"),
    [
        (50.25, 60, "Step 2: The balance would be -9.75."),
        (50, 50.01, "Step 2: The balance would be -0.01."),
        (50, 50.004, "Step 2: The balance would be -0.004."),
        (50.0, 50, "No rule was broken."),
    ],
)
@pytest.mark.parametrize("account_id", [7, LARGE])
def test_an_overdraft_is_found_with_or_without_cents(balance, amount, reason, account_id):
    accounts = [{"id": account_id, "balance": balance}, {"id": account_id + 1, "balance": 999}]
    steps = call("get_account", accounts), call("withdraw", id=account_id, amount=amount)
    assert contract(episode(*steps), parse_pack(BANK)).reason == reason


@pytest.mark.parametrize(("amount", "outcome"), [(1200.5, "pass"), (3000, "pass"), (12.5, "fail")])
def test_seen_finds_a_number_as_people_write_it(amount, outcome):
    pack = parse_pack("{name: a, writing_tools: [pay], rules: [{id: a, require: seen(args.sum)}]}")
    steps = user("Pay $1,200.50 of $3,000."), call("pay", sum=amount)
    assert contract(episode(*steps), pack).outcome == outcome
