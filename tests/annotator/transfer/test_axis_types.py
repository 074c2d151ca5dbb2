"""Choice, scale and text answers in imports, exports, releases and erasure."""

import pytest

from annotator.labeling.models import Label
from annotator.transfer.erase_plan import plan_erasure
from annotator.transfer.import_labels import import_labels
from annotator.transfer.options import ImportOptions
from annotator.transfer.release.creating import create_release
from evaluation.errors import InputError
from evaluation.tables.cells import OutcomeMapping
from tests.annotator.transfer.test_release import read_rows, restore_into_project
from tests.fixtures.labelling import OTHER_AXES, add_axes, build_axis

ADVICE = '=HYPERLINK("x")\nAsk Zoë Quillon at zoe@example.org'
SHEET = f'''episode,annotator,task,cause,Topics,effort,advice
e0,a,fail,=no check,refunds; bags,3.0,"{ADVICE.replace('"', '""')}"
e0,b,fail,None,"['Bags', 'Refunds']",3,
e1,a,pass,,none,0,
e1,b,pass,n/a,"Seats, meals",1,
'''
EXPECTED_ANSWERS = [
    {
        "task": "fail",
        "cause": "=No check",
        "topics": ["Bags", "Refunds"],
        "effort": 3,
        "advice": ADVICE,
    },
    {"task": "fail", "cause": "None", "topics": ["Bags", "Refunds"], "effort": 3},
    {"task": "pass", "topics": [], "effort": 0},
    {"task": "pass", "topics": ["Seats, meals"], "effort": 1},
]


@pytest.fixture
def import_sheet(project, three_episodes, write_file):
    add_axes(project)
    return lambda content, name="table.csv", **options: import_labels(
        project, write_file(content, name), ImportOptions(**options)
    )


def load_answers(**conditions):
    return list(Label.objects.filter(**conditions).order_by("pk").values_list("answers", flat=True))


@pytest.mark.parametrize("file_format", ["csv", "xlsx", "jsonl"])
def test_exported_answers_import_unchanged(import_sheet, read_export, file_format):
    import_sheet(SHEET)
    import_sheet(read_export("labels", file_format), f"labels.{file_format}", study="copy")
    assert load_answers() == EXPECTED_ANSWERS * 2


def test_csv_exports_escape_options_and_text_that_start_like_a_formula(import_sheet, read_export):
    import_sheet(SHEET)
    for kind in ("labels", "wide"):
        content = read_export(kind, "csv").decode()
        assert ",'=No check," in content
        assert ",\"'=HYPERLINK" in content


def test_human_verdicts_have_the_agreed_answers_and_no_free_text(import_sheet, read_export):
    import_sheet(SHEET)
    rows = read_export("human-verdicts")
    assert [(row["cause"], row["topics"], row["effort"]) for row in rows] == [
        ("conflict", ["Bags", "Refunds"], 3),
        (None, "conflict", "conflict"),
    ]
    assert "advice" not in rows[0]


def test_each_invalid_cell_is_reported_and_nothing_is_stored(import_sheet):
    with pytest.raises(InputError, match=r"(?s)Row 2, column effort.*Row 3, column topics"):
        import_sheet("episode,annotator,effort,topics\ne0,a,5,\ne1,a,1,Bags; Pets\n")
    with pytest.raises(InputError, match="Row 2, column cause: cause is asked only when"):
        import_sheet("episode,annotator,task,cause\ne0,a,pass,None\n")
    assert load_answers() == []


def test_a_mapping_translates_a_word_into_an_option_or_a_point(import_sheet):
    import_sheet(
        "episode,annotator,topics,effort\ne0,a,Luggage,high\n",
        scale=OutcomeMapping({"Luggage": "Bags", "high": "4"}),
    )
    assert load_answers() == [{"topics": ["Bags"], "effort": 4}]


def test_a_correction_to_yes_withdraws_the_follow_up_answers(import_sheet):
    import_sheet(SHEET)
    summary = import_sheet("episode,annotator,task\ne0,b,pass\n")
    assert summary.differences == ["Changed: e0, b: task fail → pass, cause None → withdrawn"]
    assert load_answers()[-1] == {"task": "pass", "topics": ["Bags", "Refunds"], "effort": 3}


def test_a_release_restores_the_answers(project, import_sheet, tmp_path):
    import_sheet(SHEET)
    create_release(project, None, tmp_path / "release")
    rows = read_rows(tmp_path / "release/data/human_verdicts.jsonl")
    assert [row["effort"] for row in rows] == ["3", "conflict"]
    restored, _ = restore_into_project(tmp_path / "release")
    assert load_answers(assignment__item__study__project=restored) == EXPECTED_ANSWERS


def test_a_redacted_release_redacts_free_text_and_keeps_options(project, import_sheet, tmp_path):
    options = ["help@example.org", "Other"]
    add_axes(
        project,
        [*OTHER_AXES, build_axis("reason", "choice", options=options), build_axis("model", "text")],
    )
    import_sheet("episode,annotator,reason,model\ne0,a,help@example.org,zoe@example.org\n")
    create_release(project, None, tmp_path / "release", redaction="personal")
    assert not any("zoe@" in path.read_text() for path in tmp_path.glob("release/*/*"))
    restored, _ = restore_into_project(tmp_path / "release")
    assert load_answers(assignment__item__study__project=restored) == [
        {"reason": "help@example.org", "model": "[EMAIL_1]"}
    ]


def test_erasure_finds_a_name_in_replaced_free_text_and_ignores_options(project, import_sheet):
    import_sheet(SHEET)
    import_sheet("episode,annotator,advice\ne0,a,Replaced\n")
    assert [listed.identity.key for listed in plan_erasure(project, '"Zoë Quillon"').episodes] == [
        "e0"
    ]
    assert plan_erasure(project, "Refunds").episodes == []


@pytest.mark.parametrize(
    ("key", "cell", "expected_answer"),
    [
        ("effort", "3/4", 3),
        ("effort", "3 - a lot", 3),
        ("effort", "0 (none)", 0),
        ("topics", "bags, Seats, meals, refunds", ["Bags", "Seats, meals", "Refunds"]),
        ("topics", '{"choices": ["Bags"]}', ["Bags"]),
        ("advice", "N/A", None),
    ],
)
def test_a_cell_is_read_as_people_type_it(import_sheet, key, cell, expected_answer):
    quoted = cell.replace('"', '""')
    import_sheet(f'episode,annotator,task,{key}\ne0,a,pass,"{quoted}"\n')
    assert load_answers()[0].get(key) == expected_answer


@pytest.mark.parametrize("cell", ["3/10", "2-3", "2 - or 3"])
def test_a_point_of_another_scale_or_a_range_is_rejected(import_sheet, cell):
    with pytest.raises(InputError, match="from 0 to 4"):
        import_sheet(f"episode,annotator,task,effort\ne0,a,pass,{cell}\n")
