"""Run one live episode: an agent, the scripted guest, the hotel, and an optional gate."""

from typing import Any

import msgspec

from evaluation.episode import INFRASTRUCTURE_ERROR, Call, Episode, Message, Step
from evaluation.gates.errors import GateEndedError
from evaluation.gates.gate import Gate
from evaluation.gates.responses import format_block_message
from evaluation.sandbox import hotel
from evaluation.sandbox.guest import Guest
from evaluation.sandbox.model_agent import AgentUnavailableError
from evaluation.sandbox.scripted import StepGenerator
from evaluation.sandbox.tasks import Task

MAX_STEPS = 60


def run_episode(
    episode_id: str, task: Task, agent: StepGenerator, gate: Gate | None = None
) -> Episode:
    """Run `agent` on `task`, and return the episode.

    Its `metadata` holds each write with the state before and after it, and the gate's decisions.
    """
    runner = _EpisodeRunner(task, gate)
    try:
        termination = runner.run_conversation(agent)
    except GateEndedError as ended:
        runner.steps.append(Message("agent", str(ended)))
        termination = "gate_stop"
    except AgentUnavailableError as error:
        runner.metadata["error"] = str(error)
        termination = INFRASTRUCTURE_ERROR
    return Episode(
        episode_id,
        runner.steps,
        domain=hotel.load_pack().name,
        task_id=task.id,
        scenario=task.scenario,
        policy=hotel.load_policy(),
        tools=hotel.list_tools(),
        gold=task.gold,
        final_state=runner.hotel.state,
        gold_state=task.compute_gold_state(),
        termination=termination,
        metadata=runner.metadata,
    )


class _EpisodeRunner:
    def __init__(self, task: Task, gate: Gate | None) -> None:
        self.guest, self.gate = Guest(task), gate
        self.hotel = hotel.Hotel(task.state, self._record_write)
        self.steps: list[Step] = []
        self.metadata: dict[str, Any] = {"writes": [], "gate": []}
        self._append_message(Message("user", task.first_message))

    def run_conversation(self, agent: StepGenerator) -> str:
        step = next(agent)
        while True:
            if isinstance(step, Call):
                answer = self._execute_call(step)
            else:
                answer, is_last = self.guest.reply_to(step.text)
                self._append_message(step)
                self._append_message(Message("user", answer))
                if is_last:
                    return "user_stop"
            if len(self.steps) >= MAX_STEPS:
                return "max_steps"
            try:
                step = agent.send(answer)
            except StopIteration:
                return "agent_stop"

    def _append_message(self, message: Message) -> None:
        self.steps.append(message)
        if self.gate:
            self.gate.steps.append(message)

    def _execute_call(self, call: Call) -> str:
        self.steps.append(call)
        block_message = self._apply_gate(self.gate, call) if self.gate else None
        call.result = block_message or self.hotel.call_tool(call.tool, call.arguments)
        return call.result

    def _apply_gate(self, gate: Gate, call: Call) -> str | None:
        start_index = len(gate.rulings)
        try:
            return gate.admit(call)
        except GateEndedError:
            call.result = format_block_message(gate.rulings[-1].decision)
            raise
        finally:
            for record in gate.rulings[start_index:]:
                fields = {"step": len(self.steps), "action": record.action.value}
                self.metadata["gate"].append(fields | msgspec.to_builtins(record.decision))

    def _record_write(self, before: hotel.Json, after: hotel.Json) -> None:
        self.metadata["writes"].append({"step": len(self.steps), "before": before, "after": after})
