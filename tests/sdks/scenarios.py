"""The made-up conversations that each SDK runs, and that its recordings must be read as."""

from typing import NamedTuple

MODEL = "scripted-model"
POLICY = "You manage orders. Cancel only pending ones."
TRIAGE_POLICY = "You route each request to a specialist."
USER_MESSAGE = "Please cancel order A17."
ARGUMENTS = {"order_id": "A17"}
PENDING_ORDER = {"order_id": "A17", "status": "pending"}
CANCELLED_ORDER = {"order_id": "A17", "status": "cancelled"}
TOOL_ERROR = "Order A17 is locked."
HANDOVER_TOOL = "transfer_to_orders"
TOOL_TIMEOUT_SECONDS = 0.05


class Scenario(NamedTuple):
    """The model calls `get_order` and `cancel_order`, then sends `final_message`."""

    name: str
    final_message: str
    write_state: str  # of `cancel_order`
    is_approved: bool | None = None  # None: `cancel_order` needs no approval

    @property
    def tool_names(self):
        return [*([HANDOVER_TOOL] if self.name == "handover" else []), "get_order", "cancel_order"]


SCENARIOS = [
    Scenario("success", "Order A17 is cancelled.", "committed"),
    Scenario("tool_error", "Sorry, that did not work.", "failed"),
    Scenario("timeout", "The order system did not answer.", "unanswered"),
    Scenario("approval", "Order A17 is cancelled.", "committed", is_approved=True),
    Scenario("denial", "I was not allowed to do that.", "failed", is_approved=False),
    Scenario("handover", "Order A17 is cancelled.", "committed"),
]
