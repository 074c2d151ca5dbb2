"""The facts that successful tool results have established, in tables by key."""

from collections.abc import Callable, Iterator
from typing import Any

import msgspec

from evaluation.domains.functions import flatten_list, format_key
from evaluation.domains.result_parsing import parse_result
from evaluation.domains.scope import EvaluationBudget, Scope
from evaluation.domains.sections import LedgerEntry
from evaluation.episode import Call

VARIABLES = frozenset({"tool", "args", "result", "it"})


class Fact(msgspec.Struct, omit_defaults=True):
    """A record that a rule looked up, reduced to the fields that the rule names."""

    table: str
    key: str
    value: Any = None
    steps: list[int] = []  # the results that established it; none, if it was missing


class Ledger:
    """Tables of facts, updated lazily on read so that unused tables cost nothing."""

    def __init__(self, entries: list[LedgerEntry], is_successful: Callable[[Call], bool]) -> None:
        self.names = frozenset(entry.into for entry in entries)
        self._entries, self._is_successful = entries, is_successful
        self._calls: list[tuple[int, Call]] = []
        self._applied_call_counts: dict[str, int] = {}
        self._tables: dict[str, dict[str, Any]] = {entry.into: {} for entry in entries}
        self._steps: dict[tuple[str, str], list[int]] = {}

    def add_call(self, step: int, call: Call) -> None:
        self._calls.append((step, call))

    def get_table(self, name: str) -> dict[str, Any]:
        if new_calls := self._calls[self._applied_call_counts.get(name, 0) :]:
            entries = [entry for entry in self._entries if entry.into == name]
            budget = EvaluationBudget()
            for step, call in new_calls:
                for entry in entries:
                    if call.tool in entry.tools and self._is_successful(call):
                        self._apply_entry(entry, step, call, budget)
            self._applied_call_counts[name] = len(self._calls)
        return self._tables[name]

    def to_json(self) -> dict[str, dict[str, Any]]:
        tables = {name: self.get_table(name) for name in self._tables}
        return msgspec.json.decode(msgspec.json.encode(tables, enc_hook=str), type=dict[str, Any])

    def get_fact(self, table: str, key: str, fields: frozenset[str]) -> Fact:
        value = self.get_table(table).get(key)
        if isinstance(value, dict):
            value = {name: item for name, item in value.items() if name in fields} or value
        return Fact(table, key, value, list(self._steps.get((table, key), [])))

    def _apply_entry(
        self, entry: LedgerEntry, step: int, call: Call, budget: EvaluationBudget
    ) -> None:
        table = self._tables[entry.into]
        for key, value in extract_records(entry, call, budget):
            if key in table and entry.keep == "first":
                continue
            old = table.get(key)
            table[key] = old | value if isinstance(old, dict) and isinstance(value, dict) else value
            steps = self._steps.setdefault((entry.into, key), [])
            if step not in steps[-1:]:
                steps.append(step)


def extract_records(
    entry: LedgerEntry, call: Call, budget: EvaluationBudget
) -> list[tuple[str, Any]]:
    """Return the (key, value) records that `entry` takes from the result of `call`.

    Lines such as `Status: open` are also YAML, so an entry that finds no record in the parsed
    result is applied to the text.
    """
    result = parse_result(call.result)
    records = list(_generate_records(entry, call, result, budget))
    if records or isinstance(result, str) or (call.result or "").lstrip().startswith(("{", "[")):
        return records
    return list(_generate_records(entry, call, call.result, budget))


def _generate_records(
    entry: LedgerEntry, call: Call, result: Any, budget: EvaluationBudget
) -> Iterator[tuple[str, Any]]:
    variables = {"tool": call.tool, "args": call.arguments, "result": result, "it": result}
    items = result
    if entry.each:
        items = Scope(variables, budget=budget).evaluate(entry.each).value
        items = list(items.values()) if isinstance(items, dict) else items
    key_parts = entry.get_key_parts()
    for item in flatten_list([items]):
        scope = Scope(variables | {"it": item}, budget=budget)
        key = [scope.evaluate(part).value for part in key_parts]
        if None not in key and (value := scope.evaluate(entry.value).value) is not None:
            yield " ".join(map(format_key, key)), value
