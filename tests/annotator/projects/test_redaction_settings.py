import pytest
from typer.testing import CliRunner

from annotator.cli.main import app
from annotator.projects.redaction import load_redaction, save_redaction
from evaluation.redaction import Redaction
from tests.builders import call, episode

URL = "/p/default/settings/redaction/"
FORM = {"level": "personal", "added_fields": "zip\r\n\r\n zip ", "added_patterns": r"MRN-\d+"}
EXPECTED = Redaction("personal", ["zip"], [r"MRN-\d+"])


def test_the_preview_applies_unsaved_settings(project, client_as, seed_episodes):
    seed_episodes([episode(call("look_up", {"zip": "80202"}), id="old"), episode(id="new")])
    client = client_as("owner")
    assert "0 values redacted in the episode new" in client.get(URL).text
    assert "[ZIP_1]</mark> <bdi>80202" in client.post(URL, FORM | {"episode": "old"}).text
    assert "&lt;b&gt; <mark>[CUSTOM_1]" in client.post(URL, FORM | {"sample": "<b> MRN-7"}).text
    assert "no episode with the id odl" in client.post(URL, FORM | {"episode": "odl"}).text
    assert load_redaction(project.pk) == Redaction("secrets")


def test_saving_is_audited_without_the_patterns(project, client_as):
    assert client_as("owner").post(URL, FORM | {"save": ""}).status_code == 302
    assert load_redaction(project.pk) == EXPECTED
    expected_action = "set redaction to personal (with 1 added field and 1 added pattern)"
    assert project.audit_events.last().action == expected_action


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"added_patterns": "(?=a)"}, "(?=a): The pattern is not valid RE2"),
        ({"previous": '{"level":"off"}'}, "were changed to secrets since this page"),
    ],
)
def test_a_rejected_form_keeps_its_input(project, client_as, fields, message):
    page = client_as("owner").post(URL, FORM | fields | {"save": ""}).text
    assert message in page
    assert " zip " in page
    assert load_redaction(project.pk) == Redaction("secrets")


def test_the_command_changes_the_level_and_keeps_the_additions(project):
    save_redaction(project, EXPECTED, by=None)
    result = CliRunner().invoke(app, ["project", "set", "--redaction", "off"])
    assert "Redaction in default is off" in result.output
    assert load_redaction(project.pk) == EXPECTED.with_level("off")
