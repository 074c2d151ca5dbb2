"""A valid request for each route and method that changes stored data."""

import json
from typing import NamedTuple

from django.core.files.uploadedfile import SimpleUploadedFile
from django.test.client import MULTIPART_CONTENT
from django.urls import reverse

from annotator.episodes.storage import store_episodes
from annotator.gating.simulations import start_simulation
from annotator.labeling.leasing import lease_next_assignment
from annotator.labeling.participant_context import get_participant_or_404
from annotator.labeling.studies import create_study
from annotator.projects.members import add_member, find_member
from annotator.projects.models import Project
from annotator.projects.tokens import issue_token
from annotator.raters.sampling import plan_sample
from annotator.scoring.judging import create_planner, start_judging
from annotator.scoring.registration import add_evaluator
from annotator.scoring.verdicts import NewVerdict, remove_verdicts, store_verdicts
from annotator.scoring.versions import find_version
from annotator.transfer.erase import plan_erasure
from evaluation.evaluators.combining.router import MIN_EXAMPLES
from evaluation.sandbox.experiment import Experiment
from evaluation.verdict import Outcome, Verdict
from tests.annotator.ingest.otlp import build_request, build_trace
from tests.builders import episode, user
from tests.fixtures.app import PASSWORD
from tests.fixtures.judges import ONE_CENT_PRICES
from tests.security.seeded_project import AXES

NEW_PASSWORD = "another long password"
EPISODE_JSON = json.dumps(
    {"id": "new", "steps": [{"type": "message", "role": "user", "text": "Cancel"}]}
)
LOG_RECORD = {"traceId": "a1", "spanId": "b1", "eventName": "gen_ai.user.message", "body": "Hi"}
LABELS_CSV = "episode,task\nid0,pass\nid1,fail\n"
RUBRIC_AXES = [{"key": key, "title": key, "question": "Yes?"} for key in (*AXES, "tone")]
JUDGE_FORM = {
    "name": "second",
    "model": "other-model",
    "sees": ["conversation"],
    "prompt": "Rate it.",
    "repeats": 1,
    "provider": "openai",
}
MONITOR_FORM = {"name": "Renamed", "threshold": 40, "minimum": 5}
STUDY_FIELDS = {
    "name": "second",
    "size": 2,
    "design": "random",
    "kind": "main",
    "annotators": ["owner"],
    "labels_per_episode": 1,
}

# Routes with a POST that stores nothing, or with none. Those of OIDC change only accounts.
READ_ONLY_ROUTES = """
    evaluator-version experiment forecast-experiment api-experiment-estimate
    receiver-status mode modes pairwise statistics
    oidc-callback oidc-join oidc-link oidc-sign-in
    api-compare-evaluators api-compare-runs api-conflicts api-docs api-episode api-export
    api-gate-check api-judging-estimate api-report api-runs api-sample api-study-rubric audit-log
    suspect-labels compare-evaluators compare-runs conflicts data difference differences
    episode-schema episodes evaluator evaluator-costs evaluators export filter-suggestions
    forecast-judging gates gold health home job judging-progress label label-home label-sheet
    overview packs plotly release report rubric rubric-version runs schema settings slices studies
    study suite trend try-out write-results
"""


class Request(NamedTuple):
    """`data` is the body. `prepare(world)` may store rows, and returns fields to replace."""

    route: str
    data: object = None
    method: str = "POST"
    query: str = ""
    content_type: str = MULTIPART_CONTENT
    user: str | None = "owner"
    url_arguments: dict = {}
    headers: dict = {}
    prepare: object = None
    runs_jobs: bool = False  # also compare after the jobs that the request causes


def build_json_request(route, data=None, method="POST", **fields):
    return Request(route, data, method, content_type="application/json", **fields)


def add_priced_judge(world):
    spec = {"name": "priced", "kind": "judge", "model": "m", "preset": "conversation"}
    spec["prices"] = ONE_CENT_PRICES
    version, _ = add_evaluator(world.project, None, spec, is_reserved=lambda name: False)
    return {"url_arguments": {"pk": version.evaluator_id}}


def add_token(world):
    return {"headers": {"Authorization": f"Bearer {issue_token(world.users['owner'])}"}}


def add_newcomer(world):
    add_member(world.project, "newcomer", "annotator")
    return {}


def add_calibration_round(world):
    plan = plan_sample(world.project, "", size=1, design="random", kind="calibration")
    create_study(
        world.project,
        plan,
        name="open",
        annotators=["owner", "reviewer"],
        by=None,
        kind="calibration",
    )
    assignment = lease_next_assignment(
        get_participant_or_404(find_member(world.project, "owner"), "open")
    )
    return {"url_arguments": {"assignment": assignment.key, "study": "open"}}


def add_judging(world):
    ids = [row.pk for row in world.rows]
    job = start_judging(create_planner(world.judge), None, ids, None)
    return {"url_arguments": {"pk": job.pk}}


def pause_drafting(world):
    world.project.jobs.filter(rule_draft=world.rule_draft).update(state="paused")
    return {}


def pause_proposing(world):
    world.project.jobs.filter(pk=world.proposing.pk).update(state="paused")
    return {}


def queue_experiment(world):
    world.project.jobs.filter(experiment=world.experiment).update(state="queued")
    return {}


def add_router_examples(world):
    episodes = [episode(user(f"Example {index}")) for index in range(MIN_EXAMPLES)]
    store_episodes(world.project, episodes, source="test", default_name="examples")
    rows = world.project.episodes.filter(run__name="examples")
    outcomes = [Outcome.PASS, Outcome.FAIL]
    store_verdicts(
        [NewVerdict(world.imported.pk, row.pk, Verdict(outcomes[row.pk % 2])) for row in rows]
    )
    spec = {"name": "routed", "kind": "cascade", "judge": "judge", "router": {"threshold": 0.6}}
    version, _ = add_evaluator(world.project, None, spec, is_reserved=lambda name: False)
    return {
        "url_arguments": {"pk": version.pk},
        "data": {"reference": world.imported.evaluator.name},
    }


def add_running_simulation(world):
    job = start_simulation(world.project, Experiment(trials=1), by=None)
    return {"url_arguments": {"name": world.project.simulations.get(job=job).name}}


def add_imported_study(world):
    url = reverse("api-labels", args=[world.project.name], query={"annotator": "a"})
    assert world.client.post(url, LABELS_CSV, "text/csv").status_code == 200
    return {"url_arguments": {"study": "imported"}}


def add_undrawn_episode(world):
    store_episodes(world.project, [episode(user("Later."))], source="later", default_name="later")
    return {}


def add_schema_verdict(world):
    version = find_version(world.project, "schema")
    remove_verdicts(version.verdicts.all())
    store_verdicts([NewVerdict(version.pk, world.rows[0].pk, Verdict(Outcome.PASS))])
    return {}


def download_release(world):
    add_member(Project.objects.get(name="other"), "owner", "owner")
    archive = world.client.get(reverse("api-release", args=[world.project.name])).getvalue()
    return {"data": archive, "url_arguments": {"project": "other"}}


def build_erasure_form(world):
    where = f"episode:{world.item.episode.key}"
    return {"data": {"where": where, "shown": plan_erasure(world.project, where).fingerprint}}


def build_adjudication_form(world):
    labels = world.item.assignments.values_list("latest", flat=True)
    decisions = world.item.adjudications.values_list("pk", flat=True)
    answers = {f"answer-{axis}": "pass" for axis in AXES}
    return {
        "data": answers
        | {"reason": "Allowed.", "labels": list(labels), "decisions": list(decisions)}
    }


def build_bulk_form(world):
    return {"data": {"blamed": "gold", "cause": "Outdated", "episode": [world.rows[1].pk]}}


def build_rename_form(world):
    return {"data": {"cause": world.diagnosis.cause, "new_name": "renamed"}}


def build_referral_form(world):
    item = world.study.items.order_by("position")[1]
    return {"data": {"axis": "task"}, "url_arguments": {"item": item.pk}}


def build_pack_form(world):
    pack = world.project.packs.get(name="airline")
    text = "{name: airline, extends: generic, writing_tools: [other_tool]}"
    return {"data": {"action": "save", "text": text, "replaces": pack.pk}}


def build_tool_list_form(world):
    tools = {
        "tools": [
            {
                "name": "cancel_reservation",
                "inputSchema": {"type": "object", "required": ["reason"]},
            }
        ]
    }
    file = SimpleUploadedFile("tools.json", json.dumps(tools).encode())
    return {"data": {"file": file, "target": "pack airline", "since": "2000-01-01T00:00"}}


def build_rubric_form():
    fields = {
        f"form-{index}-{name}": value
        for index, axis in enumerate(RUBRIC_AXES)
        for name, value in axis.items()
    }
    return fields | {"form-TOTAL_FORMS": 4, "form-INITIAL_FORMS": 0, "edited_version": 1}


MUTATING_REQUESTS = [
    # Accounts and members.
    Request("sign-in", {"username": "owner", "password": PASSWORD}, user=None),
    Request("sign-out"),
    Request(
        "password",
        {"old_password": PASSWORD, "new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD},
    ),
    Request("join", {"username": "new", "password1": PASSWORD, "password2": PASSWORD}, user=None),
    Request("projects", {"name": "third"}),
    Request("demo"),
    Request("invite", {"role": "annotator"}),
    Request("revoke-invitation"),
    Request("reset-password"),
    Request("change-member", {"role": "annotator"}),
    Request("change-member", {"remove": "1"}, prepare=add_calibration_round),
    Request("create-token", {"name": "script"}),
    Request("revoke-token"),
    # Episodes.
    Request("redaction", {"level": "personal", "save": ""}),
    build_json_request("api-episodes", EPISODE_JSON, runs_jobs=True),
    Request(
        "upload", f'[["new.json", {len(EPISODE_JSON)}]]\n{EPISODE_JSON}', content_type="text/plain"
    ),
    Request("api-release", content_type="application/zip", prepare=download_release),
    Request("rename-run", {"name": "renamed"}),
    build_json_request("api-rename-run", {"name": "renamed"}, "PUT"),
    Request("erase", prepare=build_erasure_form),
    build_json_request("api-erase", {"where": "episode:id0", "confirm": True}),
    # Packs and schemas.
    Request("new-pack", {"action": "save", "text": "{name: shop, writing_tools: [pay]}"}),
    Request("pack", prepare=build_pack_form, runs_jobs=True),
    Request("start-pack", {"name": "started", "writes": ["tool id"]}),
    Request(
        "set-result-state",
        {"pack": "airline", "tool": "cancel_reservation", "shape": "{}", "state": "failed"},
        runs_jobs=True,
    ),
    Request("start-rule-draft", {"action": "start", "model": "m", "provider": "openai"}),
    Request("rule-draft", {"rule": "valid"}, runs_jobs=True),
    Request("control-drafting", {"action": "cancel"}, prepare=pause_drafting),
    Request("choose-pack", {"pack": "retail"}),
    Request("schemas", prepare=build_tool_list_form),
    Request("remove-schemas"),
    Request("acknowledge-drift"),
    # Evaluators and verdicts.
    Request("new-evaluator", JUDGE_FORM),
    Request("new-evaluator", JUDGE_FORM | {"action": "try", "count": 1}, runs_jobs=True),
    Request("edit-evaluator", JUDGE_FORM),
    build_json_request(
        "api-evaluators",
        {"name": "both", "kind": "hybrid", "members": ["native", "boundary"]},
        runs_jobs=True,
    ),
    build_json_request(
        "api-verdicts", [{"episode": "id0", "evaluator": "j id", "verdict": "fail", "repeat": 1}]
    ),
    Request("start-judging", runs_jobs=True),
    build_json_request("api-judgings", {"evaluator": "cascade"}, runs_jobs=True),
    Request("control-judging", {"action": "cancel"}, prepare=add_judging),
    build_json_request("api-judging", {"action": "pause"}, prepare=add_judging),
    Request("promote-version", runs_jobs=True),
    build_json_request("api-promote-version", {"evaluator": "judge@2"}),
    Request("start-experiment", {"study": "pilot", "split": "tuning"}, runs_jobs=True),
    build_json_request("api-experiments", {"evaluator": "judge@2", "split": "tuning"}),
    Request("control-experiment", {"action": "cancel"}, prepare=queue_experiment),
    build_json_request("api-experiment", {"action": "pause"}, prepare=queue_experiment),
    Request("train-router", prepare=add_router_examples),
    Request(
        "simulations",
        {"trials": 1, "checker": "rules", "digest": "ledger", "provider": "openai"},
        runs_jobs=True,
    ),
    Request(
        "simulation",
        {"trials": 1, "checker": "rules", "digest": "ledger", "provider": "openai"},
    ),
    Request("change-simulation", prepare=add_running_simulation),
    # Failure modes.
    Request("change-mode", {"mode": "extra_write", "action": "merge", "name": "wrong_order"}),
    build_json_request("api-modes", {"mode": "wrong_argument", "action": "dismiss"}),
    Request("propose-modes", {"model": "m", "provider": "openai"}, runs_jobs=True),
    Request("control-proposing", {"action": "cancel"}, prepare=pause_proposing),
    # Studies and labels.
    Request("new-study", STUDY_FIELDS),
    build_json_request("api-studies", STUDY_FIELDS),
    Request("change-study", {"action": "add", "name": "newcomer"}, prepare=add_newcomer),
    Request("change-study", {"action": "exclude", "name": "owner", "reason": "Guessed."}),
    Request("change-study", {"action": "hold"}),
    Request("change-study", {"action": "declare"}, prepare=add_imported_study),
    Request("change-study", {"action": "delete"}, prepare=add_calibration_round),
    Request("rounds", {"action": "draw", "size": 1}, prepare=add_undrawn_episode),
    Request("rounds", {"action": "save", "every": "week", "round_size": 5}),
    build_json_request("api-rounds", {"size": 1}, prepare=add_undrawn_episode),
    build_json_request("api-study", {"is_held_aside": True}, "PATCH"),
    build_json_request("api-study", method="DELETE", prepare=add_calibration_round),
    build_json_request("api-annotators", {"name": "newcomer"}, prepare=add_newcomer),
    build_json_request("api-exclusions", {"name": "owner", "reason": "Guessed."}),
    Request("revise-rubric", build_rubric_form(), prepare=add_calibration_round),
    build_json_request("api-rubric", {"axes": RUBRIC_AXES}, "PUT"),
    Request("label-queue", user="annotator"),
    build_json_request("api-next", user="annotator"),
    build_json_request(
        "api-label", {"answers": dict.fromkeys(AXES, "fail")}, "PUT", user="annotator"
    ),
    build_json_request("api-skip", {"reason": "Unreadable."}, "PUT", prepare=add_calibration_round),
    Request(
        "api-labels",
        LABELS_CSV + "id2,pass\n",
        query="annotator=a",
        content_type="text/csv",
        prepare=add_imported_study,
    ),
    Request("adjudicate", prepare=build_adjudication_form),
    build_json_request(
        "api-adjudicate", {"answers": dict.fromkeys(AXES, "pass"), "reason": "Allowed."}, "PUT"
    ),
    # Review and monitoring.
    Request("case", {"blamed": "gold", "cause": "Outdated"}),
    build_json_request("api-diagnoses", {"episode": "id1", "blamed": "gold", "cause": "Outdated"}),
    Request("set-causes", prepare=build_bulk_form),
    Request("blind-spots", prepare=build_rename_form),
    Request("refer-label", prepare=build_referral_form),
    Request("withdraw-diagnosis"),
    build_json_request("api-diagnosis", method="DELETE"),
    Request("monitor", MONITOR_FORM),
    Request("monitor-failures", MONITOR_FORM),
    Request("monitor-schemas", MONITOR_FORM, prepare=add_schema_verdict),
    Request("saved-monitor", MONITOR_FORM),
    Request("delete-monitor"),
    Request(
        "suites", {"name": "second", "study": "pilot", "axis": "task", "evaluators": ["native"]}
    ),
    Request("accept-baseline"),
    Request("delete-suite"),
    # Live traffic.
    Request("create-ingest-token"),
    Request("live-judge", {"percent": 10, "daily_budget_usd": 1}, prepare=add_priced_judge),
    build_json_request("otlp-traces", build_request(build_trace()), prepare=add_token),
    build_json_request("otlp-logs", build_request([LOG_RECORD], signal="Logs"), prepare=add_token),
]
