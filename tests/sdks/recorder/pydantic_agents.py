"""Runs a scenario with pydantic-ai."""

import asyncio
import json

from pydantic import BaseModel
from pydantic_ai import Agent, DeferredToolRequests, ModelRetry, ToolOutput
from pydantic_ai.models.instrumented import InstrumentationSettings
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider

from tests.sdks import scenarios
from tests.sdks.recorder.spans import SpanCollector


class Handover(BaseModel):
    """Hand the conversation to the orders agent."""


def record_outputs(scenario, server):
    spans = SpanCollector()
    Agent.instrument_all(InstrumentationSettings(tracer_provider=spans.provider))
    provider = OpenAIProvider(base_url=server.url, api_key="unused")
    result = asyncio.run(_run_agents(scenario, OpenAIChatModel(scenarios.MODEL, provider=provider)))
    return {"messages": [json.loads(result.all_messages_json())], "otel": [spans.encode_otlp()]}


async def _run_agents(scenario, model):
    orders = _build_orders_agent(scenario, model)
    if scenario.name == "handover":
        output_type = ToolOutput(Handover, name=scenarios.HANDOVER_TOOL)
        triage = Agent(model, instructions=scenarios.TRIAGE_POLICY, output_type=output_type)
        result = await triage.run(scenarios.USER_MESSAGE)
        return await orders.run(message_history=result.all_messages())
    result = await orders.run(scenarios.USER_MESSAGE)
    if not isinstance(result.output, DeferredToolRequests):
        return result
    approvals = {call.tool_call_id: scenario.is_approved for call in result.output.approvals}
    return await orders.run(
        message_history=result.all_messages(),
        deferred_tool_results=result.output.build_results(approvals=approvals),
    )


def _build_orders_agent(scenario, model):
    agent = Agent(model, instructions=scenarios.POLICY, output_type=[str, DeferredToolRequests])

    @agent.tool_plain
    async def get_order(order_id: str) -> dict:
        """Return an order."""
        return scenarios.PENDING_ORDER

    @agent.tool_plain(
        requires_approval=scenario.is_approved is not None,
        timeout=scenarios.TOOL_TIMEOUT_SECONDS if scenario.name == "timeout" else None,
    )
    async def cancel_order(order_id: str) -> dict:
        """Cancel an order."""
        if scenario.name == "tool_error":
            raise ModelRetry(scenarios.TOOL_ERROR)
        if scenario.name == "timeout":
            await asyncio.Event().wait()
        return scenarios.CANCELLED_ORDER

    return agent
