"""Find tasks whose gold is suspect."""

from collections import defaultdict
from itertools import batched
from typing import NamedTuple

import numpy as np

from annotator.core.cache import get_or_compute
from annotator.episodes.loading import LOAD_BATCH_SIZE, load_episodes
from annotator.episodes.models import Run
from annotator.projects.models import Project
from annotator.raters.table import RaterTable
from annotator.scoring.models import EvaluatorVersion
from evaluation.evaluators.contract import get_gold_violations
from evaluation.stats.codes import FAIL, PASS, Mask
from evaluation.verdict import Verdict

MAX_TRIALS_PER_TASK = 3  # all trials of a task have the same gold


class SuspectTask(NamedTuple):
    run: Run
    task_id: str
    episode: int  # the id of an example
    episodes: int
    reason: str


class SuspectGold(NamedTuple):
    refused: list[SuspectTask]  # the environment rejects a gold write
    against_rules: list[SuspectTask]
    idle: list[SuspectTask]  # doing nothing passes


def has_gold(project: Project) -> bool:
    """Return whether the gold writes of any episode of `project` are known."""
    with_gold = project.episodes.filter(gold_writes__isnull=False)
    return get_or_compute(("has gold", project.pk), with_gold.exists, depends_on=[project])


def find_suspect_gold(table: RaterTable) -> SuspectGold:
    diff, contract = table.evaluators["write-diff"], table.evaluators["contract"]

    def compute_suspect_gold() -> SuspectGold:
        suspect = _load_verdicts(table, diff, table.match_finding(diff, "suspect_gold"))
        refused = {pk: " ".join(verdict.details["suspect_gold"]) for pk, verdict in suspect.items()}
        unchanged = table.match_finding(diff, "nothing_to_write")
        idle = dict.fromkeys(
            _select_first_trials(table, unchanged, 1), "Gold's writes change nothing."
        )
        for pk, verdict in suspect.items():
            if verdict.details["passed_by_doing_nothing"]:
                idle[pk] = "The environment refuses gold's writes."
        empty = table.facts.numbers["gold_writes"] == 0
        idle |= dict.fromkeys(_select_first_trials(table, empty, 1), "Gold has no write.")
        return SuspectGold(
            *(
                _group_by_task(table, reasons)
                for reasons in (refused, _find_rule_violations(table), idle)
            )
        )

    return get_or_compute(
        ("gold", table.project.pk), compute_suspect_gold, depends_on=[table, diff, contract]
    )


def _find_rule_violations(table: RaterTable) -> dict[int, str]:
    """Return the messages of the rules that gold violates, by episode id.

    Only episodes that match gold count, so that no other write caused the violation.
    """
    matches_gold = (table.get_column("contract") == FAIL) & (table.get_column("write-diff") == PASS)
    verdicts = _load_verdicts(table, table.evaluators["contract"], matches_gold)
    return {
        row.pk: " ".join(dict.fromkeys(violation["message"] for violation in violations))
        for row, episode in load_episodes(verdicts)
        if row.run.domain
        and (violations := get_gold_violations(episode, row.run.domain, verdicts[row.pk]))
    }


def _load_verdicts(table: RaterTable, version: EvaluatorVersion, mask: Mask) -> dict[int, Verdict]:
    return {
        row.episode_id: row.decoded
        for batch in batched(
            _select_first_trials(table, mask, MAX_TRIALS_PER_TASK), LOAD_BATCH_SIZE
        )
        for row in version.verdicts.filter(episode__in=batch).order_by("episode")
    }


def _select_first_trials(table: RaterTable, mask: Mask, count: int) -> list[int]:
    trials: dict[int, list[int]] = defaultdict(list)
    for task, pk in zip(table.facts.task[mask].tolist(), table.ids[mask].tolist(), strict=True):
        trials[task].append(pk)
    return [pk for ids in trials.values() for pk in ids[:count]]


def _group_by_task(table: RaterTable, reasons: dict[int, str]) -> list[SuspectTask]:
    facts = table.facts
    sizes = np.bincount(facts.task)
    tasks: dict[int, SuspectTask] = {}
    for row in np.flatnonzero(table.build_mask(reasons)):
        pk, task = int(table.ids[row]), int(facts.task[row])
        run = facts.run.values[facts.run.codes[row]]
        task_id = facts.task_id.values[facts.task_id.codes[row]]
        tasks.setdefault(task, SuspectTask(run, task_id, pk, int(sizes[task]), reasons[pk]))
    return sorted(tasks.values(), key=lambda t: (t.run.domain_name, len(t.task_id), t.task_id))
