import json
from datetime import timedelta

import pytest
from django.utils import timezone

from tests.fake_model_server import FakeModelServer, Response, build_disconnect


def list_events(receiver):
    return [request.body["event"] for request in receiver.requests]


def make_deliveries_due(project):
    project.deliveries.update(due_at=timezone.now() - timedelta(minutes=1))


def test_an_alert_is_delivered_once_when_raised_and_once_when_cleared(
    add_traffic, add_monitor, run_jobs, receiver
):
    add_traffic(1, differ=30)
    monitor = add_monitor(where="zebra")
    run_jobs()
    add_traffic(2, differ=30)
    run_jobs()
    add_traffic(3, agree=30)
    run_jobs()
    assert list_events(receiver) == ["raised", "cleared"]
    raised = receiver.requests[0].body
    assert (raised["rate"], raised["episodes"], raised["threshold"]) == (0, 30, 0.8)
    assert raised["url"].endswith(f"/p/default/monitor/{monitor.pk}/")
    assert raised["text"].startswith("Alert raised in default: drift. Agreement between judge")
    assert "zebra" not in json.dumps([request.body for request in receiver.requests])


def test_chat_markup_in_a_name_is_escaped(add_traffic, add_monitor, run_jobs, receiver):
    name = "<!channel> & @here [see](https://example.com) judge@3"
    add_traffic(1, differ=30)
    add_monitor(name)
    run_jobs()
    body = receiver.requests[0].body
    assert body["monitor"] == name
    assert "&lt;!channel&gt; &amp; " in body["text"]
    assert "judge@3" in body["text"]
    assert not any(markup in body["text"] for markup in ("<", "@here", "](", "https://example"))


@pytest.mark.parametrize("down", [Response("busy", 503), build_disconnect()])
def test_messages_are_sent_again_in_order_after_an_outage(
    project, add_traffic, add_monitor, run_jobs, receiver, down
):
    receiver.answers = [down]
    add_traffic(1, differ=30)
    add_monitor()
    run_jobs()
    add_traffic(2, agree=30)
    run_jobs()
    assert set(list_events(receiver)) == {"raised"}
    receiver.answers = [Response("ok")]
    make_deliveries_due(project)
    run_jobs()
    assert list_events(receiver)[-2:] == ["raised", "cleared"]
    assert len({request.body["id"] for request in receiver.requests}) == 2
    assert not project.deliveries.exists()


def test_a_redirect_is_not_followed(project, add_traffic, add_monitor, run_jobs, receiver):
    with FakeModelServer(Response("ok")) as redirect_target:
        receiver.answers = [Response("", 307, {"Location": redirect_target.url})]
        add_traffic(1, differ=30)
        add_monitor()
        run_jobs()
        assert (len(receiver.requests), redirect_target.requests) == (1, [])
    assert "307" in project.deliveries.get().failure


@pytest.mark.parametrize("fault", ["refusal", "no scheme", "no port"])
def test_a_failure_is_shown_without_the_url(
    project, add_traffic, add_monitor, run_jobs, receiver, client_as, monkeypatch, caplog, fault
):
    receiver.answers = [Response("no such hook: s3cret", 404)]
    malformed = {"no scheme": "hook/s3cret", "no port": "http://127.0.0.1:s3cret/"}
    if fault in malformed:
        monkeypatch.setenv("DISSENSUS_WEBHOOK_URL", malformed[fault])
    add_traffic(1, differ=30)
    add_monitor()
    run_jobs()
    page = client_as("owner").get("/p/default/monitor/").content.decode()
    assert "being retried" in page
    assert "will be resent" in caplog.text
    assert "s3cret" not in page + caplog.text + str(list(project.jobs.values()))


def test_an_alert_raised_by_a_worker_without_the_url_is_sent_by_one_with_it(
    add_traffic, add_monitor, run_jobs, receiver, monkeypatch
):
    add_traffic(1, differ=30)
    add_monitor()
    with monkeypatch.context() as patch:
        patch.delenv("DISSENSUS_WEBHOOK_URL")
        run_jobs()
    assert list_events(receiver) == []
    run_jobs()
    assert list_events(receiver) == ["raised"]


def test_a_delivery_expires_after_three_days(project, add_traffic, add_monitor, run_jobs, receiver):
    receiver.answers = [Response("busy", 503), Response("ok")]
    add_traffic(1, differ=30)
    add_monitor()
    run_jobs()
    project.deliveries.update(created_at=timezone.now() - timedelta(days=4))
    make_deliveries_due(project)
    run_jobs()
    assert len(receiver.requests) == 1
