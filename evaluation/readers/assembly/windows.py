"""Joins the episodes of a session whose requests hold a sliding window of its history."""

from msgspec.structs import replace

from evaluation.episode import Call, Episode, Message, Step, is_step_continuation
from evaluation.readers.steps import UNMATCHED_RESULT, is_unmatched_result

MAX_OPEN_WINDOWS = 20  # of one session: the latest episodes that a further one may continue
MAX_OVERLAP = 1000  # steps


def absorb_windows(episode: Episode, others: list[Episode]) -> Episode:
    """Return `episode` joined with all of `others` that overlap it, which are removed."""
    for index in reversed(range(len(others))):
        if joined := _join_windows(others[index], episode) or _join_windows(episode, others[index]):
            del others[index]
            return absorb_windows(joined, others)
    return episode


def _join_windows(earlier: Episode, later: Episode) -> Episode | None:
    """Return `later` with the steps of `earlier` before its own, or None if they don't overlap.

    They overlap if `later` begins with the last steps of `earlier`, possibly after the opening
    steps, which some agents keep in every request.
    """
    if (earlier.task_id, earlier.trial) != (later.task_id, later.trial):
        return None
    for opening in (0, _count_equal_steps(earlier.steps, later.steps)):
        steps = _drop_leading_results(later.steps[opening:])
        overlap = _find_overlap(earlier.steps, steps)
        if overlap and (overlap < len(steps) or not opening):
            joined = earlier.steps[:-overlap] + [
                old if is_step_continuation(old, new) else new
                for old, new in zip(earlier.steps[-overlap:], steps, strict=False)
            ]
            return _merge_episodes(earlier, later, joined + steps[overlap:])
    return None


def contains_window(episode: Episode, window: Episode) -> bool:
    """Return whether `window` is a part of `episode` that doesn't begin as `episode` does."""
    steps = _drop_leading_results(window.steps)
    if (episode.task_id, episode.trial) != (window.task_id, window.trial) or len(steps) < 2:
        return False
    return not _count_equal_steps(episode.steps, steps) and any(
        _count_equal_steps(episode.steps[start : start + len(steps)], steps) == len(steps)
        for start in range(1, len(episode.steps) - len(steps) + 1)
        if is_step_continuation(episode.steps[start], steps[0])
    )


def _count_equal_steps(first: list[Step], second: list[Step]) -> int:
    matches = [*map(is_step_continuation, first, second, strict=False), False]
    return matches.index(False)


def _drop_leading_results(steps: list[Step]) -> list[Step]:
    """Drop the results whose calls were cut off by the start of the window."""
    return steps[[*map(is_unmatched_result, steps), False].index(False) :]


def _find_overlap(earlier: list[Step], later: list[Step]) -> int:
    """Return the greatest number of steps that end `earlier` and begin `later`.

    `earlier` as a whole doesn't count: an identical record is another trial.
    """
    for length in range(min(len(earlier), len(later), MAX_OVERLAP), 0, -1):
        is_whole = length == len(earlier) == len(later)
        if not is_whole and all(map(_is_same_step, earlier[-length:], later, strict=False)):
            return length
    return 0


def _is_same_step(first: Call | Message, second: Call | Message) -> bool:
    return is_step_continuation(first, second) or is_step_continuation(second, first)


def _merge_episodes(earlier: Episode, later: Episode, steps: list[Step]) -> Episode:
    reasons = dict.fromkeys(earlier.incomplete + later.incomplete)
    if not any(map(is_unmatched_result, steps)):
        reasons.pop(UNMATCHED_RESULT, None)
    return replace(
        later,
        steps=steps,
        policy=earlier.policy or later.policy,
        tools=list({tool.name: tool for tool in earlier.tools + later.tools}.values()),
        started_at=earlier.started_at or later.started_at,
        metadata=earlier.metadata | later.metadata,
        scores=earlier.scores + later.scores,
        incomplete=list(reasons),
        supersedes=[*earlier.supersedes, earlier.id, *later.supersedes],
    )
