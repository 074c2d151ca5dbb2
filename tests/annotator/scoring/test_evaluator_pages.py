import re

import pytest
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotator.jobs.models import Job
from annotator.scoring.models import Evaluator
from annotator.scoring.spending import sum_spend_by_day
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from evaluation.episode import Reward
from evaluation.verdict import Outcome, Usage, Verdict
from tests.builders import call, episode, user
from tests.fake_model_server import FAKE_API_KEY, build_verdict_reply

PAGES, API = "/p/default/evaluators/", "/api/projects/default/"
FORM = {"name": "j", "model": "m", "sees": "conversation", "prompt": "Be strict.", "repeats": 1}
FORM |= {"provider": "openai", "count": 2}


@pytest.fixture
def rows(seed_episodes, run_jobs):
    """Native scoring fails the first three."""
    rows = seed_episodes([episode(user(f"Case {n}"), reward=Reward(int(n > 2))) for n in range(4)])
    run_jobs()
    return rows


def fail_cases(*numbers):
    def answer(body):
        transcript = body["messages"][1]["content"]
        return build_verdict_reply(
            "fail" if any(f"Case {n}" in transcript for n in numbers) else "pass"
        )

    return answer


def get_page_text(response):
    return " ".join(re.sub(r"<[^>]+>", " ", response.text).split())


def test_the_page_asks_the_workers_for_keys_and_says_how_to_add_one(client_as, start_provider):
    client = client_as("reviewer")
    assert "OPENAI_API_KEY=… dissensus serve" in client.get(PAGES).text
    start_provider()
    assert "The workers can call: openai." in client.get(PAGES).text
    assert FAKE_API_KEY not in client.get(PAGES).text


def test_every_evaluator_has_a_page_even_with_no_episode(client_as, create_evaluator):
    create_evaluator("judge")
    create_evaluator("both", kind="hybrid", members=["contract", "judge"])
    create_evaluator("routed-one", kind="cascade", judge="judge", router={})
    client = client_as("owner")
    for pk in Evaluator.objects.values_list("pk", flat=True):
        assert client.get(f"{PAGES}{pk}/").status_code == 200
    assert client.get(f"{PAGES}costs/").status_code == 200
    for query in ("reference=nobody", "reference=human.task", "where=is:odd", "study=none"):
        assert client.get(f"{PAGES}{pk}/?{query}").status_code == 400
        assert client.get(f"{PAGES}costs/?{query}").status_code == 400


def test_only_owners_edit_or_spend(rows, client_as, create_evaluator, start_provider):
    start_provider()
    judge, reviewer = create_evaluator("judge"), client_as("reviewer")
    for path in ("new/judge/", f"versions/{judge.pk}/start/", f"versions/{judge.pk}/train/"):
        assert reviewer.post(PAGES + path, FORM).status_code == 403
    for path in ("evaluators/", "judging/", "judging/1/"):
        assert reviewer.post(API + path, {}, "application/json").status_code == 403
    assert client_as("annotator").get(PAGES).status_code == 403
    assert not Job.objects.exists()


def test_saving_a_form_as_it_came_adds_no_version(client_as, create_evaluator):
    judge = create_evaluator("j", prompt="Two\nlines.", axis="task")
    same = FORM | {
        "prompt": "Two\r\nlines.",
        "sees": ["conversation", "tool_calls"],
        "axis": "task",
    }
    same |= {"temperature": 0, "input_price": 0, "output_price": 500}
    client = client_as("owner")
    assert "No change." in client.post(f"{PAGES}{judge.evaluator_id}/edit/", same, follow=True).text
    assert "already an evaluator named j" in client.post(f"{PAGES}new/judge/", FORM).text


def test_a_preview_shows_its_requests_and_is_charged_but_stores_no_verdict(
    project, rows, client_as, start_provider, run_jobs
):
    server, client = start_provider(build_verdict_reply("fail", "<b>Rude</b>")), client_as("owner")
    preview = client.post(f"{PAGES}new/judge/", FORM | {"action": "preview"})
    assert not Job.objects.exists()
    client.post(f"{PAGES}new/judge/", FORM | {"action": "try"})
    run_jobs()
    sent_bodies = [request.body for request in server.requests]  # in any order
    assert [sent_bodies.count(*item.requests) for item in preview.context["shown"]] == [1, 1]
    assert "&lt;b&gt;Rude" in client.get(f"{PAGES}try-outs/{Job.objects.get().pk}/").text
    assert not project.evaluators.filter(name="j").exists()
    [((_, name, is_try_out, _), spent)] = sum_spend_by_day(project).items()
    assert (name, is_try_out, spent.calls, str(spent)) == ("j", True, 2, "unknown")


def test_versions_stand_side_by_side_with_their_consistency(
    rows, client_as, create_evaluator, start_provider, run_evaluator
):
    start_provider(fail_cases())
    run_evaluator(create_evaluator("judge", repeats=2))
    start_provider(fail_cases(0, 1))
    second = create_evaluator("judge", prompt="Be strict.")
    run_evaluator(second)
    new, old = client_as("reviewer").get(f"{PAGES}{second.evaluator_id}/").context["versions"]
    assert (new.change, old.change) == ("—", "agreement 50 points lower")
    assert (old.metrics.agreement.value, old.consistency, old.difference.value) == (0.25, 1, -0.5)
    assert (new.metrics.agreement.value, new.consistency) == (0.75, None)


def test_a_hybrid_shows_the_recall_of_rules_alone_judge_alone_and_both(
    client_as, seed_episodes, create_evaluator, start_provider, run_evaluator
):
    wrong = call("cancel_reservation")
    cases = [[user("Case 0")], [user("Case 1"), wrong], [user("Case 2")], [user("Case 3")]]
    seed_episodes([episode(*steps, gold=[], reward=Reward(0)) for steps in cases], domain="airline")
    start_provider(fail_cases(0))
    run_evaluator(create_evaluator("judge"))
    both = create_evaluator("both", kind="hybrid", members=["boundary", "judge"])
    run_evaluator(create_evaluator("other"))  # no member, so not in the cost
    parts = client_as("reviewer").get(f"{PAGES}{both.evaluator_id}/").context["parts"]
    assert [(item.name, item.recall.value, item.usd_per_catch) for item in parts] == [
        ("Rules alone (boundary)", 0.25, 0),
        ("judge@1 alone", 0.25, pytest.approx(0.04)),
        ("Together", 0.5, pytest.approx(0.02)),
    ]


def test_imported_costs_count_and_an_unknown_one_is_never_zero(rows, client_as, seed_verdicts):
    seed_verdicts("unpriced", rows, ["fail"] * 4)
    priced = seed_verdicts("priced", [], [])
    paid = Verdict(Outcome.FAIL, usage=Usage(cost_usd=0.3))
    store_verdicts([NewVerdict(priced.pk, row.pk, paid) for row in rows])
    page = client_as("reviewer").get(f"{PAGES}costs/")
    assert re.search(r"unpriced 4 3 of 3 100% \S+ 100% unknown unknown", get_page_text(page))
    assert re.search(r" priced 4 3 of 3 100% \S+ 100% \$0.30 \$0.40", get_page_text(page))
    assert "unpriced 4 unknown" in get_page_text(page)
    assert "unpriced" not in str(page.context["chart"].traces)


def test_a_cascade_says_from_which_volume_it_repays_its_set_up(
    rows, client_as, create_evaluator, seed_verdicts, start_provider, run_evaluator
):
    start_provider()
    create_evaluator("judge")
    rules, outcomes = (
        seed_verdicts("rules", [], []),
        map(Outcome, ["pass", "fail", "fail", "unsure"]),
    )
    zero_cost_verdicts = [Verdict(outcome, usage=Usage(cost_usd=0)) for outcome in outcomes]
    store_verdicts(
        [NewVerdict(rules.pk, rows[n].pk, item) for n, item in enumerate(zero_cost_verdicts)]
    )
    cascade = create_evaluator(
        "c", kind="cascade", judge="judge", first_stage=["rules"], audit_share=0
    )
    run_evaluator(cascade)
    page = client_as("reviewer").get(f"{PAGES}{cascade.evaluator_id}/?set_up_usd=750&days=10")
    assert "It breaks even at 10,000 episodes a day." in page.text


def test_the_pages_queries_do_not_grow_with_episodes_or_jobs(
    seed_episodes, client_as, create_evaluator, start_provider, run_evaluator
):
    start_provider()
    judge, client = create_evaluator("judge"), client_as("owner")

    def count_queries_after_job():
        seed_episodes([episode(user("Hi"), reward=Reward(0)) for _ in range(3)])
        run_evaluator(judge)
        with CaptureQueriesContext(connection) as queries:
            for page in ("", "costs/", f"{judge.evaluator_id}/"):
                client.get(PAGES + page)
        return len(queries)

    count_queries_after_job()  # loading the columns and extending them take different queries
    first = count_queries_after_job()
    assert max(count_queries_after_job(), count_queries_after_job()) <= first


def test_blind_spots_wait_for_review(
    client_as, seed_episodes, create_evaluator, start_provider, run_evaluator
):
    seed_episodes([episode(user("Hi"), policy="Be kind.")], domain="airline")
    start_provider(build_verdict_reply("pass", reference_returned=True))
    judge = create_evaluator("aware", preset="state-aware")
    run_evaluator(judge)
    queue = client_as("reviewer").get(f"{PAGES}{judge.evaluator_id}/").context["blind_spots"]
    assert (queue.n, queue.where) == (1, "aware:blind_spot -is:reviewed")


def test_the_api_adds_estimates_starts_pauses_and_resumes(
    rows, client_as, start_provider, run_jobs
):
    client = client_as("owner")

    def post(path, **body):
        return client.post(API + path, body, "application/json")

    spec = {"name": "j", "kind": "judge", "model": "gpt-4.1", "preset": "conversation"}
    assert [post("evaluators/", **spec).status_code for _ in range(2)] == [201, 200]
    assert "repeats" in post("evaluators/", **spec, repeats=0).json()
    assert client.get(f"{API}evaluators/").json()[-1]["spec"]["model"] == "gpt-4.1"
    assert client.get(f"{API}judging/estimate/?evaluator=j&where=native:fail").json()["calls"] == 3
    assert "No worker has the provider" in post("judging/", evaluator="j").json()["detail"]

    server = start_provider()
    path = f"judging/{post('judging/', evaluator='j', where='native:fail').json()['id']}/"
    assert post(path, action="pause").json()["state"] == "paused"
    run_jobs()
    assert not server.requests
    post(path, action="resume", budget_usd=1)
    run_jobs()
    job = client.get(API + path).json()
    assert (job["state"], job["done"], job["budget_usd"]) == ("done", 3, 1)
    assert job["spent_usd"] == pytest.approx(3 * (100 * 2e-6 + 20 * 8e-6))
    assert post(path, action="resume").status_code == 400
