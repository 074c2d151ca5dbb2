"""The findings that each kind of evaluator can give, whether or not one has occurred."""

from collections.abc import Iterable, Iterator

from evaluation.domains.pack import Domain
from evaluation.domains.states import FINAL_STATE, TRANSITION
from evaluation.episode import INFRASTRUCTURE_ERROR
from evaluation.evaluators.evidence import INCOMPLETE
from evaluation.evaluators.specs import EvaluatorSpec, LocalSpec, get_spec_class

_COMMON_FINDINGS = "crashed stalled"
_PLUGIN_FINDINGS = "not_loaded not_a_verdict"
_FINDINGS_BY_KIND = {
    "native": f"{INFRASTRUCTURE_ERROR} no_reward state_differs state_matches full_reward low_reward"
    " database_failed actions_failed communication_failed assertions_failed",
    "boundary": "no_pack no_gold unknown_tool unanswered_write correct_action missed_action"
    " premature_commitment correct_refusal",
    "write-diff": "no_pack no_gold unknown_tool unanswered_write nothing_to_write writes_match"
    " wrong_argument missing_write extra_write repeated_write wrong_order suspect_gold",
    "contract": "no_pack no_rules too_costly rules_kept stopped_attempt missing_evidence",
    "schema": "no_schema valid unknown_tool unusable_schema malformed_arguments schema_drift"
    " missing_field wrong_type invalid_value extra_field deprecated_field",
}


def list_findings(kind: str, domains: Iterable[Domain]) -> Iterator[str]:
    """Yield the findings of an evaluator of `kind`, without those of a combination's members."""
    spec_class = get_spec_class(kind)
    yield from spec_class.findings
    if spec_class in (LocalSpec, EvaluatorSpec):
        yield from _FINDINGS_BY_KIND.get(kind, _PLUGIN_FINDINGS).split()
        yield from [] if kind == "native" else [INCOMPLETE]
    yield from _COMMON_FINDINGS.split()
    if kind == "contract":
        yield from list_rule_ids(domains)


def list_rule_ids(domains: Iterable[Domain]) -> Iterator[str]:
    """Yield the id of each rule of `domains`, including the implicit rules."""
    for domain in domains:
        yield from (rule.id for rule in domain.rules)
        if domain.states:
            yield from (TRANSITION, FINAL_STATE)
        if domain.reading_tools:
            yield "known_tool"
