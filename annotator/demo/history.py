"""Generate several weeks of sandbox episodes from two simulated agents, which improve."""

from collections.abc import Iterator
from datetime import UTC, date, datetime, time, timedelta

from evaluation.episode import Episode
from evaluation.sandbox.experiment import Experiment, plan_trials, run_trial
from evaluation.sandbox.scripted import FaultRates

WEEKLY_FAULT_FACTORS = (1.6, 1.5, 1.4, 0.4)  # the last week follows a fix
WEEKDAYS = (0, 3)  # each has one trial of every task
TRIAL_COUNT, TASK_COUNT = len(WEEKLY_FAULT_FACTORS) * len(WEEKDAYS), 24
AGENTS = {
    "simulated-careful-agent": (0.15, 0.04, 0.05, 0.1, 0.03),  # the arguments of FaultRates
    "simulated-eager-agent": (0.6, 0.15, 0.15, 0.5, 0.1),
}


def list_week_starts(last_day: date) -> list[date]:
    """Return the Monday of each week, oldest first. The last week holds `last_day`."""
    last_monday = last_day - timedelta(days=last_day.weekday())
    week_indexes = reversed(range(len(WEEKLY_FAULT_FACTORS)))
    return [last_monday - timedelta(weeks=index) for index in week_indexes]


def generate_episodes(last_day: date) -> Iterator[Episode]:
    """Yield each agent's trials of each task, on the WEEKDAYS of the weeks up to `last_day`."""
    week_starts = list_week_starts(last_day)
    for seed, (name, rates) in enumerate(AGENTS.items(), start=1):
        experiments = [
            Experiment(
                rates=FaultRates(*(rate * factor for rate in rates)),
                trials=TRIAL_COUNT,
                tasks=TASK_COUNT,
                conditions=("none",),
                seed=seed,
            )
            for factor in WEEKLY_FAULT_FACTORS
        ]
        for index, cell in enumerate(plan_trials(experiments[0])):
            week_index, day_index = divmod(cell.trial, len(WEEKDAYS))
            episode = run_trial(experiments[week_index], cell, name).episode
            episode.id = f"{name}-{cell.task.id}-{cell.trial}"
            episode.run = episode.model = name
            day = min(week_starts[week_index] + timedelta(days=WEEKDAYS[day_index]), last_day)
            episode.started_at = datetime.combine(day, time(9, index % 60), UTC).isoformat()
            yield episode
