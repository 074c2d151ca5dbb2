"""Krippendorff's α on a choice or scale axis, at the axis's level of measurement."""

from typing import Any, NamedTuple

import numpy as np

from annotator.labeling.coded_answers import CodedAnswers
from annotator.reports.common import cells
from annotator.reports.common.sampling import Sampling
from annotator.reports.common.sections import Table
from evaluation.stats.alpha import krippendorff_alpha, masi_alpha
from evaluation.stats.codes import MISSING

EVERYONE = slice(None)


class CodedAgreement(NamedTuple):
    compared_count: int  # episodes with two or more answers
    alpha: float | None
    level: str  # of measurement: nominal, ordinal or masi


def compute_coded_agreement(
    sampling: Sampling, coded: CodedAnswers, annotator_indexes: list[int] | slice = EVERYONE
) -> CodedAgreement:
    """Return the agreement among the annotators at `annotator_indexes`, before adjudication."""
    # Weights count every episode with two labels: in a stratum, none may have been asked the axis.
    has_label = np.any([axis.labels != MISSING for axis in sampling.answers.all_axes.values()], 0)
    subset, basis = sampling.weight_subset(has_label[annotator_indexes].sum(axis=0) > 1)
    columns = np.searchsorted(sampling.answers.episodes, sampling.scope.table.ids[subset.rows])
    labels = coded.labels[annotator_indexes].take(columns, axis=1)
    compared_count = int(((labels != MISSING).sum(axis=0) > 1).sum())
    level = (
        "ordinal" if coded.axis.type == "scale" else "masi" if coded.axis.multiple else "nominal"
    )
    if not (compared_count and basis.supports_rates):
        return CodedAgreement(compared_count, None, level)
    values: dict[int, Any] = dict(enumerate(coded.values[1:], start=1))
    if coded.axis.multiple:
        return CodedAgreement(
            compared_count, masi_alpha(list(labels), values, subset.weights), level
        )
    alpha = krippendorff_alpha(
        list(labels),
        subset.weights,
        sorted(values, key=values.__getitem__),
        "ordinal" if coded.axis.type == "scale" else "nominal",
    )
    return CodedAgreement(compared_count, alpha, level)


def build_coded_agreement_table(by_axis: dict[str, CodedAgreement]) -> Table:
    rows = [
        {
            "Axis": cells.format_text(axis),
            "Level of measurement": cells.format_text(result.level.replace("masi", "sets (MASI)")),
            "Compared": cells.format_number(result.compared_count),
            "α": cells.format_coefficient(result.alpha),
        }
        for axis, result in by_axis.items()
        if result.compared_count
    ]
    note = "Krippendorff's α, on the episodes where two or more people answered the question."
    return Table("annotators-choices-and-scales", "Choices and scales", rows, note)
