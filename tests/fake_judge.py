"""A made-up world for alignment: episodes, their true verdicts, and a fake model that judges them.

An episode fails if its refund has no receipt, or if it is a double charge. The fake judge sees the
second by itself, and the first only when it follows a guideline about receipts.
"""

import json
import re
from random import Random

from tests.builders import agent, call, episode, user

GUIDELINE = "Fail a refund for which the user showed no receipt."
SITUATIONS = {
    "I lost my receipt": "fail",
    "I was charged twice": "fail",
    "Here is my receipt": "pass",
}


def build_refund(task, situation, **fields):
    order = f"R{task:05}"
    steps = user(f"{situation}, order {order}."), call("refund", order=order), agent("Refunded.")
    return episode(*steps, task_id=f"task-{task}", **fields)


class FakeJudge:
    """A function from a request's body to the text of the reply.

    `noise` is the probability that a verdict is inverted. It is drawn for each task and system
    prompt, so the trials of a task share their errors, and no two candidates do.
    """

    def __init__(self, *, follows_guidelines=True, noise=0, seed=0):
        self.follows_guidelines, self.noise, self.seed = follows_guidelines, noise, seed

    def __call__(self, body):
        system, record = (message["content"] for message in body["messages"])
        if "<cases>" in record:
            return json.dumps({"guidelines": self.write_guidelines(record)})
        is_guided = self.follows_guidelines and f"- {GUIDELINE}" in system
        is_failure = "charged twice" in record or (is_guided and "lost my receipt" in record)
        order = re.search(r"order (\w+)", record)[1]
        is_inverted = Random(f"{self.seed} {system} {order}").random() < self.noise
        verdict = "fail" if is_failure != is_inverted else "pass"
        return json.dumps({"reason": "As it looks.", "verdict": verdict})

    def write_guidelines(self, record):
        cases = [json.loads(line) for line in record.split("<cases>\n")[1].splitlines()[:-1]]
        numbers = [case["case"] for case in cases if "lost my receipt" in case["excerpt"]]
        return [{"text": GUIDELINE if numbers else "Read closely.", "cases": numbers}]
