import gc
import os
from pathlib import Path

import pytest
from hypothesis import settings

pytest_plugins = [
    "tests.fixtures.app",
    "tests.fixtures.browser",
    "tests.fixtures.installation",
    "tests.fixtures.judges",
    "tests.fixtures.labelling",
    "tests.fixtures.tuning",
    "tests.markers",
]

gc.set_threshold(100_000)  # at the default, collection takes a fifth of the CPU time
settings.register_profile("quick", derandomize=True, deadline=None, max_examples=50, database=None)
settings.load_profile("quick")

CORPUS = Path(__file__).resolve().parents[2] / "shared" / "corpus"


def pytest_addoption(parser):
    parser.addoption(
        "--update-query-counts",
        action="store_true",
        help="Write each route's measured query count to tests/annotator/query_counts.json.",
    )


@pytest.fixture(scope="session")
def corpus():
    if not CORPUS.is_dir():
        pytest.skip("needs the corpus of real episodes in ../shared/corpus")
    return CORPUS


@pytest.fixture(autouse=True, scope="session")
def _no_real_provider():
    """A developer's own keys must never be spent by a test."""
    for name in list(os.environ):
        if name.startswith(("OPENAI_", "DISSENSUS_PROVIDER_")):
            del os.environ[name]


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item, call):
    """CI has everything installed, so a skip there is a test that silently stopped running."""
    report = yield
    if report.skipped and os.environ.get("CI"):
        report.outcome = "failed"
        report.longrepr = f"Nothing may skip in CI: {report.longrepr}"
    return report
