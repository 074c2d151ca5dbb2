import json

from tests.annotator.transfer.test_api import build_record, post_json
from tests.annotator.transfer.test_upload import post_upload

LABEL = {"episode": "e0", "annotator": "a", "task": "pass"}


def list_imports(project, *fields):
    events = project.audit_events.filter(action__startswith="imported").order_by("pk")
    return list(events.values_list("actor", "action", *fields))


def test_each_upload_is_recorded_but_no_preview_or_rejected_file(project, client_as):
    client = client_as("reviewer")
    post_upload(client, {"log.jsonl": json.dumps(build_record("e0"))}, "preview")
    post_upload(client, {"log.jsonl": json.dumps(build_record("e0"))})
    post_upload(client, {"log.jsonl": json.dumps(build_record("e0", "Other"))})
    post_upload(client, {"a.json": json.dumps(LABEL)}, "preview")
    post_upload(client, {"a.json": json.dumps(LABEL)})
    post_upload(client, {"j.csv": "episode,evaluator,verdict\ne0,j,pass"})
    assert list_imports(project) == [
        ("reviewer", "imported episodes from log.jsonl: added 1 episode to log (no pack)"),
        ("reviewer", "imported labels from a.json: added 1 label to the study imported"),
        ("reviewer", "imported verdicts from j.csv: added 1 verdict to j"),
    ]


def test_api_additions_share_an_entry_and_a_correction_has_its_own(project, client_as):
    client = client_as("reviewer")
    for index in range(3):
        post_json(client, "episodes/", [build_record(f"e{index}"), build_record(f"f{index}")])
    post_json(client, "labels/", [LABEL])
    post_json(client, "labels/", [LABEL | {"task": "fail"}])
    assert [entry[1:] for entry in list_imports(project, "occurrence_count", "item_count")] == [
        ("imported episodes into api (no pack) through the API", 3, 6),
        ("imported labels into the study imported through the API", 1, 1),
        (
            "imported labels through the API: added 0 labels and 1 change to the study imported",
            1,
            None,
        ),
    ]
