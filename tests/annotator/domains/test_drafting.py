import json

import msgspec
import pytest

from annotator.domains.models import RuleDraft
from annotator.labeling.studies import set_holdout
from annotator.scoring.models import Charge
from annotator.transfer.erase import apply_erasure, plan_erasure
from evaluation.domains.loading import parse_pack
from evaluation.episode import Reward
from tests.annotator.domains.shop import load_outcomes
from tests.drafting_fixtures import (
    FOUR_WEEKS,
    NOT_OVERDUE,
    POLICY,
    build_loan_episode,
    format_reply,
)
from tests.fake_model_server import FakeModelServer
from tests.fixtures.labelling import label_items

FORM = {"model": "m", "provider": "openai", "input_price": 0, "output_price": 500}
BROKEN = NOT_OVERDUE | {"require": "loans["}


@pytest.fixture
def rows(seed_episodes, run_jobs):
    episodes = [
        build_loan_episode("open", reward=Reward(1)),
        build_loan_episode("overdue", reward=Reward(0)),
        build_loan_episode("open", weeks=9, reward=Reward(1)),
    ]
    rows = seed_episodes(episodes)
    run_jobs()
    return rows


@pytest.fixture
def owner(client_as):
    return client_as("owner")


@pytest.fixture
def post_form(project, rows, owner):
    path = f"/p/{project.name}/domains/runs/{rows[0].run_id}/draft/"
    return lambda **fields: owner.post(path, FORM | {"action": "start"} | fields)


def test_only_an_accepted_rule_takes_effect(rows, owner, post_form, start_provider, run_jobs):
    server = start_provider(format_reply(BROKEN, FOUR_WEEKS), format_reply(NOT_OVERDUE))
    assert "4 sentences takes 1 call, about $" in post_form(action="estimate").text
    path = post_form().url
    assert "being drafted already" in post_form().text
    run_jobs()
    assert [charge.cost_usd for charge in Charge.objects.all()] == [0.01, 0.01]
    assert "ida@example.com" not in json.dumps([request.body for request in server.requests])
    review = owner.get(path).context["review"]
    assert [item.summary for item in review.valid] == [
        "It flags 1 of 3 episodes. Of the flagged, gold failed 1 of 1.",
        "It flags 1 of 3 episodes. Of the flagged, gold failed 0 of 1.",
    ]
    assert review.uncovered == ["Be polite."]
    assert load_outcomes("contract", rows) == ["skipped"] * 3

    for rule_id, expected in (("not_overdue", "pass"), ("four_weeks", "fail")):
        assert f"Accepted {rule_id}." in owner.post(path, {"rule": rule_id}, follow=True).text
        run_jobs()
        assert load_outcomes("contract", rows) == ["pass", "fail", expected]
    repeated = owner.post(path, {"rule": "four_weeks"}, follow=True)
    assert "has a rule four_weeks already" in repeated.text
    assert [item.is_accepted for item in repeated.context["review"].valid] == [True, True]


def test_a_rule_with_errors_cannot_be_accepted(project, owner, post_form, start_provider, run_jobs):
    start_provider(format_reply(BROKEN))
    path = post_form().url
    run_jobs()
    page = owner.post(path, {"rule": "not_overdue"}, follow=True).text
    assert "not a valid rule of this draft" in page
    assert "CEL syntax error" in page
    assert project.runs.get().pack is None


def test_a_draft_pauses_at_its_budget_and_the_next_reuses_its_replies(
    post_form, start_provider, run_jobs
):
    server = start_provider(format_reply(BROKEN, FOUR_WEEKS), format_reply(NOT_OVERDUE))
    post_form(input_price=0, output_price=500, budget_usd=0.23)
    run_jobs()
    paused = RuleDraft.objects.get()
    assert (paused.job.state, len(server.requests)) == ("paused", 1)
    post_form()
    run_jobs()
    assert [rule.is_valid for rule in RuleDraft.objects.get().state.rules] == [True, True]
    assert len(server.requests) == 2


def test_a_job_with_no_usable_reply_fails_and_can_be_resumed(
    project, owner, post_form, start_provider, run_jobs
):
    start_provider("I can't.", format_reply(NOT_OVERDUE))
    path = post_form().url
    run_jobs()
    assert "holds no JSON object" in owner.get(path).text
    job_id = RuleDraft.objects.get().job_id
    owner.post(f"/p/{project.name}/domains/drafts/jobs/{job_id}/", {"action": "resume"})
    run_jobs()
    assert len(owner.get(path).context["review"].valid) == 1


@pytest.mark.parametrize(
    ("fields", "error"),
    [
        ({"model": "a b"}, "must be ASCII with no space"),
        ({"output_price": ""}, "the output price is None"),
        ({"provider": "other"}, "No worker has the provider other"),
        ({"input_price": "", "output_price": "", "budget_usd": 1}, "price of m is unknown"),
        ({"policy": "# A heading"}, "The policy has no sentence"),
    ],
)
def test_invalid_input_starts_nothing(post_form, start_provider, fields, error):
    start_provider()
    assert error in post_form(**fields).text
    assert not RuleDraft.objects.exists()


def test_peoples_agreement_is_shown_and_a_holdout_is_left_out(
    rows, owner, post_form, draw_study, start_provider, run_jobs
):
    start_provider(format_reply(FOUR_WEEKS))
    study = draw_study(3, ["first"])
    label_items(study, policy="fail")
    path = post_form().url
    run_jobs()
    assert "people failed 1 of 1, and gold failed 0 of 1" in owner.get(path).text
    set_holdout(study, True, by=None)
    assert "people failed" not in owner.get(path).text
    post_form()
    run_jobs()
    assert RuleDraft.objects.latest("pk").state.rules[0].replay.episode_count == 0


def test_erasing_an_episode_that_the_model_saw_deletes_the_draft(
    project, post_form, start_provider, run_jobs
):
    start_provider(format_reply(FOUR_WEEKS))
    post_form()
    run_jobs()
    source = RuleDraft.objects.get().source_episodes.first()
    apply_erasure(project, None, plan_erasure(project, f"episode:{source.key}"))
    assert not RuleDraft.objects.exists()
    assert Charge.objects.count() == 1


def test_the_command_prints_a_pack_and_saves_none(installation):
    run, directory = installation.run, installation.directory
    lines = [msgspec.json.encode(build_loan_episode(s, policy=None)) for s in ("open", "overdue")]
    (directory / "loans.jsonl").write_bytes(b"\n".join(lines))
    (directory / "policy.md").write_text(POLICY)
    run("import", "episodes", "loans.jsonl")
    command = ("domain", "draft", "loans", "--model", "gpt-4.1", "--budget", 1)
    assert "--policy FILE" in run(*command, status=1).stderr
    with FakeModelServer(format_reply(NOT_OVERDUE)) as server:
        installation.env |= server.environment
        paused = run(*command[:-1], 0, "--policy", "policy.md", status=1)
        text = run(*command, "--policy", "policy.md").stdout
    assert "Run the command again to continue" in paused.stderr
    assert "Add your own" not in text
    assert parse_pack(text).rules[0].quote == "An overdue loan can't be renewed."
    assert "# It flags 1 of 2 episodes.\n- id: not_overdue" in text
    assert text.endswith("#   Be polite.\n#   - A renewal is for 4 weeks at most.\n")
    assert run("domain", "list").stdout.endswith("(no pack)\tloans\n")
