"""The rows and totals of the Suspect labels page."""

from typing import Any, NamedTuple

from annotator.episodes.models import Episode
from annotator.labeling.adjudication import list_open_referrals
from annotator.raters.facts import Integers
from annotator.raters.table import HUMAN, RaterTable
from annotator.review import suspects
from annotator.review.listing import list_rows
from evaluation.stats.codes import MISSING
from evaluation.verdict import Outcome

OPPOSITES: dict[str | None, str] = {Outcome.PASS: Outcome.FAIL, Outcome.FAIL: Outcome.PASS}


class SuspectRow(NamedTuple):
    episode: Episode
    human: str | None
    opposite: str
    contradicting: list[str]
    voter_count: int  # reliable evaluators that passed or failed the episode
    item_id: int
    is_referred: bool


def list_decided_axes(table: RaterTable) -> list[str]:
    """Return the axes that have a human verdict on some episode."""
    axes = table.answers.axes if table.answers else {}
    return [key for key, axis in axes.items() if (axis.human != MISSING).any()]


def build_queue_context(table: RaterTable, axis: str, ids: Integers) -> dict[str, Any]:
    """Return the template context for the suspect episodes `ids`."""
    answers = table.answers
    assert answers is not None
    evaluators = suspects.find_suspect_labels(table, axis).evaluators
    names, human_name = [evaluator.name for evaluator in evaluators], f"{HUMAN}.{axis}"
    rows = []
    for episode, verdicts in list_rows(table, ids, [human_name, *names]):
        index = answers.episodes.searchsorted(episode.pk)
        opposite = OPPOSITES[verdicts[human_name]]
        rows.append(
            SuspectRow(
                episode,
                verdicts[human_name],
                opposite,
                contradicting=[name for name in names if verdicts[name] == opposite],
                voter_count=sum(verdicts[name] in OPPOSITES for name in names),
                item_id=int(answers.items[index]),
                is_referred=bool(answers.axes[axis].referred[index]),
            )
        )
    return {
        "rows": rows,
        "evaluators": evaluators,
        "has_referrals": bool(list_open_referrals(answers)),
        "min_compared": suspects.MIN_COMPARED,
        "min_agreement": suspects.MIN_AGREEMENT,
        "min_kappa": suspects.MIN_KAPPA,
    }
