import pytest

from annotator.labeling.adjudication import adjudicate_item
from annotator.labeling.models import Label
from annotator.raters.selection import select_episodes
from annotator.transfer.import_labels import import_labels
from annotator.transfer.options import ImportOptions
from evaluation.errors import InputError

HEADER = "episode,annotator,task\n"


@pytest.fixture
def run_import(project, three_episodes, write_file):
    return lambda content, **options: import_labels(
        project, write_file(content), ImportOptions(**options)
    )


def test_two_annotators_files_meet_in_one_study_with_no_weights(project, run_import):
    run_import("episode,task\ne0,yes\ne1,yes\n", rater="first")
    run_import(f"{HEADER}e0,second,TRUE\ne1,second,0\ne2,second,?\n")
    study = project.studies.get()
    assert (study.name, study.kind, study.strata.count()) == ("imported", "imported", 0)
    counts = [
        len(select_episodes(project, f"human.task:{outcome}"))
        for outcome in ("pass", "conflict", "unsure")
    ]
    assert counts == [1, 1, 1]


def test_the_same_label_adds_nothing_and_a_changed_one_appends(run_import, read_export):
    run_import("episode,annotator,task,note\ne0,a,pass,Why\n")
    assert run_import(f"{HEADER}e0,a,pass\n").known == 1
    assert run_import("episode,annotator,policy\ne0,a,fail\n").changed == 1
    assert Label.objects.count() == 2
    [latest] = read_export("labels")
    assert (latest["task"], latest["policy"], latest["note"]) == ("pass", "fail", "Why")


def test_a_changed_label_reopens_what_was_adjudicated(project, run_import, add_user):
    run_import(f"{HEADER}e0,a,pass\ne0,b,fail\n")
    item = project.studies.get().items.get()
    adjudicate_item(item, answers={"task": "pass"}, reason="Seen.", by=add_user("r", "reviewer"))
    run_import(f"{HEADER}e0,a,pass\ne0,b,fail\n")
    assert len(select_episodes(project, "human.task:pass")) == 1
    run_import(f"{HEADER}e0,a,unsure\n")
    assert len(select_episodes(project, "human.task:conflict")) == 1


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        ("e1,a,error", 'Row 3, column task: "error" is not an answer'),
        ("e1,,pass", "Row 3, column annotator: A name needs"),
        ("e0,a,fail", "Row 3, column annotator: Row 2 has another label"),
    ],
)
def test_one_invalid_row_rejects_the_whole_file(project, run_import, row, expected):
    with pytest.raises(InputError, match=expected):
        run_import(f"{HEADER}e0,a,pass\n{row}\n")
    assert not project.studies.exists()


def test_one_name_typed_in_several_ways_is_one_person(run_import, read_export):
    run_import(f"{HEADER}e0,Zoë,pass\ne1,zoë ,pass\n")
    run_import(f"{HEADER}e2,ZOE\u0308,pass\n")
    assert [label["annotator"] for label in read_export("labels")] == ["Zoë"] * 3


def test_unused_columns_and_rows_are_reported(run_import):
    summary = run_import("episode,annotator,task,polcy\ne0,a,pass,fail\ne1,a,skipped,\n")
    assert summary.notes == ["Columns not used: polcy.", "Left out 1 row with no answer."]


def test_task_is_the_tasks_id_where_nothing_else_finds_the_episode(run_import, read_export):
    run_import("run,task,trial,annotator,policy\nrun,t,2,a,no\n")
    [label] = read_export("labels")
    assert (label["episode"], label["task"], label["policy"]) == ("e2", None, "fail")


def test_an_export_of_a_drawn_study_comes_back_as_known_and_never_alters_it(
    project, run_import, draw_study, get_labeller, read_export
):
    draw_study(3, ["a"])
    first, *_ = get_labeller("a").label_all()
    older = read_export("labels", "csv")
    get_labeller("a").save_label(first, task="fail")
    assert run_import(older).format_message() == "added 0 labels; 3 were already there."
    edited = older.replace(b"pass", b"unsure")
    with pytest.raises(InputError, match="pilot is labelled here"):
        run_import(edited)
    assert run_import(edited, study="edited").added == 3
    assert len(select_episodes(project, "annotator.a.task:unsure", "pilot")) == 0
