"""Runs a scenario with LangChain's agent on LangGraph."""

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware
from langchain.tools import ToolRuntime, tool
from langchain_core.load import dumpd
from langchain_core.messages import ToolMessage, messages_to_dict
from langchain_core.tracers import LangChainTracer
from langchain_openai import ChatOpenAI
from langfuse import Langfuse
from langfuse.langchain import CallbackHandler
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import Command, interrupt
from langsmith import Client
from openinference.instrumentation.langchain import LangChainInstrumentor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.sdks import scenarios
from tests.sdks.recorder.spans import SpanCollector


def record_outputs(scenario, server):
    spans, instrumentor = SpanCollector(), LangChainInstrumentor()
    instrumentor.instrument(tracer_provider=spans.provider)
    client = Client(server.url, api_key="unused", auto_batch_tracing=False, info={})
    messages = _run_graph(scenario, server, LangChainTracer(client=client))
    instrumentor.uninstrument()
    return {
        "messages": [{"messages": [message.model_dump() for message in messages]}],
        "messages_to_dict": [messages_to_dict(messages)],
        "dumpd": [dumpd(messages)],
        "openinference": [spans.encode_otlp()],
    }


def record_langfuse_spans(scenario, server):
    """Record a run of its own, in which no OpenInference span is the parent of Langfuse's."""
    spans = SpanCollector()
    Langfuse(  # registers the client that CallbackHandler looks up by `public_key`
        public_key=scenario.name,
        secret_key="unused",
        base_url=server.url,
        tracer_provider=spans.provider,
        span_exporter=InMemorySpanExporter(),
    )
    _run_graph(scenario, server, CallbackHandler(public_key=scenario.name))
    return {"otel": [spans.encode_otlp()]}


def _run_graph(scenario, server, callback):
    """Return the final messages of the graph, which is resumed if it is interrupted."""
    config = {"configurable": {"thread_id": f"session-{scenario.name}"}, "callbacks": [callback]}
    model = ChatOpenAI(model=scenarios.MODEL, base_url=server.url, api_key="unused")
    graph = _build_graph(scenario, model)
    state = graph.invoke({"messages": [("user", scenarios.USER_MESSAGE)]}, config)
    if "__interrupt__" in state:
        decision = {"type": "approve" if scenario.is_approved else "reject"}
        state = graph.invoke(Command(resume={"decisions": [decision]}), config)
    return state["messages"]


def _build_graph(scenario, model):
    """Return the agent. An approval interrupts inside the tool, and a denial before it."""

    @tool
    def get_order(order_id: str) -> dict:
        """Return an order."""
        return scenarios.PENDING_ORDER

    @tool
    def cancel_order(order_id: str) -> dict:
        """Cancel an order."""
        if scenario.name == "tool_error":
            raise ValueError(scenarios.TOOL_ERROR)
        if scenario.name == "timeout":
            raise TimeoutError("timed out")  # LangChain has no timeout for a tool
        if scenario.name == "approval":
            interrupt("Cancel the order?")
        return scenarios.CANCELLED_ORDER

    @tool
    def transfer_to_orders(runtime: ToolRuntime) -> Command:
        """Hand the conversation to the orders agent."""
        result = ToolMessage("Transferred to orders.", tool_call_id=runtime.tool_call_id)
        messages = [*runtime.state["messages"], result]
        return Command(goto="orders", graph=Command.PARENT, update={"messages": messages})

    middleware = [ToolRetryMiddleware(max_retries=0)]  # returns an exception to the model
    if scenario.name == "denial":
        middleware = [HumanInTheLoopMiddleware({"cancel_order": True})]
    orders = create_agent(
        model,
        [get_order, cancel_order],
        system_prompt=scenarios.POLICY,
        middleware=middleware,
        checkpointer=InMemorySaver(),
    )
    if scenario.name != "handover":
        return orders
    triage = create_agent(model, [transfer_to_orders], system_prompt=scenarios.TRIAGE_POLICY)
    graph = StateGraph(MessagesState).add_node("triage", triage).add_node("orders", orders)
    return graph.add_edge(START, "triage").compile()
