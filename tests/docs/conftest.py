from contextlib import nullcontext

import pytest

from tests.docs.terminal import PATH, Terminal

pytest.register_assert_rewrite("tests.docs.fixtures")


@pytest.fixture
def terminal(project, run_jobs, monkeypatch, tmp_path):
    """A terminal in an empty directory. Jobs run synchronously, not in a child worker."""
    monkeypatch.setattr("annotator.cli.waiting.spawn_worker", lambda *_: nullcontext(run_jobs()))
    monkeypatch.setenv("PATH", PATH)
    monkeypatch.chdir(tmp_path)
    return Terminal(monkeypatch)
