import re
from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from annotator.projects.invitations import create_first_owner_link, create_invitation
from annotator.projects.members import add_member, find_member, remove_member
from annotator.projects.models import Invitation, Token, User
from annotator.projects.tokens import issue_token
from annotator.scoring.new_project import create_project
from evaluation.errors import InputError
from tests.fixtures.app import PASSWORD


def sign_up(link, name):
    return Client().post(link, {"username": name, "password1": PASSWORD, "password2": PASSWORD})


def test_the_first_link_makes_the_owner_once(project):
    second_link, link = create_first_owner_link(project), create_first_owner_link(project)
    assert sign_up(link, "founder").url == "/p/default/"
    assert sign_up(link, "late").status_code == 410
    assert sign_up(second_link, "late").status_code == 410
    assert create_first_owner_link(project) is None
    assert find_member(create_project("later"), "founder").role == "owner"


def test_an_owner_invites_by_link_and_only_its_hash_is_stored(project, client_as):
    page = client_as("owner").post("/p/default/settings/invitations/", {"role": "reviewer"}).text
    link = re.search(r'value="(http[^"]+)"', page)[1]
    assert "points at this computer" in page
    assert link.split("/")[-2] not in str(list(Invitation.objects.values()))
    sign_up(link, "newcomer")
    assert find_member(project, "newcomer").role == "reviewer"


def test_a_link_expires(project):
    link = create_invitation(project, "annotator")
    Invitation.objects.update(expires_at=timezone.now() - timedelta(seconds=1))
    assert sign_up(link, "late").status_code == 410


def test_a_weak_password_does_not_consume_the_link(project):
    link = create_invitation(project, "annotator")
    response = Client().post(link, {"username": "first", "password1": "123", "password2": "123"})
    assert "too short" in response.text
    assert sign_up(link, "first").status_code == 302


def test_a_user_added_by_the_operator_has_no_password_until_they_set_one(project):
    user = add_member(project, "first", "annotator").user
    assert not user.has_usable_password()
    link = create_invitation(project, "annotator", user=user)
    Client().post(link, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert Client().login(username="first", password=PASSWORD)


def test_setting_a_password_ends_the_other_links_that_could(project):
    user = add_member(project, "first", "annotator").user
    unused_link, link = (create_invitation(project, "annotator", user=user) for _ in range(2))
    Client().post(link, {"new_password1": PASSWORD, "new_password2": PASSWORD})
    assert Client().get(unused_link).status_code == 410


@pytest.mark.parametrize(
    ("role", "change", "is_revoked"),
    [
        ("owner", {"remove": ""}, True),
        ("annotator", {"remove": ""}, True),
        ("owner", {"role": "reviewer"}, True),
        ("reviewer", {"role": "annotator"}, True),
        ("reviewer", {"role": "reviewer"}, False),
        ("annotator", {"role": "reviewer"}, False),
    ],
)
def test_removal_and_demotion_revoke_open_invitations(project, client_as, role, change, is_revoked):
    member, link = add_member(project, "member", role), create_invitation(project, "owner")
    url = f"/p/default/settings/members/{member.pk}/"
    page = client_as("owner").post(url, change, follow=True).text
    assert ("Revoked 1 open invitation" in page) == is_revoked
    assert Client().get(link).status_code == (410 if is_revoked else 200)


def test_removal_from_the_last_project_ends_sessions_and_tokens(project, client_as):
    removed_client = client_as("reviewer")
    token = {"Authorization": f"Bearer {issue_token(User.objects.get(username='reviewer'))}"}
    assert Client().get("/api/projects/default/episodes/", headers=token).status_code == 200
    url = f"/p/default/settings/members/{find_member(project, 'reviewer').pk}/"
    page = client_as("owner").post(url, {"remove": ""}, follow=True).text
    assert "removed reviewer" in page
    assert removed_client.get("/projects/").url.startswith("/sign-in/")
    assert Client().get("/api/projects/default/episodes/", headers=token).status_code == 401


def test_removal_from_one_project_keeps_access_to_the_others(project, client_as):
    session, other_project = client_as("reviewer"), create_project("other")
    user = add_member(other_project, "reviewer", "reviewer").user
    token_client = Client(headers={"Authorization": f"Bearer {issue_token(user)}"})
    links = [create_invitation(scope, "reviewer", user=user) for scope in (project, other_project)]
    remove_member(find_member(project, "reviewer"), by=None)
    for client in session, token_client:
        assert client.get("/api/projects/other/episodes/").status_code == 200
        assert client.get("/api/projects/default/episodes/").status_code == 404
    assert [Client().get(link).status_code for link in links] == [410, 200]


@pytest.mark.parametrize("role", ["reviewer", "owner"])
def test_a_member_does_not_consume_an_invitation_that_grants_nothing(project, client_as, role):
    link = create_invitation(project, "reviewer")
    assert "already a member" in client_as(role).post(link).text
    assert find_member(project, role).role == role
    assert sign_up(link, "newcomer").status_code == 302


def test_an_invitation_to_a_higher_role_promotes_a_member(project, client_as):
    client, link = client_as("annotator"), create_invitation(project, "reviewer")
    assert "invited with the reviewer role" in client.get(link).text
    client.post(link)
    assert find_member(project, "annotator").role == "reviewer"
    assert sign_up(link, "late").status_code == 410


def test_an_owner_lists_and_revokes_open_invitations(project, client_as):
    owner = client_as("owner")
    create_invitation(project, "owner")
    Invitation.objects.update(expires_at=timezone.now())
    revoked_link, kept_link = (
        create_invitation(project, "annotator"),
        create_invitation(project, "reviewer"),
    )
    page = owner.get("/p/default/settings/").text
    revoke_url, _ = re.findall(r'action="([^"]+/invitations/\d+/revoke/)"', page)
    assert "</strong> revoked invitation" in owner.post(revoke_url, follow=True).text
    assert [Client().get(link).status_code for link in (revoked_link, kept_link)] == [410, 200]
    assert "already been used or revoked" in owner.post(revoke_url).text


@pytest.mark.parametrize("change", [{"remove": ""}, {"role": "reviewer"}])
def test_the_last_owner_stays(project, client_as, change):
    owner = client_as("owner")
    url = f"/p/default/settings/members/{find_member(project, 'owner').pk}/"
    assert "needs an owner" in owner.post(url, change, follow=True).text
    assert find_member(project, "owner").role == "owner"


def test_a_token_is_revoked_only_by_its_holder(client_as):
    holder_client = client_as("annotator")
    assert "dis_" in holder_client.post("/p/default/settings/tokens/", {"name": "script"}).text
    url = f"/p/default/settings/tokens/{Token.objects.get().pk}/revoke/"
    assert client_as("owner").post(url).status_code == 404
    holder_client.post(url)
    assert not Token.objects.exists()


def test_an_invalid_username_is_rejected(project):
    with pytest.raises(InputError, match="can't be a user name"):
        add_member(project, "two words", "annotator")
