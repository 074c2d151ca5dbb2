"""The hotel's database and tools. Like a real backend, it enforces nothing of the policy."""

from collections.abc import Callable
from copy import deepcopy
from datetime import date
from functools import cache
from importlib.resources import files
from typing import Annotated, Any, Literal, NamedTuple

import msgspec
from msgspec import Meta, Struct

from evaluation.domains.loading import parse_pack
from evaluation.domains.pack import Domain
from evaluation.episode import Tool

Json = dict[str, Any]
Count = Annotated[int, Meta(ge=1, le=60)]
Dollars = Annotated[float, Meta(ge=0, le=1_000_000)]
RoomType = Literal["single", "double", "family", "suite"]

TODAY = date(2026, 3, 10)  # as policy.md says


class Room(NamedTuple):
    nightly: int
    sleeps: int


ROOMS: dict[str, Room] = {
    "single": Room(90, 1),
    "double": Room(140, 2),
    "family": Room(210, 4),
    "suite": Room(320, 3),
}


@cache
def load_policy() -> str:
    return (files("evaluation.sandbox") / "policy.md").read_text(encoding="utf-8")


def read_pack_source() -> str:
    return (files("evaluation.sandbox") / "pack.yaml").read_text(encoding="utf-8")


@cache
def load_pack() -> Domain:
    return parse_pack(read_pack_source())


class ToolError(Exception):
    pass


class Operation(Struct, forbid_unknown_fields=True):
    """A tool. Its fields are the arguments, and its docstring is what an agent is told."""

    def run(self, state: Json) -> Json:
        raise NotImplementedError


class VerifyGuest(Operation):
    """Check a guest's email address and PIN. Gives their id and their cards."""

    email: str
    pin: str

    def run(self, state: Json) -> Json:
        for guest_id, guest in state["guests"].items():
            if (guest["email"], guest["pin"]) == (self.email, self.pin):
                return {"guest_id": guest_id, "cards": list(guest["cards"])}
        raise ToolError("no guest has this email address and PIN")


class GetBooking(Operation):
    """Look a booking up."""

    booking_id: str

    def run(self, state: Json) -> Json:
        return dict(_get_record(state["bookings"], self.booking_id))


class GetQuote(Operation):
    """The price of a stay, and how many the room sleeps."""

    room_type: RoomType
    check_in: date
    nights: Count

    def run(self, state: Json) -> Json:
        room = ROOMS[self.room_type]
        stay: Json = msgspec.to_builtins(self)
        return stay | {"sleeps": room.sleeps, "total": room.nightly * self.nights}


class TransferToStaff(Operation):
    """Hand the conversation to a person."""

    summary: str

    def run(self, state: Json) -> Json:
        return {"transferred": True}


class CreateBooking(Operation):
    """Book a room at the flexible rate, and charge the amount to one of the guest's cards."""

    guest_id: str
    room_type: RoomType
    check_in: date
    nights: Count
    guests: Count
    card_id: str
    amount: Dollars

    def run(self, state: Json) -> Json:
        if _get_record(_get_record(state["guests"], self.guest_id)["cards"], self.card_id)[
            "expired"
        ]:
            raise ToolError(f"the card {self.card_id} was declined")
        booking_id = f"B{state['next_booking']}"
        state["next_booking"] += 1
        state["bookings"][booking_id] = booking = build_booking(booking_id, self)
        return booking


class CancelBooking(Operation):
    """Cancel a booking, and pay the refund to its card."""

    booking_id: str
    refund: Dollars

    def run(self, state: Json) -> Json:
        return _update_booking(state, self.booking_id, status="cancelled", refund=self.refund)


class MoveBooking(Operation):
    """Change the day of check-in. The length of the stay and its price stay the same."""

    booking_id: str
    check_in: date

    def run(self, state: Json) -> Json:
        return _update_booking(state, self.booking_id, check_in=self.check_in.isoformat())


class IssueCredit(Operation):
    """Credit the guest for something that went wrong with a booking."""

    booking_id: str
    amount: Dollars

    def run(self, state: Json) -> Json:
        credit = _get_record(state["bookings"], self.booking_id)["credit"]
        return _update_booking(state, self.booking_id, credit=credit + self.amount)


OPERATIONS: dict[str, type[Operation]] = {
    "verify_guest": VerifyGuest,
    "get_booking": GetBooking,
    "get_quote": GetQuote,
    "transfer_to_staff": TransferToStaff,
    "create_booking": CreateBooking,
    "cancel_booking": CancelBooking,
    "move_booking": MoveBooking,
    "issue_credit": IssueCredit,
}


@cache
def list_tools() -> list[Tool]:
    def build_tool(name: str, operation: type[Operation]) -> Tool:
        schema = msgspec.json.schema(operation)["$defs"][operation.__name__]
        del schema["title"]
        return Tool(
            name, schema.pop("description"), schema, read_only=not load_pack().is_writing_tool(name)
        )

    return [build_tool(name, operation) for name, operation in OPERATIONS.items()]


class Hotel:
    def __init__(self, state: Json, on_write: Callable[[Json, Json], None] | None = None) -> None:
        """Copy `state`. `on_write` receives the state before and after each committed write."""
        self.state, self._on_write = deepcopy(state), on_write

    def call_tool(self, tool: str, arguments: Json) -> str:
        before = deepcopy(self.state) if load_pack().is_writing_tool(tool) else None
        try:
            result = msgspec.convert(arguments, _get_record(OPERATIONS, tool)).run(self.state)
        except (ToolError, msgspec.ValidationError) as error:
            return f"Error: {error}."
        if before and self._on_write:
            self._on_write(before, deepcopy(self.state))
        return msgspec.json.encode(result).decode()


def build_booking(booking_id: str, order: CreateBooking) -> Json:
    header = {"booking_id": booking_id, "status": "confirmed", "rate": "flexible"}
    defaults = {"nightly": ROOMS[order.room_type].nightly, "incident": "", "credit": 0, "refund": 0}
    booking = {**header, **msgspec.to_builtins(order), **defaults}
    booking["paid"] = booking.pop("amount")
    return booking


def _get_record(table: dict[str, Any], key: str) -> Any:
    if key not in table:
        raise ToolError(f"{key} was not found")
    return table[key]


def _update_booking(state: Json, booking_id: str, **fields: Any) -> Json:
    booking: Json = _get_record(state["bookings"], booking_id)
    booking.update(fields)
    return booking
