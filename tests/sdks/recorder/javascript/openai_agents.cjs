// Runs the scenario in argv[2] with the OpenAI Agents SDK, and prints its outputs.
const agents = require("@openai/agents");
const { OpenAI } = require("openai");
const { z } = require("zod");

const scenario = JSON.parse(process.argv[2]);

async function cancelOrder() {
  if (scenario.name === "tool_error") throw new Error(scenario.TOOL_ERROR);
  if (scenario.name === "timeout") await new Promise((resolve) => setTimeout(resolve, 1000));
  return scenario.CANCELLED_ORDER;
}

function buildAgent() {
  const client = new OpenAI({ baseURL: scenario.url, apiKey: "unused" });
  const model = new agents.OpenAIChatCompletionsModel(client, scenario.MODEL);
  const parameters = z.object({ order_id: z.string() });
  const tools = [
    agents.tool({ name: "get_order", description: "", parameters, execute: () => scenario.PENDING_ORDER }),
    agents.tool({
      name: "cancel_order",
      description: "",
      parameters,
      execute: cancelOrder,
      needsApproval: scenario.is_approved !== null,
      timeoutMs: scenario.name === "timeout" ? scenario.TOOL_TIMEOUT_SECONDS * 1000 : undefined,
    }),
  ];
  const orders = new agents.Agent({ name: "orders", instructions: scenario.POLICY, model, tools });
  if (scenario.name !== "handover") return orders;
  return new agents.Agent({ name: "triage", instructions: scenario.TRIAGE_POLICY, model, handoffs: [orders] });
}

async function recordOutputs() {
  const trace = [];
  const collect = async (item) => void trace.push(item.toJSON());
  const ignore = async () => {};
  // This removes the default exporter.
  agents.setTraceProcessors([
    { onTraceStart: collect, onSpanEnd: collect, onTraceEnd: ignore, onSpanStart: ignore, shutdown: ignore, forceFlush: ignore },
  ]);
  const runner = new agents.Runner({ groupId: `session-${scenario.name}` });
  const agent = buildAgent();
  let result = await runner.run(agent, scenario.USER_MESSAGE);
  if (result.interruptions.length) {
    result.state[scenario.is_approved ? "approve" : "reject"](result.interruptions[0]);
    result = await runner.run(agent, result.state);
  }
  return { messages: [result.history], run_state: [result.state], trace };
}

recordOutputs().then((outputs) => console.log(JSON.stringify(outputs)));
