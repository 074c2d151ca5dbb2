import json

import jsonschema_rs
import pytest
from django.test import Client

from annotator.projects.models import Role

API = "/api/projects/default"


def build_record(key, text="Hi"):
    return {"id": key, "steps": [{"type": "message", "role": "user", "text": text}]}


@pytest.fixture
def reviewer(client_as):
    return client_as("reviewer")


def post_json(client, route, body):
    return client.post(f"{API}/{route}", json.dumps(body), "application/json")


def iter_pages(client, url):
    while url:
        page = client.get(url).json()
        yield page["results"]
        url = page["next"]


def test_batches_of_episodes_can_be_posted_more_than_once(project, reviewer):
    assert (
        post_json(reviewer, "episodes/", [build_record("a"), build_record("b")]).json()["added"]
        == 2
    )
    again = post_json(
        reviewer, "episodes/", {"episodes": [build_record("b"), build_record("c")]}
    ).json()
    assert (again["added"], again["known"]) == (1, 1)
    rejected = post_json(reviewer, "episodes/", [build_record("d"), build_record("a", "Other")])
    assert rejected.status_code == 400
    assert "The id a already belongs" in rejected.json()["detail"]
    assert (project.episodes.count(), project.runs.get().name) == (3, "api")


def test_nan_a_nul_and_a_lone_surrogate_dont_stop_an_import(
    project, reviewer, run_jobs, read_export
):
    invalid_text = "a\0b\ud800"
    step = {
        "type": "call",
        "tool": invalid_text,
        "arguments": {invalid_text: float("nan")},
        "result": invalid_text,
    }
    record = build_record("e", invalid_text) | dict.fromkeys(
        ["run", "task_id", "domain", "model"], invalid_text
    )
    record |= {
        "termination": invalid_text,
        "scores": [{"evaluator": invalid_text, "outcome": "pass", "reason": invalid_text}],
    }
    record["steps"].append(step)
    assert post_json(reviewer, "episodes/", [record]).json()["added"] == 1
    run_jobs()
    assert read_export("episodes")[0]["steps"][0]["text"] == "a\ufffdb\ufffd"


def test_verdicts_are_posted_and_listed_a_page_at_a_time(three_episodes, reviewer):
    rows = [{"episode": f"e{n}", "evaluator": e, "verdict": n % 2} for e in "jk" for n in range(3)]
    assert post_json(reviewer, "verdicts/", rows).json()["added"] == 6
    listed = list(iter_pages(reviewer, f"{API}/verdicts/?where=j:fail&limit=3"))
    assert [[row["evaluator"] + row["episode"] for row in page] for page in listed] == [
        ["je0", "je2", "ke0"],
        ["ke2"],
    ]


def test_labels_are_posted_as_a_file_and_listed_as_they_are_exported(
    three_episodes, reviewer, read_export
):
    table = "episode;task\ne0;meh\ne1;yes\n"
    url = f"{API}/labels/?annotator=a&study=round-1"
    rejected = reviewer.post(url, table, "application/x-www-form-urlencoded")
    assert "Row 2, column task" in rejected.json()["detail"]
    assert reviewer.post(f"{url}&map=meh=unsure", table, "text/csv").json()["added"] == 2
    listed = [row for page in iter_pages(reviewer, f"{API}/labels/?limit=1") for row in page]
    assert listed == read_export("labels")


def test_an_export_is_streamed_and_recorded(project, three_episodes, reviewer):
    response = reviewer.get(f"{API}/export/episodes/?where=trial:1", headers={"Accept": "text/csv"})
    assert response.getvalue().splitlines()[1].startswith(b"e1,run,")
    assert project.audit_events.filter(actor="reviewer", action__startswith="exported").exists()


@pytest.mark.parametrize(
    ("route", "field"),
    [("export/labels/?format=pdf", "format"), ("verdicts/?where=nobody:pass", "where")],
)
def test_a_validation_error_names_the_field(reviewer, route, field):
    response = reviewer.get(f"{API}/{route}")
    assert (response.status_code, list(response.json())) == (400, [field])


def test_a_run_is_renamed(project, three_episodes, reviewer):
    reviewer.put(f"{API}/run/run/name/", {"name": "a/b"}, "application/json")
    assert project.runs.get().name == "a/b"


@pytest.mark.parametrize(
    ("role", "method", "url"),
    [
        *(
            (Role.ANNOTATOR, "post", f"{API}/{route}/")
            for route in ("episodes", "verdicts", "labels")
        ),
        *(
            (Role.ANNOTATOR, "get", f"{API}/{route}/")
            for route in ("labels", "export/wide", "release")
        ),
        *((Role.ANNOTATOR, "get", f"/p/default/data/{route}") for route in ("", "export/wide/")),
        (Role.ANNOTATOR, "get", "/p/default/data/release/"),
        (Role.ANNOTATOR, "post", "/p/default/data/upload/"),
        (Role.REVIEWER, "post", f"{API}/erase/"),
    ],
)
def test_a_lesser_role_gets_403(client_as, role, method, url):
    assert getattr(client_as(role), method)(url).status_code == 403


def test_an_exported_line_fits_the_published_schema(three_episodes, read_export):
    schema = Client().get("/api/episode-schema/").json()
    assert jsonschema_rs.is_valid(schema, read_export("episodes")[0])
    assert not jsonschema_rs.is_valid(schema, {"id": "e"})


def test_a_preview_stores_nothing(project, three_episodes, reviewer, read_export):
    preview = post_json(reviewer, "episodes/?preview", [build_record("a")]).json()
    assert preview["message"].startswith("1 record, 1 conversation")
    label = [{"episode": "e0", "annotator": "a", "task": "yes"}]
    assert (
        "would add 1 label" in post_json(reviewer, "labels/?preview=true", label).json()["message"]
    )
    assert (project.episodes.count(), read_export("labels")) == (3, [])


def test_runs_are_listed_with_what_the_filter_selects_of_them(three_episodes, reviewer):
    post_json(reviewer, "episodes/", [build_record("a")])
    listed = iter_pages(reviewer, f"{API}/runs/?where=-episode:e0&limit=1")
    assert [(row["run"], row["episodes"]) for (row,) in listed] == [("run", 2), ("api", 1)]


def test_an_owner_restores_a_release(project, three_episodes, client_as):
    owner = client_as("owner")
    release = b"".join(owner.get(f"{API}/release/").streaming_content)
    post_json(owner, "erase/", {"where": "run:run", "confirm": True})
    for query, episodes in [("?preview=true", 0), ("", 3)]:
        response = owner.post(f"{API}/release/{query}", release, "application/zip")
        assert "3 episodes" in response.json()["message"]
        assert project.episodes.count() == episodes


def test_who_was_wrong_is_recorded_listed_and_withdrawn(three_episodes, reviewer):
    review = {"episode": "e1", "blamed": "native", "cause": "Misread it"}
    assert list(post_json(reviewer, "diagnoses/", review | {"blamed": "x"}).json()) == ["blamed"]
    diagnosis = post_json(reviewer, "diagnoses/", review).json()
    assert (diagnosis["episode"], diagnosis["blamed"], diagnosis["cause"]) == (
        "e1",
        "native",
        "misread it",
    )
    assert list(iter_pages(reviewer, f"{API}/diagnoses/")) == [[diagnosis]]
    assert list(iter_pages(reviewer, f"{API}/diagnoses/?where=episode:e0")) == [[]]
    assert reviewer.delete(f"{API}/diagnoses/{diagnosis['id']}/").status_code == 204
    assert list(iter_pages(reviewer, f"{API}/diagnoses/")) == [[]]
    assert (
        len(post_json(reviewer, "diagnoses/", review | {"cause": "İ" * 80}).json()["cause"]) == 80
    )


def test_two_runs_and_two_evaluators_are_compared(reviewer):
    keys = [run + task for run in "ab" for task in "0123"]
    post_json(
        reviewer,
        "episodes/",
        [build_record(key) | {"run": key[0], "task_id": key[1]} for key in keys],
    )
    outcomes = {"j": "11111000", "k": "11111110"}
    rows = [
        (key, name, outcomes[name][index]) for name in outcomes for index, key in enumerate(keys)
    ]
    post_json(
        reviewer, "verdicts/", [{"episode": e, "evaluator": n, "verdict": v} for e, n, v in rows]
    )
    post_json(reviewer, "labels/", [{"episode": key, "annotator": "p", "task": 1} for key in keys])
    runs = reviewer.get(f"{API}/report/runs/?first=a&second=b").json()["differences"]
    assert (runs["j"]["value"], runs["k"]["value"]) == (0.75, 0.25)
    judges = reviewer.get(f"{API}/report/evaluators/?first=j&second=k").json()["differences"]
    assert (judges["human.task"]["value"], judges["human.task"]["only_second_right"]) == (-0.25, 2)
    assert list(reviewer.get(f"{API}/report/runs/?first=a&second=c").json()) == ["second"]
