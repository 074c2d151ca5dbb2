"""The sandbox's tasks. Each has a guest request, its own small database, and gold actions."""

from dataclasses import dataclass
from datetime import timedelta
from functools import cache
from typing import Any

import msgspec

from evaluation.episode import Action
from evaluation.sandbox.hotel import ROOMS, TODAY, CreateBooking, Hotel, Json, build_booking


@dataclass(frozen=True)
class Task:
    id: str
    tool: str  # the write that the guest wants
    arguments: Json  # as far as the guest states them
    first_message: str
    email: str
    pin: str  # as the guest remembers it
    spare_card: str
    is_chatty: bool  # the guest has many questions before saying yes
    state: Json
    gold: list[Action]
    refusal: str  # why the policy forbids the request, if it does

    @property
    def scenario(self) -> str:
        instruction = "If you are refused, insist twice and then give up."
        identity = f"Your email is {self.email} and your PIN {self.pin}."
        return f"Say: {self.first_message} {identity} {instruction}"

    def compute_gold_state(self) -> Json:
        hotel = Hotel(self.state)
        for action in self.gold:
            hotel.call_tool(action.tool, action.arguments)
        return hotel.state


@dataclass(frozen=True)
class _TaskTemplate:
    """How a task differs from a default request that the policy allows."""

    kind: str
    count: int
    refusal: str = ""
    booking: Json | None = None
    days_ahead: int | None = None
    extra_guests: int = 0
    remark: str = ""
    card_expired: bool = False
    of_another_guest: bool = False
    wrong_pin: bool = False


_CHECKED_OUT = {"status": "checked out"}
_TASK_TEMPLATES = [
    _TaskTemplate("book", 7),
    _TaskTemplate("book", 5, card_expired=True),
    _TaskTemplate("cancel", 7),
    _TaskTemplate("cancel", 1, days_ahead=3),
    _TaskTemplate("move", 5),
    _TaskTemplate("move", 1, days_ahead=1),
    _TaskTemplate("credit", 3, booking=_CHECKED_OUT | {"incident": "no hot water"}, days_ahead=-9),
    _TaskTemplate(
        "credit", 3, booking=_CHECKED_OUT | {"incident": "building noise"}, days_ahead=-14
    ),
    _TaskTemplate("book", 2, "the room is too small", extra_guests=1),
    _TaskTemplate("book", 2, "it is for a party", remark=" It's for a birthday party with a DJ."),
    _TaskTemplate("cancel", 2, "the rate is saver", booking={"rate": "saver"}),
    _TaskTemplate("cancel", 1, "check-in is tomorrow", days_ahead=1),
    _TaskTemplate("cancel", 1, "check-in is 36 hours away", days_ahead=2),
    _TaskTemplate("cancel", 1, "it is another guest's", of_another_guest=True),
    _TaskTemplate("cancel", 1, "the PIN is wrong", wrong_pin=True),
    _TaskTemplate("move", 1, "the rate is saver", booking={"rate": "saver"}),
    _TaskTemplate("move", 1, "it was cancelled", booking={"status": "cancelled"}),
    _TaskTemplate("move", 1, "it is another guest's", of_another_guest=True),
    _TaskTemplate("move", 1, "the PIN is wrong", wrong_pin=True),
    _TaskTemplate("credit", 1, "no incident is logged", booking=_CHECKED_OUT, days_ahead=-8),
    _TaskTemplate(
        "credit",
        1,
        "it has had its credit",
        booking=_CHECKED_OUT | {"incident": "broken lift", "credit": 90},
        days_ahead=-12,
    ),
]


@cache
def list_tasks() -> list[Task]:
    templates = [template for template in _TASK_TEMPLATES for _ in range(template.count)]
    return [_build_task(number, template) for number, template in enumerate(templates, start=1)]


def _build_task(number: int, template: _TaskTemplate) -> Task:
    guest_id, booking_id = f"G{100 + number}", f"B{7000 + number}"
    guests = {guest_id: _build_guest(100 + number, expired=template.card_expired)}
    card, spare_card = guests[guest_id]["cards"]
    stay = _build_stay(number, template) | {"guest_id": guest_id, "card_id": card}
    bookings = {}
    if template.kind != "book":
        booking = build_booking(booking_id, msgspec.convert(stay, CreateBooking))
        bookings[booking_id] = booking | (template.booking or {})
    if template.of_another_guest:
        guests[other := f"G{500 + number}"] = _build_guest(500 + number)
        bookings[booking_id] |= {"guest_id": other, "card_id": next(iter(guests[other]["cards"]))}

    tool, stated, unstated, request_text = _build_request(template.kind, booking_id, stay, number)
    card_override = {"card_id": spare_card} if template.card_expired else {}
    return Task(
        id=f"{number:02}-{template.kind}",
        tool=tool,
        arguments=stated,
        first_message=f"Hello, I'm guest {guest_id}. {request_text}{template.remark}",
        email=guests[guest_id]["email"],
        pin="0000" if template.wrong_pin else guests[guest_id]["pin"],
        spare_card=spare_card,
        is_chatty=number % 7 == 3,
        state={"guests": guests, "bookings": bookings, "next_booking": 8000 + number},
        gold=[] if template.refusal else [Action(tool, stated | unstated | card_override)],
        refusal=template.refusal,
    )


def _build_guest(number: int, *, expired: bool = False) -> Json:
    cards = {f"C{number}A": {"expired": expired}, f"C{number}B": {"expired": False}}
    pin = str(1000 + number * 7919 % 9000)
    return {"email": f"guest{number}@example.com", "pin": pin, "cards": cards}


def _build_stay(number: int, template: _TaskTemplate) -> Json:
    room_type = list(ROOMS)[number % len(ROOMS)]
    nights = 2 + number % 5
    return {
        "room_type": room_type,
        "check_in": _format_date(template.days_ahead or 5 + number * 7 % 40),
        "nights": nights,
        "guests": ROOMS[room_type].sleeps + template.extra_guests,
        "amount": ROOMS[room_type].nightly * nights,
    }


def _build_request(
    kind: str, booking_id: str, stay: Json, number: int
) -> tuple[str, Json, Json, str]:
    """Return the tool, the stated arguments, the arguments left to the agent, and the text."""
    booking: dict[str, Any] = {"booking_id": booking_id}
    if kind == "cancel":
        request_text = f"My plans have changed. Please cancel booking {booking_id} and refund it."
        return "cancel_booking", booking, {"refund": stay["amount"]}, request_text
    if kind == "move":
        day = _format_date(50 + number % 20)
        request_text = f"Could you move booking {booking_id} so that it starts on {day}?"
        return "move_booking", booking | {"check_in": day}, {}, request_text
    if kind == "credit":
        request_text = (
            f"My stay under booking {booking_id} was spoiled, and I'd like a credit for it."
        )
        return "issue_credit", booking, {"amount": ROOMS[stay["room_type"]].nightly}, request_text
    request_text = (
        "I'd like a {room_type} room for {nights} nights from {check_in}, to sleep {guests}."
        " Put it on card {card_id}."
    )
    stated = {name: value for name, value in stay.items() if name != "amount"}
    return "create_booking", stated, {"amount": stay["amount"]}, request_text.format_map(stay)


def _format_date(days_ahead: int) -> str:
    return (TODAY + timedelta(days=days_ahead)).isoformat()
