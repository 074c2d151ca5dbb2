from playwright.sync_api import expect

from annotator.jobs.models import Job
from evaluation.episode import Reward
from tests.builders import episode, user
from tests.fake_model_server import build_verdict_reply
from tests.fixtures.browser import find_accessibility_violations


def test_an_owner_writes_a_judge_tries_it_runs_it_and_sees_its_cost(
    page_as, seed_episodes, start_provider, run_jobs
):
    seed_episodes([episode(user(f"Case {n}"), reward=Reward(n % 2)) for n in range(4)])
    run_jobs()
    server, page = (
        start_provider(build_verdict_reply("fail", "It never answered.")),
        page_as("owner"),
    )
    page.goto("/p/default/evaluators/")
    page.get_by_role("link", name="New judge").click()
    page.get_by_label("Name").fill("strict")
    page.get_by_label("Model").fill("gpt-4.1")
    page.get_by_role("button", name="conversation", exact=True).click()
    expect(page.get_by_label("The policy", exact=True)).not_to_be_checked()
    page.get_by_role("button", name="Send them").click()
    expect(page.get_by_text("Asking…")).to_be_visible()
    run_jobs()
    expect(page.locator(".attempt > p", has_text="It never answered.")).to_have_count(3)
    assert not find_accessibility_violations(page)

    page.get_by_role("button", name="Save").click()
    # The preview has paid for three of the answers.
    expect(page.get_by_text("4 episodes to judge, with 1 call, about $")).to_be_visible()
    page.get_by_label("On", exact=True).fill("native:fail")
    expect(page.get_by_text("2 episodes to judge, with 0 calls")).to_be_visible()
    page.get_by_label("On", exact=True).fill("")
    expect(page.get_by_text("4 episodes to judge, with 1 call, about $")).to_be_visible()
    page.get_by_role("button", name="Start").click()
    page.get_by_role("button", name="Pause").click()
    page.get_by_role("button", name="Resume").click()
    expect(page.get_by_role("button", name="Pause")).to_be_visible()
    run_jobs()
    expect(page.get_by_text("strict@1 on 4 episodes. Spent: $0.0004.")).to_be_visible()
    assert (len(server.requests), Job.objects.last().budget_usd) == (4, 0.01)
    assert not find_accessibility_violations(page)

    page.goto("/p/default/evaluators/costs/")
    expect(page.locator(".chart-plot").get_by_text("strict")).to_be_visible()
    assert not find_accessibility_violations(page)


def test_enter_in_the_editor_neither_saves_nor_spends(
    page_as, seed_episodes, create_evaluator, project
):
    seed_episodes([episode(user("Hello"))])
    judge, page = create_evaluator("judge"), page_as("owner")
    page.goto(f"/p/default/evaluators/{judge.evaluator_id}/edit/")
    page.get_by_label("Prompt").fill("An unfinished draft")
    page.get_by_label("Model").press("Enter")
    page.get_by_label("Among").press("Enter")
    expect(page.locator("#try-out pre").first).to_contain_text("An unfinished draft")
    assert (judge.evaluator.versions.count(), project.jobs.count()) == (1, 0)
