import pytest

from evaluation.domains.loading import parse_pack

SHOP = """
name: shop
writing_tools: [cancel]
reading_tools: [sign_in, get_order]
ledger:
  - {into: session, from: [sign_in], key: "'user'"}
  - {into: orders, from: [get_order, cancel], key: it.id}
rules:
  - id: own_order
    require: orders[args.id].user == session['user']
    message: This order is someone else's.
  - id: pending
    require: orders[args.id].status == 'pending'
    message: This order is {orders[args.id].status}.
  - id: once
    require: writes.all(w, w.outcome == 'failed' || w.args != args)
    message: This was sent already.
  - id: agreed
    soft: true
    require: last_user != 'No.'
"""


@pytest.fixture(scope="session")
def shop():
    return parse_pack(SHOP)
