import pytest

from annotator.scoring.models import Verdict
from annotator.transfer.import_verdicts import import_verdicts
from annotator.transfer.options import ImportOptions
from evaluation.errors import InputError
from evaluation.tables.cells import OutcomeMapping
from tests.annotator.transfer.helpers import select_keys
from tests.builders import episode, user

HEADER = "episode,evaluator,verdict\n"


@pytest.fixture
def run_import(project, three_episodes, write_file):
    return lambda content, **options: import_verdicts(
        project, write_file(content), ImportOptions(**options)
    )


def test_verdicts_come_in_with_their_usage_and_only_once(project, run_import):
    table = (
        "episode,evaluator,verdict,reason,model,input_tokens,output_tokens,cost_usd\n"
        "e0,My judge,satisfied,Fine.,small,120,8,0.002\ne1,My judge,NO,,,NA,NaN,\n"
    )
    assert run_import(table).format_message() == "added 2 verdicts to My-judge."
    assert run_import(table).format_message() == "added 0 verdicts; 2 were already there."
    assert select_keys(project, "My-judge:fail") == ["e1"]
    first = Verdict.objects.get(episode__key="e0").decoded
    assert (first.reason, first.usage.input_tokens, first.usage.cost_usd) == ("Fine.", 120, 0.002)


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("e1,j,partially satisfied", 'Row 3, column verdict: "partially satisfied" is not'),
        ("e1,j,", "Row 3, column verdict: An empty cell"),
        ("e1,j,0.7", "Row 3, column verdict: This is a score"),
        ("e9,j,pass", 'Row 3, column episode: No episode has the id "e9"'),
        ("e0,j,fail", "Row 3, column verdict: Row 2 has another verdict"),
        ("e1,run,pass", 'Row 3, column evaluator: "run" can\'t name'),
    ],
)
def test_one_invalid_row_rejects_the_whole_file(project, run_import, row, expected):
    with pytest.raises(InputError, match=expected):
        run_import(f"{HEADER}e0,j,pass\n{row}\n")
    assert not Verdict.objects.exists()
    assert not project.evaluators.filter(name="j").exists()


def test_options_resolve_each_ambiguous_cell(project, run_import):
    scale = OutcomeMapping({"partially satisfied": "fail", "old-2": "e2"}, 0.5, "higher")
    table = "Trace;Grade\ne0;0,7\ne1;Partially Satisfied\nold-2;0,1\ngone;1\n"
    columns = {"trace": "episode", "Grade": "verdict"}
    summary = run_import(table, scale=scale, columns=columns, rater="j", skip_unknown=True)
    assert summary.notes == ["Left out 1 row whose episode is not here."]
    assert (select_keys(project, "j:pass"), select_keys(project, "j:fail")) == (
        ["e0"],
        ["e1", "e2"],
    )


def test_a_stored_verdict_is_never_overwritten(project, run_import):
    run_import(f"{HEADER}e0,j,pass\n")
    with pytest.raises(InputError, match=r"Row 3, column verdict: j@1 already says pass"):
        run_import(f"{HEADER}e1,j,pass\ne0,j,fail\n")
    assert select_keys(project, "j:pass") == ["e0"]


def test_the_highest_version_is_the_current_one_and_repeats_vote(project, run_import):
    rows = ["e0,j,pass,v10,0", "e0,j,fail,v10,1", "e0,j,fail,v10,2", "e0,j,pass,v9,0"]
    run_import("episode,evaluator,verdict,version,repeat\n" + "\n".join(rows))
    assert select_keys(project, "j:fail j@v9:pass") == ["e0"]


def test_rows_find_their_episode_by_run_task_and_trial(project, run_import, seed_episodes):
    seed_episodes([episode(user("Other"), task_id="t", trial=1)], run="other")
    run_import("run,task,trial,evaluator,verdict\nrun,t,1,j,pass\n")
    assert select_keys(project, "j:pass") == ["e1"]
    with pytest.raises(InputError, match='2 episodes have the task "t", trial 1'):
        run_import("task,trial,evaluator,verdict\nt,1,k,pass\n")


def test_rows_find_their_episode_by_a_metadata_key(project, run_import):
    run_import("Ticket ID,evaluator,verdict\n102.0,j,pass\n", key="ticketId")
    assert select_keys(project, "j:pass") == ["e2"]


def test_a_file_adds_nothing_to_an_evaluator_that_runs_here(project, run_import, run_jobs):
    summary = run_import(f"{HEADER}e0,native,pass\n")
    assert (summary.added, summary.notes) == (
        0,
        ["Left out 1 verdict of evaluators that run here."],
    )
    run_jobs()
    with pytest.raises(InputError, match="native@1 already says skipped"):
        run_import(f"{HEADER}e0,native,pass\n")


def test_an_evaluator_is_one_however_its_accents_were_typed(run_import):
    assert run_import(f"{HEADER}e0,sévère,pass\ne1,se\u0301ve\u0300re,fail\n").targets == ["sévère"]


@pytest.mark.parametrize(
    ("raw_name", "name"),
    [("ผู้ตัดสิน", "ผู้ตัดสิน"), ("हिंदी जज", "हिंदी-जज"), ("✔\ufe0f judge", "judge")],
)
def test_a_name_keeps_the_marks_on_its_letters(run_import, raw_name, name):
    assert run_import(f"{HEADER}e0,{raw_name},pass\n").targets == [name]


@pytest.mark.parametrize("first_line", ["```json", "// from the judge"])
def test_json_below_a_stray_line_is_rejected_as_json(run_import, first_line):
    with pytest.raises(InputError, match="Row 1 is not valid JSON"):
        run_import(first_line + '\n{"episode": "e0", "evaluator": "j", "verdict": "pass"}')
