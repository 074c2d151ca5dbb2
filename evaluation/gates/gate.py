"""The Gate: tracks one conversation and intercepts the agent's writes."""

import asyncio
import inspect
import logging
import sys
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial, wraps
from threading import Lock
from typing import Any, Literal, Self, cast

import msgspec
from msgspec import Struct

from evaluation.domains.blocked_calls import END_MESSAGE, is_blocked_call
from evaluation.domains.pack import Domain
from evaluation.episode import Call, Message, Step
from evaluation.errors import InputError
from evaluation.gates.decision import CheckFunction, Decision, build_checker_episode, run_checker
from evaluation.gates.errors import GateEndedError
from evaluation.gates.recording import bind_arguments, encode_json, record_errors, record_result
from evaluation.gates.responses import (
    Action,
    FallbackAction,
    GateConfig,
    format_block_message,
)
from evaluation.gates.rules import by_rules
lazy from evaluation.gates.mcp_server import GateEndedToolError, build_blocked_result

logger = logging.getLogger(__name__)


class DecisionRecord(Struct):
    tool: str
    arguments: dict[str, Any]
    decision: Decision
    action: Action


class GateState(Struct, forbid_unknown_fields=True):
    """The JSON form of a gate, without its pack and its checker."""

    version: Literal[1]
    domain: str  # the pack's name
    config: GateConfig
    policy: str | None
    started_at: str
    steps: list[Step]
    rulings: list[DecisionRecord]


def requires_check(domain: Domain, tool: str) -> bool:
    """Return whether `tool` writes, is named by a `before` rule, or is unknown to the pack."""
    is_named = any(tool in rule.tools for rule in domain.rules if rule.at == "before")
    is_unknown = bool(domain.reading_tools) and not domain.is_known_tool(tool)
    return domain.is_writing_tool(tool) or is_named or is_unknown


def split_proposed_call(steps: list[Step], call: Call) -> tuple[list[Step], Call]:
    """Return `steps` without blocked calls or the proposed `call`, and that call as recorded."""
    steps = [step for step in steps if not is_blocked_call(step)]
    for index in reversed(range(len(steps))):
        step = steps[index]
        if not isinstance(step, Call):
            break
        if step.result is None and (step.tool, step.arguments) == (call.tool, call.arguments):
            return steps[:index], step
    return steps, call


class Gate:
    """Checks the writes of one conversation, and records each decision in `rulings`."""

    def __init__(
        self,
        domain: Domain,
        response: str = "terminate",
        *,
        checker: CheckFunction = by_rules,
        policy: str | None = None,
        started_at: str | None = None,
        on_unsure: FallbackAction = "hold",
        on_soft: FallbackAction = "allow",
        on_failure: FallbackAction = "hold",
    ) -> None:
        fallbacks = {"on_unsure": on_unsure, "on_soft": on_soft, "on_failure": on_failure}
        try:
            self.config = msgspec.convert({"response": response, **fallbacks}, GateConfig)
        except msgspec.ValidationError as error:
            raise InputError(f"The gate's settings are not valid: {error}.") from None
        self.domain, self.checker, self.policy = domain, checker, policy
        self.started_at = started_at or datetime.now(UTC).isoformat()
        self.steps: list[Step] = []  # excludes blocked calls, which never ran
        self.rulings: list[DecisionRecord] = []
        self._lock = Lock()

    @classmethod
    def from_json(
        cls, state: str | bytes, domain: Domain, *, checker: CheckFunction = by_rules
    ) -> Self:
        """Restore a gate from the result of `to_json`. Raises InputError for any other `state`."""
        try:
            saved = msgspec.json.decode(state, type=GateState)
        except (msgspec.DecodeError, UnicodeError, RecursionError, TypeError) as error:
            raise InputError(f"state is not a saved gate: {error}.") from None
        if saved.domain != domain.name:
            raise InputError(
                f"state was saved with the pack {saved.domain!r}, but domain is {domain.name!r}."
            )
        gate = cls(domain, checker=checker, policy=saved.policy, started_at=saved.started_at)
        gate.config, gate.steps, gate.rulings = saved.config, saved.steps, saved.rulings
        return gate

    def to_json(self) -> str:
        """Return the gate's settings, steps and decisions. They contain the conversation's data."""
        with self._lock:
            state = GateState(
                1,
                self.domain.name,
                self.config,
                self.policy,
                self.started_at,
                self.steps,
                self.rulings,
            )
            return encode_json(state).decode()

    @property
    def has_ended(self) -> bool:
        return any(record.action is Action.END for record in self.rulings)

    def user_said(self, text: str) -> None:
        self.steps.append(Message("user", text))

    def agent_said(self, text: str) -> None:
        self.steps.append(Message("agent", text))

    def admit(self, call: Call) -> str | None:
        """Return None if `call` may run (then set its `result`), else the message for the agent.

        Raises GateEndedError when the conversation must end, and for each later write.
        """
        with self._lock:  # so that of two writes at once, the second is checked against the first
            last = self.steps[-1] if self.steps else None
            call.parallel |= isinstance(last, Call) and last.result is None
            if requires_check(self.domain, call.tool):
                record = self._check_call(call)
                if record.action is Action.END:
                    raise GateEndedError(END_MESSAGE)
                if record.action is Action.CORRECT:
                    return format_block_message(record.decision)
            self.steps.append(call)
            return None

    def guard[Tool: Callable[..., Any]](
        self, tool: Tool, name: str | None = None, *, error_type: type[Exception] | None = None
    ) -> Tool:
        """Wrap a tool function, sync or async. Wrap reads too: the rules need their results.

        A blocked call returns the gate's message. If the MCP SDK is loaded and the return type is
        not `str`, the message is in an MCP error result. With `error_type`, it is raised as that
        exception instead, as is the message of GateEndedError.
        """
        name, signature = name or tool.__name__, inspect.signature(tool)
        returns_text = signature.return_annotation in (signature.empty, str, "str", Any)
        intercept = partial(self._intercept_call, error_type=error_type, returns_text=returns_text)

        @wraps(tool)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            call = Call(name, bind_arguments(signature, args, kwargs))
            if blocked_result := intercept(call):
                return blocked_result
            with record_errors(call):
                return record_result(call, tool(*args, **kwargs))

        @wraps(tool)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            call = Call(name, bind_arguments(signature, args, kwargs))
            if blocked_result := await asyncio.to_thread(intercept, call):
                return blocked_result
            with record_errors(call):
                return record_result(call, await tool(*args, **kwargs))

        return cast(Tool, guarded_async if inspect.iscoroutinefunction(tool) else guarded)

    def _intercept_call(
        self, call: Call, error_type: type[Exception] | None, returns_text: bool
    ) -> object | None:
        """Return None if `call` may run, else what the guarded tool returns in its place."""
        may_serve_mcp = "mcp.server.mcpserver" in sys.modules
        try:
            block_message = self.admit(call)
        except GateEndedError as error:
            default_type = GateEndedToolError if may_serve_mcp else GateEndedError
            raise (error_type or default_type)(str(error)) from None
        if block_message and error_type:
            raise error_type(block_message)
        if block_message and may_serve_mcp and not returns_text:
            return build_blocked_result(block_message)
        return block_message

    def _check_call(self, call: Call) -> DecisionRecord:
        if self.has_ended:
            raise GateEndedError(END_MESSAGE)
        so_far = build_checker_episode(self.steps, self.policy, self.started_at)
        decision = run_checker(self.checker, so_far, call, self.domain)
        correction_count = sum(record.action is Action.CORRECT for record in self.rulings)
        action = self.config.choose_action(decision, correction_count)
        if decision.failed:
            logger.error("%s was not checked (%s). %s", call.tool, action, decision.reason)
        self.rulings.append(DecisionRecord(call.tool, call.arguments, decision, action))
        return self.rulings[-1]
