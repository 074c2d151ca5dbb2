"""What a process leaves unloaded until it is needed, and that it can then be loaded."""

import subprocess
import sys

RARELY_NEEDED = {
    *("cel.cel", "genai_prices", "jsonschema_rs", "markdown_it", "mcp", "openai", "plotly"),
    *("authlib", "joserfc"),
    *("python_calamine", "re2", "rich", "typer", "xgboost", "xlsxwriter"),
}


def read_printed_words(installation, script):
    command = [sys.executable, "-c", script]
    return set(subprocess.check_output(command, env=installation.env, text=True).split())


def test_help_loads_neither_django_nor_numpy(installation):
    script = """
import sys
from annotator.cli.main import app
app(["--help"], standalone_mode=False)
print(*sys.modules)
"""
    loaded = read_printed_words(installation, script)
    assert {"Usage:", "annotator.cli.suites"} <= loaded
    assert not {"django", "numpy"} & loaded


def test_idle_pages_and_workers_leave_rare_libraries_unloaded(installation):
    script = """
import sys
import annotator.wsgi, annotator.urls, annotator.jobs.worker as worker
import annotator.cli.context, annotator.cli.web_server, annotator.cli.worker
worker.load_job_kinds()
print(*sys.modules)
"""
    loaded = read_printed_words(installation, script)
    assert "annotator.scoring.judging" in loaded
    assert not RARELY_NEEDED & loaded


def test_threads_may_all_be_the_first_to_need_a_library(installation):
    script = """
from concurrent.futures import ThreadPoolExecutor
from threading import Barrier
from evaluation.domains.expressions import compile_expression
from evaluation.domains.patterns import compile_pattern
from evaluation.schemas.validation import validate_value

barrier = Barrier(9)

def use(n):
    barrier.wait()
    uses = [
        lambda: compile_expression(f"a + {n}"),
        lambda: compile_pattern(f"a{n}"),
        lambda: validate_value({"const": n}, -1),
    ]
    return all(call() for call in uses[n % 3:] + uses[:n % 3])

with ThreadPoolExecutor(9) as pool:
    print(*pool.map(use, range(9)))
"""
    assert read_printed_words(installation, script) == {"True"}
