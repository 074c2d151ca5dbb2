"""Checks before a write.

gate        `Gate`: follows one conversation, and responds to each proposed write
recording   a Python tool's arguments and result, as a Call
mcp_server  the gate's message in the forms that an MCP server passes on
agents_sdk  a gate as tool guardrails of the OpenAI Agents SDK
responses   verify, correct and terminate
rules       the checker that runs a pack's rules
model       the checkers that ask a model
digests     the evidence that a model checker receives
sections    the parts of a request about one write
audit       which facts a digest lacks
replay      runs a checker on recorded writes
isolated    the rules, for a server: in a subprocess with a timeout
"""

from evaluation.gates.decision import Answer, Decision
from evaluation.gates.errors import GateEndedError
from evaluation.gates.gate import Gate
from evaluation.gates.model import ModelChecker, RulesFirst
from evaluation.gates.rules import by_rules

__all__ = [
    "Answer",
    "Decision",
    "Gate",
    "GateEndedError",
    "ModelChecker",
    "RulesFirst",
    "by_rules",
]
