"""The manual's production recipes, on the real SDKs, and a gate's saved state."""

import asyncio

import pytest
lazy import agents
lazy from agents.testing import ScriptedModel, assistant_message, function_call
lazy from mcp import Client

from evaluation.domains.blocked_calls import END_MESSAGE, get_block_reason
from evaluation.domains.loading import parse_pack
from evaluation.episode import BLOCKED_PREFIX, Call
from evaluation.errors import InputError
from evaluation.gates import Gate, GateEndedError
from tests.docs.manual import find_block, runs_blocks
lazy from evaluation.gates.agents_sdk import build_guardrails

PAGE = "docs/gates.md"
ORDER = {"order_id": "A17"}


def load_recipe(prefix):
    namespace = {"__name__": "recipe"}
    exec(find_block(PAGE, prefix).text, namespace)
    return namespace


@runs_blocks(PAGE, "# shop_server.py")
def test_an_mcp_client_gets_the_reason_and_then_the_end():
    async def call_tools(server):
        async with Client(server) as client:
            names = ["get_order", *["cancel_order"] * 3]
            return [await client.call_tool(name, ORDER) for name in names]

    read, *writes = asyncio.run(call_tools(load_recipe("# shop_server.py")["server"]))
    assert read.structured_content == ORDER | {"status": "shipped"}
    calls = [Call("cancel_order", ORDER, reply.model_dump_json(by_alias=True)) for reply in writes]
    assert list(map(get_block_reason, calls)) == [
        *["Only a pending order can be cancelled."] * 2,
        "The gate ended the conversation.",
    ]


@runs_blocks(PAGE, "# shop_agent.py")
def test_an_agent_gets_the_reason_from_a_gate_that_was_restored():
    agents.set_trace_processors([])  # the default processor exports to OpenAI
    handle_message = load_recipe("# shop_agent.py")["handle_message"]
    pack, session = parse_pack(find_block("docs/packs.md", "name: shop").text), {}
    model = ScriptedModel(
        [
            [function_call("get_order", ORDER, call_id="1")],
            [assistant_message("Shall I cancel A17?")],
            [function_call("cancel_order", ORDER, call_id="2")],
            [assistant_message("It has shipped.")],
        ]
    )
    for text in ("Cancel A17.", "Yes."):
        asyncio.run(handle_message(text, session, pack, model))
    assert model.last_call.input[-1]["output"] == (
        f"{BLOCKED_PREFIX} Only a pending order can be cancelled, and this one is shipped."
    )


def run_agent(tool, *argument_lists):
    """Return the result that the model gets for each of its calls of `tool`."""
    agents.set_trace_processors([])
    steps = [
        [function_call(tool.name, arguments, call_id=str(index))]
        for index, arguments in enumerate(argument_lists)
    ]
    model = ScriptedModel([*steps, [assistant_message("No.")]])
    asyncio.run(agents.Runner.run(agents.Agent("shop", model=model, tools=[tool]), "Cancel it."))
    return [item["output"] for item in model.last_call.input if "output" in item]


def test_an_agent_gets_the_reason_from_a_wrapped_typed_tool(shop):
    def cancel(context: agents.RunContextWrapper, id: str) -> dict:
        return {"id": id}

    gate = Gate(shop)
    [output] = run_agent(agents.function_tool(gate.guard(cancel)), {"id": "A"})
    assert output == f"{BLOCKED_PREFIX} {gate.rulings[0].decision.reason}"
    assert gate.rulings[0].arguments == {"id": "A"}


def test_guardrails_record_errors_and_report_the_end(shop):
    def cancel(id: str) -> dict:
        raise RuntimeError(id)

    gate = Gate(shop, "verify")
    run_agent(agents.function_tool(cancel, **build_guardrails(gate)), {"id": "A"}, "{")
    assert [shop.get_write_state(step) for step in gate.steps] == ["failed", "failed"]
    gate = Gate(shop)
    outputs = run_agent(agents.function_tool(cancel, **build_guardrails(gate)), *[{"id": "A"}] * 3)
    assert (outputs[-1], gate.has_ended) == (END_MESSAGE, True)


def test_error_type_raises_the_message(shop):
    with pytest.raises(PermissionError, match=BLOCKED_PREFIX):
        Gate(shop).guard(lambda id: "done", "cancel", error_type=PermissionError)("A")


def test_a_restored_gate_keeps_its_settings_and_its_correction_count(shop):
    state = Gate(shop, on_soft="hold", policy="Be kind.").to_json()
    for _ in range(2):
        gate = Gate.from_json(state, shop)
        assert gate.admit(Call("cancel", {"id": "A"})).startswith(BLOCKED_PREFIX)
        state = gate.to_json()
    gate = Gate.from_json(state, shop)
    assert (gate.config.on_soft, gate.policy, gate.has_ended) == ("hold", "Be kind.", False)
    with pytest.raises(GateEndedError):
        gate.admit(Call("cancel", {"id": "A"}))
    assert Gate.from_json(gate.to_json(), shop).has_ended


@pytest.mark.parametrize("state", ["", "{}", '{"version": 2}', None])
def test_an_invalid_state_is_rejected(shop, state):
    with pytest.raises(InputError, match="state is not a saved gate"):
        Gate.from_json(state, shop)


def test_the_state_of_another_pack_is_rejected(shop):
    with pytest.raises(InputError, match="'inn'"):
        Gate.from_json(Gate(shop).to_json(), parse_pack("{name: inn, writing_tools: []}"))


def test_a_guarded_write_that_times_out_is_unanswered(shop):
    def cancel(id):
        raise TimeoutError

    gate = Gate(shop, "verify")
    with pytest.raises(TimeoutError):
        gate.guard(cancel)("A")
    assert shop.get_write_state(gate.steps[0]) == "unanswered"
