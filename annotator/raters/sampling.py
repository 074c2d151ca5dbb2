"""Plan a study's first round from a filter: its frame, its strata, and the draws from each."""

from annotator.labeling.models import Item, Study
from annotator.labeling.plan import PICKED, Plan
from annotator.projects.models import Project
from annotator.raters.designs import UNDISPUTED, build_quotas, count_required_draws
from annotator.raters.holdout import find_holdout, find_tuning
from annotator.raters.selection import select_episodes
from annotator.raters.table import RaterTable
from evaluation.episode import INFRASTRUCTURE_ERROR
from evaluation.errors import InputError
from evaluation.stats.codes import Mask

# The first round of a study that has a margin and no size. Its labels predict how many remain.
DEFAULT_FIRST_ROUND_SIZE = 100


class SizeError(InputError):
    field = "size"


def resolve_size(size: int | None, margin: float | None) -> int:
    """Return the size of a study's first round. It is optional if the study has a margin."""
    if size is None and margin is None:
        raise SizeError("Give a size, or a margin to stop at.")
    return DEFAULT_FIRST_ROUND_SIZE if size is None else size


def plan_sample(
    project: Project,
    where: str = "",
    *,
    size: int,
    design: str = "random",
    kind: str = Study.Kind.MAIN,
    is_holdout: bool = False,
) -> Plan:
    """Return a plan to sample `size` matches of `where`, or the whole frame if it is smaller."""
    if size < 1:
        raise SizeError(f"size must be at least 1, not {size}.")
    selection = select_episodes(project, where)
    exclusions = find_exclusions(selection.table, kind, is_holdout=is_holdout)
    frame, left_out = apply_exclusions(selection.mask, exclusions)
    if not frame.any():
        explanation = " or ".join(left_out)
        raise InputError(
            f"Every matching episode is left out: {explanation}."
            if explanation
            else "No episode matches."
        )
    quotas = build_quotas(selection.table, frame, design, size)
    if design == "disagreement" and [quota.name for quota in quotas] == [UNDISPUTED]:
        raise InputError("The evaluators disagree on none of these episodes. Draw at random.")
    if design != PICKED and size < (required_count := count_required_draws(quotas)):
        raise SizeError(
            f"These {len(quotas)} strata need at least {required_count} episodes, two from each."
            " Draw more, narrow the filter, or draw at random."
        )
    return Plan(selection.where, design, quotas, left_out)


def find_exclusions(table: RaterTable, kind: str, *, is_holdout: bool) -> dict[str, Mask]:
    """Return the rows that a study of `kind` may not draw, by the reason."""
    # A calibration round shows its labels to all, so its episodes can't be labelled blind again.
    kinds = [Study.Kind.CALIBRATION]
    if kind == Study.Kind.CALIBRATION:
        kinds.append(Study.Kind.MAIN)
    used_items = Item.objects.filter(study__project=table.project, study__kind__in=kinds)
    exclusions = {
        f"in an earlier {'study' if kind == Study.Kind.CALIBRATION else 'calibration round'}": (
            table.build_mask(used_items.values_list("episode", flat=True))
        ),
        "ended by an infrastructure error": table.facts.termination.match_predicate(
            lambda reason: reason == INFRASTRUCTURE_ERROR
        ),
    }
    if is_holdout:
        reason = "of tasks that another study, a preview or a router's training has used"
        return exclusions | {reason: find_tuning(table)}
    return exclusions | {"of tasks that a study holds aside": find_holdout(table)}


def apply_exclusions(frame: Mask, exclusions: dict[str, Mask]) -> tuple[Mask, dict[str, int]]:
    """Return `frame` without the excluded rows, and how many each reason removed."""
    left_out = {}
    for reason, mask in exclusions.items():
        if count := int((frame & mask).sum()):
            left_out[reason] = count
            frame = frame & ~mask
    return frame, left_out
