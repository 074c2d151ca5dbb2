"""The per-write judge and the whole-transcript judge, on retail episodes with a committed write.

    python -m benchmarks.per_write CORPUS --base-url URL --model MODEL

An episode has a wrong write if `write-diff` finds one that is extra, repeated or has a wrong
argument. A false alarm is a `fail` for an episode whose writes match gold. Episodes with only a
missing write are in neither group.
"""

import random
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks.model_endpoint import build_parser, create_client, print_rate, read_episodes
from evaluation.domains.loading import builtin_packs
from evaluation.evaluators.judge.judging import judge_episode
from evaluation.evaluators.judge.request import estimate_call
from evaluation.evaluators.registry import score
from evaluation.evaluators.specs import JudgeSpec
from evaluation.evaluators.write_diff.alignment import AlignmentStatus, align_writes

WRONG_STATUSES = {AlignmentStatus.WRONG_ARGUMENT, AlignmentStatus.EXTRA, AlignmentStatus.REPEATED}
PRESETS = ("per-write", "policy")


def list_wrong_steps(episode, domain):
    return [row.step for row in align_writes(episode, domain) or [] if row.status in WRONG_STATUSES]


def draw_episodes(episodes, domain, size, seed):
    """Return two random samples of `size` // 2: with a wrong write, and with matching writes."""
    wrong, matching = [], []
    for episode in episodes:
        if not (episode.policy and domain.get_committed_writes(episode)):
            continue
        if list_wrong_steps(episode, domain):
            wrong.append(episode)
        elif score("write-diff", episode, domain).finding == "writes_match":
            matching.append(episode)
    print(f"Drawn from {len(wrong)} episodes with a wrong write and {len(matching)} that match")
    generator = random.Random(seed)
    return generator.sample(wrong, size // 2), generator.sample(matching, size // 2)


def print_figures(name, wrong, matching, verdicts, domain):
    print(name, dict(Counter(verdict.outcome.value for verdict in verdicts)))
    failed = [verdict.outcome == "fail" for verdict in verdicts]
    print_rate("catches a wrong write (target: 40%)", wrong, failed[: len(wrong)])
    located = [
        verdict.outcome == "fail" and bool({*verdict.steps} & {*list_wrong_steps(episode, domain)})
        for episode, verdict in zip(wrong, verdicts, strict=False)
    ]
    print_rate("and points at its step", wrong, located)
    print_rate("false alarms (target: at most 10%)", matching, failed[len(wrong) :])


def main():
    parser = build_parser(__doc__)
    parser.add_argument("--size", type=int, default=70, help="the number of episodes")
    parser.add_argument("--preset", choices=PRESETS, help="default: both")
    arguments = parser.parse_args()
    domain, client = builtin_packs()["retail"], create_client(arguments)
    population = read_episodes(arguments.corpus, "retail")
    wrong, matching = draw_episodes(population, domain, arguments.size, arguments.seed)
    episodes = wrong + matching
    verdicts = [score("contract", episode, domain) for episode in episodes]
    print_figures("contract", wrong, matching, verdicts, domain)
    for preset in [arguments.preset] if arguments.preset else PRESETS:
        spec = JudgeSpec(name=preset, model=arguments.model, preset=preset)
        with ThreadPoolExecutor(arguments.concurrency) as pool:
            judge = partial(judge_episode, spec, domain=domain, client=client)
            verdicts = list(pool.map(judge, episodes))
        print_figures(f"preset {preset}", wrong, matching, verdicts, domain)
        estimates = [estimate_call(spec, episode, domain) for episode in episodes]
        token_count = sum(estimate.input_tokens for estimate in estimates)
        print(f"  {sum(e.calls for e in estimates)} calls, about {token_count:,} input tokens")


if __name__ == "__main__":
    main()
