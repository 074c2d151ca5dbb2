import json
import re
from urllib.parse import unquote_plus
from xml.etree import ElementTree

import pytest

from annotator.domains.rescoring import request_rescore
from annotator.monitoring.models import Thresholds
from annotator.monitoring.suites.checking import check_suite
from annotator.monitoring.suites.files import export_suite, import_suite
from annotator.monitoring.suites.freezing import accept_baseline, freeze_suite
from annotator.monitoring.suites.results import render_junit, render_text
from annotator.raters.selection import select_episodes
from annotator.scoring.verdicts import NewVerdict, store_verdicts
from annotator.scoring.versions import create_next_version
from annotator.transfer.erase import apply_erasure, plan_erasure
from evaluation.errors import InputError
from evaluation.verdict import Outcome, Verdict
from tests.annotator.monitoring.factories import import_answers, make_chats
from tests.builders import agent, episode, user

HUMAN = ["pass", "pass", "fail", "fail"]
BASELINE = ["pass", "pass", "fail", "pass"]


@pytest.fixture
def rows(project, seed_episodes, seed_verdicts, run_jobs, tmp_path):
    rows = seed_episodes(make_chats(4))
    import_answers(project, tmp_path, rows, HUMAN)
    seed_verdicts("judge", rows, BASELINE)
    run_jobs()
    return rows


@pytest.fixture
def create_suite(project, rows):
    def freeze(name="core", evaluators=(), **limits):
        thresholds = Thresholds(**limits)
        return freeze_suite(project, None, name=name, evaluators=evaluators, thresholds=thresholds)[
            0
        ]

    return freeze


def store_outcomes(version, rows, outcomes, repeat=0):
    pairs = zip(rows, outcomes, strict=True)
    store_verdicts(
        [NewVerdict(version.pk, r.pk, Verdict(Outcome(o)), repeat) for r, o in pairs if o]
    )


def revise_judge(project, rows, outcomes):
    store_outcomes(create_next_version(project.evaluators.get(name="judge"), {}), rows, outcomes)


def is_passing(suite):
    """Return whether `suite` passes, asserting that its text and XML results agree."""
    check = check_suite(suite)
    root = ElementTree.fromstring(render_junit(check))
    failure_count = len(root.findall(".//failure")) + len(root.findall(".//error"))
    assert failure_count == int(root.get("failures")) + int(root.get("errors"))
    assert int(root.get("tests")) == len(root.findall("testsuite/testcase")) > 0
    assert (failure_count == 0) == check.passed == render_text(check).endswith("Passed.")
    return check.passed


def test_a_regression_is_named_and_fails_the_check_by_default(project, rows, create_suite):
    suite = create_suite()
    assert is_passing(suite)
    revise_judge(project, rows, ["pass", "pass", "pass", "fail"])
    assert not is_passing(suite)
    text = render_text(check_suite(suite))
    assert "judge@2: fail" in text
    assert f"regressed {rows[2].key}: was fail, is pass; people say fail" in text
    assert "improved on 1 episode" in text


def test_each_count_on_the_pages_opens_its_episodes(project, rows, create_suite, client_as):
    create_suite()
    revise_judge(project, rows, ["pass", "skipped", "pass", "fail"])
    client, ids = client_as("reviewer"), [row.pk for row in rows]
    pages = "".join(client.get(f"/p/default/monitor/suites/{end}").text for end in ("", "core/"))
    opened = {}
    for where, count in re.findall(r'where=(suite[^"]+)">(\d+)', pages):
        matched_ids = select_episodes(project, unquote_plus(where)).ids.tolist()
        assert len(matched_ids) == int(count)
        opened[unquote_plus(where).rpartition("~")[2]] = [ids.index(pk) for pk in matched_ids]
    assert len(opened) == 11
    assert (opened["regressed"], opened["improved"]) == ([1, 2], [3])
    assert (opened["baseline_caught"], opened["caught"]) == ([2], [3])
    with pytest.raises(InputError, match="one of judge"):
        select_episodes(project, "suite:core~nobody~right")


@pytest.mark.parametrize(
    ("limits", "now", "expected"),
    [
        ({"min_accuracy": 0.75}, ["pass", "pass", "pass", "fail"], True),
        ({"min_accuracy": 0.76}, ["pass", "pass", "pass", "fail"], False),
        ({"min_recall": 0.5}, ["fail", "fail", "fail", "pass"], True),
        ({"min_recall": 0.5}, ["pass", "pass", "unsure", "pass"], False),
        ({"max_regressions": 1}, ["fail", "pass", "fail", "pass"], True),
        ({"max_regressions": 1}, ["fail", "fail", "fail", "pass"], False),
        ({"min_accuracy": 0.75}, ["pass", "skipped", "error", "unsure"], False),
        ({"min_accuracy": 0.75}, ["pass", "pass", "skipped", "skipped"], False),
    ],
)
def test_thresholds_decide_and_abstaining_earns_nothing(
    project, rows, create_suite, limits, now, expected
):
    suite = create_suite(**limits)
    revise_judge(project, rows, now)
    assert is_passing(suite) is expected


def test_missing_verdicts_never_pass(project, rows, create_suite):
    suite = create_suite(min_accuracy=0.1)
    revise_judge(project, rows, ["pass", "pass", "fail", None])
    assert not is_passing(suite)
    assert "No verdict on 1 of 4 episodes. Import those of judge@2" in render_text(
        check_suite(suite)
    )
    project.evaluators.filter(name="judge").delete()
    assert not is_passing(suite)


def test_a_paid_judge_is_never_run_and_needs_all_its_repeats(
    project, rows, create_suite, run_jobs, create_evaluator
):
    version = create_evaluator("paid", repeats=2)
    create_evaluator("both", kind="hybrid", members=["paid", "judge"])
    run_jobs()
    suites = [create_suite(name, [name], min_accuracy=0.5) for name in ("paid", "both")]

    def get_commands():
        assert not any(map(is_passing, suites))
        return [check_suite(item).results[0].criteria[0].text.split("`")[1] for item in suites]

    run = [
        f"dissensus evaluate {item}"
        for item in ("paid --where suite:paid", "paid@1 --where suite:both")
    ]
    assert get_commands() == run
    store_outcomes(version, rows, HUMAN)
    assert get_commands() == run
    store_outcomes(version, rows, [*HUMAN[:3], "error"], repeat=1)
    assert get_commands() == [f"{item} --retry-errors" for item in run]
    assert not project.jobs.exists()


def test_an_evaluator_with_no_baseline_can_still_fail(project, rows, create_suite):
    revise_judge(project, rows, [None] * 4)
    suite = create_suite(evaluators=["judge"])
    revise_judge(project, rows, BASELINE)
    assert not is_passing(suite)
    accept_baseline(suite, None)
    assert is_passing(suite)
    assert suite.versions == ["judge@3"]


def test_a_baseline_with_missing_verdicts_is_not_accepted(project, rows, create_suite):
    suite = create_suite()
    before = export_suite(suite)
    revise_judge(project, rows, [None, *BASELINE[1:]])
    with pytest.raises(InputError, match="judge lacks verdicts"):
        accept_baseline(suite, None)
    assert export_suite(project.suites.get()) == before


def test_later_labels_do_not_change_a_suite(project, rows, create_suite, tmp_path):
    suite = create_suite()
    before = render_text(check_suite(suite))
    import_answers(project, tmp_path, rows, ["fail", "fail", "pass", "pass"], annotator="second")
    assert len(select_episodes(project, "human.task:conflict")) == 4
    accept_baseline(suite, None)
    assert render_text(check_suite(suite)) == before


def test_only_matching_episodes_with_a_human_verdict_are_frozen(
    project, rows, seed_episodes, run_jobs, tmp_path
):
    unsure, _unlabelled = seed_episodes(make_chats(2))
    import_answers(project, tmp_path, [unsure], ["unsure"])
    import_answers(project, tmp_path, rows[:1], ["fail"], annotator="second")
    run_jobs()
    _, note = freeze_suite(project, None, name="core", where=f"-episode:{rows[1].key}")
    assert select_episodes(project, "suite:core").ids.tolist() == [row.pk for row in rows[2:]]
    assert "Froze 2 episodes" in note
    assert "Left out 3" in note


def test_erased_episodes_are_removed_and_reported(project, rows, create_suite, run_jobs):
    suite = create_suite()
    apply_erasure(project, None, plan_erasure(project, f"episode:{rows[0].key}"))
    assert is_passing(suite)
    assert "left out: 1 of 4 episodes" in render_text(check_suite(suite))
    assert rows[0].key not in json.loads(export_suite(suite))["episodes"]
    apply_erasure(project, None, plan_erasure(project, "suite:core"))
    assert not is_passing(suite)


def test_an_episode_stays_in_its_suite_when_its_conversation_goes_on(
    project, seed_episodes, seed_verdicts, run_jobs, tmp_path
):
    first_steps = [user("Hello."), agent("Hi.")]
    [short] = seed_episodes([episode(*first_steps)])
    import_answers(project, tmp_path, [short], ["pass"])
    seed_verdicts("judge", [short], ["pass"])
    run_jobs()
    freeze_suite(project, None, name="core")
    [longer] = seed_episodes([episode(*first_steps, user("One more thing."))])
    project.episodes.filter(pk=short.pk).update(superseded_by=longer)
    project.invalidate_episodes()
    assert select_episodes(project, "suite:core").ids.tolist() == [short.pk]


def test_any_id_leaves_the_xml_valid_and_the_text_escaped(project, rows, create_suite):
    suite = create_suite()
    project.episodes.filter(pk=rows[0].pk).update(key='<a b="c">&\x1b[2J\n::error::\uffff')
    revise_judge(project, rows, ["fail", *BASELINE[1:]])
    assert not is_passing(suite)
    assert r'<a b="c">&\x1b[2J\n::error::\uffff: was pass' in render_text(check_suite(suite))


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"name": "core"}, "named core already"),
        ({"name": "two words"}, "letters, digits"),
        ({"where": "steps:>999"}, "No matching episode"),
        ({"axis": "tone"}, "no axis tone"),
        ({"evaluators": ["nobody"]}, "no evaluator nobody"),
        ({"evaluators": ["boundary"]}, "skips all"),
        ({"thresholds": Thresholds(min_accuracy=90)}, "at most 1"),
        ({"thresholds": Thresholds(min_accuracy=float("nan"))}, "at most 1"),
        ({"where": "human.task:pass", "thresholds": Thresholds(min_recall=1)}, "no recall"),
    ],
)
def test_an_invalid_suite_is_rejected(project, create_suite, arguments, cause):
    create_suite()
    with pytest.raises(InputError, match=cause):
        freeze_suite(project, None, **{"name": "other"} | arguments)
    assert project.suites.count() == 1


def test_no_baseline_is_taken_while_its_episodes_are_being_scored(project, create_suite):
    suite = create_suite()
    request_rescore(project, project.runs.all(), ["schema"])
    with pytest.raises(InputError, match="still scoring"):
        freeze_suite(project, None, name="other")
    with pytest.raises(InputError, match="still scoring"):
        accept_baseline(suite, None)


def test_unscored_later_episodes_do_not_delay_a_suite(
    project, create_suite, seed_episodes, client_as
):
    seed_episodes(make_chats(1))
    accept_baseline(create_suite(), None)
    assert client_as("reviewer").get("/p/default/monitor/suites/core/").context["check"].passed


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_suite_file_round_trips(project, create_suite, encoding):
    suite = create_suite(min_recall=0.5)
    content, text = export_suite(suite), render_text(check_suite(suite))
    suite.delete()
    imported = import_suite(project, None, content.decode().encode(encoding))
    assert (export_suite(imported), render_text(check_suite(imported))) == (content, text)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"episodes": {"gone": {"human": "pass", "baseline": {}}}}, "lacks 1 episode.*gone"),
        ({"episodes": {}}, "not a file"),
        ({"evaluators": []}, "not a file"),
        ({"evaluators": ["judge@1", "judge@2"]}, "twice"),
        ({"min_acuracy": 0.9}, "unknown field"),
        ({"max_regressions": -1}, "0 or more"),
    ],
)
def test_an_invalid_file_is_rejected(project, create_suite, change, cause):
    file = json.loads(export_suite(create_suite())) | {"suite": "other"} | change
    with pytest.raises(InputError, match=cause):
        import_suite(project, None, json.dumps(file).encode())
