"""Decide which rule violations hold in an incomplete episode.

A violation holds if it follows from the step itself and from records that were read. One that
depends on the rest of the history, such as "no write was committed", may be due to the unread part.
"""

from msgspec import structs

from evaluation.domains.expressions import compile_expression
from evaluation.domains.functions import HISTORY_FUNCTIONS
from evaluation.domains.pack import Domain
from evaluation.domains.results import RuleResult, Status
from evaluation.domains.sections import Rule
from evaluation.episode import Call

_STEP_VARIABLES = frozenset({"tool", "args", "result", "text", "now"})


def discount_violation(result: RuleResult, domain: Domain, call: Call | None) -> RuleResult:
    """Return `result`, made unknown if it is a violation that an unread part could explain.

    `result` must have its `facts`. `call` is the call that it is about, if any.
    """
    if result.status is not Status.VIOLATED:
        return result
    rule = next((rule for rule in domain.rules if rule.id == result.rule), None)
    if rule and _is_conclusive(result, rule, domain, call):
        return result
    message = f"Can't check {result.rule}: the unread part may satisfy it."
    return structs.replace(result, status=Status.UNKNOWN, message=message)


def _is_conclusive(result: RuleResult, rule: Rule, domain: Domain, call: Call | None) -> bool:
    names = _find_used_names(rule, domain)
    if "args" in names and call and not call.has_arguments:
        return False
    has_all_records = all(fact.steps for fact in result.facts)
    return has_all_records and names <= _STEP_VARIABLES | domain.let.keys()


def _find_used_names(rule: Rule, domain: Domain) -> set[str]:
    """Return the variables and history functions that `rule` uses, directly or through `let`.

    A table is among them only if it is used whole, not for a lookup by key.
    """
    tables = frozenset(entry.into for entry in domain.ledger)
    sources = [rule.require, *filter(None, [rule.when])]
    names: set[str] = set()
    for source in sources:
        expression = compile_expression(source, tables)
        new_names = {*expression.variables, *HISTORY_FUNCTIONS & {*expression.functions}} - names
        sources += [domain.let[name] for name in new_names if name in domain.let]
        names |= new_names
    return names
