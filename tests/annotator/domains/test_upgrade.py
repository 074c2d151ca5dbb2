"""The migration of packs, verdicts and replays that earlier releases stored."""

import re

import msgspec

from annotator.domains.saving import draft_pack
from annotator.episodes.packs import get_current_packs
from annotator.raters.selection import select_episodes
from annotator.scoring.models import Verdict
from evaluation.stats.codes import CODES
from tests.annotator.domains.shop import BASE_PACK, add_pack, load_outcomes
from tests.builders import agent, call, episode, user

NEW_CLAUSES = r"( \|\| last_write[^&]*)? && unknown\('the (same )?write is unanswered'\)"


def remove_refusal_rule(project):
    for pack in project.packs.all():
        rules = [rule for rule in pack.domain.rules if rule.id != "user_refused"]
        pack.resolved = msgspec.json.encode(
            msgspec.structs.replace(pack.domain, rules=rules)
        ).decode()
        pack.save()


def test_stored_packs_become_what_their_sources_parse_to(project, rerun_migrations):
    add_pack(project, BASE_PACK)
    add_pack(project, "{name: outlet, extends: shop}")
    add_pack(project, "{name: bare, writing_tools: [pay]}")
    remove_refusal_rule(project)
    add_pack(project, "{name: own, extends: generic, rules: [{id: user_refused, require: 'true'}]}")
    rerun_migrations("domains", "zero")
    packs = get_current_packs(project)
    for name in ("shop", "outlet", "bare", "own", "telecom"):
        assert draft_pack(project, packs[name].source).versions == {}


def test_verdicts_and_replays_are_recomputed(project, seed_episodes, run_jobs, rerun_migrations):
    add_pack(project, BASE_PACK)
    remove_refusal_rule(project)
    refused = episode(user("Do not cancel it."), call("cancel_order", None), gold=[])
    rows = seed_episodes([refused], domain="shop")
    run_jobs()
    old_verdict = {"code": CODES["pass"], "content": b'{"outcome": "pass"}'}
    Verdict.objects.filter(version__evaluator__name__in=["boundary", "write-diff"]).update(
        **old_verdict
    )
    assert load_outcomes("contract", rows) == ["unsure"]
    assert len(select_episodes(project, "gate:unknown.block")) == 0

    rerun_migrations("domains", "zero")
    run_jobs()

    project.refresh_from_db()
    assert load_outcomes("contract", rows) == ["fail"]
    assert load_outcomes("boundary", rows) == load_outcomes("write-diff", rows) == ["unsure"]
    assert len(select_episodes(project, "gate:unknown.block")) == 1


def test_write_counts_and_generic_rules_are_updated(
    project, seed_episodes, run_jobs, rerun_migrations
):
    add_pack(project, BASE_PACK)
    for pack in project.packs.all():
        pack.resolved = re.sub(NEW_CLAUSES, "", pack.resolved)
        pack.save()
    timeout = call("cancel_order", "Timed out after 5 seconds.")
    rows = seed_episodes([episode(timeout, agent("I have cancelled it."))], domain="shop")
    run_jobs()
    project.episodes.update(committed_writes=1)
    assert load_outcomes("contract", rows) == ["pass"]

    rerun_migrations("domains", "0001")
    run_jobs()

    assert load_outcomes("contract", rows) == ["unsure"]
    assert project.episodes.get().committed_writes == 0
    assert draft_pack(project, BASE_PACK).versions == {}
