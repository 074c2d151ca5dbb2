import re
from html import unescape
from urllib.parse import parse_qs, urlsplit

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotator.domains.saving import draft_pack, save_pack
from annotator.gating import replays
from annotator.gating.replays import (
    find_pending_replays,
    generate_replay_records,
    is_replay_complete,
    replay_pending,
)
from annotator.raters.selection import select_episodes
from annotator.scoring.models import Verdict
from annotator.transfer.erase import apply_erasure, plan_erasure
from evaluation.errors import InputError
from evaluation.sandbox import hotel
from evaluation.sandbox.experiment import Experiment, plan_trials, run_trial
from evaluation.sandbox.scripted import FaultRates
from evaluation.stats.codes import ERROR
from tests.builders import call, episode

PAGE = "/p/default/gates/"


@pytest.fixture
def stored_episodes(project, seed_episodes):
    from annotator.episodes.packs import store_pack

    store_pack(project, hotel.read_pack_source(), hotel.load_pack())
    experiment = Experiment(rates=FaultRates(1, 0.2, 0.2), trials=1, conditions=("none",))
    episodes = [run_trial(experiment, cell, "test").episode for cell in plan_trials(experiment)]
    return seed_episodes(episodes, domain="hotel-sandbox")


def replay_now(project):
    replay_pending(project, lambda done, total: None)


@pytest.mark.parametrize("where", ["", "tool:cancel_booking"])
def test_every_count_opens_exactly_its_episodes(project, stored_episodes, client_as, where):
    replay_now(project)
    page = client_as("reviewer").get(PAGE, {"where": where}).content.decode()
    links = re.findall(r'<a href="(/p/default/episodes/\?[^"]+)">(\d+)', page)
    assert len(links) > 15
    for url, count in links:
        [opened] = parse_qs(urlsplit(unescape(url)).query)["where"]
        assert len(select_episodes(project, opened)) == int(count), opened
    assert "know what the agent would have done" in page


def test_a_project_without_gold_sees_only_what_would_be_blocked(project, seed_episodes, client_as):
    seed_episodes([episode(call("cancel_reservation", reservation_id="A1"))], domain="airline")
    replay_now(project)
    page = client_as("reviewer").get(PAGE).text
    assert "Writes that a gate would block" in page
    assert "Executed writes" in page
    assert (
        re.findall(
            r"(?i)gold|forbidden|unknown",
            page[page.index('id="results"') :].replace("gate:unknown", ""),
        )
        == []
    )


def test_what_is_stored_equals_a_fresh_replay(project, stored_episodes):
    replay_now(project)
    keys = {row.pk: row.key for row in stored_episodes}
    lines = list(generate_replay_records(keys))
    for kind in ("forbidden", "valid", "wrong"):
        fresh = {x["episode"] for x in lines if (x["kind"], x["decision"]) == (kind, "block")}
        assert (
            {keys[pk] for pk in select_episodes(project, f"gate:{kind}.block").ids}
            == fresh
            != set()
        )


def test_a_worker_replays_and_a_pack_edit_replays_again(
    project, stored_episodes, run_jobs, monkeypatch
):
    monkeypatch.setattr(replays, "MAX_ON_DEMAND", 10)
    run_jobs()
    assert len(select_episodes(project, "gate:forbidden.block~party_fits")) == 2
    lenient = hotel.read_pack_source().replace("args.guests <= quote.sleeps", "args.guests < 99")
    save_pack(draft_pack(project, lenient), None)
    with pytest.raises(InputError, match="to go"):
        select_episodes(project, "gate:forbidden.block")
    run_jobs()
    assert not len(select_episodes(project, "gate:forbidden.block~party_fits"))
    assert len(select_episodes(project, "gate:forbidden.block~flexible_rate")) == 3


def test_the_newest_episodes_are_replayed_on_demand(project, stored_episodes, client_as):
    assert len(select_episodes(project, "gate:forbidden.block~party_fits")) == 2
    assert "to go" not in client_as("reviewer").get(PAGE).text
    assert len(find_pending_replays(project)) == 48


def test_the_page_reports_a_backlog_too_large_to_replay_on_demand(
    project, stored_episodes, client_as, monkeypatch
):
    monkeypatch.setattr(replays, "MAX_ON_DEMAND", 10)
    assert "48 episodes to go" in client_as("reviewer").get(PAGE).content.decode()
    assert len(find_pending_replays(project)) == 48


def test_a_batched_replay_is_complete_only_after_the_last_batch(project, stored_episodes):
    states = []
    for _ in range(2):
        replay_pending(project, lambda done, total: None, limit=24)
        states.append((len(find_pending_replays(project)), is_replay_complete(project)))
    assert states == [(24, False), (0, True)]


def test_erased_episodes_leave_the_counts(project, stored_episodes, client_as):
    replay_now(project)
    apply_erasure(project, None, plan_erasure(project, "gate:forbidden"))
    assert client_as("reviewer").get(PAGE).context["forbidden"][1].writes == 0


def test_rules_that_failed_in_scoring_are_not_run_again(project, stored_episodes, run_jobs):
    run_jobs()
    Verdict.objects.filter(episode=stored_episodes[0], version__evaluator__name="contract").update(
        code=ERROR
    )
    [line] = generate_replay_records([stored_episodes[0].pk])
    assert (line["decision"], line["reason"][:17]) == ("unsure", "The check failed.")


def test_the_pages_queries_do_not_grow_with_the_episodes(
    project, stored_episodes, seed_episodes, client_as
):
    client = client_as("reviewer")

    def count_queries():
        replay_now(project)
        with CaptureQueriesContext(connection) as captured:
            client.get(PAGE)
        return len(captured)

    count_queries()  # loading the columns and extending them take different queries
    seed_episodes([episode(call("cancel_booking"))], "one", "hotel-sandbox")
    baseline = count_queries()
    seed_episodes([episode(call("cancel_booking")) for _ in range(50)], "more", "hotel-sandbox")
    assert count_queries() <= baseline


def test_a_bad_filter_is_explained_and_an_annotator_is_kept_out(client_as):
    response = client_as("reviewer").get(PAGE, {"where": "gate:valid.stop"})
    assert (response.status_code, b"Did you mean valid." in response.content) == (400, True)
    assert b"No writes to replay" in client_as("reviewer").get(PAGE).content
    assert client_as("annotator").get(PAGE).status_code == 403
