"""Runs a scenario with the OpenAI Agents SDK, on the Responses API or on Chat Completions."""

import asyncio

import agents
from openai import AsyncOpenAI
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

from tests.sdks import scenarios
from tests.sdks.recorder.spans import SpanCollector


class _ExportCollector(agents.TracingProcessor):
    """Collects what the SDK's default exporter would send."""

    def __init__(self):
        self.records = []

    def on_trace_start(self, trace):
        self.records.append(trace.export())

    def on_span_end(self, span):
        self.records.append(span.export())

    def on_trace_end(self, trace): ...
    def on_span_start(self, span): ...
    def shutdown(self): ...
    def force_flush(self): ...


def record_responses_api(scenario, server):
    return _record_outputs(scenario, server, agents.OpenAIResponsesModel)


def record_chat_api(scenario, server):
    return _record_outputs(scenario, server, agents.OpenAIChatCompletionsModel)


def _record_outputs(scenario, server, model_class):
    export, spans = _ExportCollector(), SpanCollector()
    agents.set_trace_processors([export])  # removes the default exporter
    instrumentor = OpenAIAgentsInstrumentor()
    instrumentor.instrument(tracer_provider=spans.provider, exclusive_processor=False)
    model = model_class(scenarios.MODEL, AsyncOpenAI(base_url=server.url, api_key="unused"))
    result = asyncio.run(_run_agent(scenario, _build_agent(scenario, model)))
    instrumentor.uninstrument()
    return {
        "messages": [result.to_input_list()],
        "run_state": [result.to_state().to_json()],
        "trace": export.records,
        "openinference": [spans.encode_otlp()],
    }


async def _run_agent(scenario, agent):
    config = agents.RunConfig(group_id=f"session-{scenario.name}")
    result = await agents.Runner.run(agent, scenarios.USER_MESSAGE, run_config=config)
    if not result.interruptions:
        return result
    state = result.to_state()
    (state.approve if scenario.is_approved else state.reject)(result.interruptions[0])
    return await agents.Runner.run(agent, state, run_config=config)


def _build_agent(scenario, model):
    @agents.function_tool
    async def get_order(order_id: str) -> dict:
        """Return an order."""
        return scenarios.PENDING_ORDER

    @agents.function_tool(
        needs_approval=scenario.is_approved is not None,
        timeout=scenarios.TOOL_TIMEOUT_SECONDS if scenario.name == "timeout" else None,
    )
    async def cancel_order(order_id: str) -> dict:
        """Cancel an order."""
        if scenario.name == "tool_error":
            raise ValueError(scenarios.TOOL_ERROR)
        if scenario.name == "timeout":
            await asyncio.Event().wait()
        return scenarios.CANCELLED_ORDER

    orders = agents.Agent(
        "orders", instructions=scenarios.POLICY, model=model, tools=[get_order, cancel_order]
    )
    if scenario.name != "handover":
        return orders
    return agents.Agent(
        "triage", instructions=scenarios.TRIAGE_POLICY, model=model, handoffs=[orders]
    )
