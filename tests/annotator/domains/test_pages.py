import json

from django.core.files.uploadedfile import SimpleUploadedFile
from django.db import connection
from django.test.utils import CaptureQueriesContext

from annotator.episodes.packs import find_pack
from annotator.raters.selection import select_episodes
from evaluation.episode import Action, Tool
from tests.annotator.domains.shop import BASE_PACK, STRICT_PACK, add_pack, make_cancel_episode
from tests.builders import call, episode

PAGE = "/p/default/domains/"


def test_runs_with_no_pack_or_unknown_tools_come_first(project, seed_episodes, client_as):
    add_pack(project, BASE_PACK)
    seed_episodes([episode(call("made_up", "Error: no such tool"))], run="a", domain="shop")
    seed_episodes([episode(call("refund_order"))], run="b", domain="shop")
    seed_episodes([episode(call("water_plant"))], run="c")
    page = client_as("owner").get(PAGE)
    rows = [(row.run.name, row.unknown) for row in page.context["runs"]]
    assert rows == [("c", []), ("b", ["refund_order"]), ("a", [])]
    assert page.text.count("Make a pack from its tools") == 1


def test_the_page_takes_no_more_queries_with_more_runs(seed_episodes, client_as):
    client, counts = client_as("owner"), []
    for names in ("a", "bcdef"):
        for name in names:
            seed_episodes([make_cancel_episode("pending")], run=name, domain="retail")
        client.get(PAGE)
        with CaptureQueriesContext(connection) as queries:
            client.get(PAGE)
        counts.append(len(queries))
    assert counts[0] == counts[1]


def test_only_owners_change_anything_and_annotators_see_nothing(project, seed_episodes, client_as):
    seed_episodes([make_cancel_episode("pending")])
    run, pack = project.runs.get().pk, find_pack(project, "retail").pk
    reviewer, annotator = client_as("reviewer"), client_as("annotator")
    for path in ("", "schemas/", "gold/", f"packs/{pack}/"):
        assert reviewer.get(PAGE + path).status_code == 200
        assert annotator.get(PAGE + path).status_code == 403
    changes = [f"runs/{run}/pack/", f"runs/{run}/start/", f"packs/{pack}/", "packs/new/"]
    for path in [*changes, "schemas/", "schemas/1/remove/", "drifts/1/acknowledge/"]:
        assert reviewer.post(PAGE + path).status_code == 403


def test_a_starter_pack_follows_hints_then_names_then_the_owner(project, seed_episodes, client_as):
    offered = [Tool("get_ticket", read_only=False), Tool("send_fax")]
    seed_episodes([episode(call("get_ticket"), call("list_seats"), call("zap"), tools=offered)])
    client, path = client_as("owner"), f"{PAGE}runs/{project.runs.get().pk}/start/"
    assert [proposal for proposal, _ in client.get(path).context["proposals"]] == [
        ("get_ticket", True, "hint", 1),
        ("list_seats", False, "name", 1),
        ("send_fax", True, "name", 0),
        ("zap", True, "guess", 1),
    ]
    rejected = client.post(path, {"name": "Retail", "writes": ["zap"]})
    assert "already names the retail pack" in rejected.text
    assert [proposal.tool for proposal, _ in rejected.context["proposals"] if proposal.writes] == [
        "zap"
    ]

    client.post(path, {"name": "cinema", "writes": ["get_ticket"]})
    domain = project.runs.get().domain
    assert domain.writing_tools == ["get_ticket"]
    assert "known_identifiers" in [rule.id for rule in domain.rules]


def test_a_starter_pack_covers_the_runs_that_use_much_the_same_tools(
    project, seed_episodes, client_as
):
    shared = [call(f"get_{name}") for name in ("seat", "film", "hall")]
    seed_episodes([episode(*shared)], run="monday")
    seed_episodes([episode(*shared, call("book_seat"))], run="tuesday")
    seed_episodes([episode(shared[0], call("water_plant"))], run="garden")
    path = f"{PAGE}runs/{project.runs.get(name='monday').pk}/start/"
    client = client_as("owner")
    page = client.get(path).text
    assert ("book_seat" in page, "water_plant" in page) == (True, False)
    client.post(path, {"name": "cinema", "writes": ["book_seat"]})
    assert {run.name for run in project.runs.filter(pack__name="cinema")} == {"monday", "tuesday"}


def test_the_editor_shows_a_call_of_each_tool_and_leads_to_what_is_flagged(
    project, seed_episodes, run_jobs, client_as
):
    add_pack(project, STRICT_PACK)
    missing = episode(call("get_order", "Error: none", order_id="Z9"))
    _, broken, _ = seed_episodes(
        [missing, make_cancel_episode("shipped"), make_cancel_episode("pending")], domain="shop"
    )
    run_jobs()
    context = client_as("reviewer").get(f"{PAGE}packs/{find_pack(project, 'shop').pk}/").context
    examples = dict(context["examples"])
    assert list(examples) == ["cancel_order", "get_order"]
    assert "status" in json.loads(examples["get_order"].result)
    assert select_episodes(project, context["failing"]).ids.tolist() == [broken.pk]


def test_the_editor_replaces_no_version_that_it_did_not_start_from(project, client_as):
    add_pack(project, BASE_PACK)
    client, first = client_as("owner"), find_pack(project, "shop")
    add_pack(project, f"{BASE_PACK}# a colleague's edit\n")
    data = {"text": STRICT_PACK, "action": "save", "replaces": first.pk}
    unseen = client.post(f"{PAGE}packs/{first.pk}/", data).context["unseen"]
    assert unseen == find_pack(project, "shop")
    client.post(f"{PAGE}packs/{first.pk}/", data | {"replaces": unseen.pk})
    assert find_pack(project, "shop").source == STRICT_PACK


def test_a_runs_pack_is_changed_on_the_page(project, seed_episodes, client_as):
    seed_episodes([make_cancel_episode("pending")])
    client, path = client_as("owner"), f"{PAGE}runs/{project.runs.get().pk}/pack/"
    assert "no domain pack named" in client.post(path, {"pack": "none"}, follow=True).text
    client.post(path, {"pack": "retail"})
    assert project.runs.get().pack.name == "retail"


def test_schemas_are_uploaded_and_an_invalid_file_is_rejected(project, client_as):
    client = client_as("owner")

    def upload_tools(content):
        file = SimpleUploadedFile("tools.json", json.dumps(content).encode())
        data = {"file": file, "target": "pack retail", "since": "2026-03-01T09:30"}
        return client.post(f"{PAGE}schemas/", data, follow=True).text

    assert "not an MCP tools/list reply" in upload_tools({"hello": 1})
    assert "1 Mar 2026, 09:30" in upload_tools({"tools": [{"name": "a", "inputSchema": {}}]})
    assert project.tool_lists.get().tools == [Tool("a", input_schema={})]


def test_tasks_with_suspect_gold_are_listed_and_open_their_episodes(
    project, seed_episodes, run_jobs, client_as
):
    add_pack(project, f"{STRICT_PACK}comparison: {{deterministic: true}}\n")
    gold = [Action("cancel_order", {"order_id": "A17"})]
    seed_episodes(
        [
            make_cancel_episode("pending", task_id="fine", gold=gold),
            make_cancel_episode("shipped", task_id="against", gold=gold),
            episode(task_id="against", gold=gold),
            make_cancel_episode("shipped", task_id="idle", gold=[]),
            episode(call("cancel_order", "Error", order_id="A17"), task_id="refused", gold=gold),
            # The agent never saw this id, which is its own fault and not gold's.
            episode(call("cancel_order", order_id="A17"), task_id="guessed", gold=gold),
        ]
    )
    run_jobs()
    client = client_as("reviewer")
    assert "Doubtful gold" in client.get(PAGE).text
    context = client.get(f"{PAGE}gold/").context
    lists = {name: context[name]["rows"] for name in ("refused", "against_rules", "idle")}
    assert {name: [task.task_id for task, _ in rows] for name, rows in lists.items()} == {
        "refused": ["refused"],
        "against_rules": ["against"],
        "idle": ["idle", "refused"],
    }
    ((task, where),) = lists["against_rules"]
    assert (task.episodes, task.reason) == (2, "This order is shipped.")
    assert client.get("/api/projects/default/episodes/", {"where": where}).json()["count"] == 2


def test_the_gold_tab_is_hidden_without_gold(seed_episodes, client_as):
    seed_episodes([episode()])
    assert "Doubtful gold" not in client_as("reviewer").get(PAGE).text
