// Runs the scenario in argv[2] with LangChain's agent on LangGraph, and prints its outputs.
const { awaitAllCallbacks } = require("@langchain/core/callbacks/promises");
const { mapChatMessagesToStoredMessages, ToolMessage } = require("@langchain/core/messages");
const { LangChainTracer } = require("@langchain/core/tracers/tracer_langchain");
const graphs = require("@langchain/langgraph");
const { ChatOpenAI } = require("@langchain/openai");
const { createAgent, humanInTheLoopMiddleware, tool } = require("langchain");
const { Client } = require("langsmith");
const { z } = require("zod");

const scenario = JSON.parse(process.argv[2]);

function cancelOrder() {
  if (scenario.name === "tool_error") throw new Error(scenario.TOOL_ERROR);
  if (scenario.name === "timeout") throw new DOMException("The operation was aborted due to timeout", "TimeoutError");
  if (scenario.name === "approval") graphs.interrupt("Cancel the order?");
  return scenario.CANCELLED_ORDER;
}

function transferToOrders(_, runtime) {
  const result = new ToolMessage({ content: "Transferred to orders.", tool_call_id: runtime.toolCallId });
  const update = { messages: [...runtime.state.messages, result] };
  return new graphs.Command({ goto: "orders", graph: graphs.Command.PARENT, update });
}

function buildGraph() {
  const model = new ChatOpenAI({ model: scenario.MODEL, apiKey: "unused", configuration: { baseURL: scenario.url } });
  const schema = z.object({ order_id: z.string() });
  const orders = createAgent({
    model,
    tools: [
      tool(() => scenario.PENDING_ORDER, { name: "get_order", schema }),
      tool(cancelOrder, { name: "cancel_order", schema }),
    ],
    systemPrompt: scenario.POLICY,
    middleware: scenario.name === "denial" ? [humanInTheLoopMiddleware({ interruptOn: { cancel_order: true } })] : [],
    checkpointer: new graphs.MemorySaver(),
  });
  if (scenario.name !== "handover") return orders;
  const transfer = tool(transferToOrders, { name: scenario.HANDOVER_TOOL, schema: z.object({}) });
  const triage = createAgent({ model, tools: [transfer], systemPrompt: scenario.TRIAGE_POLICY });
  return new graphs.StateGraph(graphs.MessagesAnnotation)
    .addNode("triage", triage.graph, { ends: ["orders"] })
    .addNode("orders", orders.graph)
    .addEdge(graphs.START, "triage")
    .compile();
}

async function recordOutputs() {
  const client = new Client({ apiUrl: scenario.url, apiKey: "unused", autoBatchTracing: false });
  const config = {
    configurable: { thread_id: `session-${scenario.name}` },
    callbacks: [new LangChainTracer({ client })],
  };
  const graph = buildGraph();
  let state = await graph.invoke({ messages: [{ role: "user", content: scenario.USER_MESSAGE }] }, config);
  if (state.__interrupt__) {
    const decisions = [{ type: scenario.is_approved ? "approve" : "reject" }];
    state = await graph.invoke(new graphs.Command({ resume: { decisions } }), config);
  }
  await awaitAllCallbacks();
  return { messages: [state], stored_messages: [mapChatMessagesToStoredMessages(state.messages)] };
}

recordOutputs().then((outputs) => console.log(JSON.stringify(outputs)));
