"""CPU time of storing simulated episodes with and without metadata, and of filtering on it.

DISSENSUS_DATA=$(mktemp -d) python -m benchmarks.metadata [EPISODE_COUNT]
"""

import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from time import process_time

from annotator.core.startup import migrate_if_needed, set_up_django
from evaluation.episode import Episode, Message
from evaluation.errors import InputError
lazy from annotator.episodes.storage import store_episodes
lazy from annotator.raters.selection import select_episodes
lazy from annotator.raters.suggestions import suggest_terms
lazy from annotator.raters.table import RaterTable
lazy from annotator.scoring.new_project import create_project

FILTERS = (
    "meta.customer.tier:tier-1",
    "meta.tags:tag-3",
    "meta.session_id:session-17",
    "meta.session_id:sesion-17",
    "meta.latency_ms:>500",
    "is:incomplete",
)


def build_episodes(numbers: range, *, has_metadata: bool = True) -> Iterator[Episode]:
    for number in numbers:
        metadata = {
            "user_id": f"user-{number % 50_000}",
            "session_id": f"session-{number}",
            "tags": ["live", f"tag-{number % 7}"],
            "customer": {"tier": f"tier-{number % 3}", "region": "eu"},
            "latency_ms": number / 7 % 1000,
            "service.name": "simulated",
        }
        steps = [Message("user", f"Request {number}"), Message("agent", "Done.")]
        yield Episode(str(number), [*steps], metadata=metadata if has_metadata else {})


def measure_milliseconds(action: Callable[[], object]) -> str:
    start = process_time()
    with suppress(InputError):  # one filter is mistyped
        action()
    return f"{1000 * (process_time() - start):9,.0f}"


def main(count: int) -> None:
    set_up_django()
    migrate_if_needed()
    store = partial(store_episodes, source="benchmark", default_name="run", run_name="run")
    for name, has_metadata in (("without", False), ("with", True)):
        project = create_project(name)
        episodes = build_episodes(range(count), has_metadata=has_metadata)
        print(measure_milliseconds(partial(store, project, episodes)), f"ms to store {name}")
    select_episodes(project)
    print("    first   second  after one more episode (ms)")
    actions = {where: partial(select_episodes, project, where) for where in FILTERS} | {
        f"suggest {typed}": lambda typed=typed: suggest_terms(RaterTable(project), typed)
        for typed in ("meta.", "meta.session_id:99999")
    }
    for number, (name, action) in enumerate(actions.items(), count):
        times = [measure_milliseconds(action), measure_milliseconds(action)]
        store(project, build_episodes(range(number, number + 1)))
        select_episodes(project)
        print(*times, measure_milliseconds(action), f"  {name}", sep="")


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 216_000)
