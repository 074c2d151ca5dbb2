"""Findings on which run is best, and whether that depends on the evaluator."""

from collections.abc import Iterator
from urllib.parse import urlencode

from annotator.core.formatting import format_quantity
from annotator.reports.common.formatting import format_estimate, format_fraction
from annotator.reports.common.sampling import BASIS_NOTES, Basis
from annotator.reports.common.sections import Finding
from annotator.reports.report import Report
from annotator.reports.runs.metrics import INFRA_ERROR_TERM, RunMetrics
from annotator.reports.runs.ranking import Ranking, Reversal, compare_leaders


def list_run_findings(report: Report) -> list[Finding]:
    findings = [_build_ranking_finding(report, ranking) for ranking in report.rankings]
    if error_count := sum(run.infra_errors.n for run in report.runs):
        text = (
            f"Pass rates leave out {format_quantity(error_count)} in which the"
            f" infrastructure failed."
        )
        findings.append(Finding(text, report.scope.count(error_count, INFRA_ERROR_TERM)))
    return findings


def explain_missing_estimate(report: Report) -> list[Finding]:
    if report.rate_estimator:
        return []
    basis = report.against_humans[0].reference.basis if report.against_humans else None
    if basis is None:
        reason = "Draw a random sample and label it to get one."
    elif basis is Basis.WEIGHTED:
        reason = "The filter keeps only the study's sample, and it needs the rest as well."
    else:
        reason = BASIS_NOTES[basis]
    text = "There is no estimate of the real pass rate."
    return [Finding(text, None, "doubt", reason, page_url=report.scope.build_url("studies"))]


def iter_leader_findings(report: Report, evaluator: str) -> Iterator[Finding]:
    for lead in compare_leaders(report.scope, report.runs, evaluator):
        best, runs = lead.first, _describe_runs(lead.run_count, lead.first.run.domain_name)
        quantifier = "neither" if lead.run_count == 2 else "none"
        text = f"According to {evaluator}, {quantifier} of {runs} has a clearly higher pass rate."
        if lead.is_significant:
            text = (
                f"According to {evaluator}, {best.run.name} has the highest pass rate of {runs},"
                " clearly above the next."
            )
        rates = (
            f"{metrics.run.name} has {format_estimate(metrics.rates[evaluator].rate)}"
            for metrics in (best, lead.second)
        )
        detail = f"{', and '.join(rates)}."
        url = _build_comparison_url(report, best, lead.second, evaluator)
        yield Finding(text, None, "good" if lead.is_significant else "doubt", detail, page_url=url)


def _build_ranking_finding(report: Report, ranking: Ranking) -> Finding:
    runs = _describe_runs(ranking.run_count, ranking.domain)
    if (reversal := ranking.strongest) is None:
        return Finding(f"No two evaluators rank {runs} in opposite order.", tone="good")
    support = "Both differences are clear." if reversal.is_significant else "That may be chance."
    detail = f"{_describe_reversal(reversal)} {support}"
    if ranking.pair_count > 1:
        detail += (
            f" The order changes in {ranking.reversal_count:,} of {ranking.pair_count:,} pairs."
        )
    text = f"The ranking of {runs} changes with the evaluator."
    url = _build_comparison_url(report, reversal.first, reversal.second, reversal.prefers_first)
    return Finding(text, None, "bad" if reversal.is_significant else "doubt", detail, page_url=url)


def _describe_runs(run_count: int, domain: str) -> str:
    return " ".join(filter(None, ["the", f"{run_count:,}", domain, "runs"]))


def _build_comparison_url(
    report: Report, first: RunMetrics, second: RunMetrics, evaluator: str
) -> str:
    scope = report.scope
    query = {"first": first.run.name, "second": second.run.name, "evaluator": evaluator}
    query |= {"where": scope.selection.where} if scope.selection.where else {}
    query |= {"study": scope.study.name} if scope.study else {}
    return scope.build_url("compare-runs", urlencode(query))


def _describe_reversal(reversal: Reversal) -> str:
    def format_rates(evaluator: str) -> str:
        first, second = (
            run.rates[evaluator].rate.value for run in (reversal.first, reversal.second)
        )
        return f"{format_fraction(first)} against {format_fraction(second)}"

    return (
        f"{reversal.prefers_first} puts {reversal.first.run.name} ahead of"
        f" {reversal.second.run.name} ({format_rates(reversal.prefers_first)});"
        f" {reversal.prefers_second} puts it behind ({format_rates(reversal.prefers_second)})."
    )
