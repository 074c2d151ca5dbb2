import msgspec
import pytest

from evaluation.readers.metadata import sanitize_metadata

BODY = "Zq7" * 12  # made up, like every credential here
HEX = "0f" * 16
PREFIXES = [
    *("sk-", "sk-ant-api03-", "sk_live_", "sk_test_", "rk_live_", "whsec_", "github_pat_11A_"),
    *("ghp_", "ghu_", "glpat-", "xoxb-1-", "xapp-1-", "AIza", "ya29.", "GOCSPX-", "hf_", "npm_"),
    *("pypi-Ag", "dckr_pat_", "shpat_", "dop_v1_", "pplx-", "hvs.", "123456789:AA", "eyJ"),
]


@pytest.mark.parametrize(
    "credential",
    [
        *(prefix + BODY for prefix in PREFIXES),
        f"ASIA{BODY.upper()}",
        f"SG.{BODY}.{BODY}",
        f"dapi{HEX}",
        f"Bearer {BODY}",
        f"-----BEGIN RSA PRIVATE KEY-----\n{BODY}\n-----END RSA PRIVATE KEY-----",
        "password: hunter2",
        f"key={HEX}",
    ],
)
def test_a_credential_is_masked_under_any_name(credential):
    assert sanitize_metadata({"log": [f"sent {credential} twice"]}) == {
        "log": ["sent [removed] twice"]
    }


@pytest.mark.parametrize(
    "fields",
    [
        {"url": "https://hooks.slack.com/services/T0000000/B0000000/hush"},
        {"url": "https://example.com/?ticket_key=7&sig=hush"},
        {"log": "ticket_key=7;token=hush"},
        {"log": "config = {'api_key': 'two hush words'}"},
        {"sent": [{"name": "X-Api-Key", "value": "hush"}, {"key": "password", "value": "hush"}]},
        {"usage": {f"sk_live_hush{BODY}": 3}},
        {"acme_key": f"hush{BODY}", "key": f"hush{BODY}"},
    ],
)
def test_a_credential_is_recognised_by_its_context(fields):
    assert b"hush" not in msgspec.json.encode(sanitize_metadata(fields))


@pytest.mark.parametrize(
    "name",
    [
        *("api_key", "X-API-Key", "OPENAIAPIKEY", "openaiKey", "stripe_key", "encryption_key"),
        *("ssh.key", "clientSecret", "db_pass", "passphrase", "refresh_token", "github_pat"),
    ],
)
def test_a_field_named_as_a_secret_is_dropped_whatever_its_value(name):
    assert sanitize_metadata({name: "hush", "nested": {name: 1234, "a": 1}}) == {"nested": {"a": 1}}


def test_identifiers_and_measurements_are_kept():
    fields = {
        "ticket_key": "SUP-1041",
        "issueKey": "SUP-1041",
        "flag_key": "new-checkout-flow-2027",
        "key": "SUP-7",
        "idempotency_key": "0b9f6d1e-7c1a-4d0e-9a51-3f2b8c6d4e10",
        "cache_key": HEX,
        "commit": HEX,
        "secretary": "front desk",
        "authenticated": True,
        "token_limit": 4096,
        "time_to_first_token": 0.4,
        "dataset": "hf_support_conversations",
        "note": "task-0123456789abcdef, ticket_key=SUP-1041, key: blue",
    }
    assert sanitize_metadata(fields) == fields
