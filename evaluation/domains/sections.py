"""The parts of a pack that declare facts, rules and comparisons. Expressions are CEL source."""

from typing import Annotated, Any, Literal

from msgspec import Meta, Struct, field

RulePhase = Literal["before", "after", "message", "end"]
Name = Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9_]*$", max_length=60)]


class Section(Struct, forbid_unknown_fields=True, omit_defaults=True):
    pass


class LedgerEntry(Section):
    """Maps the successful results of some tools to records of one table."""

    into: Name
    tools: list[str] = field(name="from")
    key: str | list[str]  # several parts are joined by spaces
    each: str | None = None  # a list or map inside the result, whose items are the records
    value: str = "it"
    keep: Literal["first", "last"] = "last"

    def get_key_parts(self) -> list[str]:
        return [self.key] if isinstance(self.key, str) else self.key


class Rule(Section):
    id: Annotated[str, Meta(pattern=r"^[A-Za-z][A-Za-z0-9_-]*$", max_length=60)]
    require: str
    message: str = ""  # may hold {expressions}
    tools: list[str] = []  # by default, every writing tool
    when: str | None = None
    soft: bool = False
    conduct: bool = False  # about how the agent came to a write, so no evidence against gold
    at: RulePhase = "before"
    quote: str = ""  # the policy's text that it enforces


class DisplayFact(Section):
    """A labelled value that is displayed beside a write."""

    label: str
    text: str  # may hold {expressions}
    tools: list[str] = []
    when: str | None = None


class StateMachine(Section):
    initial: str
    transitions: dict[str, list[str]]
    tools: dict[str, str] = {}  # where a tool's success leads
    failures: dict[str, str] = {}  # where its failure leads
    final: list[str] = []  # where a transaction that began may end

    def get_state_names(self) -> set[str]:
        return {self.initial, *self.transitions}.union(*self.transitions.values())

    def format_description(self) -> str:
        lines = [f"Starts in: {self.initial}"]
        lines += [
            f"{old} -> {', '.join(new) or 'nothing'}" for old, new in self.transitions.items()
        ]
        lines += [f"A successful {tool} leads to {new}" for tool, new in self.tools.items()]
        lines += [f"A failed {tool} leads to {new}" for tool, new in self.failures.items()]
        if self.final:
            lines.append(f"Must end in: {', '.join(self.final)}")
        return "\n".join(lines)


class ToolComparison(Section):
    """How an agent's calls to one tool are compared with gold writes."""

    record: list[str] = []  # the arguments that name the record written
    ignore: list[str] = []  # arguments that don't reach the database
    ignore_if: dict[str, dict[str, Any]] = {}  # likewise, while other arguments have these values
    keep: dict[str, list[str]] = {}  # of an argument's objects, the only fields that reach it
    unordered: list[str] = []  # lists whose order means nothing
    paired: list[list[str]] = []  # lists that go together item by item, in any order
    replaces: list[str] = []  # tools whose earlier write to the record this one overwrites
    stored_at: str | None = None  # the record's field that takes the arguments; "." is the record
    ordered_with: list[str] = []  # tools whose order with this one matters, on one record
    requires: dict[str, list[Any]] = {}  # the environment rejects a record with other values
    sets: dict[str, Any] = {}  # what the write does to the fields that `requires` reads


class Comparison(Section):
    deterministic: bool = False  # a call that fails once fails whenever the state is the same
    tools: dict[str, ToolComparison] = {}

    def get_for_tool(self, tool: str) -> ToolComparison:
        return self.tools.get(tool, _EXACT_COMPARISON)


_EXACT_COMPARISON = ToolComparison()
