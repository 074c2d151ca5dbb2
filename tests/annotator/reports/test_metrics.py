"""The report's JSON, on data small enough to work out by hand."""

import pytest

from annotator.monitoring.models import Thresholds
from annotator.monitoring.suites.freezing import freeze_suite
from evaluation.episode import INFRASTRUCTURE_ERROR
from tests.annotator.reports.factories import add_study, add_verdicts, make_episodes

FIRST = ["pass"] * 25 + ["fail"] * 25
SECOND = ["pass"] * 20 + ["fail"] * 5 + ["pass"] * 10 + ["fail"] * 15


def find_one(entries, **fields):
    [match] = [entry for entry in entries if fields.items() <= entry.items()]
    return match


def make_unanimous_labels(episodes, answers):
    return {
        row.pk: {"a": answer, "b": answer} for row, answer in zip(episodes, answers, strict=True)
    }


def test_an_empty_project_has_every_field_of_the_contract(get_report):
    report = get_report()
    assert (report["episodes"], report["study"], report["annotators"]) == (0, None, {})
    assert [report[key] for key in ("pairs", "against_humans", "runs", "corrected")] == [[]] * 4
    assert report["evaluators"]["native"]["consistency"] is None


def test_a_pair_uses_the_episodes_that_both_passed_or_failed(
    store_episodes, seed_verdicts, get_report
):
    episodes = store_episodes(53)
    seed_verdicts("first", episodes, [*FIRST, "unsure", "error", "pass"])
    seed_verdicts("second", episodes, [*SECOND, "pass", "fail", None])
    report = get_report()
    pair = find_one(report["pairs"], a="first", b="second")
    assert [pair[key] for key in ("n", "agreement", "kappa", "ac1")] == pytest.approx(
        [50, 0.7, 0.4, 0.4059], abs=1e-4
    )
    counts = report["evaluators"]["first"]
    assert [counts[key] for key in ("pass", "fail", "unsure", "error")] == [26, 25, 1, 1]


def test_repeats_give_a_majority_and_a_consistency(store_episodes, seed_verdicts, get_report):
    episodes = store_episodes(2)
    for repeat, outcomes in enumerate((["pass", "fail"], ["pass", "fail"], ["pass", "pass"])):
        seed_verdicts("judge", episodes, outcomes, repeat)
    judge = get_report()["evaluators"]["judge"]
    assert (judge["pass"], judge["fail"], judge["consistency"]) == (1, 1, pytest.approx(4 / 6))


def test_new_verdicts_and_another_filter_bypass_the_cache(
    store_episodes, seed_verdicts, get_report
):
    early, late = store_episodes(4, "early"), store_episodes(4, "late")
    seed_verdicts("first", early + late, ["pass"] * 8)
    seed_verdicts("second", early, ["pass"] * 4)
    assert get_report()["pairs"][0]["agreement"] == 1
    seed_verdicts("second", late, ["fail"] * 4)
    assert get_report()["pairs"][0]["agreement"] == 0.5
    assert get_report(where="run:late")["pairs"][0]["agreement"] == 0


def test_annotator_agreement_ignores_adjudication(project, store_episodes, get_report):
    episodes = store_episodes(50)
    labels = {r.pk: {"a": a, "b": b} for r, a, b in zip(episodes, FIRST, SECOND, strict=True)}
    add_study(project, labels, adjudicated=dict.fromkeys(labels, "pass"))
    task = get_report()["annotators"]["task"]
    assert [task[key] for key in ("n", "agreement", "kappa", "ac1", "alpha")] == pytest.approx(
        [50, 0.7, 0.4, 0.4059, 0.4], abs=1e-4
    )


def test_three_labels_on_an_episode_count_as_one_episode(project, store_episodes, get_report):
    x, y = store_episodes(2)
    labels = {x.pk: {"a": "pass", "b": "pass", "c": "fail"}, y.pk: {"b": "fail", "c": "fail"}}
    add_study(project, labels)
    task = get_report()["annotators"]["task"]
    assert (task["n"], task["agreement"]) == (2, pytest.approx((1 / 3 + 1) / 2))


def test_unsure_is_not_caught_and_open_conflicts_are_left_out(
    project, store_episodes, seed_verdicts, get_report
):
    episodes = store_episodes(5)
    labels = make_unanimous_labels(episodes, ["fail", "fail", "fail", "pass", "pass"])
    labels[episodes[4].pk]["b"] = "fail"
    add_study(project, labels)
    seed_verdicts("judge", episodes, ["fail", "unsure", "pass", "pass", "fail"])
    judge = find_one(get_report()["against_humans"], axis="task")
    assert [
        judge[key] for key in ("n", "agreement", "failure_recall", "open_conflicts")
    ] == pytest.approx([3, 2 / 3, 1 / 3, 1])


class TestAStratifiedSample:
    """The judge is right on 90 episodes and wrong on 10. Ten of each are sampled."""

    @pytest.fixture(autouse=True)
    def episodes(self, project, store_episodes, seed_verdicts):
        self.easy, self.hard = store_episodes(90, "easy"), store_episodes(10, "hard")
        seed_verdicts("judge", self.easy + self.hard, ["pass"] * 100)
        self.labels = make_unanimous_labels(
            self.easy[:10] + self.hard, ["pass"] * 10 + ["fail"] * 10
        )
        self.strata = [[row.pk for row in part] for part in (self.easy, self.hard)]

    def test_rates_are_weighted_and_counts_are_raw(self, project, get_report):
        add_study(project, self.labels, strata=self.strata)
        report = get_report()
        judge = find_one(report["against_humans"], axis="task")
        assert (judge["n"], judge["agreement"]) == (20, pytest.approx(0.9))
        for evaluator in (None, "judge"):
            corrected = find_one(report["corrected"], run=None, evaluator=evaluator, axis="task")
            assert (corrected["labelled"], corrected["pass_rate"], corrected["too_few"]) == (
                20,
                pytest.approx(0.9),
                True,
            )
        assert (
            find_one(report["corrected"], run="hard", evaluator=None, axis="task")["pass_rate"] == 0
        )

    def test_an_unfinished_episode_gives_its_weight_to_the_rest(self, project, get_report):
        for row in self.easy[:5]:
            del self.labels[row.pk]["b"]
        add_study(project, self.labels, strata=self.strata)
        judge = find_one(get_report()["against_humans"], axis="task")
        assert (judge["n"], judge["agreement"]) == (15, pytest.approx(0.9))

    def test_an_open_conflict_counts_half_in_the_real_rate(self, project, get_report):
        self.labels[self.easy[0].pk]["b"] = self.labels[self.easy[1].pk]["b"] = "fail"
        add_study(project, self.labels, strata=self.strata, adjudicated={self.easy[1].pk: "fail"})
        corrected = find_one(get_report()["corrected"], run=None, evaluator=None, axis="task")
        assert corrected["pass_rate"] == pytest.approx(0.9 * 8.5 / 10)

    def test_a_run_imported_later_is_outside_the_frame(
        self, project, store_episodes, seed_verdicts, get_report
    ):
        add_study(project, self.labels, strata=self.strata)
        before = get_report()["corrected"]
        seed_verdicts("judge", store_episodes(200, "later"), ["fail"] * 200)
        assert get_report()["corrected"] == before
        assert get_report(where="run:later")["corrected"] == []

    def test_one_stratum_of_a_run_does_not_represent_the_rest(
        self, project, store_episodes, seed_verdicts, get_report
    ):
        mixed = store_episodes(100, "mixed")
        seed_verdicts("judge", mixed, ["pass"] * 100)
        self.strata[0] += [row.pk for row in mixed[40:]]
        self.strata[1] += [row.pk for row in mixed[:40]]
        add_study(
            project,
            self.labels | make_unanimous_labels(mixed[:40], ["fail"] * 40),
            strata=self.strata,
        )
        assert {entry["run"] for entry in get_report()["corrected"]} == {None, "easy", "hard"}
        report = get_report(where="run:mixed")
        assert (report["basis"], report["corrected"]) == ("empty_stratum", [])

    def test_a_suite_is_chosen_by_labels_and_so_gives_no_estimate(
        self, project, run_jobs, get_report
    ):
        run_jobs()
        add_study(project, self.labels, strata=self.strata)
        freeze_suite(project, None, name="core", where="human.task:fail", thresholds=Thresholds())
        report = get_report(where="suite:core")
        assert (report["basis"], report["corrected"]) == ("filtered_on_labels", [])

    def test_a_stratum_with_no_label_gives_no_estimate(self, project, get_report):
        add_study(project, make_unanimous_labels(self.hard, ["fail"] * 10), strata=self.strata)
        for where in ("", "is:labelled"):
            report = get_report(where=where)
            judge = find_one(report["against_humans"], axis="task")
            assert (judge["n"], judge["agreement"], report["corrected"]) == (10, None, [])
        assert (
            find_one(get_report(where="run:hard")["against_humans"], axis="task")["agreement"] == 0
        )

    @pytest.mark.parametrize(
        "where",
        [
            "human.policy:fail",
            "-annotator.a.task:pass",
            "differ:judge~human.task",
            "annotators:task.fail",
            "-is:conflict",
        ],
    )
    @pytest.mark.parametrize("is_drawn", [True, False])
    def test_a_filter_on_labels_gives_no_estimate(self, project, get_report, where, is_drawn):
        add_study(project, self.labels, strata=self.strata if is_drawn else ())
        report = get_report(where=where)
        judge = find_one(report["against_humans"], axis="task")
        assert judge["n"] >= 10
        assert (judge["agreement"], judge["failure_recall"]) == (None, None)
        assert (report["basis"], report["corrected"]) == ("filtered_on_labels", [])

    @pytest.mark.parametrize("where", ["study:pilot", "is:labelled"])
    def test_the_sample_alone_keeps_its_weights_but_corrects_nothing(
        self, project, get_report, where
    ):
        add_study(project, self.labels, strata=self.strata)
        report = get_report(where=where)
        assert find_one(report["against_humans"], axis="task")["agreement"] == pytest.approx(0.9)
        assert report["corrected"] == []

    def test_imported_labels_describe_only_themselves(self, project, get_report, get_page_text):
        add_study(project, self.labels, kind="imported")
        report = get_report()
        assert find_one(report["against_humans"], axis="task")["agreement"] == 0.5
        assert (report["basis"], report["corrected"]) == ("unsampled", [])
        assert "describe only the labelled episodes" in get_page_text()

    def test_studies_are_never_pooled(self, project, get_report):
        add_study(project, self.labels, strata=self.strata)
        add_study(project, make_unanimous_labels(self.easy[20:23], ["fail"] * 3), name="newer")
        assert (get_report()["study"], get_report()["against_humans"][0]["n"]) == ("pilot", 20)
        assert get_report(study="newer")["against_humans"][0]["n"] == 3


def test_the_corrected_rate_beats_the_judge_and_an_unlucky_sample(
    project, store_episodes, seed_verdicts, get_report
):
    episodes, truth = store_episodes(400), ["pass"] * 200 + ["fail"] * 200
    seed_verdicts(
        "judge", episodes, ["pass" if i % 5 == 0 else outcome for i, outcome in enumerate(truth)]
    )
    sample = slice(160, 220)  # two passes to each failure
    add_study(
        project,
        make_unanimous_labels(episodes[sample], truth[sample]),
        strata=[[r.pk for r in episodes]],
    )
    report = get_report()
    labels_only, judge = (
        find_one(report["corrected"], run=None, evaluator=name, axis="task")["pass_rate"]
        for name in (None, "judge")
    )
    assert [report["runs"][0]["pass_rate"], labels_only] == pytest.approx([0.6, 2 / 3])
    assert 0.5 < judge < 0.58


def test_infrastructure_errors_are_counted_and_left_out(
    project, seed_episodes, seed_verdicts, get_report, get_page_text
):
    episodes = seed_episodes(
        [
            *make_episodes(2, task_id="1"),
            *make_episodes(2, task_id="2"),
            *make_episodes(1, task_id="2", termination=INFRASTRUCTURE_ERROR),
        ]
    )
    outcomes = ["pass", "pass", "pass", "fail", "fail"]
    seed_verdicts("judge", episodes, outcomes)
    add_study(
        project, make_unanimous_labels(episodes, outcomes), strata=[[row.pk for row in episodes]]
    )
    report = get_report()
    [run] = report["runs"]
    assert (run["n"], run["pass_rate"], run["infrastructure_errors"]) == (4, 0.75, 1)
    assert run["pass_k"] == [0.75, 0.5]
    assert find_one(report["corrected"], run=None, evaluator=None, axis="task")["pass_rate"] == 0.75
    assert "leave out 1 episode in which the infrastructure failed" in get_page_text("runs/")


def test_a_combination_is_listed_with_its_pinned_versions(project, store_episodes, get_report):
    episodes = store_episodes(4)
    add_study(project, make_unanimous_labels(episodes, ["fail"] * 4))
    failing = dict.fromkeys((row.pk for row in episodes), "fail")
    add_verdicts(project, "judge", failing, kind="judge", spec={"name": "judge", "model": "old"})
    new_spec = {"name": "judge", "model": "new"}
    add_verdicts(project, "judge", dict.fromkeys(failing, "pass"), kind="judge", spec=new_spec)
    add_verdicts(
        project,
        "both",
        failing,
        kind="hybrid",
        spec={"name": "both", "members": ["native@1", "judge@1"]},
    )
    report = get_report()
    recall = {entry["evaluator"]: entry["failure_recall"] for entry in report["against_humans"]}
    assert recall == {"judge": 0, "both": 1, "judge@1": 1}
    assert [report["evaluators"][name]["reads_gold"] for name in ("both", "judge")] == [True, False]


def test_the_api_rejects_a_bad_filter_and_annotators(reviewer, client_as):
    url = "/api/projects/default/report/"
    assert "nope" in reviewer.get(url, {"where": "nope:pass"}).json()["where"][0]
    assert reviewer.get(url, {"where": "annotators:task"}).status_code == 400
    assert client_as("annotator").get(url).status_code == 403
