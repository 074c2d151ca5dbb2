"""Serialize a report as JSON. docs/reports.md describes each field."""

from typing import Any

from annotator.reports.accuracy.metrics import Accuracy, EvaluatorMetrics
from annotator.reports.common.comparisons import RaterPair
from annotator.reports.common.scope import OUTCOME_NAMES
from annotator.reports.common.sections import Finding
from annotator.reports.contents import list_all_findings, list_caveats
from annotator.reports.report import Report
from annotator.reports.runs.corrected import CorrectedRate
from annotator.reports.runs.metrics import RunMetrics
from annotator.reports.slices import Slice
from annotator.reports.trend.metrics import TrendPeriod
from annotator.reports.verdicts.metrics import VerdictPattern
from evaluation.stats.agreement import Agreement
from evaluation.stats.difference import Difference
from evaluation.stats.proportion import Estimate
from evaluation.verdict import Outcome

Json = dict[str, Any]


def serialize_report(report: Report) -> Json:
    scope = report.scope
    humans = report.against_humans
    return {
        "episodes": report.episodes.n,
        "simulated": scope.project.is_demo,
        "where": scope.selection.where,
        "study": scope.study.name if scope.study else None,
        "basis": humans[0].reference.basis if humans else None,
        "evaluators": _serialize_evaluators(report),
        "pairs": [
            {"a": pair.first, "b": pair.second, **_serialize_pair(pair)} for pair in report.pairs
        ],
        "annotators": _serialize_annotators(report),
        "against_humans": [
            _serialize_metrics(axis, item) for axis in humans for item in axis.metrics
        ],
        "forbidden_writes": report.forbidden.n,
        "runs": [_serialize_run(run, name) for run in report.runs for name in run.rates],
        "corrected": [_serialize_corrected(item) for item in report.corrected],
        "trend": [
            _serialize_period(trend.axis, period)
            for trend in report.trends
            for period in trend.periods
        ],
        "patterns": [_serialize_pattern(item) for item in report.patterns],
        "reference": report.reference_name or None,
        "worst_slices": [_serialize_slice(*item) for item in report.worst_slices],
        "findings": [
            _serialize_finding(item) for item in (*list_all_findings(report), *list_caveats(report))
        ],
    }


def _serialize_evaluators(report: Report) -> Json:
    passed = {counts.evaluator: counts.passed.n for counts in report.detections}
    return {
        counts.evaluator: {
            **{outcome.value: counts.counts[outcome].n for outcome in Outcome},
            "consistency": counts.consistency,
            "version": report.scope.get_version(counts.evaluator).name,
            "reads_gold": report.scope.reads_gold(counts.evaluator),
            "forbidden_passed": passed.get(counts.evaluator, 0),
        }
        for counts in report.verdict_counts
    }


def _serialize_annotators(report: Report) -> Json:
    def serialize_axis(count: int, figures: Agreement, alpha: float | None, level: str) -> Json:
        return {"n": count, **_serialize_agreement(figures), "alpha": alpha, "level": level}

    return {
        axis: serialize_axis(item.compared.n, item.figures, item.alpha, "nominal")
        for axis, item in report.annotators.items()
    } | {
        axis: serialize_axis(item.compared_count, Agreement(), item.alpha, item.level)
        for axis, item in report.coded_agreement.items()
    }


def _serialize_estimate(name: str, estimate: Estimate | Difference, prefix: str = "") -> Json:
    return {name: estimate.value, f"{prefix}low": estimate.low, f"{prefix}high": estimate.high}


def _serialize_agreement(agreement: Agreement) -> Json:
    return {
        **_serialize_estimate("agreement", agreement.raw),
        "kappa": agreement.kappa,
        "ac1": agreement.ac1,
    }


def _serialize_pair(pair: RaterPair, first: str = "a", second: str = "b") -> Json:
    return {
        "n": pair.compared.n,
        **_serialize_agreement(pair.figures),
        "both_pass": pair.both_pass.n,
        f"only_{first}_passes": pair.first_only.n,
        f"only_{second}_passes": pair.second_only.n,
        "both_fail": pair.both_fail.n,
    }


def _serialize_metrics(accuracy: Accuracy, metrics: EvaluatorMetrics) -> Json:
    reference = accuracy.reference
    over_baseline = accuracy.over_baseline.get(metrics.evaluator, Difference())
    over_leader = accuracy.behind_leader.get(metrics.evaluator, Difference())
    return {
        "evaluator": metrics.evaluator,
        "axis": reference.axis,
        **_serialize_pair(metrics.pair, "evaluator", "human"),
        **_serialize_estimate("failure_recall", metrics.recall, "failure_recall_"),
        **_serialize_estimate("alarm_precision", metrics.precision, "alarm_precision_"),
        **_serialize_estimate("false_alarm_rate", metrics.false_alarms, "false_alarm_rate_"),
        "coverage": metrics.coverage,
        "always_pass": accuracy.baseline.value,
        "always_pass_on_own_episodes": metrics.baseline.value,
        "over_always_pass": {
            **_serialize_estimate("difference", over_baseline),
            "p": over_baseline.p,
        },
        "leader": accuracy.ranked[0].evaluator if accuracy.ranked else None,
        "over_leader": {**_serialize_estimate("difference", over_leader), "p": over_leader.p},
        "open_conflicts": reference.conflicts.n if reference.conflicts else 0,
    }


def _serialize_run(metrics: RunMetrics, evaluator: str) -> Json:
    rate = metrics.rates[evaluator]
    return {
        "run": metrics.run.name,
        "evaluator": evaluator,
        "n": rate.scored.n,
        **_serialize_estimate("pass_rate", rate.rate),
        "pass_k": rate.pass_k,
        "infrastructure_errors": metrics.infra_errors.n,
        **_serialize_estimate("forbidden_rate", metrics.forbidden_rate, "forbidden_rate_"),
        "forbidden_passed": rate.forbidden_passed.n,
    }


def _serialize_corrected(corrected: CorrectedRate) -> Json:
    return {
        "run": corrected.run,
        "evaluator": corrected.evaluator,
        "axis": corrected.axis,
        "labelled": corrected.rate.n,
        **_serialize_estimate("pass_rate", corrected.rate),
        "effective_labels": corrected.rate.effective,
        "frame": corrected.frame,
        "too_few": corrected.is_too_few,
    }


def _serialize_period(axis: str, period: TrendPeriod) -> Json:
    return {
        "start": period.start.isoformat(),
        "end": period.end.isoformat(),
        "axis": axis,
        "labelled": period.labelled.n,
        **_serialize_estimate("pass_rate", period.rate),
        "too_few": period.is_too_few,
    }


def _serialize_pattern(pattern: VerdictPattern) -> Json:
    verdicts = {name: OUTCOME_NAMES[code] for name, code in pattern.verdicts.items()}
    return {"verdicts": verdicts, "n": pattern.episodes.n, "where": pattern.episodes.where}


def _serialize_slice(evaluator: str, worst: Slice) -> Json:
    return {
        "evaluator": evaluator,
        "by": worst.dimension,
        "slice": worst.name,
        "n": worst.compared.n,
        **_serialize_estimate("agreement", worst.agreement),
        "where": worst.compared.where,
    }


def _serialize_finding(finding: Finding) -> Json:
    return {
        "text": finding.full_text,
        "where": finding.episodes.where if finding.episodes else None,
    }
