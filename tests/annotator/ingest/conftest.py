from datetime import timedelta

import pytest
from django.test import Client

from annotator.projects.models import TokenScope
from annotator.projects.tokens import issue_token
from tests.annotator.ingest.otlp import build_request


@pytest.fixture
def sender(add_user, monkeypatch):
    """A client with an ingest token. What it sends is due at once."""
    monkeypatch.setattr("annotator.ingest.receiving.GRACE_PERIOD", timedelta(seconds=-1))
    token = issue_token(add_user("agent", "reviewer"), scope=TokenScope.INGEST)
    return Client(enforce_csrf_checks=True, headers={"Authorization": f"Bearer {token}"})


@pytest.fixture
def send_spans(sender):
    def send(spans, resource=None):
        response = sender.post("/v1/traces", build_request(spans, resource), "application/json")
        assert (response.status_code, response.json()) == (200, {})

    return send
