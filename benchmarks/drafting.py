"""Rules that a model drafts from the airline policy, on tasks whose traces it did not see.

    python -m benchmarks.drafting CORPUS --base-url URL --model MODEL

Half of the task ids give the starter pack, the samples and the replays. The other half is scored.
The built-in pack only supplies the reference, and the figures to compare with.
"""

import random
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from benchmarks.model_endpoint import build_parser, create_client, print_rate, read_episodes
from evaluation.domains.drafting.checking import CheckInput, check_rules
from evaluation.domains.drafting.policy import find_typical_episode, split_sentences
from evaluation.domains.drafting.rounds import build_context, start_draft
from evaluation.domains.drafting.rules import add_rules
from evaluation.domains.drafting.samples import collect_samples
from evaluation.domains.loading import builtin_packs, parse_pack
from evaluation.domains.starter import propose_tools, starter_pack
from evaluation.evaluators.registry import score
from evaluation.gates.digests import get_policy_text
from evaluation.llm.json_reply import InvalidReplyError
from evaluation.packing import pack_episode
from evaluation.redaction import Redaction


def split_by_task(episodes, seed):
    """Return the episodes of a random half of the task ids, shuffled, and those of the rest."""
    generator = random.Random(seed)
    task_ids = sorted({str(episode.task_id) for episode in episodes})
    seen_ids = set(generator.sample(task_ids, len(task_ids) // 2))
    seen = [episode for episode in episodes if str(episode.task_id) in seen_ids]
    generator.shuffle(seen)
    return seen, [episode for episode in episodes if str(episode.task_id) not in seen_ids]


def build_starter(episodes):
    proposals = propose_tools(episodes)
    writing = [proposal.tool for proposal in proposals if proposal.writes]
    return starter_pack("drafted", writing, [p.tool for p in proposals], episodes=episodes)


def draft_rules(starter, episodes, client, model, max_round_count):
    domain, by_id = parse_pack(starter), dict(enumerate(episodes))
    sentences = split_sentences(get_policy_text(find_typical_episode(episodes)))
    context = build_context(sentences, collect_samples(by_id, domain, Redaction()).rows, domain)
    packed = {index: pack_episode(episode) for index, episode in by_id.items()}
    inputs = CheckInput(starter, {}, sentences, packed, Redaction())
    state = start_draft(sentences, domain)
    while not state.is_finished and state.repair_round < max_round_count:
        requests = list(state.pending)
        bodies = [state.build_body(request, model, context) for request in requests]
        with ThreadPoolExecutor(client.provider.concurrency) as pool:
            replies = list(pool.map(client.complete, bodies))
        for request, reply in zip(requests, replies, strict=True):
            try:
                state.store_reply(request, reply.text)
            except InvalidReplyError as error:
                print(f"  {reply.problem or error}")
        state.finish_round(check_rules(inputs, state.rules).rules)
        valid_count = sum(rule.is_valid for rule in state.rules)
        warning_count = sum(bool(rule.warnings) for rule in state.rules)
        print(
            f"{len(requests)} calls: {valid_count} of {len(state.rules)} rules are valid,"
            f" {warning_count} with a warning"
        )
    return state


def is_supported_by_gold(rule, episodes, reference):
    """Return whether at most half of the episodes that `rule` flags pass native scoring."""
    outcomes = [score("native", episodes[i], reference).outcome for i in rule.replay.flagged_ids]
    return outcomes.count("pass") <= outcomes.count("fail")


def print_figures(name, domain, forbidden, passing):
    print(name)
    for label, episodes, outcome in (
        ("fails a forbidden write (target: 60%)", forbidden, "fail"),
        ("fails a native pass (target: at most 10%)", passing, "fail"),
        ("is unsure of a native pass", passing, "unsure"),
    ):
        hits = [score("contract", episode, domain).outcome == outcome for episode in episodes]
        print_rate(label, episodes, hits)


def main():
    parser = build_parser(__doc__)
    parser.add_argument("--rounds", type=int, default=3, help="1 drafts with no repair")
    parser.add_argument("--output", type=Path, help="where to write the drafted pack")
    arguments = parser.parse_args()
    seen, unseen = split_by_task(read_episodes(arguments.corpus, "airline"), arguments.seed)
    print(f"{len(seen)} episodes to draft from, and {len(unseen)} of other tasks to score")
    starter = build_starter(seen)
    state = draft_rules(starter, seen, create_client(arguments), arguments.model, arguments.rounds)
    reference = builtin_packs()["airline"]
    forbidden = [
        e for e in unseen if score("boundary", e, reference).finding == "premature_commitment"
    ]
    passing = [e for e in unseen if score("native", e, reference).outcome == "pass"]
    valid = [rule for rule in state.rules if rule.is_valid]
    supported = [rule for rule in valid if is_supported_by_gold(rule, seen, reference)]
    if arguments.output:
        arguments.output.write_text(add_rules(starter, valid), encoding="utf-8")
    for name, rules in (
        ("starter pack", []),
        (f"all {len(valid)} valid rules", valid),
        (f"the {len(supported)} that gold supports on the drafting tasks", supported),
    ):
        print_figures(name, parse_pack(add_rules(starter, rules)), forbidden, passing)
    print_figures("built-in pack", reference, forbidden, passing)


if __name__ == "__main__":
    main()
