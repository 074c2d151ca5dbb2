import re

from django.utils import timezone

from annotator.projects import audit
from annotator.projects.members import add_member
from annotator.projects.models import Token
from annotator.scoring.new_project import create_project

AUDIT_LOG = "/p/default/settings/audit/"


def test_paging_and_search_reach_every_entry(project, client_as):
    owner = client_as("owner")
    for index in range(120):
        audit.record_event(project, None, f"exported file-{index}")
    pages = "".join(owner.get(AUDIT_LOG, {"page": page}).text for page in (1, 2, 3))
    assert re.findall(r"file-(\d+)", pages) == [str(index) for index in reversed(range(120))]
    results = owner.get(AUDIT_LOG, {"q": "COMMAND file-119"}).text
    assert re.findall(r"exported file-(\d+)", results) == ["119"]


def test_a_token_is_recorded_in_each_project_of_its_user(project, client_as):
    client, other_project = client_as("reviewer"), create_project("other")
    add_member(other_project, "reviewer", "reviewer")
    unrelated_project = create_project("unrelated")
    client.post("/p/default/settings/tokens/", {"name": "nightly"})
    token_id = Token.objects.get().pk
    client.post(f"/p/default/settings/tokens/{token_id}/revoke/")
    for scope in project, other_project:
        events = scope.audit_events.filter(actor="reviewer").order_by("pk")
        assert [event.action for event in events] == [
            f"{verb} API token {token_id} (nightly) of reviewer" for verb in ("created", "revoked")
        ]
    assert not unrelated_project.audit_events.exists()


def test_a_repeated_action_is_totalled_within_the_window(project, client_as):
    audit.record_repeated(project, None, "imported episodes", 5)
    project.audit_events.update(at=timezone.now() - audit.REPEAT_WINDOW)
    for item_count in 3, 4:
        audit.record_repeated(project, None, "imported episodes", item_count)
    page = client_as("owner").get(AUDIT_LOG).text
    assert re.findall(r"\((\d+) in (\d+) request", page) == [("7", "2"), ("5", "1")]
