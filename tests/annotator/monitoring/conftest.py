import pytest

from annotator.monitoring.models import MonitorMeasure
from annotator.monitoring.monitors import create_monitor
from tests.annotator.monitoring.factories import make_chats
from tests.fake_model_server import FakeModelServer, Response


@pytest.fixture
def add_traffic(seed_episodes, seed_verdicts):
    """Return a function that stores a day's episodes, rated by both judge and gold."""

    def add_day(day, agree=0, differ=0, run="run", **fields):
        rows = seed_episodes(make_chats(agree + differ, day, **fields), run=run)
        seed_verdicts("gold", rows, ["pass"] * len(rows))
        seed_verdicts("judge", rows, ["pass"] * agree + ["fail"] * differ)
        return rows

    return add_day


@pytest.fixture
def add_monitor(project):
    def create_with_defaults(name="drift", threshold=0.8, minimum=20, **fields):
        measure = MonitorMeasure(
            **({} if "tool" in fields else {"first": "judge", "second": "gold"}) | fields
        )
        return create_monitor(
            project, None, measure, name=name, threshold=threshold, minimum=minimum
        )

    return create_with_defaults


@pytest.fixture
def receiver(monkeypatch):
    with FakeModelServer(Response("ok")) as server:
        monkeypatch.setenv("DISSENSUS_WEBHOOK_URL", f"{server.url}/hook/s3cret")
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        yield server
