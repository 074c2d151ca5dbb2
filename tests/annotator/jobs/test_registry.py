import subprocess
import sys

import pytest
from django.core.exceptions import ImproperlyConfigured

from annotator.jobs import registry

DUPLICATE_KINDS = [registry.JobKind("score", lambda job: None)]


def test_two_declarations_of_one_job_kind_are_rejected(monkeypatch):
    monkeypatch.setattr(registry, "_declaration_paths", list(registry._declaration_paths))
    registry.register_job_kinds(f"{__name__}.DUPLICATE_KINDS")
    with pytest.raises(ImproperlyConfigured, match="'score'"):
        registry.load_job_kinds()


def test_django_setup_imports_no_job_handler(installation):
    script = """
import sys
from annotator.core.startup import set_up_django
set_up_django()
print(*sys.modules)
"""
    output = subprocess.check_output(
        [sys.executable, "-c", script], env=installation.env, text=True
    )
    modules = [name for name in output.split() if name.startswith("annotator.")]
    assert "annotator.jobs.registry" in modules
    assert not [name for name in modules if name.endswith(".tasks")]
