import pytest
from django.utils.html import strip_tags
from msgspec.structs import replace

from annotator.episodes.transcript.rows import build_rows
from evaluation.domains.pack import Domain
from tests.builders import agent, call, episode, user

SHOP = Domain(name="shop", writing_tools=["change_order", "refund_order"])
ORDER = {"order_id": "A-1", "user_id": "ana_1", "status": "pending", "paid": [{"amount": 30}]}
KETTLE = {
    "name": "Kettle",
    "product_id": "P-1",
    "variants": {"K-2": {"item_id": "K-2", "options": {"finish": "copper"}, "price": 41.5}},
}


def build_last_card(*steps):
    return [row.card for row in build_rows(episode(*steps), SHOP) if row.card][-1]


def list_references(*steps):
    return [
        (reference.step, reference.name, strip_tags(reference.summary))
        for _, entries in build_last_card(*steps).arguments
        for entry in entries
        for reference in entry.references
    ]


def get_changes(*steps):
    return {
        change.field: [(verb, *map(strip_tags, cells)) for verb, cells in change.lines]
        or (strip_tags(change.before), strip_tags(change.after))
        for change in build_last_card(*steps).changes
    }


@pytest.mark.parametrize(
    ("result", "state"), [("ok", "committed"), ("Error: no", "failed"), (None, "unanswered")]
)
def test_a_write_has_its_state(result, state):
    assert build_last_card(call("change_order", result)).state == state


def test_an_id_is_resolved_to_the_name_and_price_seen_earlier():
    references = list_references(
        call("get_product", KETTLE), call("change_order", item_ids=["K-2"])
    )
    assert references == [(1, "Kettle", "options (copper) price 41.5")]


def test_an_id_is_not_resolved_from_what_the_agent_had_not_seen():
    read, write = call("get_product", KETTLE), call("change_order", item_ids=["K-2"])
    assert list_references(write, read) == []
    assert list_references(read, replace(write, parallel=True)) == []
    assert list_references(replace(read, by="user"), write) == []
    assert list_references(replace(read, error=True), write) == []


@pytest.mark.parametrize("tool", ["get_order", "list_orders_of_user"])
def test_a_foreign_key_does_not_resolve_to_the_record_that_has_it(tool):
    read = call(tool, [ORDER], user_id="ana_1")
    assert list_references(read, call("change_order", user_id="ana_1")) == []
    assert list_references(read, call("change_order", order_id="A-1")) == [
        (1, "", "status pending")
    ]


def test_a_card_does_not_take_the_name_of_its_owner():
    person = {"user_id": "ana_1", "name": "Ana", "cards": {"c_1": {"id": "c_1", "balance": 5}}}
    references = list_references(call("get_user", person), call("change_order", card_id="c_1"))
    assert references == [(1, "", "balance 5")]


def test_a_dated_item_gets_the_price_of_its_own_day():
    searches = [
        call("find_trains", [{"train_number": "T10", "price": price}], date=date)
        for date, price in [("2030-01-01", 10), ("2030-01-02", 99)]
    ]

    def build_booking(date):
        return call("change_order", legs=[{"train_number": "T10", "date": date}])

    assert list_references(*searches, build_booking("2030-01-01")) == [(1, "", "price 10")]
    assert list_references(*searches, build_booking("2030-01-03")) == []


def test_a_small_number_is_an_id_only_of_the_kind_that_its_name_says():
    read = call("get_product", {"id": 2, "name": "Kettle"})
    assert list_references(read, call("change_order", quantity=2, order_id=2)) == []
    assert list_references(read, call("change_order", product_id=2)) == [(1, "Kettle", "")]


def test_a_write_shows_what_changed_since_the_record_was_last_seen():
    held_order = ORDER | {"status": "held"}
    after = ORDER | {"status": "void", "paid": [{"amount": 30}, {"amount": -29.999999999999996}]}
    steps = [
        call("get_order", ORDER),
        call("change_order", held_order),
        call("change_order", after),
    ]
    assert build_last_card(*steps).baseline_step == 2
    assert get_changes(*steps) == {"status": ("held", "void"), "paid": [("added", "-30.0")]}


def test_a_record_without_its_id_is_known_by_the_id_that_fetched_it():
    person = {"name": "Ana", "town": "Oslo", "tier": "gold", "orders": []}
    read = call("get_user", person, user_id="ana_1")
    moved = call("change_order", person | {"town": "Bergen"}, user_id="ana_1")
    assert list_references(read, moved) == [(1, "Ana", "town Oslo tier gold")]
    assert get_changes(read, moved) == {"town": ("Oslo", "Bergen")}


def test_an_acknowledgement_is_not_the_records_new_state():
    write = call("change_order", {"status": "ok"}, order_id="A-1")
    assert build_last_card(call("get_order", ORDER), write).baseline_step is None


def test_a_second_equal_charge_is_a_change():
    twice = ORDER | {"paid": ORDER["paid"] * 2}
    assert get_changes(call("get_order", ORDER), call("change_order", twice)) == {
        "paid": [("added", "30")]
    }


def test_a_field_that_the_write_did_not_return_is_not_called_removed():
    write = call("change_order", {"order_id": "A-1", "status": "void"})
    assert get_changes(call("get_order", ORDER), write) == {"status": ("pending", "void")}


@pytest.mark.parametrize(
    "result",
    [ORDER | {"order_id": "B-2"}, {"refund_id": "R-1", "order_id": "A-1", "status": "done"}],
)
def test_another_record_is_shown_as_the_result_and_not_as_a_change(result):
    card = build_last_card(call("get_order", ORDER), call("refund_order", result))
    assert card.baseline_step is None
    assert result["order_id"] in card.result_html


def test_the_proposal_is_what_the_user_replied_to():
    steps = [agent("Cancel it?"), user("Yes."), agent("One moment."), call("change_order")]
    card = build_last_card(*steps, user("Wait, no!"))
    assert (card.proposal, card.reply) == ((1, "Cancel it?"), (2, "Yes."))


def test_a_card_says_when_it_leaves_rows_out():
    many = ORDER | {"paid": [{"amount": amount} for amount in range(100)]}
    assert build_last_card(call("get_order", ORDER), call("change_order", many)).is_truncated


PAYMENT = {"payment_id": "card_1", "amount": 686}


@pytest.mark.parametrize(
    "earlier",
    [
        call("get_order", {"order_id": "A-1", "payment_history": [PAYMENT]}),
        call("get_order", {"order_id": "A-1", "charges": [PAYMENT]}),
        call("list_transactions", [PAYMENT], payment_id="card_1"),
        call("change_order", PAYMENT, **PAYMENT),
    ],
)
def test_an_earlier_payment_does_not_describe_the_card_that_it_used(earlier):
    refund = call("refund_order", payment_id="card_1")
    assert list_references(earlier, refund) == []
    profile = call("get_user", {"cards": [{"id": "card_1", "brand": "visa"}]})
    assert list_references(profile, earlier, refund) == [(1, "", "brand visa")]


@pytest.mark.parametrize(
    "earlier",
    [
        call("get_order", {"order_id": "A-1", "payments": [PAYMENT]}),
        call("get_user", {"payment_methods": {"card_1": PAYMENT}}),
        call("list_payments", [PAYMENT]),
    ],
)
def test_a_record_that_the_id_names_keeps_its_amount(earlier):
    assert list_references(earlier, call("refund_order", payment_id="card_1")) == [
        (1, "", "amount 686")
    ]


def test_a_yaml_result_is_compared_with_the_record_that_was_read():
    steps = [
        call(tool, f"order_id: A-1\nuser_id: ana_1\nstatus: {status}\n", order_id="A-1")
        for tool, status in (("get_order", "pending"), ("change_order", "cancelled"))
    ]
    assert get_changes(*steps) == {"status": ("pending", "cancelled")}
