"""Sensitive values in every part of an episode reach no annotator, provider or redacted file."""

import json

import pytest
from django.urls import reverse

from annotator.domains.drafting.planning import plan_draft, start_drafting
from annotator.episodes.packs import store_pack
from annotator.labeling.adjudication import adjudicate_item
from annotator.projects.redaction import save_redaction
from annotator.raters.table import RaterTable
from annotator.reports.evaluators.previews import build_previews
from annotator.review.diagnoses import record_diagnosis
from annotator.scoring.previews import start_preview
from annotator.transfer.exporting import EXPORT_KINDS
from annotator.transfer.release.creating import create_release
from evaluation.domains.loading import parse_pack
from evaluation.episode import Action, Call, Check, Message, Reward, Score, Tool
from evaluation.gates import ModelChecker, RulesFirst
from evaluation.gates.digests import MAX_MESSAGE_LENGTH
from evaluation.llm.model_settings import ModelSettings
from evaluation.redaction import Redaction
from tests.annotator.transfer.test_release import load_report, restore_into_project
from tests.builders import agent, call, episode, user
from tests.fake_model_server import FakeModelServer, build_verdict_reply
from tests.security.routes import iter_routes

RECORD = {
    "card_number": "4111111111111111",
    "ssn": "536-90-4399",
    "api_key": "sk-zq81Xv0pLm27Rt55",
    "password": "plumtree77",
    "first_name": "Ottoline",
    "last_name": "Vasquith",
    "email": "ottv@mail.example",
    "phone": "415-555-0134",
    "street": "731 Larkspur Lane",
    "dob": "1971-09-23",
    "iban": "DE89370400440532013000",
    "user_id": "ottoline_vasquith_12",
    "loyalty_code": "zebracode",
}
PLANTED_VALUES = [*RECORD.values(), "MRN-204816"]
TEXT = " / ".join(PLANTED_VALUES)
REDACTION = Redaction("personal", ["loyalty_code"], [r"MRN-\d{6}"])
PACK = """
name: shop
writing_tools: [refund]
reading_tools: [get_account]
ledger: [{into: accounts, from: [get_account], key: it.email}]
rules:
  - id: gmail
    require: accounts[args.email].email.endsWith('@mail.example')
  - id: note
    soft: true
    require: accounts[args.email].note == ''
    message: "The note is {accounts[args.email].note}"
facts:
  - {label: Note, text: "note {accounts[args.email].note}"}
  - {label: Domain, text: "{args.email.endsWith('@mail.example') ? 'known domain' : 'other'}"}
"""


def build_episode(number=0):
    arguments = {"email": RECORD["email"], "reason": TEXT, TEXT: [{"nested": TEXT}]}
    return episode(
        Message("system", TEXT),
        Message("user", f"{'x' * 135} {RECORD['first_name']} {TEXT.upper()}", state=TEXT),
        call("get_account", RECORD | {"note": TEXT, "total": 59.25}, query=TEXT),
        Call("get_account", {}, f"Error: {TEXT}", error=True, by="user"),
        agent(TEXT),
        call("refund", {"content": json.dumps({"note": TEXT})}, **arguments),
        id=f"{RECORD['email']}-{number}",
        task_id=RECORD["user_id"],
        conversation=f"{number} {TEXT}",
        policy=TEXT,
        scenario=TEXT,
        tools=[Tool("refund", TEXT, {"description": TEXT}, {"description": TEXT})],
        gold=[Action("refund", arguments | {"reason": f"Not {TEXT}"})],
        reward=Reward(number % 2, [Check("communication", False, TEXT)]),
        final_state={"note": TEXT},
        gold_state={"note": TEXT},
        termination=TEXT,
        metadata={"note": TEXT},
        scores=[Score("source", reason=TEXT)],
        incomplete=[TEXT] * (number % 2),
    )


def find_leaks(text):
    """Return the planted values of which even the start is in `text`, since text is truncated."""
    return [value for value in PLANTED_VALUES if value[:7].lower() in text.lower()]


@pytest.fixture
def rows(project, seed_episodes):
    store_pack(project, PACK, parse_pack(PACK))
    save_redaction(project, REDACTION, by=None)
    return seed_episodes([build_episode(0), build_episode(1)], domain="shop")


def fetch_annotator_routes(client, study, key):
    """Return the responses to a GET and a POST of each project, study and assignment route."""
    values = {"project": "default", "study": study, "key": key}
    urls = [
        reverse(name, kwargs={parameter: values[parameter] for parameter in parameters})
        for name, parameters in iter_routes()
        if "project" in parameters and values.keys() >= set(parameters)
    ]
    return "\n".join(send(url).text for url in urls for send in (client.get, client.post))


def test_no_planted_value_reaches_an_annotator_or_a_provider(
    project,
    rows,
    draw_study,
    get_labeller,
    client_as,
    start_provider,
    create_evaluator,
    run_evaluator,
    run_jobs,
):
    draw_study(2, ["first", "second"], kind="calibration", shows_scenario=True)
    first, second = get_labeller("first"), get_labeller("second")
    key = first.lease_next()
    pages = [fetch_annotator_routes(first.client, "pilot", key)]
    first.label_all()
    second.save_label(second.save_label(note=TEXT), note=TEXT, task="fail")
    second.label_all(task="fail")
    pages.append(fetch_annotator_routes(first.client, "pilot", key))
    assert find_leaks("\n".join(pages)) == []
    for expected in ('"assignment"', "[EMAIL_1]", "known domain", "59.25", "Changed 1 time"):
        assert expected in "\n".join(pages)

    server = start_provider(build_verdict_reply("pass"))
    sees = ["policy", "conversation", "tool_calls", "state"]
    judge = create_evaluator("judge", sees=sees)
    run_evaluator(judge)
    run_evaluator(create_evaluator("cascade", kind="cascade", judge="judge", audit_share=1))
    start_preview(project, None, judge.typed_spec, [rows[0].pk])
    run_jobs()
    [preview] = build_previews(RaterTable(project), judge.typed_spec, {rows[0].pk: None})
    assert len(server.requests) == 4  # the preview reuses the judge's answer
    assert preview.requests[0] in [request.body for request in server.requests]
    run_evaluator(create_evaluator("each-write", preset="per-write"))
    start_drafting(plan_draft(rows[0].run, ModelSettings("m")), None, None)
    run_jobs()
    sent_text = json.dumps([request.body for request in server.requests])
    assert find_leaks(sent_text) == []
    assert all(f"<{name}>" in sent_text for name in ("ledger", "first_stage", "unreadable"))
    assert all(f"<{name}>" in sent_text for name in ("proposed_call", "existing_rules"))

    case_page = client_as("reviewer").get(reverse("case", args=["default", rows[0].pk]))
    assert find_leaks(case_page.text) == PLANTED_VALUES


@pytest.mark.parametrize("digest", ["recent", "ledger"])
def test_no_planted_value_reaches_a_gates_model(digest):
    so_far = build_episode()
    proposed_call = so_far.steps.pop()
    so_far.steps.append(user(f"{'x' * (MAX_MESSAGE_LENGTH - 12)} {RECORD['card_number']}"))
    with FakeModelServer(build_verdict_reply("pass")) as server:
        checker = ModelChecker("m", digest, client=server.client(), redaction=REDACTION)
        RulesFirst(checker)(so_far, proposed_call, parse_pack(PACK))
    [request] = server.requests
    assert find_leaks(json.dumps(request.body)) == []


def test_secrets_are_redacted_by_default(seed_episodes, draw_study, get_labeller):
    seed_episodes([build_episode()])
    draw_study(1, ["first"])
    assert find_leaks(get_labeller("first").request_next().text) == PLANTED_VALUES[4:]


@pytest.fixture
def study(rows, run_jobs, draw_study, get_labeller, add_user):
    run_jobs()
    study = draw_study(2, ["first", "second"], where=f'"{RECORD["email"]}"')
    get_labeller("first").label_all(note=TEXT)
    get_labeller("second").label_all(task="fail")
    reviewer = add_user("reviewer", "reviewer")
    adjudicate_item(study.items.first(), answers={"task": "fail"}, reason=TEXT, by=reviewer)
    record_diagnosis(rows[0], blamed="gold", cause=TEXT[:16], comment=TEXT, by=reviewer)
    return study


def read_directory(directory):
    return "".join(path.read_text() for path in directory.rglob("*") if path.is_file())


def test_exports_are_redacted_on_request(study, client_as):
    client = client_as("reviewer")

    def download_exports(redaction):
        responses = [
            client.get(reverse("export", args=["default", kind]), query)
            for kind in EXPORT_KINDS
            for query in ({"format": name, "redaction": redaction} for name in ("csv", "jsonl"))
        ]
        return b"".join(response.getvalue() for response in responses).decode()

    assert find_leaks(download_exports("")) == PLANTED_VALUES
    assert find_leaks(download_exports("personal")) == []


def test_a_release_is_redacted_by_default_and_restores(project, study, tmp_path):
    create_release(project, None, tmp_path / "release")
    assert find_leaks(read_directory(tmp_path)) == []
    restored, _ = restore_into_project(tmp_path / "release")
    assert load_report(restored) == load_report(project)


def test_only_an_owner_can_release_the_originals(project, rows, client_as, tmp_path):
    url = f"{reverse('api-release', args=['default'])}?redaction=off"
    assert client_as("reviewer").get(url).status_code == 403
    (tmp_path / "release.zip").write_bytes(client_as("owner").get(url).getvalue())
    restored, _ = restore_into_project(tmp_path / "release.zip")
    restored.refresh_from_db()
    assert restored.episodes.filter(key=rows[0].key).exists()
    assert restored.redaction == REDACTION


def test_a_redacted_release_keeps_trials_and_earlier_forms_together(
    project, seed_episodes, tmp_path
):
    fields = {"task_id": "1", "scenario": "Be Ottoline.", "conversation": "c"}
    greeting, look_up = user("Ottoline here."), call("get_account", RECORD)
    seed_episodes([episode(greeting, **fields), episode(greeting, look_up, **fields)])
    create_release(project, None, tmp_path / "release", redaction="personal")
    earlier, later = restore_into_project(tmp_path / "release")[0].episodes.order_by("pk")
    assert (earlier.superseded_by, earlier.task_key) == (later, later.task_key)
