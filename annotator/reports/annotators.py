"""How well the annotators agree with each other, before any adjudication."""

from dataclasses import dataclass

import numpy as np

from annotator.raters.states import classify_agreement
from annotator.raters.syntax import format_term
from annotator.reports.coded_agreement import CodedAgreement, build_coded_agreement_table
from annotator.reports.common import cells
from annotator.reports.common.sampling import Sampling
from annotator.reports.common.scope import EpisodeCount, RowSubset
from annotator.reports.common.sections import Block, Section, Table
from evaluation.stats.agreement import Agreement, agreement
from evaluation.stats.alpha import krippendorff_alpha
from evaluation.stats.codes import MISSING, Column, get_decided_mask


@dataclass(frozen=True)
class AnnotatorAgreement:
    axis: str
    figures: Agreement
    alpha: float | None
    compared: EpisodeCount
    all_pass: EpisodeCount
    all_fail: EpisodeCount
    differ: EpisodeCount


def compute_annotator_agreement(sampling: Sampling, axis: str) -> AnnotatorAgreement:
    scope, labels = sampling.scope, sampling.answers.axes[axis].labels
    subset, basis = sampling.weight_subset((labels != MISSING).sum(axis=0) > 1)
    labels = labels.take(
        np.searchsorted(sampling.answers.episodes, scope.table.ids[subset.rows]), 1
    )
    kinds = {f"{axis}.{pattern}": mask for pattern, mask in classify_agreement(labels).items()}
    counts = [scope.count(mask, format_term("annotators", kind)) for kind, mask in kinds.items()]
    compared = scope.count(sum(result.n for result in counts), format_term("annotators", *kinds))
    if not (compared.n and basis.supports_rates):
        return AnnotatorAgreement(axis, Agreement(), None, compared, *counts)
    alpha = krippendorff_alpha(list(labels), subset.weights)
    return AnnotatorAgreement(
        axis, _compute_pairwise_agreement(labels, subset), alpha, compared, *counts
    )


def _compute_pairwise_agreement(labels: Column, subset: RowSubset) -> Agreement:
    """Return the agreement over all label pairs. An episode's pairs divide its weight equally."""
    label_counts = get_decided_mask(labels).sum(axis=0)
    packed = np.take_along_axis(
        labels, np.argsort(~get_decided_mask(labels), axis=0, kind="stable"), 0
    )
    first, second = np.triu_indices(label_counts.max(), 1)
    weights = (1.0 if subset.weights is None else subset.weights) / (
        label_counts * (label_counts - 1) / 2
    ).clip(1)
    return agreement(
        packed[first].ravel(),
        packed[second].ravel(),
        np.tile(subset.clusters, len(first)),
        np.tile(weights, len(first)),
    )


def build_annotator_section(
    by_axis: dict[str, AnnotatorAgreement], by_coded_axis: dict[str, CodedAgreement]
) -> Section | None:
    rows = [
        {
            "Axis": cells.format_text(axis),
            "Compared": cells.format_count(result.compared),
            "All pass": cells.format_count(result.all_pass),
            "All fail": cells.format_count(result.all_fail),
            "Differ": cells.format_count(result.differ),
            "Agreement": cells.format_rate(result.figures.raw),
            "κ": cells.format_coefficient(result.figures.kappa),
            "AC1": cells.format_coefficient(result.figures.ac1),
            "α": cells.format_coefficient(result.alpha),
        }
        for axis, result in by_axis.items()
        if result.compared.n
    ]
    title = "Inter-annotator agreement"
    intro = "Before adjudication. κ is low when nearly every episode passes; AC1 is not."
    candidates = [Table("annotators", title, rows), build_coded_agreement_table(by_coded_axis)]
    tables = [table for table in candidates if table.rows]
    return Section(title, intro, [Block(tables=tables)]) if tables else None
