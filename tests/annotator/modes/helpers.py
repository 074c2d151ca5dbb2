import json
import re

from annotator.modes.ranking import ModeRanking
from annotator.raters.selection import select_episodes
from annotator.reports.common.sampling import load_sampling
from annotator.reports.common.scope import Scope
from annotator.scoring.models import IMPORTED
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.scoring.versions import add_version
from evaluation.verdict import Outcome, Verdict
from tests.builders import call, episode, user


def build_refund(amount, **fields):
    return episode(user("Refund me."), call("refund", amount=amount), **fields)


def seed_reasons(rows, reasons):
    """Store a judge's verdicts on `rows`: `fail` with each reason, and `pass` for an empty one."""
    version = add_version(rows[0].project, "judge", IMPORTED, {})
    verdicts = [
        Verdict(Outcome.FAIL, reason=reason, steps=[2]) if reason else Verdict(Outcome.PASS)
        for reason in reasons
    ]
    pairs = zip(rows, verdicts, strict=True)
    store_verdicts([NewVerdict(version.pk, row.pk, verdict) for row, verdict in pairs])


def rank_modes(project, where=""):
    """Return the metrics of each mode, by name and in order."""
    scope = Scope(select_episodes(project, where))
    return {item.mode.name: item for item in ModeRanking(scope, load_sampling(scope)).modes}


def count_modes(project, where=""):
    return {name: item.episodes.n for name, item in rank_modes(project, where).items()}


def read_section(body, name):
    match = re.search(rf"<{name}>\n(.*?)\n?</{name}>", body["messages"][1]["content"], re.DOTALL)
    return [json.loads(line) for line in match[1].splitlines()] if match else None


def build_keyword_model(*names):
    """Return an answer that proposes `names`, and assigns a mode whose name is in the text."""

    def answer(body):
        if (modes := read_section(body, "modes")) is None:
            return json.dumps({"modes": [{"name": n, "description": f"On {n}."} for n in names]})
        assignments = [
            {
                "failure": row["failure"],
                "modes": [m["mode"] for m in modes if m["name"] in str(row)],
            }
            for row in read_section(body, "failures")
        ]
        return f"<think>{{}}</think>```json\n{json.dumps({'assignments': assignments})}\n```"

    return answer
