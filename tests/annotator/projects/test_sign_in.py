from datetime import timedelta

import pytest
from django.test import Client
from django.utils import timezone

from annotator.projects.invitations import create_invitation
from annotator.projects.members import add_member, find_member
from annotator.projects.models import SignInAttempt, User
from annotator.projects.sign_in import (
    MAX_ATTEMPTS_PER_CLIENT,
    MAX_ATTEMPTS_PER_USERNAME,
    WINDOW_MINUTES,
)
from evaluation.errors import InputError
from tests.fixtures.app import PASSWORD


def sign_in(username, password=PASSWORD, client=None, **environ):
    """Return "accepted", "throttled" or "rejected"."""
    form = {"username": username, "password": password}
    response = (client or Client()).post("/sign-in/", form, **environ)
    if response.status_code == 302:
        return "accepted"
    return "throttled" if "Too many attempts" in response.text else "rejected"


def exhaust_attempts(username, **options):
    for _ in range(MAX_ATTEMPTS_PER_CLIENT):
        assert sign_in(username, "guess", **options) == "rejected"


def test_guesses_throttle_one_username_at_one_address_for_the_window(add_user):
    add_user("first"), add_user("second")
    exhaust_attempts("first")
    assert sign_in("first", REMOTE_ADDR="192.0.2.1") == "accepted"
    assert sign_in("second") == "accepted"
    assert sign_in("first") == sign_in("FIRST") == "throttled"
    assert sign_in("first", HTTP_X_FORWARDED_FOR="192.0.2.1") == "throttled"
    SignInAttempt.objects.update(at=timezone.now() - timedelta(minutes=WINDOW_MINUTES + 1))
    assert sign_in("first") == "accepted"
    assert not SignInAttempt.objects.exists()


@pytest.mark.parametrize(
    ("guesser", "same_client", "other_client"),
    [
        ("192.0.2.1", "192.0.2.2, 192.0.2.1", "192.0.2.2"),
        ("2001:db8::1", "2001:db8::2", "2001:db8:1::1"),
        ("::ffff:192.0.2.1", "192.0.2.1", "::ffff:192.0.2.2"),
    ],
)
def test_behind_a_proxy_the_last_forwarded_address_counts(
    add_user, settings, guesser, same_client, other_client
):
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")
    add_user("first")
    exhaust_attempts("first", HTTP_X_FORWARDED_FOR=guesser)
    assert sign_in("first", HTTP_X_FORWARDED_FOR=same_client) == "throttled"
    assert sign_in("first", HTTP_X_FORWARDED_FOR=other_client) == "accepted"


def test_guesses_from_many_addresses_throttle_all_but_a_known_browser(add_user, client):
    sign_in(add_user("first").username, client=client)
    client.post("/sign-out/")
    for index in range(MAX_ATTEMPTS_PER_USERNAME):
        assert sign_in("first", "guess", REMOTE_ADDR=f"192.0.2.{index}") == "rejected"
    assert sign_in("first") == "throttled"
    assert sign_in("first", client=client) == "accepted"
    exhaust_attempts("first", client=client)
    assert sign_in("first", client=client) == "throttled"


def test_a_device_cookie_is_valid_for_one_account_and_password(add_user, client):
    first, second = add_user("first"), add_user("second")
    sign_in("second", client=client)
    client.cookies[f"dissensus_device_{first.pk}"] = client.cookies[
        f"dissensus_device_{second.pk}"
    ].value
    second.set_password(PASSWORD)
    second.save()
    for username in "first", "second":
        exhaust_attempts(username)
        assert sign_in(username, client=client) == "throttled"


@pytest.mark.parametrize(("stored", "typed"), [("bob", "Bob"), ("Émile", "éMILE")])
def test_every_lookup_of_a_username_ignores_case(project, add_user, stored, typed):
    user = add_user(stored)
    assert sign_in(typed) == "accepted"
    assert find_member(project, typed).user == add_member(project, typed, "annotator").user == user
    form = {"username": typed, "password1": PASSWORD, "password2": PASSWORD}
    assert "already exists" in Client().post(create_invitation(project, "annotator"), form).text


def test_older_accounts_that_differ_only_in_case_stay_distinct(project):
    for username in "Bob", "bob":
        user = User.objects.create_user(username, password=f"password of {username}")
        project.members.create(user=user, role="annotator")
    for username in "Bob", "bob":
        assert sign_in(username, f"password of {username}") == "accepted"
        assert find_member(project, username).user.username == username
    assert sign_in("Bob", "password of bob") == sign_in("BOB", "password of bob") == "rejected"
    with pytest.raises(InputError, match="matches Bob and bob"):
        add_member(project, "BOB", "owner")
