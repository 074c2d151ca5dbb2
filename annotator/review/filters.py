"""Select episodes by what reviewers found, and by suspect labels."""

from annotator.raters.matching import resolve_value
from annotator.raters.registry import FilterKey, FilterState
from annotator.raters.table import RaterTable
from annotator.review.causes import list_known_causes
from annotator.review.diagnoses import NON_EVALUATOR_PARTIES, query_diagnoses
from annotator.review.suspects import SUSPECT_KEY, find_suspect_labels
from evaluation.stats.codes import Mask


def _list_parties(table: RaterTable) -> list[str]:
    return [*table.evaluators, *(party.value for party in NON_EVALUATOR_PARTIES)]


def _select_wrong(table: RaterTable, text: str) -> Mask:
    party, has_cause, cause = text.partition("~")
    party = resolve_value("evaluator or party", party, _list_parties(table))
    diagnoses = query_diagnoses(table.project)
    if has_cause:
        diagnoses = diagnoses.filter(
            cause=resolve_value("cause", cause, list_known_causes(table.project))
        )
    return table.build_mask(
        diagnosis.episode_id for diagnosis in diagnoses if diagnosis.blamed == party
    )


def _select_reviewed(table: RaterTable) -> Mask:
    return table.build_mask(query_diagnoses(table.project).values_list("episode", flat=True))


def _list_axes(table: RaterTable) -> list[str]:
    return list(table.answers.axes) if table.answers else []


FILTERS = [
    FilterKey(
        SUSPECT_KEY,
        lambda table, axis: find_suspect_labels(table, axis).mask,
        "The evaluators that usually agree with people contradict them on this axis",
        _list_axes,
        reads_labels=True,
    ),
    FilterKey(
        "wrong",
        _select_wrong,
        "Who a reviewer found wrong, and perhaps why: gold, or judge~CAUSE",
        _list_parties,
        reads_labels=True,
    ),
    FilterState("reviewed", _select_reviewed),
]
