"""Episodes that a filter leaves out unless a term requests them: superseded and simulated ones."""

import numpy as np

from annotator.core.cache import get_or_compute
from annotator.core.database import filter_after, read_columns
from annotator.raters.facts import Integers
from annotator.raters.table import RaterTable
from evaluation.stats.codes import Mask

SIMULATION_STATES = ("simulated", "valid-write-blocked", "gate-failed")


def get_superseded(table: RaterTable) -> Mask:
    """Return the superseded episodes. One superseded after `episode_cutoff` is still current."""
    project, cutoff = table.project, table.project.episode_cutoff

    episodes = project.episodes.filter(superseded_by__isnull=False)
    if cutoff is not None:
        episodes = episodes.filter(superseded_by__lte=cutoff)

    def load_mask() -> Mask:
        return table.build_mask(episodes.values_list("pk", flat=True))

    def extend_mask(previous: Mask) -> Mask:
        if not 0 < len(previous) <= len(table):
            return load_mask()
        last_id = int(table.ids[len(previous) - 1])
        ids = episodes.values_list("pk", flat=True)
        changed = filter_after(ids, last_id).union(
            filter_after(ids, last_id, "superseded_by"), all=True
        )
        mask = table.build_mask(changed)
        mask[: len(previous)] |= previous
        return mask

    return get_or_compute(
        ("superseded", project.pk, cutoff is None),
        load_mask,
        depends_on=[table],
        parameters=cutoff,
        extend=extend_mask,
    )


def get_latest_rows(table: RaterTable) -> Integers:
    """Return, for each row, the row of the last episode in its chain of successors."""

    def load_rows() -> Integers:
        episodes = table.project.episodes.filter(superseded_by__isnull=False)
        pairs = np.array(read_columns(episodes, "pk", "superseded_by"), np.int64)
        rows, successors = np.searchsorted(table.ids, pairs[:, np.isin(pairs, table.ids).all(0)])
        latest_rows = np.arange(len(table))
        latest_rows[rows] = successors
        for _ in range(len(rows).bit_length()):  # each pass doubles the length followed
            latest_rows = latest_rows.take(latest_rows)
        return latest_rows

    return get_or_compute(("latest rows", table.project.pk), load_rows, depends_on=[table])


def find_successor_id(table: RaterTable, episode_id: int) -> int | None:
    """Return the id of the latest version of `episode_id`, or None if it is not superseded."""
    latest_id = int(table.ids[get_latest_rows(table)[np.searchsorted(table.ids, episode_id)]])
    return None if latest_id == episode_id else latest_id


def get_hidden_simulated(table: RaterTable) -> Mask:
    """Return the simulations' episodes, or none if the project has no other episodes."""
    is_simulated = table.facts.is_simulated
    return np.zeros(len(table), bool) if is_simulated.all() else is_simulated


def requests_superseded(key: str | None, value: str) -> bool:
    return (key, value) == ("is", "superseded") or key in ("episode", "study", "suite")


def requests_simulated(table: RaterTable, key: str | None, value: str, matches: Mask) -> bool:
    """Return whether `key:value`, which selects `matches`, requests simulated episodes."""
    if key in ("run", "domain", "model"):  # a name that real episodes share means only those
        return bool(table.facts.is_simulated[matches].all())
    if key == "is":
        return value in SIMULATION_STATES
    return key in ("simulation", "condition", "episode", "study", "suite")
