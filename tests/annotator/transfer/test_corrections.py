"""A corrected sheet: `--replace` for labels and `--new-version` for verdicts."""

import json

import pytest

from annotator.labeling.adjudication import adjudicate_item
from annotator.labeling.models import MAX_NOTE_LENGTH, Label
from annotator.raters.selection import select_episodes
from annotator.scoring.new_project import create_project
from annotator.transfer.import_episodes import run_to_completion
from annotator.transfer.import_labels import import_labels
from annotator.transfer.import_verdicts import import_verdicts
from annotator.transfer.options import ImportOptions
from annotator.transfer.release.creating import create_release
from annotator.transfer.release.restoring import restore_release
from evaluation.errors import InputError
from tests.annotator.transfer.helpers import select_keys

LABELS = "episode,annotator,task,policy,note,steps\n"
ORIGINAL = f"{LABELS}e0,a,pass,fail,Why,2\ne1,a,pass,,,\ne2,a,fail,,,\ne1,b,fail,,,\n"
CORRECTED = f"{LABELS}e0,A,pass,,,\ne2,a,fail,,,\n"
VERDICTS = "episode,evaluator,verdict,reason\n"


@pytest.fixture
def send_labels(project, three_episodes, write_file):
    return lambda content, **options: import_labels(
        project, write_file(content), ImportOptions(**options)
    )


@pytest.fixture
def send_verdicts(project, three_episodes, write_file):
    def send_verdicts(content, **options):
        return import_verdicts(project, write_file(content), ImportOptions(**options))

    send_verdicts(f"{VERDICTS}e0,j,pass,Good\ne1,j,pass,\ne2,j,pass,\n")
    return send_verdicts


def test_a_preview_lists_what_stays_without_replace_and_what_goes_with_it(send_labels, read_export):
    send_labels(ORIGINAL)
    before = read_export("labels")
    assert send_labels(CORRECTED, preview=True).format_report().splitlines() == [
        "would add 0 labels; 2 were already there. Kept in imported, although the file omits them:"
        " 1 answer, 1 note, 1 marked step, 1 label. To withdraw them, import with --replace.",
        'Stays: e0, a: policy fail, note "Why", steps 2',
        "Stays: e1, a: task pass",
    ]
    assert send_labels(CORRECTED, preview=True, replace=True).format_report().splitlines() == [
        "would add 0 labels and 1 change to the study imported, and would withdraw 1 label;"
        " 1 was already there.",
        'Changed: e0, a: policy fail → withdrawn, note "Why" → withdrawn, steps 2 → withdrawn',
        "Withdrawn: e1, a: task pass",
    ]
    send_labels(CORRECTED)
    assert read_export("labels") == before


def test_replace_withdraws_only_that_annotators_labels_in_that_study(
    project, send_labels, read_export
):
    send_labels(ORIGINAL)
    send_labels(ORIGINAL, study="other")
    send_labels(CORRECTED, replace=True)
    assert [list(row.values()) for row in read_export("labels", study="imported")] == [
        ["e0", "imported", "a", "pass", None, None, "", []],
        ["e1", "imported", "b", "fail", None, None, "", []],
        ["e2", "imported", "a", "fail", None, None, "", []],
    ]
    assert len(select_episodes(project, "human.task:fail", "imported")) == 2
    assert len(read_export("labels", study="other")) == 4
    assert (
        send_labels(CORRECTED, replace=True).format_message()
        == "added 0 labels; 2 were already there."
    )
    assert Label.objects.count() == 8 + 2


@pytest.mark.parametrize("rows", ["", "e0,,,,,\n"], ids=["no rows", "empty rows"])
def test_a_sheet_with_no_answers_withdraws_all_and_they_can_return(send_labels, read_export, rows):
    send_labels(ORIGINAL)
    before = read_export("labels")
    assert send_labels(LABELS + rows, rater="a", replace=True).withdrawn == 3
    assert [row["annotator"] for row in read_export("labels")] == ["b"]
    assert send_labels(ORIGINAL).added == 3
    assert read_export("labels") == before


def test_a_release_keeps_withdrawals_and_their_history(project, send_labels, read_export, tmp_path):
    send_labels(ORIGINAL)
    send_labels(f'{LABELS}e0,a,pass,,,"1, 2"\n', replace=True)
    create_release(project, None, path := tmp_path / "release", real_names=True)
    assert '"steps":"[1, 2]"' in (path / "data/labels.jsonl").read_text()
    restored = create_project("restored")
    run_to_completion(restore_release(restored, None, path))
    assert read_export("labels", of=restored) == read_export("labels")
    assert Label.objects.filter(assignment__item__study__project=restored).count() == 7


@pytest.mark.parametrize(
    ("row", "replace", "is_current"),
    [
        ("e1,a,pass,,A note,1", False, True),
        ("e1,a,,,Only a note,", False, True),
        ("e1,a,pass,,A note,", True, True),
        ("e1,a,unsure,,,", False, False),
        ("e1,a,,,,", True, False),
    ],
)
def test_only_a_changed_answer_reopens_an_adjudication(
    project, send_labels, add_user, row, replace, is_current
):
    send_labels(f"{LABELS}e1,a,pass,,,\ne1,b,fail,,,\n")
    item = project.studies.get().items.get()
    adjudicate_item(item, answers={"task": "pass"}, reason="Seen.", by=add_user("r", "reviewer"))
    summary = send_labels(LABELS + row, replace=replace)
    assert summary.changed + summary.withdrawn == 1
    assert item.adjudications.get().is_current is is_current


def test_replace_never_alters_a_study_that_is_labelled_here(
    send_labels, draw_study, get_labeller, read_export
):
    draw_study(3, ["a"])
    get_labeller("a").label_all()
    first_row = b"\n".join(read_export("labels", "csv").splitlines()[:2])
    assert "withdraws nothing" in send_labels(first_row, replace=True).format_message()
    assert len(read_export("labels")) == 3


@pytest.mark.parametrize("cell", ['"[1, 2]"', '"2,1"', "1; 2", "1 2 2"])
def test_marked_steps_are_read_as_people_type_them(send_labels, read_export, cell):
    send_labels(f"{LABELS}e0,a,pass,,,{cell}\n")
    assert read_export("labels")[0]["steps"] == [1, 2]


@pytest.mark.parametrize(
    ("cells", "expected"),
    [
        (",3", 'column steps: "3" is outside this episode\'s steps, 1 to 2'),
        (",1.2", 'column steps: "1.2" is not a list of steps'),
        ("n" * (MAX_NOTE_LENGTH + 1) + ",", "column note: The note is longer than the limit"),
    ],
    ids=["range", "syntax", "note"],
)
def test_invalid_steps_or_a_long_note_are_rejected(send_labels, cells, expected):
    with pytest.raises(InputError, match=f"Row 2, {expected}"):
        send_labels(f"{LABELS}e0,a,pass,,{cells}\n")


def test_a_long_note_that_is_already_stored_is_exported_and_recognised(send_labels, read_export):
    send_labels(ORIGINAL)
    Label.objects.filter(note="Why").update(note="long " * 20_000)
    summary = send_labels(read_export("labels", "xlsx"), replace=True)
    assert summary.format_message() == "added 0 labels; 4 were already there."


def test_corrected_verdicts_need_new_version_and_the_message_says_so(send_verdicts):
    expected = r"--new-version .*\(1 changed, 1 unchanged, 0 added, 1 withdrawn\)"
    with pytest.raises(InputError, match=expected):
        send_verdicts(f"{VERDICTS}e0,j,fail,Good\ne1,j,pass,\n", preview=True)
    summary = send_verdicts(f"{VERDICTS}e0,j,pass,Better\ne1,j,pass,\n", preview=True)
    assert "--new-version" in summary.format_message()
    assert summary.list_details() == ["Stays as stored: e0, j: reason", "Stays: e2, j"]


def test_a_new_version_is_exactly_the_file_and_the_old_one_stays(project, send_verdicts):
    corrected = f"{VERDICTS}e0,j,fail,\ne1,J,pass,\ne2,j,,\n"
    preview = send_verdicts(corrected, new_version=True, preview=True)
    assert preview.list_details() == ["Changed: e0, j: pass → fail, reason", "Withdrawn: e2, j"]
    assert send_verdicts(corrected, new_version=True).targets == ["j@2"]
    assert (select_keys(project, "j:fail"), select_keys(project, "j:pass")) == (["e0"], ["e1"])
    assert select_keys(project, "j@1:pass") == ["e0", "e1", "e2"]
    assert send_verdicts(corrected, new_version=True).targets == []
    assert send_verdicts(f"{VERDICTS}e2,j,fail,\n").targets == ["j@2"]


def test_an_edited_export_corrects_only_the_current_version(project, send_verdicts, read_export):
    send_verdicts(f"{VERDICTS}e0,j,fail,\ne0,k,pass,\n", new_version=True)
    content = read_export("verdicts", "csv")
    assert send_verdicts(content, new_version=True).targets == []
    assert send_verdicts(content.replace(b"fail", b"unsure"), new_version=True).targets == ["j@3"]
    assert select_keys(project, "j:unsure j@2:fail j@1:pass k:pass") == ["e0"]


@pytest.mark.parametrize(("version", "expected"), [("v9", "k@v10"), ("beta", "k@beta-r2")])
def test_a_new_version_is_named_after_the_current_one(send_verdicts, version, expected):
    table = f"episode,evaluator,version,verdict\ne0,k,{version},"
    send_verdicts(f"{table}pass")
    assert send_verdicts(f"{table}fail", new_version=True).targets == [expected]


def test_the_api_takes_both_flags(send_labels, send_verdicts, client_as):
    send_labels(ORIGINAL)
    client, url = client_as("reviewer"), "/api/projects/default"
    preview = client.post(f"{url}/labels/?preview", CORRECTED, "text/csv").json()
    assert (preview["kept"], preview["details"][1]) == (2, "Stays: e1, a: task pass")
    assert client.post(f"{url}/labels/?replace", CORRECTED, "text/csv").json()["withdrawn"] == 1
    response = client.post(f"{url}/verdicts/?new_version", f"{VERDICTS}e0,j,fail,", "text/csv")
    assert (response.json()["changed"], response.json()["withdrawn"]) == (1, 2)


def test_the_command_previews_and_takes_one_file_for_each_annotator(installation, write_file):
    steps = [{"type": "message", "role": "user", "text": "Hi"}]
    lines = "\n".join(json.dumps({"id": key, "steps": steps}) for key in ("e0", "e1"))
    installation.run("import", "episodes", write_file(lines, "run.jsonl"))
    paths = [write_file(f"{LABELS}{key},a,pass,,,", f"{key}.csv") for key in ("e0", "e1")]
    installation.run("import", "labels", *paths)
    rejected = installation.run("import", "labels", *paths, "--replace", status=1)
    assert "both have rows of a in the study imported" in rejected.stderr
    preview = installation.run("import", "labels", paths[0], "--replace", "--preview")
    assert "would withdraw 1 label; 1 was already there.\nWithdrawn: e1, a" in preview.stdout
