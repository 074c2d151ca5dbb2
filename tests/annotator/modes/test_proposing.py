import json

import pytest

from annotator.core.cache import invalidate_cache
from annotator.labeling.models import Label
from annotator.modes.editing import change_mode
from annotator.modes.models import ModeAssignment
from annotator.projects.redaction import save_redaction
from annotator.raters.selection import select_episodes
from annotator.scoring.paid_jobs import resume_job
from annotator.scoring.spending import sum_spend_by_day
from annotator.transfer.erase import apply_erasure, plan_erasure
from annotator.transfer.exporting import create_export
from annotator.transfer.release.creating import create_release
from evaluation.errors import InputError
from tests.annotator.modes.helpers import (
    build_keyword_model,
    build_refund,
    count_modes,
    rank_modes,
    read_section,
    seed_reasons,
)
from tests.annotator.transfer.test_release import restore_into_project
from tests.builders import user
from tests.fake_model_server import build_http_error, build_reply
from tests.fixtures.labelling import label_items
from tests.security import test_redaction as planted

MODEL = build_keyword_model("rude", "slow")
PAGE = "/p/default/modes/"


@pytest.fixture
def rows(seed_scored):
    rows = seed_scored([build_refund(5) for _ in range(50)])
    seed_reasons(rows, ["It was rude."] * 30 + ["It was slow."] * 10 + ["Odd."] * 5 + [""] * 5)
    return rows


def test_a_model_proposes_and_assigns_modes(project, rows, start_provider, run_proposing):
    server = start_provider(MODEL)
    job = run_proposing()
    assert "proposed 2 modes, and assigned 40 episodes. Spent: $0.0400" in job.message
    assert len(server.requests) == 4
    assert count_modes(project) == {"rude": 30, "slow": 10}
    rude = rank_modes(project)["rude"]
    assert (rude.mode.state, rude.basis, rude.model_assigned.n) == ("proposed", "counted", 30)
    assert [(tool, count.n) for tool, count in rude.tools] == [("refund", 30)]
    assert len(select_episodes(project, "assigned-mode:slow")) == 10
    first_line = next(
        create_export(project, None, kind="episodes", file_format="jsonl").chunks
    ).splitlines()[0]
    assert json.loads(first_line)["modes_assigned_by_model"] == ["rude"]
    [(_, name, is_try_out, _)] = sum_spend_by_day(project)
    assert (name, is_try_out) == ("failure modes", False)
    change_mode(project, None, mode="rude", action="accept")
    rude = rank_modes(project)["rude"]
    assert (rude.mode.state, rude.model_assigned.n) == ("accepted", 30)


def test_a_second_job_reads_only_what_is_left(project, rows, start_provider, run_proposing):
    server = start_provider(MODEL)
    run_proposing()
    with pytest.raises(InputError, match="has read the reasons and notes of all"):
        run_proposing()
    change_mode(project, None, mode="slow", action="dismiss")
    server.answers = [build_keyword_model("RUDE", "slow", "Odd", "wrong_argument")]
    run_proposing(retry_unassigned=True)
    request = server.requests[-1].body
    assert len(read_section(request, "failures")) == 15
    names = [mode["name"] for mode in read_section(request, "modes")]
    assert names == ["rude", "Odd", "wrong_argument (proposed)"]
    assert count_modes(project) == {"rude": 30, "Odd": 5}


def test_it_pauses_at_the_budget_and_pays_for_nothing_twice(
    project, rows, start_provider, run_proposing, run_jobs
):
    def answer(body):  # replies of the estimated length: 30 cents, then 1 cent an episode
        failures = read_section(body, "modes") and read_section(body, "failures")
        return build_reply(MODEL(body), tokens=(5000, 20 * len(failures) if failures else 600))

    server = start_provider(answer)
    job = run_proposing(budget=0.52)
    assert (job.state, job.done) == ("paused", 20)
    assert "over the budget of $0.52. Spent: $0.50" in job.message
    assert rank_modes(project)["rude"].basis == "unweighted"
    with pytest.raises(InputError, match="is unfinished"):
        run_proposing()
    resume_job(job, None, 1)
    run_jobs()
    assert (len(server.requests), count_modes(project)) == (4, {"rude": 30, "slow": 10})


@pytest.mark.parametrize(
    "reply",
    [
        "I can't tell.",
        '{"assignments": "all rude"}',
        '{"assignments": [{"failure": 0, "modes": [1]}, {"failure": 1, "modes": [1]}]}',
        '{"assignments": [{"failure": 1, "modes": [3]}, {"failure": 2, "modes": ["new"]}]}',
        build_reply('{"assignments": [{"failure": 1, "modes": [1]}', finish_reason="length"),
    ],
)
def test_a_bad_reply_is_charged_and_leaves_its_episodes_to_the_next_job(
    project, rows, start_provider, run_proposing, reply
):
    start_provider(MODEL, reply, MODEL)
    job = run_proposing()
    assert (job.state, job.done, job.charges.count()) == ("done", 25, 4)
    assert "20 episodes got no answer" in job.message
    assert run_proposing().total == 20
    assert count_modes(project) == {"rude": 30, "slow": 10}


@pytest.mark.parametrize("reply", ["No JSON.", '{"modes": [1]}', build_http_error(401)])
def test_a_failed_proposal_can_be_resumed(
    project, rows, start_provider, run_proposing, run_jobs, reply
):
    server = start_provider(reply)
    job = run_proposing()
    assert (job.state, project.mode_sources.count()) == ("failed", 0)
    server.answers = [MODEL]
    resume_job(job, None)
    run_jobs()
    assert count_modes(project) == {"rude": 30, "slow": 10}


def test_a_proposed_name_is_one_line_of_text(
    project, rows, start_provider, run_proposing, client_as
):
    names = ["<b>a\0\n\ud800</b>", "x" * 1000, "\0", "X" * 1000]
    reply = {"assignments": [{"failure": "1", "modes": [1, 2]}]}
    start_provider(build_keyword_model(*names), json.dumps(reply))
    run_proposing()
    assert [source.name[:12] for source in project.mode_sources.all()] == ["<b>a ?</b>", "x" * 12]
    assert "&lt;b&gt;a ?" in client_as("reviewer").get(PAGE).text


def test_notes_are_weighted_and_episodes_that_people_passed_are_not_sent(
    project, seed_scored, draw_study, start_provider, run_proposing
):
    seed_scored([build_refund(5) for _ in range(20)])
    study = draw_study(4, ["first"], labels_per_episode=1)
    label_items(study, 3, task="fail")
    label_items(study)
    Label.objects.update(note="So slow.")
    invalidate_cache(study)
    seed_reasons([study.items.latest("position").episode], ["It was rude."])
    start_provider(MODEL)
    run_proposing()
    [(name, metrics)] = rank_modes(project).items()
    assert (name, metrics.basis, metrics.estimated_count) == ("slow", "weighted", 15)


def test_all_that_is_sent_is_redacted(
    project, seed_episodes, draw_study, start_provider, run_proposing
):
    save_redaction(project, planted.REDACTION, by=None)
    rows = seed_episodes([planted.build_episode()])
    seed_reasons(rows, [f"{'x' * 492} {planted.RECORD['email']}"])
    label_items(draw_study(1, ["first"], labels_per_episode=1), task="fail")
    Label.objects.update(note=planted.TEXT)
    server = start_provider(build_keyword_model(planted.RECORD["email"]))
    run_proposing()
    sent_text = json.dumps([request.body for request in server.requests])
    assert (len(server.requests), planted.find_leaks(sent_text)) == (2, [])
    assert "[PHONE_1]" in sent_text


def test_erasing_removes_assignments_and_the_models_text(
    project, seed_scored, start_provider, run_proposing
):
    episodes = [build_refund(5) for _ in range(3)]
    episodes[0].steps.insert(0, user("I am Mia Li."))
    seed_reasons(seed_scored(episodes), ["rude, slow", "rude", ""])
    start_provider(MODEL)
    run_proposing()
    change_mode(project, None, mode="rude", action="rename", name="Mia Li", description="mia_li_1")
    assert apply_erasure(project, None, plan_erasure(project, "Mia Li")) == []
    assert list(project.mode_sources.values_list("name", "description")) == [("rude", "")]
    assert (ModeAssignment.objects.count(), count_modes(project)) == (1, {"rude": 1})


def test_a_release_restores_modes(
    project, rows, seed_scored, start_provider, run_proposing, tmp_path
):
    seed_scored([build_refund(500)])
    start_provider(MODEL)
    run_proposing()
    change_mode(project, None, mode="small_amount", action="merge", name="slow")
    change_mode(project, None, mode="rude", action="rename", name="Rude to kim@mail.example")
    create_release(project, None, tmp_path / "release", redaction="personal")
    restored, _ = restore_into_project(tmp_path / "release")
    assert count_modes(restored) == {"Rude to [EMAIL_1]": 30, "slow": 11}
    assert len(select_episodes(restored, "assigned-mode:small_amount")) == 10


def test_the_page_estimates_before_an_owner_starts(project, rows, start_provider, client_as):
    owner, url = client_as("owner"), f"{PAGE}propose/"
    assert "No model provider" in owner.get(url).text
    start_provider(MODEL)
    fields = {"model": "m", "provider": "openai", "input_price": 0, "output_price": 500}
    assert "45 episodes to read, with 4 calls, about $0.75." in owner.get(url, fields).text
    for changed, message in (
        ({"output_price": ""}, "Give both prices"),
        ({"budget_usd": -1}, "greater than or equal to 0"),
        ({"where": "judge:pass"}, "None of these episodes has"),
        ({"input_price": "", "output_price": "", "budget_usd": 1}, "price of m is unknown"),
    ):
        assert message in owner.post(url, fields | changed).text
    assert "within $2.00" in owner.post(url, fields | {"budget_usd": 2}, follow=True).text
    assert project.jobs.get().budget_usd == 2
