"""A gate as tool guardrails of the OpenAI Agents SDK, which the caller must have installed.

The SDK validates a tool's result against its `output_type`, but not a guardrail's rejection.
"""

import asyncio
from typing import Any

from agents import (
    ToolGuardrailFunctionOutput,
    ToolInputGuardrail,
    ToolInputGuardrailData,
    ToolOutputGuardrail,
    ToolOutputGuardrailData,
)

from evaluation.episode import Call
from evaluation.gates.errors import GateEndedError
from evaluation.gates.gate import Gate
from evaluation.gates.recording import record_result
from evaluation.readers.steps import parse_arguments

__all__ = ["build_guardrails"]


def build_guardrails(gate: Gate) -> dict[str, Any]:
    """Return the keyword arguments of `function_tool` that put a tool behind `gate`."""
    running_calls: dict[str, Call] = {}

    async def check_call(data: ToolInputGuardrailData) -> ToolGuardrailFunctionOutput:
        call = Call(data.context.tool_name, parse_arguments(data.context.tool_arguments))
        try:
            block_message = await asyncio.to_thread(gate.admit, call)
        except GateEndedError as error:
            block_message = str(error)
        if block_message:
            return ToolGuardrailFunctionOutput.reject_content(block_message)
        running_calls[data.context.tool_call_id] = call
        return ToolGuardrailFunctionOutput.allow()

    def record_output(data: ToolOutputGuardrailData) -> ToolGuardrailFunctionOutput:
        if call := running_calls.pop(data.context.tool_call_id, None):
            record_result(call, data.output)
        return ToolGuardrailFunctionOutput.allow()

    return {
        "tool_input_guardrails": [ToolInputGuardrail(check_call)],
        "tool_output_guardrails": [ToolOutputGuardrail(record_output)],
    }
