from django.urls import reverse
from playwright.sync_api import expect

from annotator.episodes.packs import find_pack
from tests.annotator.domains.shop import BASE_PACK, STRICT_PACK, add_pack, make_cancel_episode


def test_the_flagged_episodes_appear_once_a_pack_edit_is_scored(
    page_as, project, seed_episodes, run_jobs
):
    add_pack(project, BASE_PACK)
    seed_episodes([make_cancel_episode("shipped")], domain="shop")
    run_jobs()
    add_pack(project, STRICT_PACK)
    page = page_as("owner")
    page.goto(reverse("pack", args=[project.name, find_pack(project, "shop").pk]))
    page.get_by_role("link", name="See what it flags").click()
    expect(page.get_by_role("heading", name="Scoring is pending")).to_be_visible()
    run_jobs()
    expect(page.get_by_role("link", name="Cancel A17.")).to_be_visible(timeout=20_000)
