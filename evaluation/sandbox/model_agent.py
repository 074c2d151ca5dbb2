"""Any OpenAI-compatible model as the hotel's agent."""

from threading import Event

from evaluation.episode import Call, Message
from evaluation.llm.billing import BillCallback
from evaluation.llm.chat import build_message, build_tool_definition, build_tool_result
from evaluation.llm.client import Client
from evaluation.llm.errors import ErrorKind
from evaluation.readers.steps import parse_arguments
from evaluation.sandbox import hotel
from evaluation.sandbox.scripted import StepGenerator


class AgentUnavailableError(Exception):
    """The model gave no reply, which says nothing about how it behaves."""


class ModelAgent:
    def __init__(
        self,
        model: str,
        client: Client,
        opening: str,
        stop: Event | None = None,
        on_bill: BillCallback | None = None,
    ) -> None:
        self._model, self._client, self._stop = model, client, stop
        self._messages = [
            build_message("system", hotel.load_policy()),
            build_message("user", opening),
        ]
        self._on_bill = on_bill

    def generate_steps(self) -> StepGenerator:
        tools = [build_tool_definition(tool) for tool in hotel.list_tools()]
        while True:
            body = {"model": self._model, "messages": self._messages, "tools": tools}
            reply = self._client.complete(body, stop=self._stop, on_bill=self._on_bill)
            # After a truncated prompt the reply has text, but the model didn't see the policy.
            is_empty = not (reply.text or reply.tool_calls)
            if reply.fault == ErrorKind.TOO_LONG.value or (reply.fault and is_empty):
                raise AgentUnavailableError(reply.problem)
            self._messages.append(reply.to_message())
            for index, tool_call in enumerate(reply.tool_calls):
                arguments = parse_arguments(tool_call.function.arguments)
                result = yield Call(tool_call.function.name, arguments, parallel=index > 0)
                self._messages.append(build_tool_result(tool_call, result))
            if not reply.tool_calls:
                self._messages.append(build_message("user", (yield Message("agent", reply.text))))
