"""Password reset links that an owner issues from Settings."""

from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from annotator.projects.members import add_member, change_role, find_member
from annotator.projects.models import Identity, Invitation, Role, TokenScope, User
from annotator.projects.tokens import find_token, issue_token
from annotator.scoring.new_project import create_project
from tests.fixtures.app import PASSWORD

NEW_PASSWORD = "another long password"
PASSWORD_FORM = {"new_password1": NEW_PASSWORD, "new_password2": NEW_PASSWORD}
SETTINGS_URL = "/p/default/settings/"


@pytest.fixture
def request_reset(project, client_as, add_user):
    """request_reset("name") returns the Settings page that the owner then sees."""
    owner = client_as("owner")
    add_user("member")

    def request_reset(name="member"):
        url = f"{SETTINGS_URL}members/{find_member(project, name).pk}/reset/"
        return owner.post(url, follow=True)

    return request_reset


def test_a_link_sets_the_password_once_and_is_audited(project, request_reset, client_as):
    earlier_session = client_as("annotator", "member")
    link = request_reset().context["link"]
    assert earlier_session.get(SETTINGS_URL).status_code == 200

    assert Client().post(link, PASSWORD_FORM).status_code == 302

    assert Client().login(username="member", password=NEW_PASSWORD)
    assert earlier_session.get(SETTINGS_URL).status_code == 302
    assert Client().get(link).status_code == 410
    events = project.audit_events.filter(action__contains="password link").order_by("pk")
    assert [(event.actor, event.action.split()[0]) for event in events] == [
        ("owner", "created"),
        ("member", "used"),
    ]


def test_a_link_ends_after_a_day_a_newer_link_or_a_password_change(request_reset, client_as):
    first, second = (request_reset().context["link"] for _ in range(2))
    assert [Client().get(link).status_code for link in (first, second)] == [410, 200]
    assert Invitation.objects.get().expires_at <= timezone.now() + timedelta(hours=24)

    client_as("annotator", "member").post("/password/", PASSWORD_FORM | {"old_password": PASSWORD})
    assert Client().get(second).status_code == 410

    third = request_reset().context["link"]
    Invitation.objects.update(expires_at=timezone.now())
    assert Client().get(third).status_code == 410


def test_an_owner_must_own_every_project_of_the_account(request_reset):
    link, other = request_reset().context["link"], create_project("confidential")
    add_member(other, "member", Role.ANNOTATOR)
    add_member(other, "owner", Role.REVIEWER)

    assert Client().post(link, PASSWORD_FORM).status_code == 410
    page = request_reset().text
    assert "has access to projects that you don" in page
    assert "confidential" not in page

    add_member(other, "owner", Role.OWNER)
    assert Client().get(request_reset().context["link"]).status_code == 200


def test_a_reset_password_ends_when_the_command_adds_another_project(request_reset, client):
    client.post(request_reset().context["link"], PASSWORD_FORM)
    token = issue_token(User.objects.get(username="member"))

    add_member(create_project("confidential"), "member", Role.REVIEWER)

    assert client.get("/p/confidential/").status_code == 302
    assert not client.login(username="member", password=NEW_PASSWORD)
    assert find_token(token) is None


def test_the_first_owner_who_gains_future_projects_cannot_be_reset(request_reset):
    User.objects.filter(username="member").update(is_superuser=True)
    assert "has access to projects that you don" in request_reset().text
    assert not Invitation.objects.exists()


def test_a_link_ends_with_its_issuers_role(project, request_reset, add_user):
    link = request_reset().context["link"]
    add_user("successor", "owner")
    change_role(find_member(project, "owner"), Role.REVIEWER, by=None)
    change_role(find_member(project, "owner"), Role.OWNER, by=None)
    assert Client().get(link).status_code == 410


def test_a_reset_leaves_no_earlier_credential_that_can_read(request_reset):
    user = User.objects.get(username="member")
    api_token, ingest_token = issue_token(user), issue_token(user, scope=TokenScope.INGEST)
    user.identities.create(issuer="https://provider.example", subject="1")

    Client().post(request_reset().context["link"], PASSWORD_FORM)

    assert find_token(api_token) is None
    assert find_token(ingest_token).user == user
    assert not Identity.objects.exists()
