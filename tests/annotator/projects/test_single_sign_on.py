"""OpenID Connect, against a provider on loopback."""

from dataclasses import replace

import httpx
import pytest
from django.conf import settings as django_settings
from django.test import Client

from annotator.core.oidc_settings import read_oidc_provider
from annotator.projects.invitations import create_first_owner_link, create_invitation
from annotator.projects.members import add_member, find_member, remove_member
from annotator.projects.models import Identity, Role, User
from evaluation.errors import InputError
from tests.oidc_provider import run_provider

SETTINGS_URL = "/p/default/settings/"


@pytest.fixture(scope="module")
def running_provider():
    with run_provider(django_settings.PUBLIC_URL) as provider:
        yield provider


@pytest.fixture
def provider(running_provider, settings, project):
    settings.OIDC_PROVIDER = running_provider
    return running_provider


def authorize(start_response, subject, **form):
    """Sign in at the provider, and return the callback URL to which it redirects."""
    url = start_response.get("Location") or start_response.context["url"]
    with httpx.Client(trust_env=False) as browser:
        form_url = browser.get(url).next_request.url
        signed_in = browser.post(form_url, data={"subject": subject, **form})
        return browser.send(signed_in.next_request).headers["Location"]


def sign_in(client, subject, next_url="", **form):
    return client.get(authorize(client.get("/oidc/sign-in/", {"next": next_url}), subject, **form))


def join(client, link, subject, **form):
    start = client.post(link.replace("/join/", "/oidc/join/"))
    return client.get(authorize(start, subject, **form))


def link_identity(client, subject):
    return client.get(authorize(client.post("/oidc/link/"), subject=subject))


def get_username(client):
    response = client.get("/projects/")
    return response.context["user"].username if response.status_code == 200 else None


def test_an_invitation_creates_an_account_that_signs_in_again(project, provider):
    link = create_invitation(project, Role.REVIEWER)
    assert "single sign-on" in Client().get(link).text

    assert join(Client(), link, "invited", email="new.person@example.com").url == "/p/default/"

    member = find_member(project, "new.person")
    assert (member.role, member.user.has_usable_password()) == ("reviewer", False)
    assert Client().get(link).status_code == 410
    client = Client()
    assert sign_in(client, "invited", SETTINGS_URL, email="renamed@example.com").url == SETTINGS_URL
    assert get_username(client) == "new.person"
    assert sign_in(Client(), "invited", "//elsewhere.example/").url == "/"


def test_a_matching_username_or_email_selects_no_account(project, provider, add_user):
    owner = add_user("owner", "owner")
    User.objects.update(email="Owner@example.com")

    response = sign_in(client := Client(), "namesake", email="Owner@example.com")
    assert (response.status_code, get_username(client)) == (403, None)
    assert list(User.objects.all()) == [owner]

    join(client, create_invitation(project, Role.ANNOTATOR), "namesake", email="Owner@example.com")
    assert get_username(client) == "Owner-2"


def test_a_removed_member_signs_in_to_no_project(project, provider):
    join(Client(), create_invitation(project, Role.REVIEWER), "leaver")
    remove_member(find_member(project, "leaver"), by=None)
    sign_in(client := Client(), "leaver")
    assert client.get("/p/default/").status_code == 404

    join(client := Client(), create_invitation(project, Role.ANNOTATOR), "leaver")
    assert (get_username(client), client.get(SETTINGS_URL).status_code) == ("leaver", 200)


def test_a_signed_in_account_links_and_unlinks_one_identity(project, provider, client_as):
    first, second = client_as("annotator", "first"), client_as("annotator", "second")
    link_identity(first, "shared")
    assert "linked to another account" in link_identity(second, "shared").text
    sign_in(client := Client(), "shared")
    assert get_username(client) == "first"

    first.post("/oidc/link/", {"unlink": ""})
    assert sign_in(Client(), "shared").status_code == 403
    assert project.audit_events.filter(action__endswith="linked single sign-on").count() == 2


def test_a_password_link_links_its_account(project, provider, client_as):
    link_identity(client_as("annotator", "other"), "taken")
    user = add_member(project, "added", Role.REVIEWER).user
    link = create_invitation(project, Role.REVIEWER, user=user)

    client = Client()
    assert join(client, link, "taken").status_code == 400
    join(client, link, "free")

    assert get_username(client) == "added"
    assert "has no password" in client.post("/oidc/link/", {"unlink": ""}).text


def test_the_first_owner_can_use_the_provider(project, provider):
    join(Client(), create_first_owner_link(project), "founder")
    assert find_member(project, "founder").user.is_superuser


def test_a_link_that_is_revoked_meanwhile_creates_no_account(project, provider, client):
    link = create_invitation(project, Role.OWNER)
    callback = authorize(client.post(link.replace("/join/", "/oidc/join/")), subject="late")
    project.invitations.all().delete()
    assert client.get(callback).status_code == 410
    assert not User.objects.exists()


def test_a_callback_works_once_and_only_in_its_own_browser(provider, client_as, client):
    link_identity(client_as("annotator"), "person")
    start = client.get("/oidc/sign-in/")
    assert "code_challenge_method=S256" in start.url
    callback = authorize(start, subject="person")
    client.get("/oidc/sign-in/")  # a second tab

    statuses = [browser.get(callback).status_code for browser in (Client(), client, client)]
    assert statuses == [400, 302, 400]


def test_an_id_token_for_another_sign_in_is_rejected(provider, client_as, client):
    link_identity(client_as("annotator"), "person")
    url = httpx.URL(client.get("/oidc/sign-in/").url).copy_set_param("nonce", "another")
    assert client.get(authorize({"Location": url}, subject="person")).status_code == 502
    assert get_username(client) is None


def test_a_subject_of_another_issuer_selects_no_account(provider, client_as):
    link_identity(client_as("annotator"), "person")
    Identity.objects.update(issuer="https://previous.example")
    assert sign_in(Client(), "person").status_code == 403


def test_provider_failures_are_explained(provider, settings, client):
    state = httpx.URL(client.get("/oidc/sign-in/").url).params["state"]
    response = client.get("/oidc/callback/", {"state": state, "error": "access_denied"})
    assert (response.status_code, "access_denied" in response.text) == (400, True)

    settings.OIDC_PROVIDER = replace(provider, client_secret="incorrect")
    assert sign_in(client, "person").status_code == 502
    for issuer in (f"{provider.issuer}/", f"{provider.issuer}/absent"):
        settings.OIDC_PROVIDER = replace(provider, issuer=issuer)
        assert client.get("/oidc/sign-in/").status_code == 502


def test_it_is_off_by_default(project, client):
    assert read_oidc_provider() is None
    assert "single sign-on" not in client.get("/sign-in/").text
    assert "not configured" in client.get("/oidc/sign-in/").text


@pytest.mark.parametrize(
    ("issuer", "client_id", "message"),
    [
        ("https://provider.example", "", "needs DISSENSUS_OIDC_CLIENT_ID"),
        ("http://provider.example", "id", "Only a loopback address may use http"),
        ("https://provider.example/.well-known/openid-configuration", "id", "without /.well"),
    ],
)
def test_an_invalid_configuration_is_rejected(monkeypatch, issuer, client_id, message):
    monkeypatch.setenv("DISSENSUS_OIDC_ISSUER", issuer)
    monkeypatch.setenv("DISSENSUS_OIDC_CLIENT_ID", client_id)
    with pytest.raises(InputError, match=message):
        read_oidc_provider()
