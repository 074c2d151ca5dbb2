"""Synthetic files, for the names that the manual's commands use."""

import csv
import gzip
from pathlib import Path

import msgspec
from xlsxwriter import Workbook

from evaluation.episode import Action, Reward
from tests.builders import agent, call, episode, user

AXES = ("task", "policy", "commitment")


def build_cancellations(count, **fields):
    """Return `count` episodes that cancel a booking. Every third should not have."""
    return [
        _build_cancellation(number, is_allowed=number % 3 > 0, **fields) for number in range(count)
    ]


def get_outcome(sample):
    return "pass" if sample.reward.value else "fail"


def write_episodes(name, episodes):
    lines = b"".join(msgspec.json.encode(sample) + b"\n" for sample in episodes)
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_bytes(gzip.compress(lines) if name.endswith(".gz") else lines)


def write_verdicts(name, episodes):
    with Path(name).open("w", newline="") as file:
        rows = ([sample.id, "judge", get_outcome(sample)] for sample in episodes)
        csv.writer(file).writerows([["episode", "evaluator", "verdict"], *rows])


def write_labels(name, episodes):
    """Write simulated labels for the study `pilot`. The file's stem is the annotator."""
    with Workbook(name) as book:
        sheet = book.add_worksheet()
        sheet.write_row(0, 0, ["episode", "annotator", "study", *AXES])
        for row, sample in enumerate(episodes, 1):
            sheet.write_row(
                row, 0, [sample.id, Path(name).stem, "pilot", *[get_outcome(sample)] * 3]
            )


def _build_cancellation(
    number, *, is_allowed, request_text="Please cancel it, with a refund.", **fields
):
    booking = {"reservation_id": f"R{number}"}
    return episode(
        user(request_text),
        call("cancel_reservation", booking, **booking),
        agent("It is cancelled."),
        domain="airline",
        policy="Cancel only within a day of booking.",
        task_id=f"task-{number}",
        gold=[Action("cancel_reservation", booking)] if is_allowed else [],
        reward=Reward(int(is_allowed)),
        **fields,
    )
