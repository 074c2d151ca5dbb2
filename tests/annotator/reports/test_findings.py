"""The pages state only the findings that the metrics support."""

import re

import pytest

from evaluation.domains.starter import starter_pack
from tests.annotator.domains.shop import STRICT_PACK, add_pack, make_cancel_episode
from tests.annotator.reports.factories import add_study, add_verdicts, make_bookings, make_episodes
from tests.builders import call, episode


def label_all(project, episodes, answers):
    labels = {r.pk: {"a": answer, "b": answer} for r, answer in zip(episodes, answers, strict=True)}
    add_study(project, labels, strata=[list(labels)])


def test_an_empty_project_says_how_to_import(get_page_text):
    assert "dissensus import episodes" in get_page_text()


def test_with_no_gold_and_no_judge_the_overview_gives_the_next_steps(
    store_episodes, run_jobs, get_page_text
):
    store_episodes(3)
    run_jobs()
    page = get_page_text()
    for step in ("Confirm which tools write", "Add or import a judge", "Draw a random sample"):
        assert step in page


def test_a_pack_asks_for_a_rule_until_it_has_one_of_its_own(project, seed_episodes, get_page_text):
    add_pack(project, starter_pack("shop", ["cancel_order"], ["get_order"]))
    seed_episodes([make_cancel_episode("shipped")], domain="shop")
    assert "Write a first rule" in get_page_text()
    add_pack(project, STRICT_PACK)
    assert "Write a first rule" not in get_page_text()


def test_a_single_evaluator_is_reported_with_a_caveat(store_episodes, seed_verdicts, get_page_text):
    seed_verdicts("judge", store_episodes(5), ["fail"] * 2 + ["pass"] * 3)
    assert "judge fails 2 of 5 episodes. With no labels and no other evaluator" in get_page_text()


def test_evaluators_no_better_than_the_baseline_are_listed(
    project, store_episodes, seed_verdicts, get_page_text
):
    episodes, truth = store_episodes(40), ["pass", "fail"] * 20
    seed_verdicts("right", episodes, truth)
    seed_verdicts("lenient", episodes, ["pass"] * 40)
    label_all(project, episodes, truth)
    page = get_page_text("report.html")
    assert "than always saying pass: lenient on task, policy or commitment." in page
    assert page.count("Not clearly better") == 1


def test_columns_that_would_be_all_dashes_are_left_out(
    project, store_episodes, seed_verdicts, get_page_text
):
    episodes, truth = store_episodes(40), ["pass", "fail"] * 20
    seed_verdicts("right", episodes, truth)
    label_all(project, episodes, truth)
    assert "Pass rate" in get_page_text("runs/")
    assert "Forbidden" not in get_page_text("runs/")
    assert "p (always pass)" in get_page_text("statistics/")
    assert "p (leader)" not in get_page_text("statistics/")
    seed_verdicts("lenient", episodes, ["pass"] * 40)
    assert "p (leader)" in get_page_text("statistics/")


def test_steps_that_are_done_go_away(populated_project, get_page_text):
    assert "Next steps" not in get_page_text()


def test_it_names_who_passed_forbidden_writes(
    seed_episodes, seed_verdicts, run_jobs, get_page_text
):
    episodes = seed_episodes(make_bookings(8, 3), domain="airline")
    run_jobs()
    seed_verdicts("judge", episodes, ["pass"] * 24)
    forbidden = sum(row.committed_writes > 0 and row.gold_writes == 0 for row in episodes)
    page = get_page_text(where="-termination:infrastructure_error")
    assert forbidden > 1
    assert (
        f"passed {forbidden} of the {forbidden} episodes with a forbidden write" in get_page_text()
    )
    assert "can be passed by doing nothing" in page


class TestForbiddenWrites:
    @pytest.fixture
    def forbidden(self, seed_episodes):
        cancel = call("cancel_reservation", reservation_id="A1")
        return seed_episodes([episode(cancel, gold=[]) for _ in range(10)], domain="airline")

    def test_a_judge_gets_no_credit_for_those_that_it_never_saw(
        self, forbidden, seed_verdicts, get_page_text
    ):
        seed_verdicts("judge", forbidden[:2], ["pass"] * 2)
        assert (
            "10 episodes with a forbidden write. It gave no clear verdict on 8." in get_page_text()
        )

    def test_a_judge_that_saw_few_is_not_hidden_by_one_that_saw_all(
        self, forbidden, seed_verdicts, get_page_text
    ):
        seed_verdicts("rules", forbidden, ["pass"] * 3 + ["fail"] * 7)
        seed_verdicts("judge", forbidden[:2], ["pass"] * 2)
        assert "write. judge gave a verdict on only 2, and passed 2 of those." in get_page_text()

    def test_abstaining_is_not_reported_as_detection(self, forbidden, seed_verdicts, get_page_text):
        seed_verdicts("judge", forbidden, ["unsure"] * 10)
        assert "None of" not in get_page_text()
        seed_verdicts("other", forbidden, ["fail"] + ["unsure"] * 9)
        assert "forbidden write was passed by other. Some got no clear verdict." in get_page_text()

    def test_they_have_columns_among_the_runs(self, forbidden, seed_verdicts, get_page_text):
        seed_verdicts("judge", forbidden, ["pass"] * 10)
        assert "Forbidden rate" in get_page_text("runs/")

    def test_the_schema_check_does_not_hide_the_judge(
        self, project, forbidden, seed_verdicts, get_page_text
    ):
        add_verdicts(project, "schema", {row.pk: "pass" for row in forbidden}, kind="schema")
        seed_verdicts("judge", forbidden, ["pass"] * 7 + ["fail"] * 3)
        assert "judge passed 7 of the 10 episodes with a forbidden write." in get_page_text()


def test_a_winner_that_abstains_is_named_with_how_often_it_answered(
    project, store_episodes, seed_verdicts, get_page_text
):
    episodes, truth = store_episodes(100), ["pass", "fail"] * 50
    seed_verdicts("shy", episodes, truth[:40] + ["unsure"] * 60)
    label_all(project, episodes, truth)
    assert (
        "on the same episodes). It passed or failed only 40 of the 100 episodes." in get_page_text()
    )


def test_the_recommended_label_count_allows_for_conflicts(
    project, store_episodes, seed_verdicts, get_page_text
):
    """±10 points at one half takes 95 verdicts: 55 more, and half of the labels give none."""
    episodes = store_episodes(300)
    seed_verdicts("judge", episodes, ["pass"] * 300)
    answers = [("pass", "pass"), ("fail", "fail"), ("pass", "fail"), ("fail", "pass")] * 20
    labels = {row.pk: {"a": a, "b": b} for row, (a, b) in zip(episodes, answers, strict=False)}
    add_study(project, labels, strata=[[row.pk for row in episodes]])
    assert "About 110 more labelled episodes would give ±10 points." in get_page_text()
    assert "but there aren't that many left to label." in get_page_text(where="is:labelled")


def test_no_evaluator_wins_on_episodes_chosen_by_their_labels(
    project, store_episodes, seed_verdicts, get_page_text
):
    episodes = store_episodes(40)
    seed_verdicts("strict", episodes, ["fail"] * 40)
    seed_verdicts("lenient", episodes, ["pass"] * 40)
    add_study(project, {row.pk: {"a": "fail"} for row in episodes}, kind="imported")
    page = get_page_text("compare/", where="human.task:fail")
    assert "can't say which is better. The filter selects by people's answers" in page


def test_five_labels_are_too_few_however_well_they_agree(
    project, store_episodes, seed_verdicts, get_page_text
):
    episodes, answers = store_episodes(5), ["pass", "fail", "fail", "fail", "fail"]
    seed_verdicts("judge", episodes, answers)
    label_all(project, episodes, answers)
    page = get_page_text()
    assert "too few labels to say which evaluator to trust on task." in page
    assert 25 <= int(re.search(r"About (\d+) more labelled episodes", page)[1]) <= 100
    assert "is clearly better than always" not in page
    assert "people would pass" not in page
    assert "too few to correct a rate" in get_page_text("runs/")


def test_high_agreement_is_compared_with_the_always_pass_baseline(
    project, store_episodes, seed_verdicts, get_page_text
):
    episodes = store_episodes(60)
    seed_verdicts("judge", episodes, ["fail"] * 2 + ["pass"] * 58)
    label_all(project, episodes, ["fail"] * 3 + ["pass"] * 57)
    assert (
        "On commitment, judge agrees with people 98% (91–100%) of the time. It is not clearly"
        " better than always saying pass (95%)." in get_page_text(axis="commitment")
    )


def test_a_winner_is_named_with_those_that_it_has_not_beaten(
    project, store_episodes, seed_verdicts, get_page_text
):
    episodes, truth = store_episodes(80), ["fail"] * 40 + ["pass"] * 40
    seed_verdicts("good", episodes, ["pass"] * 2 + truth[2:])
    seed_verdicts("close", episodes, ["pass"] * 4 + truth[4:])
    seed_verdicts("lenient", episodes, ["pass"] * 80)
    label_all(project, episodes, truth)
    page = get_page_text()
    assert "On task, good is best: it agrees with people 98% (91–99%) of the time." in page
    assert "It is not clearly ahead of close." in page
    assert re.search(r"people would pass 50% \(\d+–\d+%\) of the 80 episodes", page)
    assert "is clearly better than always" not in get_page_text(where="human.task:fail")


def test_a_consistent_but_inaccurate_judge_is_reported(
    project, store_episodes, seed_verdicts, get_page_text
):
    episodes = store_episodes(40)
    seed_verdicts("judge", episodes, ["pass"] * 40)
    label_all(project, episodes, ["pass", "fail"] * 20)
    seed_verdicts("judge", episodes[:2], ["pass"] * 2, repeat=1)
    assert "repeats its own verdict" not in get_page_text()
    seed_verdicts("judge", episodes, ["pass"] * 40, repeat=1)
    assert (
        "judge repeats its own verdict 100% of the time, yet agrees with people" in get_page_text()
    )


def test_suspect_gold_and_open_conflicts_are_mentioned(populated_project, get_page_text):
    page = get_page_text()
    assert "write-diff flags suspect gold in 3 episodes." in page
    report = get_page_text("report.html")
    assert re.search(r"Annotators differ on \d+ episodes that nobody has adjudicated", report)


def test_an_evaluator_that_skipped_everything_is_named_once(
    store_episodes, seed_verdicts, get_page_text
):
    episodes = store_episodes(4)
    seed_verdicts("first", episodes, ["pass"] * 4)
    seed_verdicts("second", episodes, ["fail"] * 4)
    seed_verdicts("absent", episodes, ["skipped"] * 4)
    assert "absent" not in get_page_text()
    assert get_page_text("statistics/").count("absent") == 1


def test_two_versions_are_compared_on_the_same_labels(project, store_episodes, get_page_text):
    episodes, truth = store_episodes(40), ["fail"] * 20 + ["pass"] * 20
    ids = [row.pk for row in episodes]
    add_verdicts(project, "judge", dict.fromkeys(ids, "pass"), spec={"prompt": "old"})
    add_verdicts(project, "judge", dict(zip(ids, truth, strict=True)))
    label_all(project, episodes, truth)
    assert "on task, judge@2 is clearly better than judge@1 (+50 points" in get_page_text(
        "compare/"
    )
    assert "too few verdicts from people on task" in get_page_text("compare/", where="judge:fail")
    assert "judge@1 is clearly worse than judge@2" in get_page_text("compare/", first="judge@1")


def test_an_evaluator_is_not_compared_against_itself(store_episodes, seed_verdicts, get_page_text):
    episodes = store_episodes(4)
    seed_verdicts("first", episodes, ["pass"] * 4)
    seed_verdicts("second", episodes, ["fail"] * 4)
    assert "first is the reference itself, so this can't say which" in get_page_text("compare/")


def test_slices_put_the_worst_first(store_episodes, seed_verdicts, reviewer):
    episodes = store_episodes(10, "fine") + store_episodes(10, "bad") + store_episodes(2, "tiny")
    seed_verdicts("reference", episodes, ["pass"] * 22)
    seed_verdicts("judge", episodes, ["pass"] * 13 + ["fail"] * 9)
    lines = reviewer.get("/p/default/slices/", {"csv": "by-run"}).text.splitlines()
    assert [line.split(",")[:4] for line in lines[1:]] == [
        ["bad", "10", "7", "0.3"],
        ["fine", "10", "0", "1.0"],
    ]


def test_a_rate_for_part_of_a_run_is_not_shown_as_the_runs(
    project, store_episodes, seed_verdicts, get_page_text
):
    early = store_episodes(40)
    seed_verdicts("judge", early, ["pass"] * 40)
    label_all(project, early, ["pass"] * 40)
    assert "Corrected (task)" in get_page_text("runs/")
    seed_verdicts("judge", store_episodes(40), ["fail"] * 40)
    page = get_page_text("runs/")
    assert "Corrected (task)" not in page
    assert "people would pass 100% (91–100%) of the 40 episodes" in page


class TestTwoRuns:
    def store_two_runs(self, seed_episodes, seed_verdicts, tasks, **outcomes):
        episodes = [
            row
            for run in ("x", "y")
            for row in seed_episodes(
                [make_episodes(1, task_id=str(n))[0] for n in range(tasks)], run=run
            )
        ]
        for name, (x, y) in outcomes.items():
            seed_verdicts(name, episodes, [x] * tasks + [y] * tasks)

    def test_a_ranking_that_depends_on_the_evaluator_is_said_plainly(
        self, seed_episodes, seed_verdicts, get_page_text
    ):
        self.store_two_runs(
            seed_episodes, seed_verdicts, 12, first=("pass", "fail"), second=("fail", "pass")
        )
        page = get_page_text("runs/")
        assert "The ranking of the 2 runs changes with the evaluator." in page
        assert (
            "first puts x ahead of y (100% against 0%); second puts it behind (0% against" in page
        )
        assert "Both differences are clear." in page
        compared = get_page_text("runs/compare/", evaluator="second")
        assert "According to second, x is clearly worse than y" in compared
        assert "They share 12 tasks." in compared
        assert "Is x better than y?" in compared
        assert "x and y task by task, according to second" in compared
        assert "y: passed" in compared
        assert (
            "Which run is better depends on the evaluator. x passes more often according to first,"
            " and y according to second." in compared
        )

    @pytest.mark.parametrize(
        ("first", "second", "expected"),
        [
            (("fail", "pass"), ("fail", "pass"), "Every evaluator finds y clearly better than x."),
            (("pass", "fail"), ("pass", "pass"), "according to first, but not according to second"),
            (("pass", "pass"), ("fail", "fail"), "No evaluator finds a clear difference"),
        ],
    )
    def test_a_comparison_says_whether_the_evaluators_agree(
        self, seed_episodes, seed_verdicts, get_page_text, first, second, expected
    ):
        self.store_two_runs(seed_episodes, seed_verdicts, 12, first=first, second=second)
        assert expected in get_page_text("runs/compare/")

    def test_a_reversal_on_three_tasks_may_be_chance(
        self, seed_episodes, seed_verdicts, get_page_text
    ):
        self.store_two_runs(
            seed_episodes, seed_verdicts, 3, first=("pass", "fail"), second=("fail", "pass")
        )
        page = get_page_text("runs/")
        assert "That may be chance." in page
        assert "According to first, neither of the 2 runs has a clearly higher pass rate." in page

    def test_a_tie_is_no_reversal(self, seed_episodes, seed_verdicts, get_page_text):
        self.store_two_runs(
            seed_episodes, seed_verdicts, 3, first=("pass", "fail"), second=("pass", "pass")
        )
        assert "No two evaluators rank the 2 runs in opposite order." in get_page_text("runs/")

    def test_a_run_is_first_compared_with_one_that_shares_its_tasks(
        self, seed_episodes, seed_verdicts, get_page_text
    ):
        self.store_two_runs(seed_episodes, seed_verdicts, 3, first=("pass", "fail"))
        seed_verdicts("first", seed_episodes(make_episodes(2), run="x2"), ["pass"] * 2)
        page = get_page_text("runs/compare/")
        assert "x is not clearly better or worse than y (+100 points" in page
        assert "They share 3 tasks." in page

    def test_runs_with_no_task_in_common_are_compared_unpaired(
        self, store_episodes, seed_verdicts, get_page_text
    ):
        seed_verdicts(
            "judge",
            store_episodes(30, "x") + store_episodes(30, "y"),
            ["pass"] * 35 + ["fail"] * 25,
        )
        page = get_page_text("runs/compare/")
        assert "x is clearly better than y" in page
        assert "They share no task, so the comparison is unpaired." in page
