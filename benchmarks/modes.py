"""CPU time of the failure modes' pages, filter and API, on simulated verdicts and assignments.

DISSENSUS_DATA=$(mktemp -d) python -m benchmarks.modes [EPISODE_COUNT]
"""

import sys
from datetime import date, timedelta
from functools import partial
from itertools import batched
from random import Random

from django.test import Client

from annotator.core.startup import migrate_if_needed, set_up_django
from benchmarks.metadata import measure_milliseconds
from evaluation.episode import Episode, Message
from evaluation.verdict import Outcome, Verdict
lazy from annotator.core import cache
lazy from annotator.episodes.storage import store_episodes
lazy from annotator.modes.models import ModeAssignment
lazy from annotator.modes.sources import build_source
lazy from annotator.projects.members import add_member
lazy from annotator.projects.models import Project
lazy from annotator.raters.selection import select_episodes
lazy from annotator.scoring.new_project import create_project
lazy from annotator.scoring.verdicts import NewVerdict, store_verdicts
lazy from annotator.scoring.versions import add_version

FAILURE_RATE, RULE_COUNT, TOOL_COUNT, PROPOSAL_COUNT = 0.3, 30, 8, 12
PATHS = (
    "/p/default/modes/",
    "/p/default/modes/mode/",
    "/p/default/episodes/?where=mode:rule_0",
    "/api/projects/default/modes/",
)


def build_verdict(evaluator: str, rng: Random) -> Verdict:
    if rng.random() > FAILURE_RATE:
        return Verdict(Outcome.PASS)
    tool, reason = f"tool_{rng.randrange(TOOL_COUNT)}", "A simulated reason. " * 10
    rule = {"rule": f"rule_{rng.randrange(RULE_COUNT)}", "status": "violated", "message": reason}
    details = {
        "contract": {"rules": [rule | {"tool": tool}]},
        "write-diff": {
            "problems": [rng.choice(["extra_write", "wrong_argument"])],
            "tools": [tool],
        },
    }
    return Verdict(Outcome.FAIL, "simulated", reason, details=details.get(evaluator, {}))


def seed_project(project: Project, count: int) -> None:
    days = [str(date(2025, 1, 6) + timedelta(number)) for number in range(84)]
    episodes = (
        Episode(f"episode-{n}", [Message("user", f"Request {n}")], started_at=days[n * 84 // count])
        for n in range(count)
    )
    store_episodes(project, episodes, source="benchmark", default_name="run")
    rng, ids = Random(0), list(project.episodes.values_list("pk", flat=True))
    for name, kind in (("contract",) * 2, ("write-diff",) * 2, ("judge", "imported")):
        version = add_version(project, name, kind, {})
        for batch in batched(ids, 20_000):
            store_verdicts([NewVerdict(version.pk, pk, build_verdict(name, rng)) for pk in batch])
    sources = [build_source("model", f"proposal_{number}") for number in range(PROPOSAL_COUNT)]
    project.mode_sources.add(*sources, bulk=False)
    ModeAssignment.objects.bulk_create(
        ModeAssignment(episode_id=pk, source=rng.choice(sources))
        for pk in select_episodes(project, "judge:fail").ids.tolist()
    )


def main(count: int) -> None:
    set_up_django()
    migrate_if_needed()
    project = create_project("default")
    if not project.episodes.exists():
        seed_project(project, count)
    client = Client(SERVER_NAME="localhost")
    client.force_login(add_member(project, "benchmark", "owner").user)
    print("    first   second  (ms; the rater table is already loaded)")
    for path in PATHS:
        cache.entries.clear()
        select_episodes(project, "judge:fail contract:fail write-diff:fail")
        request = partial(client.get, path)
        print(measure_milliseconds(request), measure_milliseconds(request), f"  {path}", sep="")
        assert request().status_code == 200


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 216_000)
