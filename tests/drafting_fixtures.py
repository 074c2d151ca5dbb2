"""A library's policy and episodes, and rules as a model would propose them."""

import json

from tests.builders import call, episode, user

POLICY = """# Loans
Be polite. An overdue loan can't be
renewed.
- A renewal is for 4 weeks at most."""


def build_loan_episode(status, weeks=2, **fields):
    record = {"loan_id": "L17", "status": status, "email": "ida@example.com"}
    return episode(
        user("Renew L17."),
        call("get_loan", record, loan_id="L17"),
        call("renew_loan", "Renewed.", loan_id="L17", weeks=weeks),
        **{"policy": POLICY} | fields,
    )


def build_example(status="open", weeks=1):
    return [
        {"call": "get_loan", "result": {"loan_id": "X1", "status": status}},
        {"call": "renew_loan", "args": {"loan_id": "X1", "weeks": weeks}},
    ]


NOT_OVERDUE = {
    "id": "not_overdue",
    "sentences": [3],
    "tools": ["renew_loan"],
    "require": "loans[args.loan_id].status != 'overdue'",
    "message": "The loan is overdue.",
    "passing": build_example(),
    "failing": build_example("overdue"),
}
FOUR_WEEKS = {
    "id": "four_weeks",
    "sentences": [4],
    "require": "args.weeks <= 4",
    "passing": build_example(),
    "failing": build_example(weeks=5),
}


def format_reply(*rules):
    return f"Here they are:\n```json\n{json.dumps({'rules': rules})}\n```"
