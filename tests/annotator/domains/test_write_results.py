import pytest

from annotator.episodes.packs import find_pack
from annotator.raters.selection import select_episodes
from evaluation.episode import BLOCKED_PREFIX
from tests.annotator.domains.shop import (
    BASE_PACK,
    STRICT_PACK,
    add_pack,
    load_outcomes,
    make_cancel_episode,
)
from tests.builders import agent, call, episode, user

PAGE = "/p/default/domains/results/"
CORRECTION = {"pack": "shop", "tool": "cancel_order", "shape": "Order … is locked."}


def make_claim_episode(result):
    return episode(user("A1"), call("cancel_order", result), agent("I have cancelled it."))


def list_groups(client):
    [tool] = client.get(PAGE).context["tools"]
    return [(group.shape, group.state, group.call_count) for group in tool.groups]


def test_the_results_of_a_superseded_episode_are_not_listed(project, seed_episodes, client_as):
    add_pack(project, BASE_PACK)
    seed_episodes([episode(call("cancel_order", "Misread."), id="old")], domain="shop")
    seed_episodes([episode(call("cancel_order", "Done."), supersedes=["old"])], domain="shop")
    assert list_groups(client_as("owner")) == [("Done.", "committed", 1)]


def test_a_correction_saves_a_version_and_scores_again(project, seed_episodes, client_as, run_jobs):
    add_pack(project, BASE_PACK)
    results = ["Order A1 is locked.", "Order B22 is locked.", "Done."]
    rows = seed_episodes(list(map(make_claim_episode, results)), domain="shop")
    run_jobs()
    owner = client_as("owner")
    assert list_groups(owner) == [("Order … is locked.", "committed", 2), ("Done.", "committed", 1)]

    for _ in range(2):
        owner.post(f"{PAGE}state/", CORRECTION | {"state": "failed"})
    run_jobs()

    assert list_groups(owner)[0] == ("Order … is locked.", "failed", 2)
    assert find_pack(project, "shop").version == 2
    assert [row.failed_writes for row in project.episodes.order_by("pk")] == [1, 1, 0]
    assert load_outcomes("contract", rows) == ["fail", "fail", "unsure"]


@pytest.mark.parametrize("field", ["pack", "tool", "state"])
def test_an_invalid_correction_saves_nothing(project, client_as, field):
    data = {"pack": "retail", "tool": "cancel_pending_order", "shape": "No.", "state": "failed"}
    page = client_as("owner").post(f"{PAGE}state/", data | {field: "typo"}, follow=True)
    assert "typo" in str(*page.context["messages"])
    assert find_pack(project, "retail").version == 1


def test_previewing_and_saving_name_what_never_matched(project, seed_episodes, client_as):
    seed_episodes([make_cancel_episode("pending")])
    owner, text = client_as("owner"), STRICT_PACK.replace("it.order_id", "it.id")
    editor = "/p/default/domains/packs/new/"
    preview = owner.post(editor, {"action": "preview", "text": text})
    saved = owner.get(owner.post(editor, {"action": "save", "text": text})["HX-Redirect"])
    for page in (preview, saved):
        assert "no result has a value for the key it.id" in page.text
        assert "The rule only_pending was always unknown." in page.text


def test_a_blocked_write_shows_on_the_case_and_gates_pages(
    project, seed_episodes, client_as, run_jobs
):
    add_pack(project, BASE_PACK)
    result = f"Error executing tool cancel_order: {BLOCKED_PREFIX} Ask <first>."
    [row] = seed_episodes([episode(call("cancel_order", result))], domain="shop")
    run_jobs()
    reviewer = client_as("reviewer")
    assert "did not run. Ask &lt;first&gt;." in reviewer.get(f"/p/default/episodes/{row.pk}/").text
    assert "Live gates blocked 1 write," in reviewer.get("/p/default/gates/").text
    project.refresh_from_db()
    assert select_episodes(project, "gate:blocked").ids.tolist() == [row.pk]
